"""The photos being taught and their strokes, kept in the folder form that `calibrate fit` reads."""

import re
import threading
import time
import unicodedata
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image as Pillow
from PIL.PngImagePlugin import PngInfo
from pydantic import ValidationError

from calibration.labels.masks import MASK_ENDINGS, MaskReader, mask_source
from calibration.labels.names import by_stem, stem_of
from calibration.page.brushes import Dabs, Edit, Stroke
from calibration.page.exchange import jpeg
from calibration.page.own_classes import class_table_of
from calibration.page.same_photos import same_photo
from calibration.page.stroke_history import StrokeHistory, checksum
from edge.arrays import Array, Image
from edge.atomic import replacing, write_atomically
from edge.errors import OrchardError
from edge.media.photos import PHOTO_ENDINGS, read_reduced
from edge.vision.class_names import ClassNames
from edge.vision.classes import UNLABELLED

MAX_PHOTOS = 500
KEPT_PX = 1280
_JOINERS = "\u200c\u200d"  # part of the spelling in Persian and Indian scripts


def safe_name(name: str) -> str:
    """For a file, on any system. Letters of every script stay, with their accents and vowel signs."""

    def is_kept(character: str) -> bool:
        is_letter_mark_or_number = unicodedata.category(character)[0] in "LMN"
        return is_letter_mark_or_number or character in f"_()-{_JOINERS}"

    composed = unicodedata.normalize("NFC", name)
    spaced = "".join(character if is_kept(character) else " " for character in composed)
    return " ".join(spaced.split())[:50].strip() or "photo"


@lru_cache(maxsize=MAX_PHOTOS)
def _size_of_file(photo: Path, _version: int) -> tuple[int, int]:
    _, size = read_reduced(photo, least_pixels=1)
    return size


class PaintedFolder:
    """Photos go by their stems. Whoever changes it, or lists its photos, holds its lock."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.lock = threading.Lock()
        self.refresh()

    def refresh(self) -> None:
        """Takes up files that others have put there."""
        self._photos = by_stem(self.folder / "images", PHOTO_ENDINGS)
        self._masks = by_stem(self.folder / "masks", MASK_ENDINGS)
        self.class_table = class_table_of(self.folder)
        self._reader = MaskReader(self.folder, self._masks.values(), ClassNames((), self.class_table))

    @property
    def names(self) -> dict[str, str]:
        return {stem: path.stem for stem, path in self._photos.items()}

    @property
    def painted_stems(self) -> list[str]:
        return [stem for stem in self._photos if self.revision(stem)]

    @property
    def painted_times(self) -> dict[str, int]:
        """When each painted photo's mask was last written."""
        return {stem: self._masks[stem].stat().st_mtime_ns for stem in self.painted_stems}

    def revision(self, stem: str) -> tuple[int, int] | None:
        """Changes with each stroke, and is later for later ones. None for a photo without a mask."""
        if stem not in self._masks:
            return None
        status = self._masks[stem].stat()
        return status.st_mtime_ns, status.st_ino

    def path(self, stem: str) -> Path:
        if stem not in self._photos:
            self.folder.stat()  # if its disk is missing, this raises an error that is worth a retry
            raise OrchardError("that photo is gone; choose another")
        return self._photos[stem]

    def photo(self, stem: str, least_pixels: int) -> tuple[Image, tuple[int, int]]:
        return read_reduced(self.path(stem), least_pixels)

    def photo_version(self, stem: str) -> int:
        """Changes if somebody replaces the photo's file."""
        return self.path(stem).stat().st_mtime_ns

    def size(self, stem: str) -> tuple[int, int]:
        return _size_of_file(self.path(stem), self.photo_version(stem))

    def mask(self, stem: str, size: tuple[int, int]) -> Array:
        if stem in self._masks:
            return self._reader.read(self._masks[stem], size)
        return np.full(size[::-1], UNLABELLED, np.uint8)

    def same_as(self, frame: Image) -> str | None:
        self.refresh()
        return same_photo(frame, self._photos)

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
        self._history_file(photo).unlink(missing_ok=True)
        self.refresh()

    def has(self, edit: Edit) -> bool:
        history, _ = self._history_and_mask(edit.photo, self._size_for_edit(edit.photo))
        return history.knows(edit.id)

    def paint(self, edit: Stroke | Dabs) -> None:
        """The mask is on the disk when this returns. An edit that has come before changes nothing."""
        size = self._size_for_edit(edit.photo)
        history, mask = self._history_and_mask(edit.photo, size)
        if history.knows(edit.id):
            return
        history.add(edit, size)
        painted = mask.copy()
        edit.draw(painted)
        self._write(edit.photo, history, mask, painted)

    def undo(self, stem: str, edit_id: str) -> None:
        """Later strokes stay, whoever made them."""
        size = self._size_for_edit(stem)
        history, mask = self._history_and_mask(stem, size)
        history.undo(edit_id)
        self._write(stem, history, mask, history.mask(size))

    def _size_for_edit(self, stem: str) -> tuple[int, int]:
        """The phone drops an edit whose photo is gone, so that must be so now, and not at the last refresh."""
        if stem not in self._photos or not self._photos[stem].exists():
            self.refresh()
        return self.size(stem)

    def _history_file(self, photo: Path) -> Path:
        return self.folder / ".history" / photo.relative_to(self.folder / "images").with_suffix(".json")

    def _mask_file(self, stem: str) -> Path:
        name = self.path(stem).relative_to(self.folder / "images")
        path = self._masks.get(stem, self.folder / "masks" / name.with_suffix(".png"))
        if path.suffix.lower() != ".png":
            raise OrchardError(f"the page paints only on PNG masks; save {path.name} as one")
        return path

    def _history_and_mask(self, stem: str, size: tuple[int, int]) -> tuple[StrokeHistory, Array]:
        """Brought into agreement, if they were not."""
        mask_file = self._mask_file(stem)
        history = StrokeHistory()
        with suppress(FileNotFoundError, ValidationError):
            history = StrokeHistory.model_validate_json(self._history_file(self.path(stem)).read_bytes())
        mask = self.mask(stem, size)
        found = checksum(mask)
        if found == history.checksum_after:
            return history, mask
        if found == history.checksum_before:  # the last change got no further than the history
            mask = history.mask(size)
            self._write_mask(stem, mask, history.source)
        else:
            history.start_from(mask, mask_source(mask_file))
        return history, mask

    def _write(self, stem: str, history: StrokeHistory, before: Array, after: Array) -> None:
        """The history goes first, since the mask can be drawn again from it."""
        history.checksum_before, history.checksum_after = checksum(before), checksum(after)
        write_atomically(self._history_file(self.path(stem)), history.model_dump_json().encode(), durable=True)
        if history.checksum_after != history.checksum_before:
            self._write_mask(stem, after, history.source)

    def _write_mask(self, stem: str, mask: Array, source: str) -> None:
        path = self._mask_file(stem)
        if (mask == UNLABELLED).all():
            path.unlink(missing_ok=True)
            self._masks.pop(stem, None)
            return
        notes = PngInfo()
        notes.add_text("Source", source)
        with replacing(path, durable=True) as draft:
            Pillow.fromarray(mask).save(draft, pnginfo=notes, compress_level=1)
        self._masks[stem] = path
