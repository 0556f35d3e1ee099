"""A frame as an export's input: scaled to fit, centred on grey, in RGB planes from 0 to 1.

The sizes, the rounding and the interpolation are those that the network met in training. Any other moves its boxes.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from edge.arrays import Array, Image
from edge.vision.scaling import size_of

_GREY = 114 / 255
_HALF_FLOATS = (np.arange(256) / 255).astype(np.float16).view(np.uint16)  # as bits, since OpenCV 4 has no such type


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


class Letterbox:
    """The input for pictures of one size. It is kept from frame to frame, so the grey is written only once."""

    def __init__(self, shape: InputShape, picture_size: tuple[int, int]) -> None:
        self.picture_size = width, height = picture_size
        self.size = shape.padded(picture_size)
        self.corner = left, top = (self.size[0] - width) // 2, (self.size[1] - height) // 2
        """Of the picture, in the input."""
        self.picture_area = np.s_[top : top + height, left : left + width]
        self._is_half = shape.is_half
        self._input = np.full((shape.batch, 3, *self.size[::-1]), _GREY, np.float16 if shape.is_half else np.float32)
        self._bgr_planes = [plane[self.picture_area] for plane in self._input[0, ::-1]]
        self._channels = [np.empty((height, width), np.uint8) for _ in range(3)]

    def input_for(self, picture: Image) -> Array:
        """The rest of a batch stays grey."""
        assert size_of(picture) == self.picture_size
        cv2.split(picture, self._channels)
        for channel, plane in zip(self._channels, self._bgr_planes, strict=True):
            if self._is_half:
                cv2.LUT(channel, _HALF_FLOATS, plane.view(np.uint16))
            else:  # OpenCV's quickest way from Python to scale bytes into floats
                cv2.addWeighted(channel, 1 / 255, channel, 0, 0, plane, cv2.CV_32F)
        return self._input
