"""What the values and colours in masks mean. Where that is unsure, the user is asked."""

import contextlib
import re
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from PIL import Image as Pillow

from calibration.labels.class_lists import ClassList, ClassLists
from calibration.labels.mask_pictures import MaskPicture, read_mask_picture
from edge.arrays import Array
from edge.errors import OrchardError, naming
from edge.vision.class_names import ClassNames
from edge.vision.classes import CLASS_NAMES, FRUIT, MODEL_LABELLED, OTHER, UNLABELLED

MASK_ENDINGS = (".png", ".tif", ".tiff", ".bmp")
PAINTED = "strokes"
"""How the source of a mask from the field page begins. Its values 0 to 3 are class ids, whatever lies beside it."""
_ILASTIK_NAME = re.compile(r".*_(Simple Segmentation|Object Predictions|(?P<strokes>Labels))")
_USUAL_COLOURS = {"#000000": OTHER, "#e0e0c0": UNLABELLED}  # the second is Pascal VOC's rim


def mask_source(path: Path) -> str | None:
    """Who made it, if it says."""
    with contextlib.suppress(OSError), Pillow.open(path) as picture:  # a broken one is named when it is read
        return picture.info.get("Source")
    return None


def _is_painted(path: Path) -> bool:
    return (mask_source(path) or "").startswith(PAINTED)


def _are_ilastik_strokes(path: Path) -> bool:
    name = _ILASTIK_NAME.fullmatch(path.stem)
    return bool(name and name["strokes"])


class MaskReader:
    def __init__(self, folder: Path, paths: Collection[Path], names: ClassNames) -> None:
        self._paths, self._names = paths, names
        self._class_lists = ClassLists(folder)

    def read(self, path: Path, size: tuple[int, int]) -> Array:
        """Class ids for the upright photo of this size."""
        class_list = self._class_lists.for_mask(path)
        is_painted = _is_painted(path)
        picture = read_mask_picture(path, by_colour=bool(class_list and class_list.colours))
        picture.check_size(size)
        values = picture.distinct()
        try:
            if picture.is_coloured:
                classes = [self._class_of_colour(f"#{value:06x}", path, class_list) for value in values]
            else:
                classes = [self._class_of_value(value, path, class_list, is_painted) for value in values]
        except OrchardError as unknown_value:
            if not picture.has_soft_edges():
                raise
            raise OrchardError(
                f"{path} has {len(values)} shades, as anti-aliased edges, smooth resizing or JPEG leave them; "
                "export the masks with hard edges, as PNG"
            ) from unknown_value
        return _looked_up(picture, values, classes)

    def _class_of_colour(self, colour: str, path: Path, class_list: ClassList | None) -> int:
        given = self._names.given(colour)
        if given is not None:
            return given
        listed = class_list.names_of(colour) if class_list else ()
        with naming(path):
            classes = {self._names.class_of(name) for name in listed}
        if len(classes) > 1:
            raise OrchardError(f"{' and '.join(listed)} share a colour in {path}; give each its own, and export again")
        if classes:
            return classes.pop()
        if colour in _USUAL_COLOURS:
            return _USUAL_COLOURS[colour]
        remedy = f"add it to {class_list.path.name}" if class_list else "add the labelmap.txt that came with it"
        raise OrchardError(
            f"{path} is a colour picture, and nothing says what its {colour} means; "
            f"{remedy}, or give --class '{colour}=CLASS'"
        )

    def _class_of_value(self, value: int, path: Path, class_list: ClassList | None, is_painted: bool) -> int:
        if is_painted and (value < len(CLASS_NAMES) or value == UNLABELLED):
            return value
        given = self._names.given(str(value))
        if given is not None:
            return given
        if value == 0 and _are_ilastik_strokes(path):
            return UNLABELLED
        if class_list:
            with naming(path):
                return self._listed_class(value, class_list, is_painted)
        if not is_painted:
            self._ask_if_counted_from_one(path)
        if value == UNLABELLED:
            return FRUIT if self._is_black_and_white else UNLABELLED
        if value >= len(self._names.table):
            known = ", ".join(f"{one.id} {one.name}" for one in self._names.table)
            raise OrchardError(
                f"{path} holds the value {value}; use {known} and {UNLABELLED} for unlabelled, "
                f"or name the values in class_names.txt, or give --class {value}=CLASS"
            )
        return value

    def _listed_class(self, value: int, class_list: ClassList, is_painted: bool) -> int:
        names = class_list.names
        if value == UNLABELLED and value not in names:
            if not self._is_black_and_white:
                return UNLABELLED
            return self._names.class_of(names[max(names)]) if len(names) <= 2 else FRUIT
        if len(names) == 1 and self._is_black_and_white:  # the one name is that of white
            return OTHER
        is_one_short = min(names) == 0 and max(self._values_from_one - {UNLABELLED}, default=0) == len(names)
        place = value - 1 if is_one_short and not is_painted else value
        if place == 0 and place not in names:
            return OTHER
        if place not in names:
            raise OrchardError(
                f"it holds the value {value}, which {class_list.path.name} does not name; "
                "that needs a line for each value, and the first is for 0"
            )
        return self._names.class_of(names[place])

    def _ask_if_counted_from_one(self, path: Path) -> None:
        values = sorted(self._values_from_one)
        is_from_ilastik = _ILASTIK_NAME.fullmatch(path.stem)
        unnamed = [value for value in values if self._names.given(str(value)) is None]
        if not (unnamed if is_from_ilastik else set(unnamed) - {UNLABELLED}):
            return
        cause = "ilastik numbers classes in the order that you made them" if is_from_ilastik else "no mask holds a 0"
        example = " ".join(f"--class {value}={name}" for value, name in zip(values, CLASS_NAMES, strict=False))
        raise OrchardError(
            f"{cause}, so it is unsure what the values {', '.join(map(str, values[:8]))} in {path.parent} mean; "
            f"say which is which, as in {example}"
        )

    def _foreign_masks(self) -> Iterator[MaskPicture]:
        """Each grey mask that the field page did not paint."""
        for path in self._paths:
            with contextlib.suppress(OrchardError):  # it is named when its turn comes
                picture = None if _is_painted(path) else read_mask_picture(path)
                if picture and not picture.is_coloured:
                    yield picture

    @cached_property
    def _is_black_and_white(self) -> bool:
        """Where no mask holds anything but 0 and 255, white cannot mean unlabelled, for nothing would be labelled."""
        return all(set(picture.distinct()) <= {OTHER, UNLABELLED} for picture in self._foreign_masks())

    @cached_property
    def _values_from_one(self) -> set[int]:
        """All the masks' values if they may count their classes from 1, as ilastik's do. Otherwise none."""
        seen: set[int] = set()
        for picture in self._foreign_masks():
            if _counts_from_zero(picture):
                return set()
            unlabelled = {0} if _are_ilastik_strokes(picture.path) else set()
            seen |= set(picture.distinct()) - unlabelled
        return seen


def _counts_from_zero(picture: MaskPicture) -> bool:
    """It holds a 0, or has our own marks: it is strokes on a ground of 255, or one of our models made it."""
    if _ILASTIK_NAME.fullmatch(picture.path.stem):
        return False
    is_strokes = (picture.values == UNLABELLED).mean() > 0.5
    return picture.values.min() == 0 or is_strokes or MODEL_LABELLED in (mask_source(picture.path) or "")


def _looked_up(picture: MaskPicture, values: list[int], classes: list[int]) -> Array:
    if picture.values.dtype == np.uint8:
        table = np.zeros(256, np.uint8)
        table[values] = classes
        return cv2.LUT(picture.values, table)
    return np.array(classes, np.uint8)[np.searchsorted(values, picture.values)]
