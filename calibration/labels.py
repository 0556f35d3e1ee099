"""A folder of photos with their labels: DIR/images, DIR/masks and DIR/boxes.csv."""

import contextlib
import csv
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from edge.arrays import Array, Image
from edge.cameras.files import files_in
from edge.cameras.photos import PHOTO_ENDINGS, open_upright, read_photo
from edge.errors import OrchardError
from edge.vision.classes import CLASS_NAMES, FRUIT, OTHER, UNLABELLED
from edge.vision.scaling import resize_labels, size_of, to_working_size

_CORNERS = ("x0", "y0", "x1", "y1")
_LOSSLESS_ENDINGS = (".png", ".tif", ".tiff", ".bmp")


@dataclass(frozen=True, eq=False)
class LabelledPhoto:
    name: str
    frame: Image
    mask: Array | None
    boxes: Array | None


@dataclass(frozen=True, eq=False)
class TrainingPhoto:
    """At the working size."""

    name: str
    frame: Image
    mask: Array

    @classmethod
    def from_labelled(cls, name: str, frame: Image, mask: Array) -> "TrainingPhoto":
        working = to_working_size(frame)
        return cls(name, working, resize_labels(mask, size_of(working)))


class LabelledFolder:
    """Reads its photos one at a time. With `on_problem`, one that cannot be read is reported and passed over."""

    def __init__(self, folder: Path, on_problem: Callable[[OrchardError], None] | None = None) -> None:
        self.folder = folder
        self._on_problem = on_problem
        self._photos = _by_stem(folder / "images", PHOTO_ENDINGS)
        if not self._photos:
            raise OrchardError(f"{folder / 'images'} holds no photos; put them there, and their masks in masks/")
        self._masks = _by_stem(folder / "masks", _LOSSLESS_ENDINGS)
        self._boxes = _read_boxes(folder / "boxes.csv") if (folder / "boxes.csv").exists() else None
        if not self._masks and self._boxes is None:
            raise OrchardError(f"{folder} has no labels; put a PNG mask named like each photo in {folder / 'masks'}")
        for stem in sorted(self._masks.keys() - self._photos.keys()):
            raise OrchardError(f"{self._masks[stem]} has no photo of the same name; rename or remove it")
        for stem in sorted((self._boxes or {}).keys() - self._photos.keys()):
            raise OrchardError(f"{folder / 'boxes.csv'} names the missing photo {stem}; add it or remove its rows")
        self._stems = [stem for stem in self._photos if stem in self._masks or self._boxes is not None]
        self.without_mask = [path for stem, path in self._photos.items() if self._masks and stem not in self._masks]

    @cached_property
    def _is_black_and_white(self) -> bool:
        """Where no mask holds anything but 0 and 255, white cannot mean unlabelled, for nothing would be labelled."""
        for path in self._masks.values():
            with contextlib.suppress(OrchardError):  # it is named when its turn comes
                if not np.isin(_mask_values(path), (OTHER, UNLABELLED)).all():
                    return False
        return True

    def __len__(self) -> int:
        return len(self._stems)

    def __iter__(self) -> Iterator[LabelledPhoto]:
        for stem in self._stems:
            path = self._photos[stem]
            try:
                frame = read_photo(path)
                mask = read_mask(self._masks[stem], size_of(frame)) if stem in self._masks else None
            except OrchardError as problem:
                if self._on_problem is None:
                    raise
                self._on_problem(problem)
                continue
            if mask is not None and self._is_black_and_white:
                mask = np.where(mask, np.uint8(FRUIT), mask)
            boxes = None if self._boxes is None else np.array(self._boxes.get(stem, []), float).reshape(-1, 4)
            yield LabelledPhoto(path.relative_to(self.folder / "images").as_posix(), frame, mask, boxes)


def _stem(name: str | Path) -> str:
    return unicodedata.normalize("NFKC", Path(name).with_suffix("").as_posix()).casefold()


def _by_stem(folder: Path, endings: frozenset[str] | tuple[str, ...]) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    for path in files_in(folder, endings):
        if (twin := paths.setdefault(_stem(path.relative_to(folder)), path)) != path:
            raise OrchardError(f"{twin} and {path.name} share a name, so their labels are ambiguous; rename one")
    return paths


def _mask_values(path: Path) -> Array:
    with open_upright(path) as (picture, _):
        if picture.mode not in ("RGB", "RGBA", "LA", "1"):
            return np.asarray(picture)
        colours = np.asarray(picture.convert("RGB"))
    if (colours != colours[..., :1]).any():
        raise OrchardError(f"{path} is a colour picture; save a mask as one channel of class ids")
    return colours[..., 0]


def read_mask(path: Path, size: tuple[int, int]) -> Array:
    """Class ids for the upright photo of this size."""
    mask = _mask_values(path)
    if size_of(mask) != size:
        raise OrchardError(
            f"{path} is {mask.shape[1]}×{mask.shape[0]} but its upright photo is {size[0]}×{size[1]}; "
            "draw the mask on the photo as a viewer shows it"
        )
    strange = mask[~np.isin(mask, [*range(len(CLASS_NAMES)), UNLABELLED])]
    if strange.size:
        known = ", ".join(f"{class_id} {name}" for class_id, name in enumerate(CLASS_NAMES))
        raise OrchardError(f"{path} holds the value {strange[0]}; use {known} and {UNLABELLED} for unlabelled")
    return mask.astype(np.uint8)


def _read_boxes(path: Path) -> dict[str, list[list[float]]]:
    boxes = defaultdict(list)
    with path.open(newline="", encoding="utf-8-sig", errors="surrogateescape") as file:
        rows = csv.DictReader(file, skipinitialspace=True)
        try:
            rows.fieldnames = [name.strip().lower() for name in rows.fieldnames or ()]
            if not {"image", *_CORNERS} <= set(rows.fieldnames):
                raise KeyError(rows.fieldnames)
            for row in rows:
                if any(row.values()):
                    x0, y0, x1, y1 = box = [float(row[corner]) for corner in _CORNERS]
                    if not (-np.inf < x0 <= x1 < np.inf and -np.inf < y0 <= y1 < np.inf):
                        raise ValueError(box)
                    boxes[_stem(row["image"].strip())].append(box)
        except (KeyError, TypeError, ValueError, csv.Error) as error:
            raise OrchardError(
                f"{path}, line {rows.line_num}: expected a box under the header image,x0,y0,x1,y1; "
                "save it as UTF-8 with commas"
            ) from error
    return dict(boxes)
