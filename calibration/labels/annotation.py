"""Labels as shapes, whichever format they came in."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from calibration.labels.patches import Patch, filled
from calibration.labels.photos import Labels, is_counted_singly
from edge.arrays import Array
from edge.errors import OrchardError, naming
from edge.vision.classes import OTHER, UNLABELLED, ClassTable

_OVERHANG = 0.1  # of the photo's side: hands and tools overshoot the edge a little
_LARGEST_SHARE = 1 + _OVERHANG
_TURN = np.linspace(0, 2 * np.pi, 96, endpoint=False)

FindPhoto = Callable[[str, str], str | None]
"""From a photo's name and subset in a file of labels to its key. None if it is not there."""


@dataclass(frozen=True, eq=False, slots=True)
class Shape:
    class_id: int
    outlines: Sequence[Array] = ()
    """Each is rows of x and y."""
    decode: Callable[[], Patch] | None = None
    """For a shape that was brushed, instead of outlines. A whole set's pixels would not fit in memory."""
    only_a_box: bool = False
    is_crowd: bool = False


def rectangle(x0: float, y0: float, x1: float, y1: float) -> Array:
    return np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)], float)


def ellipse(x: float, y: float, radius_x: float, radius_y: float) -> Array:
    return np.column_stack([x + radius_x * np.cos(_TURN), y + radius_y * np.sin(_TURN)])


def turned(outline: Array, clockwise_deg: float, pivot: Array) -> Array:
    cos, sin = np.cos(np.radians(clockwise_deg)), np.sin(np.radians(clockwise_deg))
    return np.asarray((outline - pivot) @ np.array([(cos, sin), (-sin, cos)]) + pivot)


@dataclass(frozen=True, eq=False)
class Annotation:
    """All the shapes on one photo."""

    path: Path
    format: str
    shapes: Sequence[Shape]
    size: tuple[int, int] | None = None
    """Of the photo that it was drawn on, if it says."""
    is_in_shares: bool = False
    """Of the photo's width and height, and not in pixels."""
    source: str | None = None
    """Who made it, if it says."""
    subset: str = ""

    @property
    def has_outlines(self) -> bool:
        return any(not shape.only_a_box for shape in self.shapes)

    def bare_boxes(self, photo: str, size: tuple[int, int]) -> Labels:
        """Of the shapes that are only boxes, but for those of "other"."""
        self._check_size(photo, size)
        boxes = []
        for shape in self._bare_shapes:
            [corners] = self._in_pixels(shape, photo, size)
            boxes.append([*corners.min(axis=0), *corners.max(axis=0)])
        box_classes = [UNLABELLED if shape.is_crowd else shape.class_id for shape in self._bare_shapes]
        return Labels.of(None, boxes, box_classes)

    def draw(self, photo: str, size: tuple[int, int], table: ClassTable) -> Labels:
        """Later shapes lie over earlier ones, and "other" is outside them all.

        A box does not say which of its pixels are the thing, so they are unlabelled, unless an outline covers them.
        """
        bare = self.bare_boxes(photo, size)
        mask = np.zeros(size[::-1], np.uint8)
        for _, patch in self._patches(self._bare_shapes, photo, size):
            patch.paint(mask, UNLABELLED)

        instances = np.zeros(size[::-1], np.uint16)
        boxes, box_classes = [], []
        outlined = [shape for shape in self.shapes if not shape.only_a_box]
        for shape, patch in self._patches(outlined, photo, size):
            is_single = is_counted_singly(shape.class_id, table) and not shape.is_crowd
            if is_single:
                boxes.append(patch.box)
                box_classes.append(shape.class_id)
            patch.paint(mask, shape.class_id)
            patch.paint(instances, len(boxes) % 2**16 if is_single else 0)
        return Labels.of(mask, boxes, box_classes, instances).with_boxes_of(bare)

    @property
    def _bare_shapes(self) -> list[Shape]:
        return [shape for shape in self.shapes if shape.only_a_box and shape.class_id != OTHER]

    def _check_size(self, photo: str, size: tuple[int, int]) -> None:
        if self.size and self.size != size:
            raise OrchardError(
                f"{self.path} labels {photo} as {self.size[0]}×{self.size[1]}, but upright it is {size[0]}×{size[1]}; "
                "use the photo that was labelled, or label this one as a viewer shows it"
            )
        outlines = [outline for shape in self.shapes for outline in shape.outlines]
        if outlines and not self.is_in_shares and all(outline.max() <= _LARGEST_SHARE for outline in outlines):
            raise OrchardError(
                f"{self.path} has only numbers from 0 to 1 for {photo}, where pixels belong; "
                "if they are shares, multiply x by the photo's width and y by its height"
            )

    def _patches(self, shapes: Sequence[Shape], photo: str, size: tuple[int, int]) -> Iterator[tuple[Shape, Patch]]:
        """Of those shapes that cover a pixel."""
        for shape in shapes:
            if shape.decode:
                with naming(f"{self.path}, for {photo}"):
                    whole = shape.decode()
            else:
                whole = filled(self._in_pixels(shape, photo, size))
            patch = whole.trimmed(size)
            if patch:
                yield shape, patch

    def _in_pixels(self, shape: Shape, photo: str, size: tuple[int, int]) -> list[Array]:
        outlines = [outline * size if self.is_in_shares else outline for outline in shape.outlines]
        from_centre = np.abs(np.concatenate(outlines) / size - 0.5)  # in shares of the photo's sides
        is_inside = (from_centre <= 0.5 + _OVERHANG).all(axis=1)
        fits = np.count_nonzero(is_inside) >= is_inside.size / 4 and from_centre.max() < 1
        if not fits:
            raise OrchardError(f"{self.path} has a shape that lies outside {photo}; were they made for each other?")
        return outlines
