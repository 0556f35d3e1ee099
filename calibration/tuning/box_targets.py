"""What each cell of the network should say about the box of the fruit that it lies on."""

import numpy as np

from edge.arrays import Array

CELL_PX = 8
_LEAST_REACH_CELLS = 0.05


def cell_targets(boxes: Array, cell_count: int) -> Array:
    """For each cell of a square: centreness, weight, and the reach in cells to its fruit's left, top, right, bottom.

    Each fruit's most central cell has centreness 1, and the weights of its cells add up to 1.
    """
    targets = np.zeros((cell_count, cell_count, 6), np.float32)
    targets[..., 2:] = 1
    if not len(boxes):
        return targets
    x0, y0, x1, y1 = boxes.T[:, :, None] / CELL_PX
    centres = np.arange(cell_count) + 0.5
    across = (2 * centres - x0 - x1) / np.maximum(x1 - x0, 1)  # from -1 to 1 inside the box, for each box and column
    down = (2 * centres - y0 - y1) / np.maximum(y1 - y0, 1)
    closeness = _closeness(down)[:, :, None] * _closeness(across)[:, None, :]
    closeness /= closeness.max(axis=(1, 2), keepdims=True) + 1e-9

    owners, centreness = closeness.argmax(axis=0), closeness.max(axis=0)
    totals = np.bincount(owners.ravel(), centreness.ravel())
    targets[..., 0] = centreness
    targets[..., 1] = centreness / (totals[owners] + 1e-9)
    x, y = np.meshgrid(centres, centres)
    reaches = (boxes[owners] / CELL_PX - np.dstack([x, y, x, y])) * (-1, -1, 1, 1)
    targets[..., 2:] = np.maximum(reaches, _LEAST_REACH_CELLS)
    return targets


def _closeness(off_centre: Array) -> Array:
    return np.where(np.abs(off_centre) <= 1, np.exp(-2.5 * off_centre**2), 0)
