"""The apple paper's 21 colour channels.

Spaces that OpenCV has keep its 8-bit units. HED and YIQ keep scikit-image's.
"""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from edge.arrays import Array, Image

# Ruifrok and Johnston's optical densities of haematoxylin, eosin and DAB in red, green and blue.
_STAINS = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]])
_DARKEST = 1e-6
_DENSITY = (np.log(np.maximum(np.arange(256) / 255, _DARKEST)) / np.log(_DARKEST)).astype(np.float32)
_YIQ = np.array([[0.299, 0.587, 0.114], [0.595901, -0.274557, -0.321344], [0.211537, -0.522736, 0.311200]])


def _hed(frame: Image) -> Array:
    return np.maximum(cv2.transform(cv2.LUT(frame, _DENSITY), np.linalg.inv(_STAINS).T[:, ::-1]), 0)


_SPACES: dict[tuple[str, str, str], Callable[[Image], Array]] = {
    ("R", "G", "B"): lambda frame: frame[..., ::-1],
    ("H", "S", "V"): lambda frame: cv2.cvtColor(frame, cv2.COLOR_BGR2HSV),
    ("X", "Y", "Z"): lambda frame: cv2.cvtColor(frame, cv2.COLOR_BGR2XYZ),
    ("L", "A", "B.1"): lambda frame: cv2.cvtColor(frame, cv2.COLOR_BGR2Lab),
    ("H.1", "E", "D"): _hed,
    ("Y.1", "U", "V.1"): lambda frame: cv2.cvtColor(frame, cv2.COLOR_BGR2YUV),
    ("Y.2", "I", "Q"): lambda frame: cv2.transform(frame.astype(np.float32), _YIQ[:, ::-1] / 255),
}
CHANNELS = tuple(name for space in _SPACES for name in space)


def colour_channels(frame: Image, names: Sequence[str] = CHANNELS) -> Array:
    """Height × width × len(names), float32."""
    channels = np.empty((*frame.shape[:2], len(names)), np.float32)
    for space, convert in _SPACES.items():
        if wanted := [place for place, name in enumerate(names) if name in space]:
            converted = convert(frame)
            for place in wanted:
                channels[..., place] = converted[..., space.index(names[place])]
    return channels
