"""What a model says about one frame."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edge.arrays import Array, Image, kernel
from edge.vision.classes import BUILT_IN, FRUIT, OTHER, ClassTable
from edge.vision.scaling import resize_labels, size_of


@dataclass(frozen=True)
class Fruit:
    """One fruit, in the frame's own pixels. The box is x0, y0, x1, y1, with the far corner exclusive."""

    box: tuple[int, int, int, int]
    centre: tuple[float, float]
    area: int
    confidence: float
    class_id: int = FRUIT
    """One of the model's classes that have the role of fruit."""

    @classmethod
    def from_box(cls, box: tuple[int, int, int, int], area: int, confidence: float, class_id: int = FRUIT) -> "Fruit":
        return cls(box, ((box[0] + box[2]) / 2, (box[1] + box[3]) / 2), area, confidence, class_id)


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Each property is worked out when first read, so a caller pays only for what it uses."""

    size: tuple[int, int]
    """The frame's width and height."""
    working_frame: Image
    working_labels: Array
    find_fruit: Callable[[], Array]
    """Gives rows of x0, y0, x1, y1, area and confidence, in working pixels.

    A seventh column has each one's class id. Without it, all are of the built-in class of fruit.
    """
    class_table: ClassTable = BUILT_IN

    @cached_property
    def labels(self) -> Array:
        """A uint8 class id for each pixel of the frame."""
        return resize_labels(self.working_labels, self.size)

    @cached_property
    def coverage(self) -> tuple[float, ...]:
        """The share of the frame in each class, by class id."""
        labels = self.working_labels
        counts = _pixels_by_class(labels.ravel(), len(self.class_table)).tolist()
        return tuple(count / labels.size for count in counts)

    @cached_property
    def fruit(self) -> tuple[Fruit, ...]:
        """Separate fruit, the most confident first."""
        rows = sorted(self.find_fruit().tolist(), key=lambda row: -row[5])
        width, height = self.size
        working_width, working_height = size_of(self.working_labels)
        across, down = width / working_width, height / working_height
        fruit = []
        for left, top, right, bottom, working_area, confidence, *rest in rows:  # for so few, quicker than NumPy
            x0 = min(max(round(left * across), 0), width - 1)
            y0 = min(max(round(top * down), 0), height - 1)
            x1 = min(max(round(right * across), x0 + 1), width)
            y1 = min(max(round(bottom * down), y0 + 1), height)
            area = min(max(round(working_area * (across * down)), 1), (x1 - x0) * (y1 - y0))
            class_id = int(rest[0]) if rest else FRUIT
            fruit.append(Fruit.from_box((x0, y0, x1, y1), area, confidence, class_id))
        return tuple(fruit)


@kernel
def _pixels_by_class(labels: Array, class_count: int) -> Array:
    """A pass for each class vectorises, and so is quicker than one histogram."""
    highest = np.uint8(0)
    for at in range(labels.size):
        highest = max(highest, labels[at])
    counts = np.zeros(class_count, np.int64)
    counts[OTHER] = labels.size
    for class_id in range(OTHER + 1, min(int(highest) + 1, class_count)):  # most of a long table is absent
        wanted, count = np.uint8(class_id), np.uint32(0)
        for at in range(labels.size):
            count = np.uint32(count + np.uint32(labels[at] == wanted))
        counts[class_id] = count
        counts[OTHER] -= count
    return counts
