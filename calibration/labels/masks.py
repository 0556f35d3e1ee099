"""Labels as pictures: class ids, black and white, or a palette."""

import contextlib
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from PIL import Image as Pillow

from calibration.labels.text import read_lines
from edge.arrays import Array
from edge.errors import OrchardError, naming
from edge.media.photos import open_upright
from edge.vision.class_names import ClassNames
from edge.vision.classes import CLASS_NAMES, FRUIT, OTHER, UNLABELLED
from edge.vision.scaling import size_of

MASK_ENDINGS = (".png", ".tif", ".tiff", ".bmp")
PAINTED = "strokes"
"""How the source of a mask from the field page begins. It holds class ids, whatever lies beside it."""
_NAME_LIST = "class_names.txt"  # as LabelMe exports it: a line for each value


def mask_values(path: Path) -> Array:
    """A coloured palette is only there to be looked at, so its indices count. A grey one holds the values itself."""
    with open_upright(path) as (picture, _):
        if _has_coloured_palette(picture) or picture.mode not in ("RGB", "RGBA", "LA", "1", "P"):
            values = np.asarray(picture)
        else:
            colours = np.asarray(picture.convert("RGB"))
            if (colours != colours[..., :1]).any():
                raise OrchardError(f"{path} is a colour picture; save a mask as class ids, in one channel or a palette")
            values = colours[..., 0]
    if values.dtype == np.uint8:
        return values
    as_bytes = values.astype(np.uint8)
    too_wide = values[values != as_bytes]
    if too_wide.size:
        raise OrchardError(f"{path} holds the value {too_wide[0]}; save a mask with 8 bits a pixel")
    return as_bytes


def _has_coloured_palette(picture: Pillow.Image) -> bool:
    if picture.mode != "P":
        return False
    palette = np.reshape(picture.getpalette() or [], (-1, 3))
    return bool(np.ptp(palette, axis=1).any())


def mask_source(path: Path) -> str | None:
    """Who made it, if it says."""
    with contextlib.suppress(OSError), Pillow.open(path) as picture:  # a broken one is named when it is read
        return picture.info.get("Source")
    return None


def _is_painted(path: Path) -> bool:
    return (mask_source(path) or "").startswith(PAINTED)


def _values_in(mask: Array) -> list[int]:
    histogram = cv2.calcHist([np.ascontiguousarray(mask)], [0], None, [256], [0, 256])
    return np.flatnonzero(histogram).tolist()


class MaskReader:
    def __init__(self, folder: Path, paths: Iterable[Path], names: ClassNames) -> None:
        self._paths, self._names = paths, names
        with naming(folder / _NAME_LIST):
            self._listed = read_lines(folder / _NAME_LIST) if (folder / _NAME_LIST).exists() else []

    def read(self, path: Path, size: tuple[int, int]) -> Array:
        """Class ids for the upright photo of this size."""
        mask = mask_values(path)
        if size_of(mask) != size:
            raise OrchardError(
                f"{path} is {mask.shape[1]}×{mask.shape[0]} but its upright photo is {size[0]}×{size[1]}; "
                "draw the mask on the photo as a viewer shows it"
            )
        if _is_painted(path):
            return mask.copy()
        classes = np.zeros(256, np.uint8)
        for value in _values_in(mask):
            classes[value] = self._class_of(value, path)
        return cv2.LUT(mask, classes)

    @cached_property
    def _is_black_and_white(self) -> bool:
        """Where no mask holds anything but 0 and 255, white cannot mean unlabelled, for nothing would be labelled."""
        for path in self._paths:
            if _is_painted(path):
                continue
            with contextlib.suppress(OrchardError):  # it is named when its turn comes
                values = set(_values_in(mask_values(path)))
                if not values <= {OTHER, UNLABELLED}:
                    return False
        return True

    def _class_of(self, value: int, path: Path) -> int:
        given = self._names.given(str(value))
        if given is not None:
            return given
        if value == UNLABELLED:
            return FRUIT if self._is_black_and_white else UNLABELLED
        if value < len(self._listed):
            with naming(path):
                return self._names.class_of(self._listed[value])
        if value >= len(CLASS_NAMES):
            known = ", ".join(f"{class_id} {name}" for class_id, name in enumerate(CLASS_NAMES))
            raise OrchardError(
                f"{path} holds the value {value}; use {known} and {UNLABELLED} for unlabelled, "
                f"or map it with --class {value}=fruit"
            )
        return value
