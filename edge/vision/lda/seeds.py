"""Colour cues, and the eight topics that they seed. A seed says where a topic starts, not what it becomes."""

import cv2
import numpy as np

from edge.arrays import Array, Image, kernel
from edge.vision.classes import FOLIAGE, FRUIT, OTHER

TOPICS = {
    "ripe fruit": FRUIT,
    "pale smooth fruit": FRUIT,
    "lit leaves": FOLIAGE,
    "shaded leaves": FOLIAGE,
    "dull leaves": FOLIAGE,
    "sky and white": OTHER,
    "soil and wood": OTHER,
    "shadow": OTHER,
}
TOPIC_CLASSES = np.array(list(TOPICS.values()))
CUE_WEIGHTS = np.array([14, 12, 0.6, 1.2], np.float32)  # beside the paper's features, in the codebook's distance
_DARK = 30  # added to the sum of the colours, so that noise in the dark has no hue


def cues(frame: Image) -> Array:
    """Planes of redness, greenness, log brightness and log grain. Only brightness changes with the light."""
    planes = np.empty((4, *frame.shape[:2]), np.float32)
    _chromaticity(cv2.GaussianBlur(frame, (3, 3), 0).reshape(-1), planes.reshape(4, -1))
    light = cv2.log(cv2.add(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), _DARK / 3, dtype=cv2.CV_32F))
    planes[2] = smooth = cv2.GaussianBlur(light, (5, 5), 1)
    cv2.log(cv2.add(cv2.blur(cv2.absdiff(light, smooth), (5, 5)), 0.005), dst=planes[3])
    return planes


@kernel
def _chromaticity(pixels: Array, planes: Array) -> None:
    redness, greenness = planes[0], planes[1]
    for at in range(redness.size):
        blue, green, red = np.float32(pixels[3 * at]), np.float32(pixels[3 * at + 1]), np.float32(pixels[3 * at + 2])
        total = blue + green + red + np.float32(_DARK)
        redness[at], greenness[at] = (red - green) / total, (green + green - red - blue) / total


def _above(values: Array, threshold: float, width: float) -> Array:
    ramp: Array = np.clip((values - threshold) / (2 * width) + 0.5, 0, 1)
    return ramp


def seeds(pixel_cues: Array) -> Array:
    """For cues of shape (4, n), each pixel's leaning to each topic: n rows that add up to 1."""
    redness, greenness, light, grain = pixel_cues[0], pixel_cues[1], np.exp(pixel_cues[2]), np.exp(pixel_cues[3])
    yellowness = greenness + redness  # green less blue
    bright = _above(light, 75, 20)
    # Rough things must be redder to count: soil and red leaves are rough, and fruit only at its outline.
    ripe = _above(redness + 0.45 * yellowness.clip(0) - 1.3 * grain, 0.09, 0.04) * _above(light, 25, 10)
    pale = _above(yellowness, 0.12, 0.03) * _above(redness, -0.11, 0.04) * _above(-grain, -0.025, 0.01) * bright
    pale *= 1 - ripe
    not_a_sheet = _above(grain + 0.1 * greenness, 0.018, 0.005)
    leaf = (1 - ripe - pale) * _above(greenness - 0.5 * redness.clip(0) - 0.03 * (1 - bright), 0.05, 0.04) * not_a_sheet
    vivid = leaf * _above(greenness, 0.14, 0.04)
    rest = 1 - ripe - pale - leaf
    warm = rest * _above(redness, 0.02, 0.02)
    leanings = (
        ripe,
        pale,
        vivid * bright,
        vivid * (1 - bright),
        leaf - vivid,
        (rest - warm) * bright,
        warm,
        (rest - warm) * (1 - bright),
    )
    return np.stack(leanings, axis=1).clip(0).astype(np.float32)
