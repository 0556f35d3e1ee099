"""One photo with its labels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from edge.arrays import Array, Image
from edge.vision.classes import FRUIT, TRUNK, ClassTable
from edge.vision.scaling import resize_labels, size_of, to_working_size


def is_counted_singly(class_id: int, table: ClassTable) -> bool:
    """Whether an outline of the class is one thing with a box: a fruit, or anything of a model's own classes."""
    return class_id == FRUIT or TRUNK < class_id < len(table)


@dataclass(frozen=True, eq=False)
class Labels:
    """As in `LabelledPhoto`."""

    mask: Array | None = None
    boxes: Array | None = None
    box_classes: Array | None = None
    instances: Array | None = None

    @classmethod
    def of(
        cls, mask: Array | None, boxes: ArrayLike, box_classes: ArrayLike, instances: Array | None = None
    ) -> "Labels":
        corners = np.array(boxes, float).reshape(-1, 4).round(3)  # shares of a side come back a hair off
        return cls(mask, corners, np.array(box_classes, np.uint8), instances)

    def with_boxes_of(self, other: "Labels") -> "Labels":
        """Its own boxes, and then the other's."""
        boxes = [one.boxes for one in (self, other) if one.boxes is not None]
        box_classes = [one.box_classes for one in (self, other) if one.box_classes is not None]
        return Labels(self.mask, np.concatenate(boxes), np.concatenate(box_classes), self.instances)


@dataclass(frozen=True, eq=False)
class LabelledPhoto:
    name: str
    frame: Image
    mask: Array | None
    """Class ids. None if the labels are only boxes."""
    boxes: Array | None
    """Rows of x0, y0, x1 and y1: each single thing, and each bare box. None if the labels do not tell things apart."""
    full_size: tuple[int, int] | None = None
    """That of the mask and boxes, if the frame was decoded smaller."""
    box_classes: Array | None = None
    """The class id of each box. UNLABELLED marks an area to leave out."""
    instances: Array | None = None
    """Like the mask, with a number for each single thing and 0 elsewhere. None if they are not outlined."""


@dataclass(frozen=True, eq=False)
class Boxes:
    """Those of one photo, at the working size."""

    corners: Array
    """Rows of x0, y0, x1, y1."""
    classes: Array
    drawn_mask: Array | None
    """The photo's mask before the boxes were added to it. None if it has only boxes."""


@dataclass(frozen=True, eq=False)
class TrainingPhoto:
    """At the working size."""

    name: str
    frame: Image
    mask: Array
    boxes: Boxes | None = None

    @classmethod
    def from_labelled(cls, name: str, frame: Image, mask: Array) -> "TrainingPhoto":
        working = to_working_size(frame)
        return cls(name, working, resize_labels(mask, size_of(working)))
