"""A segmentation as one polygon for each fruit, and for each patch of any other class."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import chain

import cv2
import numpy as np

from edge.arrays import Array
from edge.vision.classes import OTHER, Role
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


@dataclass(frozen=True, eq=False)
class _Region:
    """At the working size. `pixels` covers its box, whose top left is `corner`."""

    class_id: int
    corner: tuple[int, int]
    pixels: Array
    confidence: float | None = None


def outlines(result: Segmentation) -> Iterator[Outline]:
    scale = np.divide(result.size, size_of(result.working_labels))
    for region in chain(_patches(result), _fruit_regions(result, scale)):
        polygon = _polygon(region.pixels)
        if polygon is not None:
            points = (polygon + region.corner) * scale
            area = float(region.pixels.sum() * scale.prod())
            yield Outline(region.class_id, points, area, region.confidence)


def _patches(result: Segmentation) -> Iterator[_Region]:
    labels = result.working_labels
    present = [one for one in result.class_table if result.coverage[one.id]]
    for class_id in [one.id for one in present if one.id != OTHER and one.role != Role.FRUIT]:
        _, patches, stats, _ = cv2.connectedComponentsWithStats((labels == class_id).view(np.uint8))
        for patch, (x, y, width, height, area) in enumerate(stats.tolist()):
            is_background = patch == 0
            if not is_background and area >= _LEAST_AREA_PX:
                yield _Region(class_id, (x, y), patches[y : y + height, x : x + width] == patch)


def _fruit_regions(result: Segmentation, scale: Array) -> Iterator[_Region]:
    """Where boxes overlap, a pixel goes to the fruit in whose box it lies deepest."""
    labels = result.working_labels
    box_scale = np.tile(scale, 2)
    boxes = [np.rint(fruit.box / box_scale).astype(int).tolist() for fruit in result.fruit]
    owners = np.full(labels.shape, -1)
    nearest = np.full(labels.shape, np.inf, np.float32)
    for number, (x0, y0, x1, y1) in enumerate(boxes):
        box = np.s_[y0:y1, x0:x1]
        from_centre = np.hypot(np.linspace(-1, 1, y1 - y0)[:, None], np.linspace(-1, 1, x1 - x0))
        is_nearer = (labels[box] == result.fruit[number].class_id) & (from_centre < nearest[box])
        owners[box][is_nearer] = number
        nearest[box][is_nearer] = from_centre[is_nearer]
    for number, (x0, y0, x1, y1) in enumerate(boxes):
        pixels = owners[y0:y1, x0:x1] == number
        fruit = result.fruit[number]
        yield _Region(fruit.class_id, (x0, y0), pixels, fruit.confidence)


def _polygon(pixels: Array) -> Array | None:
    """Along the pixels' outer edges. Further pieces and holes are joined on by lines of no width, as YOLO needs."""
    if not pixels.any():
        return None
    # OpenCV traces through the pixels' centres. At twice the size, those round to the edges.
    doubled = pixels.view(np.uint8).repeat(2, axis=0).repeat(2, axis=1)
    contours, _ = cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    rings = [(contour + 1) // 2 for contour in contours]
    rings.sort(key=cv2.contourArea, reverse=True)
    rings = [ring for ring in rings if cv2.contourArea(ring) >= 4]
    rings = [cv2.approxPolyDP(ring, _TOLERANCE_PX, True)[:, 0] for ring in rings]
    rings = [ring for ring in rings if len(ring) >= 3]
    return reduce(_joined, rings) if rings else None


def _joined(polygon: Array, ring: Array) -> Array:
    """Leaves the polygon where the ring is near, goes once round that, and comes back the same way."""
    stride = math.ceil(len(ring) / 8)  # a few of its corners are enough to find a short way
    gaps = np.abs(polygon[:, None] - ring[::stride]).sum(axis=2)
    leave_at, strides_to_entry = np.unravel_index(gaps.argmin(), gaps.shape)
    ring = np.roll(ring, -strides_to_entry * stride, axis=0)
    return np.concatenate([polygon[: leave_at + 1], ring, ring[:1], polygon[leave_at:]])
