"""Recognises ground that the camera has seen before, so that the way back does not drift from the way there."""

from bisect import bisect_left
from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from edge.arrays import Array
from edge.perception.features import follow

_MOST_KEPT = 1500  # 10 MB, and 300 picture widths
_SPACING = 0.2  # of the picture's width
_LEAST_FEATURES = 8
_FOUND_SHARE = 0.3


@dataclass(frozen=True, eq=False)
class _KeyFrame:
    place_px: float
    jpeg: Array
    points: Array
    nearness: Array


class KeyFrames:
    """A place is how far right the camera has come, in pixels of things whose nearness is 1."""

    def __init__(self) -> None:
        self._frames: deque[_KeyFrame] = deque(maxlen=_MOST_KEPT)  # from left to right

    def is_known(self, place_px: float) -> bool:
        return bool(self._frames) and self._frames[0].place_px < place_px < self._frames[-1].place_px

    def keep(self, place_px: float, grey: Array, points: Array, nearness: Array) -> None:
        """If it is far enough beyond either end."""
        spacing_px = _SPACING * grey.shape[1]
        is_rightmost = not self._frames or place_px > self._frames[-1].place_px + spacing_px
        if is_rightmost or place_px < self._frames[0].place_px - spacing_px:
            frame = _KeyFrame(place_px, cv2.imencode(".jpg", grey, (cv2.IMWRITE_JPEG_QUALITY, 70))[1], points, nearness)
            (self._frames.append if is_rightmost else self._frames.appendleft)(frame)

    def drift_px(self, place_px: float, grey: Array) -> float:
        """What to add to a known place, by the next key frame. 0 if the picture is not recognised."""
        frame = self._frames[bisect_left(self._frames, place_px, key=lambda kept: kept.place_px)]
        if len(frame.points) < _LEAST_FEATURES:
            return 0.0
        kept_grey = np.asarray(cv2.imdecode(frame.jpeg, cv2.IMREAD_GRAYSCALE))
        right_px = (frame.place_px - place_px) * np.median(frame.nearness)
        seen_px = _place_by(frame, kept_grey, grey, (right_px, 0))
        if seen_px is None:  # it has drifted far, or the camera is held at another height
            seen_px = _place_by(frame, kept_grey, grey, whole_shift_px(kept_grey, grey))
        return 0.0 if seen_px is None else seen_px - place_px


def _place_by(frame: _KeyFrame, kept_grey: Array, grey: Array, guessed_shift_px: tuple[float, float]) -> float | None:
    relative_nearness = frame.nearness / np.median(frame.nearness)
    guesses = frame.points + np.outer(relative_nearness, guessed_shift_px)
    moved, is_found = follow(kept_grey, grey, frame.points, guesses.astype(np.float32), levels=2)
    if np.count_nonzero(is_found) < max(_LEAST_FEATURES, _FOUND_SHARE * len(is_found)):
        return None
    steps_px = (frame.points[:, 0] - moved[:, 0]) / frame.nearness
    return frame.place_px + float(np.median(steps_px[is_found]))


def whole_shift_px(before: Array, after: Array) -> tuple[float, float]:
    """Right and down. It needs no guess, and finds up to half of the picture."""
    right, down = cv2.phaseCorrelate(before.astype(np.float32), after.astype(np.float32))[0]
    return right, down
