"""Detections painted into labels, one over the other. Boxes are rows of x0, y0, x1 and y1."""

import math

import numpy as np

from edge.arrays import Array, kernel, loose_kernel
from edge.vision.classes import OTHER

_LAYER_PX = 1e9  # more than any box's area


@kernel
def placed(
    boxes: Array, class_ids: Array, layers: Array, corner: tuple[int, int], size: tuple[int, int]
) -> tuple[Array, Array, int]:
    """Each box within a picture at that corner and of that size, its turn to be painted, and how many have one.

    Higher layers come later. Within a layer the large come first, so that they hide nothing small.
    """
    inside, turns, count = np.empty(boxes.shape), np.full(len(boxes), np.inf), 0
    for at in range(len(boxes)):
        for side in range(4):
            inside[at, side] = min(max(boxes[at, side] - corner[side % 2], 0), size[side % 2])
        width, height = inside[at, 2] - inside[at, 0], inside[at, 3] - inside[at, 1]
        is_a_box = boxes[at, 2] > boxes[at, 0] and boxes[at, 3] > boxes[at, 1]  # which also refuses NaN
        if is_a_box and width > 0 and height > 0 and class_ids[at] != OTHER:
            turns[at] = layers[class_ids[at]] * _LAYER_PX - width * height
            count += 1
    return inside, turns, count


@kernel
def _cut_to(labels: Array, box: Array) -> tuple[float, float, float, float]:
    height, width = labels.shape
    return max(box[0], 0.0), max(box[1], 0.0), min(box[2], float(width)), min(box[3], float(height))


@kernel
def paint_boxes(labels: Array, boxes: Array, class_ids: Array, is_round: Array, order: Array) -> Array:
    """Fills each box whole, or only the ellipse inside it if its class is round. Returns each one's area."""
    areas = np.zeros(len(boxes))
    for at in order:
        x0, y0, x1, y1 = _cut_to(labels, boxes[at])
        for y in range(math.floor(y0), math.ceil(y1)):
            start, end = math.floor(x0), math.ceil(x1)
            if is_round[class_ids[at]]:
                height = (2 * y + 1 - y0 - y1) / (y1 - y0)  # from -1 at the top to 1 at the bottom
                reach = (x1 - x0) / 2 * math.sqrt(max(0.0, 1 - height * height))
                start, end = round((x0 + x1) / 2 - reach), round((x0 + x1) / 2 + reach)
            labels[y, start:end] = class_ids[at]
            areas[at] += end - start
    return areas


@loose_kernel
def paint_masks(
    labels: Array, boxes: Array, class_ids: Array, weights: Array, prototypes: Array, order: Array
) -> Array:
    """A mask is where its weighted sum of the prototypes is positive, within its box. Returns each one's area.

    The prototypes cover what the labels do, in coarser cells.
    """
    height, width = labels.shape
    _, rows, columns = prototypes.shape
    cell_above, share_below = _interpolation(height, rows)
    cell_left, share_right = _interpolation(width, columns)
    widened = np.zeros((rows + 1, width), np.float32)  # a last row, since every pixel has a cell below it
    sums = np.zeros(columns + 1, np.float32)
    areas = np.zeros(len(boxes))
    for at in order:
        box = _cut_to(labels, boxes[at])
        x0, y0, x1, y1 = math.ceil(box[0]), math.ceil(box[1]), math.ceil(box[2]), math.ceil(box[3])
        if x1 <= x0 or y1 <= y0:
            continue
        first, last = cell_left[x0], min(cell_left[x1 - 1] + 2, columns)
        for row in range(cell_above[y0], min(cell_above[y1 - 1] + 2, rows)):
            _weighted_sum(prototypes, weights[at], row, first, sums[first:last])
            for x in range(x0, x1):
                left, right = sums[cell_left[x]], sums[cell_left[x] + 1]
                widened[row, x] = left + share_right[x] * (right - left)
        for y in range(y0, y1):
            above, below = widened[cell_above[y], x0:x1], widened[cell_above[y] + 1, x0:x1]
            areas[at] += _paint_positive(labels[y, x0:x1], above, below, share_below[y], class_ids[at])
    return areas


@kernel
def _interpolation(pixels: int, cells: int) -> tuple[Array, Array]:
    """For each pixel along one side: the cell before its centre, and the share that the next cell has in it."""
    before, shares = np.empty(pixels, np.intp), np.empty(pixels, np.float32)
    for pixel in range(pixels):
        place = min(max((pixel + 0.5) * cells / pixels - 0.5, 0.0), cells - 1.0)
        before[pixel] = int(place)
        shares[pixel] = place - int(place)
    return before, shares


@loose_kernel
def _weighted_sum(prototypes: Array, weights: Array, row: int, first: int, sums: Array) -> None:
    sums[:] = 0
    for plane in range(len(weights)):
        cells, weight = prototypes[plane, row, first:], weights[plane]
        for at in range(len(sums)):
            sums[at] += weight * cells[at]


@loose_kernel
def _paint_positive(line: Array, above: Array, below: Array, share_below: np.float32, class_id: np.uint8) -> int:
    count = 0
    for x in range(len(line)):
        is_inside = above[x] + share_below * (below[x] - above[x]) > 0
        line[x] = class_id if is_inside else line[x]
        count += is_inside
    return count
