"""What a model says about one frame."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edge.arrays import Array, Image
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
        counts = [0] * len(self.class_table)
        for class_id in range(OTHER + 1, min(int(labels.max()) + 1, len(counts))):  # most of a long table is absent
            counts[class_id] = int(np.count_nonzero(labels == class_id))
        counts[OTHER] = labels.size - sum(counts)
        return tuple(count / labels.size for count in counts)

    @cached_property
    def fruit(self) -> tuple[Fruit, ...]:
        """Separate fruit, the most confident first."""
        rows = self.find_fruit()
        rows = rows[np.argsort(-rows[:, 5], kind="stable")]
        size = np.array(self.size)
        scale = size / size_of(self.working_labels)
        near = np.clip(np.rint(rows[:, :2] * scale), 0, size - 1)
        far = np.clip(np.rint(rows[:, 2:4] * scale), near + 1, size)
        areas = np.clip(np.rint(rows[:, 4] * scale.prod()), 1, (far - near).prod(axis=1))
        class_ids = rows[:, 6] if rows.shape[1] > 6 else np.full(len(rows), FRUIT)
        boxes = np.column_stack([near, far, areas, class_ids]).astype(int).tolist()
        return tuple(
            Fruit.from_box((x0, y0, x1, y1), area, confidence, class_id)
            for (x0, y0, x1, y1, area, class_id), confidence in zip(boxes, rows[:, 5].tolist(), strict=True)
        )
