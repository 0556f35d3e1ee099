"""A frame as an export's input: scaled to fit, centred on grey, in RGB planes from 0 to 1.

The sizes, the rounding and the interpolation are those that the network met in training. Any other moves its boxes.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from edge.arrays import Array, Image, kernel
from edge.vision.scaling import size_of

_GREY = 114 / 255
_HALF_FLOATS = (np.arange(256) / 255).astype(np.float16).view(np.uint16)  # as bits, since Numba has no such type


@dataclass(frozen=True)
class InputShape:
    size: tuple[int, int]
    """Width and height. If the size is free, it is the largest."""
    stride: int
    is_free: bool
    batch: int
    is_half: bool
    least_pixels: int = 0
    """A free size with fewer pixels is not used."""

    def fitted(self, size: tuple[int, int]) -> tuple[int, int]:
        """The size of a picture inside the input."""
        width, height = size
        scale = min(self.size[0] / width, self.size[1] / height)
        return max(1, round(width * scale)), max(1, round(height * scale))

    def padded(self, fitted: tuple[int, int]) -> tuple[int, int]:
        """The size of the input around a fitted picture."""
        width, height = (side + (full - side) % self.stride for side, full in zip(fitted, self.size, strict=True))
        return (width, height) if self.is_free and width * height >= self.least_pixels else self.size


def scaled(frame: Image, size: tuple[int, int]) -> Image:
    """Bilinear. At a third, as from 1920 to 640, each sample falls on a pixel, so picking gives the same sooner."""
    if size_of(frame) == size:
        return frame
    is_a_third = size_of(frame) == (3 * size[0], 3 * size[1])
    return cv2.resize(frame, size, interpolation=cv2.INTER_NEAREST_EXACT if is_a_third else cv2.INTER_LINEAR)


class Letterbox:
    """The input for pictures of one size. It is kept from frame to frame, so the grey is written only once."""

    def __init__(self, shape: InputShape, picture_size: tuple[int, int]) -> None:
        self.picture_size = width, height = picture_size
        self.size = shape.padded(picture_size)
        self.corner = left, top = (self.size[0] - width) // 2, (self.size[1] - height) // 2
        """Of the picture, in the input."""
        self.picture_area = np.s_[top : top + height, left : left + width]
        self._input = np.full((shape.batch, 3, *self.size[::-1]), _GREY, np.float16 if shape.is_half else np.float32)

    def input_for(self, picture: Image) -> Array:
        """Of a contiguous picture. The rest of a batch stays grey."""
        assert size_of(picture) == self.picture_size
        planes = self._input[0]
        if planes.dtype == np.float32:
            _fill_planes(picture.reshape(len(picture), -1), planes, *self.corner)
        else:
            for channel, plane in zip(cv2.split(picture), planes[::-1], strict=True):
                cv2.LUT(channel, _HALF_FLOATS, plane[self.picture_area].view(np.uint16))
        return self._input


@kernel
def _fill_planes(bgr_rows: Array, planes: Array, left: int, top: int) -> None:
    full = np.float32(255)
    for y in range(len(bgr_rows)):
        row = bgr_rows[y]
        red, green, blue = planes[0, top + y, left:], planes[1, top + y, left:], planes[2, top + y, left:]
        for x in range(len(row) // 3):
            blue[x], green[x], red[x] = row[3 * x] / full, row[3 * x + 1] / full, row[3 * x + 2] / full
