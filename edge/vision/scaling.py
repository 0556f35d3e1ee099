"""Between a frame's own size and the size that a model works at."""

import math

import cv2

from edge.arrays import Array, Image

WORKING_PIXELS = 400 * 300
_CLOSE_ENOUGH = 1.16  # in length: resampling by less costs more sharpness than it is worth
_LONGEST_SIDE = 4000  # keeps a one-pixel strip from growing without bound


def working_size(width: int, height: int, pixels: int = WORKING_PIXELS) -> tuple[int, int]:
    scale = math.sqrt(pixels / (width * height))
    if 1 / _CLOSE_ENOUGH <= scale <= _CLOSE_ENOUGH:
        scale = 1
    scale = min(scale, _LONGEST_SIDE / max(width, height))
    return max(1, round(width * scale)), max(1, round(height * scale))


def size_of(picture: Array) -> tuple[int, int]:
    """Width and height, the order that OpenCV takes."""
    return picture.shape[1], picture.shape[0]


def resize_frame(frame: Image, size: tuple[int, int]) -> Image:
    width, height = size
    if size_of(frame) == size:
        return frame
    if frame.shape[1] <= 1.5 * width:
        return cv2.resize(frame, size, interpolation=cv2.INTER_LINEAR)
    # INTER_AREA is quick only at whole factors. This averages 16 samples a pixel, whatever the frame's size.
    doubled = cv2.resize(frame, (2 * width, 2 * height), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(doubled, size, interpolation=cv2.INTER_AREA)


def to_working_size(frame: Image, pixels: int = WORKING_PIXELS) -> Image:
    return resize_frame(frame, working_size(*size_of(frame), pixels))


def resize_labels(labels: Array, size: tuple[int, int]) -> Array:
    if size_of(labels) == size:
        return labels
    return cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT)
