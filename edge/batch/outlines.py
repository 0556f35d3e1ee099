"""A segmentation as one polygon for each fruit, and for each patch of foliage or trunk."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from edge.arrays import Array
from edge.vision.classes import FOLIAGE, FRUIT, TRUNK
from edge.vision.scaling import size_of
from edge.vision.segmentation import Segmentation

_LEAST_AREA_PX = 12
_TOLERANCE_PX = 0.7


@dataclass(frozen=True, eq=False)
class Outline:
    class_id: int
    points: Array
    """Rows of x and y, in the photo's pixels."""
    area: float
    confidence: float | None


def outlines(result: Segmentation) -> Iterator[Outline]:
    scale = np.divide(result.size, size_of(result.working_labels))
    for class_id, corner, pixels, confidence in _things(result, scale):
        if (points := _polygon(pixels)) is not None:
            yield Outline(class_id, (points + corner) * scale, float(pixels.sum() * scale.prod()), confidence)


def _things(result: Segmentation, scale: Array) -> Iterator[tuple[int, tuple[int, int], Array, float | None]]:
    labels = result.working_labels
    for class_id in (FOLIAGE, TRUNK):
        _, patches, facts, _ = cv2.connectedComponentsWithStats((labels == class_id).view(np.uint8))
        for patch, (x, y, width, height, area) in enumerate(facts.tolist()):
            if patch and area >= _LEAST_AREA_PX:
                yield class_id, (x, y), patches[y : y + height, x : x + width] == patch, None

    # Where boxes overlap, a pixel goes to the fruit in whose box it lies deepest.
    boxes = [np.rint(np.divide(fruit.box, np.tile(scale, 2))).astype(int).tolist() for fruit in result.fruit]
    owners, nearest = np.full(labels.shape, -1), np.full(labels.shape, np.inf, np.float32)
    for number, (x0, y0, x1, y1) in enumerate(boxes):
        box = np.s_[y0:y1, x0:x1]
        distance = np.hypot(np.linspace(-1, 1, y1 - y0)[:, None], np.linspace(-1, 1, x1 - x0))
        won = (labels[box] == FRUIT) & (distance < nearest[box])
        owners[box][won], nearest[box][won] = number, distance[won]
    for number, (x0, y0, x1, y1) in enumerate(boxes):
        yield FRUIT, (x0, y0), owners[y0:y1, x0:x1] == number, result.fruit[number].confidence


def _polygon(pixels: Array) -> Array | None:
    """Along the pixels' outer edges. Further pieces and holes hang on by threads of no width, as YOLO needs."""
    if not pixels.any():
        return None
    doubled = pixels.view(np.uint8).repeat(2, axis=0).repeat(2, axis=1)
    rings = [(ring + 1) // 2 for ring in cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]]
    rings.sort(key=cv2.contourArea, reverse=True)
    rings = [cv2.approxPolyDP(ring, _TOLERANCE_PX, True)[:, 0] for ring in rings if cv2.contourArea(ring) >= 4]
    polygon = None
    for ring in (ring for ring in rings if len(ring) >= 3):
        if polygon is not None:
            stride = -(-len(ring) // 8)  # a few of its corners are enough to find a short thread
            gaps = np.abs(polygon[:, None] - ring[::stride]).sum(axis=2)
            at, step = np.unravel_index(gaps.argmin(), gaps.shape)
            ring = np.roll(ring, -step * stride, axis=0)
            ring = np.concatenate([polygon[: at + 1], ring, ring[:1], polygon[at:]])
        polygon = ring
    return polygon
