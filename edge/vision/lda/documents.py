"""Ways to group pixels into documents. Each gives layer × height × width: a pixel is in one document of each layer."""

from functools import lru_cache

import numpy as np

from edge.arrays import Array
from edge.vision.classes import CLASS_NAMES


@lru_cache(maxsize=16)
def _blocks(shape: tuple[int, ...], side: int, shift_y: int = 0, shift_x: int = 0) -> Array:
    rows, columns = (np.arange(shape[0]) + shift_y) // side, (np.arange(shape[1]) + shift_x) // side
    blocks: Array = (rows[:, None] * (columns[-1] + 1) + columns).astype(np.int32)
    return blocks


def grid(shape: tuple[int, ...], side: int) -> Array:
    return _blocks(shape, side)[None]


def overlapping_grid(shape: tuple[int, ...], interval: int) -> Array:
    """Patches two intervals wide, so that each pixel is in four."""
    layers = np.stack([_blocks(shape, 2 * interval, y, x) for y in (0, interval) for x in (0, interval)])
    numbered: Array = layers + np.arange(4, dtype=np.int32)[:, None, None] * (layers.max() + 1)
    return numbered


def from_result(labels: Array, side: int) -> Array:
    """Each class's part of each block, so that a large region does not outvote what is small inside it."""
    documents: Array = grid(labels.shape, side) * np.int32(len(CLASS_NAMES)) + labels
    return documents
