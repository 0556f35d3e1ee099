"""How far the picture moved since the last frame."""

from collections.abc import Sequence

import cv2
import numpy as np

from edge.arrays import Array
from edge.vision.scaling import size_of

_GRID = np.stack(np.meshgrid(np.linspace(0.15, 0.85, 5), np.linspace(0.15, 0.85, 4)), axis=-1).reshape(-1, 2)
_MOST_ANCHORS = 12
_STOP = (cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 10, 0.03)
_WORST_MISMATCH = 20  # grey levels, on average over a window


class ImageMotion:
    """Optical flow at half size. Fruit are its anchors where there are some, since the background moves less."""

    def __init__(self) -> None:
        self._previous: Array | None = None
        self._anchors: Sequence[tuple[float, float]] = ()

    def step(self, grey: Array, anchors: Sequence[tuple[float, float]] = ()) -> tuple[float, float] | None:
        """The shift right and down, or None where it cannot be told. Both it and `anchors` are shares of the frame."""
        size = max(grey.shape[1] // 2, 1), max(grey.shape[0] // 2, 1)
        small = cv2.resize(grey, size, interpolation=cv2.INTER_LINEAR)
        previous, earlier_anchors = self._previous, self._anchors
        self._previous, self._anchors = small, anchors[:_MOST_ANCHORS]
        if previous is None or size_of(previous) != size:
            return None
        points = (np.array([*earlier_anchors, *_GRID]) * size).astype(np.float32)
        moved, found, mismatch = cv2.calcOpticalFlowPyrLK(
            previous, small, points, points.copy(), winSize=(11, 11), maxLevel=3, criteria=_STOP
        )
        good = (found.ravel() == 1) & (mismatch.ravel() < _WORST_MISMATCH)
        if good[: len(earlier_anchors)].sum() >= 3:
            good[len(earlier_anchors) :] = False
        if good.sum() < 3:
            return None
        right, down = np.median((moved - points)[good], axis=0) / size
        return float(right), float(down)
