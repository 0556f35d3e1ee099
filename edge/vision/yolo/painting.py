"""Detections painted into labels, one over the other. Boxes are rows of x0, y0, x1, y1 inside the labels."""

import math

import numpy as np

from edge.arrays import Array, kernel, loose_kernel


@kernel
def paint_boxes(labels: Array, boxes: Array, class_ids: Array, is_round: Array) -> Array:
    """Fills each box whole, or only the ellipse inside it if its class is round. Returns each one's area."""
    areas = np.zeros(len(boxes))
    for at in range(len(boxes)):
        x0, y0, x1, y1 = boxes[at, 0], boxes[at, 1], boxes[at, 2], boxes[at, 3]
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
def paint_masks(labels: Array, boxes: Array, class_ids: Array, weights: Array, prototypes: Array) -> Array:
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
    for at in range(len(boxes)):
        x0, y0 = math.ceil(boxes[at, 0]), math.ceil(boxes[at, 1])
        x1, y1 = math.ceil(boxes[at, 2]), math.ceil(boxes[at, 3])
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
