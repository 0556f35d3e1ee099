"""Between a frame's own size and the size that a model works at."""

import math
from functools import lru_cache

import cv2
import numpy as np

from edge.arrays import Array, Image, kernel

WORKING_PIXELS = 400 * 300
DECODED_PIXELS = 4 * WORKING_PIXELS
"""A photo that is decoded with at least this many gives the models all that they can use."""
_CLOSE_ENOUGH = 1.16  # in length: resampling by less costs more sharpness than it is worth
_LONGEST_SIDE = 4000  # keeps a one-pixel strip from growing without bound


def working_size(width: int, height: int, pixels: int = WORKING_PIXELS) -> tuple[int, int]:
    scale = math.sqrt(pixels / (width * height))
    if 1 / _CLOSE_ENOUGH <= scale <= _CLOSE_ENOUGH:
        scale = 1
    scale = min(scale, _LONGEST_SIDE / max(width, height))
    return max(1, round(width * scale)), max(1, round(height * scale))


def fitted_size(size: tuple[int, int], longest_px: int) -> tuple[int, int]:
    scale = min(1, longest_px / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def warm_up_frame() -> Image:
    """Large enough that scaling it down loads the kernel for that."""
    return np.zeros((750, 1000, 3), np.uint8)


def size_of(picture: Array) -> tuple[int, int]:
    """Width and height, the order that OpenCV takes."""
    return picture.shape[1], picture.shape[0]


def resize_frame(frame: Image, size: tuple[int, int]) -> Image:
    width, height = size
    if size_of(frame) == size:
        return frame
    if frame.shape[1] <= 2 * width or frame.shape[0] <= 2 * height:
        return cv2.resize(frame, size, interpolation=cv2.INTER_LINEAR)
    # INTER_AREA is quick only at whole factors, and else takes longer than a model.
    rows = np.ascontiguousarray(frame).reshape(len(frame), -1)
    return _shrunk(rows, width, height).reshape(height, width, 3)


@kernel
def _shrunk(rows: Array, width: int, height: int) -> Array:
    """The mean of two rows and four columns, spread over each new pixel. Reading the frame is most of the cost."""
    across, down = rows.shape[1] // 3 / width, len(rows) / height
    reach = 3 * round(0.75 * across)
    starts = np.empty(width, np.uint64)
    for x in range(width):
        starts[x] = min(3 * max(0, round((x + 0.5) * across - 0.5 - reach / 6)), rows.shape[1] - 3 - reach)
    shrunk = np.empty((height, 3 * width), np.uint8)
    sums, means = np.empty(rows.shape[1], np.uint16), np.empty(rows.shape[1] - reach, np.uint8)
    second, third, fourth = sums[3 * round(across / 4) :], sums[3 * round(across / 2) :], sums[reach:]
    for y in range(height):
        upper, lower, line = rows[int((y + 0.25) * down)], rows[int((y + 0.75) * down)], shrunk[y]
        for at in range(sums.size):
            sums[at] = np.uint16(upper[at]) + np.uint16(lower[at])
        for at in range(means.size):
            means[at] = np.uint16(sums[at] + second[at] + third[at] + fourth[at] + 4) >> 3
        for x in range(width):
            at = starts[x]
            line[3 * x], line[3 * x + 1], line[3 * x + 2] = (
                means[at],
                means[at + np.uint64(1)],
                means[at + np.uint64(2)],
            )
    return shrunk


def to_working_size(frame: Image, pixels: int = WORKING_PIXELS) -> Image:
    return resize_frame(frame, working_size(*size_of(frame), pixels))


def resize_labels(labels: Array, size: tuple[int, int]) -> Array:
    if size_of(labels) == size:
        return labels
    width, height = size
    if width < 2 * labels.shape[1]:
        return cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT)
    # The same result in a third of the time, by copying whole rows: first those of the transpose, to widen it.
    widened = cv2.transpose(cv2.transpose(labels).take(_nearest_rows(labels.shape[1], width), axis=0))
    return widened.take(_nearest_rows(len(labels), height), axis=0)


@lru_cache(maxsize=16)
def _nearest_rows(count: int, new_count: int) -> Array:
    numbers = np.arange(count, dtype=np.int32)[:, None]
    return cv2.resize(numbers, (1, new_count), interpolation=cv2.INTER_NEAREST_EXACT).ravel()
