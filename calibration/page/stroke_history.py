"""What was drawn on one photo, in order. With it a stroke is applied once, and any one stroke can be taken back."""

import zlib

import numpy as np
from pydantic import BaseModel, ConfigDict

from calibration.labels.masks import PAINTED
from calibration.page.brushes import Dabs, Stroke
from edge.arrays import Array
from edge.errors import OrchardError
from edge.vision.classes import MODEL_LABELLED, UNLABELLED

_UNDO_STEPS = 200
_SETTLED_AT_ONCE = 50
_KEPT_IDS = 2000


def checksum(mask: Array) -> int:
    return zlib.crc32(np.ascontiguousarray(mask).data)


class StrokeHistory(BaseModel):
    """The mask is `base`, with `edits` drawn on it."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    base: bytes = b""
    """Class ids, compressed. Empty where the photo had no mask."""
    base_source: str = PAINTED
    edits: list[Stroke | Dabs] = []
    settled_ids: list[str] = []
    """Of the edits that have become part of the base."""
    undone_ids: list[str] = []
    checksum_before: int | None = None
    checksum_after: int | None = None
    """Of the mask, around the last change. They tell a write that was cut short from a mask that another tool saved."""

    @property
    def source(self) -> str:
        """Who made the mask. A model's share in it is never forgotten."""
        return _with_credit(self.base_source, self.edits)

    def knows(self, edit_id: str) -> bool:
        is_drawn = any(edit.id == edit_id for edit in self.edits)
        return is_drawn or edit_id in self.settled_ids or edit_id in self.undone_ids

    def mask(self, size: tuple[int, int]) -> Array:
        return self._drawn(self.edits, size)

    def add(self, edit: Stroke | Dabs, size: tuple[int, int]) -> None:
        self.edits.append(edit)
        if len(self.edits) > _UNDO_STEPS + _SETTLED_AT_ONCE:
            oldest = self.edits[:_SETTLED_AT_ONCE]
            self._settle(oldest, self._drawn(oldest, size), _with_credit(self.base_source, oldest))

    def undo(self, edit_id: str) -> None:
        if edit_id in self.settled_ids:
            raise OrchardError("that stroke is too old to undo; use the eraser")
        self.edits = [edit for edit in self.edits if edit.id != edit_id]
        self.undone_ids = [*self.undone_ids[-_KEPT_IDS:], edit_id]

    def start_from(self, mask: Array, source: str | None) -> None:
        """For a mask that was not drawn from this history."""
        if source is None or source.startswith(PAINTED):
            self._settle(self.edits, mask, source or PAINTED)
        else:
            self._settle(self.edits, mask, f"{PAINTED} on {source}")

    def _settle(self, oldest: list[Stroke | Dabs], base: Array, base_source: str) -> None:
        is_blank = (base == UNLABELLED).all()
        self.base = b"" if is_blank else zlib.compress(base.tobytes())
        self.base_source = base_source
        self.settled_ids = self.settled_ids[-_KEPT_IDS:] + [edit.id for edit in oldest]
        self.edits = self.edits[len(oldest) :]

    def _drawn(self, edits: list[Stroke | Dabs], size: tuple[int, int]) -> Array:
        mask = np.full(size[::-1], UNLABELLED, np.uint8)
        if self.base:
            mask[:] = np.frombuffer(zlib.decompress(self.base), np.uint8).reshape(mask.shape)
        for edit in edits:
            edit.draw(mask)
        return mask


def _with_credit(source: str, edits: list[Stroke | Dabs]) -> str:
    models = [edit.model for edit in edits if isinstance(edit, Dabs)]
    if models and MODEL_LABELLED not in source:
        return f"{source}, partly {MODEL_LABELLED} by {models[0]}"
    return source
