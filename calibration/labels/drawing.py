"""Labels as shapes, whichever format they came in."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from pycocotools import mask as runs

from edge.arrays import Array
from edge.errors import OrchardError
from edge.vision.classes import FRUIT, UNLABELLED

_OVERHANG = 0.1  # of the photo's side: hands and tools overshoot the edge a little


@dataclass(frozen=True, eq=False)
class Shape:
    class_id: int
    outlines: Sequence[Array] = ()
    """Each is rows of x and y."""
    pixels: Any = None
    """In COCO's run-length form, instead of outlines."""
    only_a_box: bool = False
    is_crowd: bool = False


def rectangle(x0: float, y0: float, x1: float, y1: float) -> Array:
    return np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)], float)


@dataclass(frozen=True, eq=False)
class Drawing:
    path: Path
    size: tuple[int, int] | None
    """Of the photo that it was drawn on. None if its outlines are in shares of the width and height."""
    shapes: Sequence[Shape]
    source: str | None = None
    """Who made it, if it says."""

    def labels(self, photo: str, size: tuple[int, int]) -> tuple[Array, Array]:
        """The mask, with later shapes over earlier ones and "other" outside them all, and the fruit's boxes."""
        if self.size and self.size != size:
            raise OrchardError(
                f"{self.path} labels {photo} as {self.size[0]}×{self.size[1]}, but upright it is {size[0]}×{size[1]}; "
                "use the photo that was labelled, or label this one as a viewer shows it"
            )
        areas = [(shape, self._area(shape, photo, size)) for shape in self.shapes]
        areas.sort(key=lambda pair: not pair[0].only_a_box)
        mask = np.zeros(size[::-1], np.uint8, order="F")
        for class_id, alike in groupby(areas, lambda pair: UNLABELLED if pair[0].only_a_box else pair[0].class_id):
            np.copyto(mask, np.uint8(class_id), where=runs.decode(runs.merge([area for _, area in alike])).view(bool))
        fruit = [runs.toBbox(area) for shape, area in areas if shape.class_id == FRUIT and not shape.is_crowd]
        boxes = np.array(fruit, float).reshape(-1, 4)
        boxes[:, 2:] += boxes[:, :2]
        return cv2.transpose(mask.T), boxes

    def _area(self, shape: Shape, photo: str, size: tuple[int, int]) -> Any:
        if shape.pixels:
            return shape.pixels
        outlines = [outline * ((1, 1) if self.size else size) for outline in shape.outlines]
        shares = np.concatenate(outlines) / size
        inside = (np.abs(shares - 0.5) <= 0.5 + _OVERHANG).all(axis=1)
        if not (inside.mean() >= 0.25 and (np.abs(shares - 0.5) < 1).all()):
            raise OrchardError(f"{self.path} has a shape that lies outside {photo}; were they made for each other?")
        flat: Any = [outline.ravel().tolist() for outline in outlines]
        return runs.merge(runs.frPyObjects(flat, size[1], size[0]))
