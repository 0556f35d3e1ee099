"""The photos being taught and their strokes, kept in the folder form that `calibrate fit` reads."""

import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image as Pillow
from PIL.PngImagePlugin import PngInfo

from calibration.labels.masks import MASK_ENDINGS, PAINTED, MaskReader, mask_source
from calibration.labels.names import by_stem, stem_of
from calibration.page.exchange import jpeg
from edge.arrays import Array, Image
from edge.atomic import replacing, write_atomically
from edge.errors import OrchardError
from edge.media.photos import PHOTO_ENDINGS, read_reduced
from edge.vision.class_names import ClassNames
from edge.vision.classes import MODEL_LABELLED, UNLABELLED

MAX_PHOTOS = 500
KEPT_PX = 1280
_UNDO_STEPS = 200


class _UndoStep(NamedTuple):
    stem: str
    earlier_file: bytes | None
    """None if the photo had no mask."""


def safe_name(name: str) -> str:
    """For a file, on any system."""
    return re.sub(r"[^\w()-]+", " ", name)[:50].strip() or "photo"


class PaintedFolder:
    """Photos go by their stems. Not safe for two threads at once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._undo: list[_UndoStep] = []
        self.refresh()

    def refresh(self) -> None:
        """Takes up files that others have put there."""
        self._photos = by_stem(self.folder / "images", PHOTO_ENDINGS)
        self._masks = by_stem(self.folder / "masks", MASK_ENDINGS)
        self._reader = MaskReader(self.folder, self._masks.values(), ClassNames())

    @property
    def names(self) -> dict[str, str]:
        return {stem: path.stem for stem, path in self._photos.items()}

    @property
    def painted_stems(self) -> list[str]:
        return [stem for stem in self._photos if self.revision(stem)]

    def revision(self, stem: str) -> tuple[int, int] | None:
        """Changes with each stroke, and is later for later ones. None for a photo without a mask."""
        if stem not in self._masks:
            return None
        status = self._masks[stem].stat()
        return status.st_mtime_ns, status.st_ino

    def path(self, stem: str) -> Path:
        if stem not in self._photos:
            raise OrchardError("that photo is gone; choose another")
        return self._photos[stem]

    def photo(self, stem: str, least_pixels: int) -> tuple[Image, tuple[int, int]]:
        return read_reduced(self.path(stem), least_pixels)

    def mask(self, stem: str, size: tuple[int, int]) -> Array:
        if stem in self._masks:
            return self._reader.read(self._masks[stem], size)
        return np.full(size[::-1], UNLABELLED, np.uint8)

    def add(self, frame: Image, name: str) -> str:
        """Numbers it, so that nothing is overwritten, and keeps it upright, at a size fit for a phone."""
        self.refresh()
        if len(self._photos) >= MAX_PHOTOS:
            raise OrchardError(f"the page keeps up to {MAX_PHOTOS} photos; remove some")
        without_ending = name.rpartition(".")[0] or name
        path = self.folder / "images" / f"{self._next_number():03} {safe_name(without_ending)}.jpg"
        write_atomically(path, jpeg(frame, KEPT_PX, quality=95), durable=True)
        stem = stem_of(path.name)
        self._photos[stem] = path
        return stem

    def _next_number(self) -> int:
        removed = by_stem(self.folder / ".removed", [".jpg"])
        matches = [re.match(r"\d{1,9}", stem) for stem in [*self._photos, *removed]]
        numbers = [int(match[0]) for match in matches if match]
        return max(numbers, default=0) + 1

    def remove(self, stem: str) -> None:
        """Into the hidden folder .removed. The mask goes first, since one without its photo would stop a fit."""
        removed = self.folder / ".removed"
        removed.mkdir(exist_ok=True)
        photo = self.path(stem)
        mask = self._masks.get(stem)
        moment = time.time_ns()
        if mask:
            mask.replace(removed / f"{photo.stem} {moment} mask{mask.suffix}")
        photo.replace(removed / f"{photo.stem} {moment}{photo.suffix}")
        self._undo = [step for step in self._undo if step.stem != stem]
        self.refresh()

    def paint(self, stem: str, size: tuple[int, int], draw: Callable[[Array], None], model: str | None = None) -> None:
        """The mask is on the disk when this returns. `model` is the one that drew, if it was not the user."""
        before = self.mask(stem, size)
        mask = before.copy()
        draw(mask)
        if (mask == before).all():
            return
        name = self.path(stem).relative_to(self.folder / "images")
        path = self._masks.get(stem, self.folder / "masks" / name.with_suffix(".png"))
        if path.suffix.lower() != ".png":
            raise OrchardError(f"the page paints only on PNG masks; save {path.name} as one")
        earlier = path.read_bytes() if path.exists() else None
        notes = PngInfo()
        notes.add_text("Source", _source_after_painting(path, model))
        with replacing(path, durable=True) as draft:
            Pillow.fromarray(mask).save(draft, pnginfo=notes, compress_level=1)
        self._masks[stem] = path
        self._undo.append(_UndoStep(stem, earlier))
        del self._undo[:-_UNDO_STEPS]

    def can_undo(self, stem: str) -> bool:
        return stem in self._masks and any(step.stem == stem for step in self._undo)

    def undo(self, stem: str) -> None:
        if not self.can_undo(stem):
            return
        last = max(index for index, step in enumerate(self._undo) if step.stem == stem)
        earlier_file = self._undo.pop(last).earlier_file
        if earlier_file:
            write_atomically(self._masks[stem], earlier_file, durable=True)
        else:
            self._masks.pop(stem).unlink()


def _source_after_painting(mask_path: Path, model: str | None) -> str:
    """Who made the mask. A model's share in it is never forgotten."""
    source = mask_source(mask_path) or PAINTED
    if model and MODEL_LABELLED not in source:
        source = f"{source}, partly {MODEL_LABELLED} by {model}"
    if source.startswith(PAINTED):
        return source
    return f"{PAINTED} on {source}"
