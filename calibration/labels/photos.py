"""One photo with its labels."""

from dataclasses import dataclass

from edge.arrays import Array, Image
from edge.vision.scaling import resize_labels, size_of, to_working_size


@dataclass(frozen=True, eq=False)
class LabelledPhoto:
    name: str
    frame: Image
    mask: Array | None
    boxes: Array | None
    full_size: tuple[int, int] | None = None
    """That of the mask and boxes, if the frame was decoded smaller."""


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
