"""Where along the row fruit have had their chance to be counted."""

import math

import numpy as np

from edge.arrays import Array

_SEEN_SHARE = 0.7  # of the reach: a fruit further out has only been glimpsed
_FRESH_SHARE = 0.75  # likewise: a near fruit leaves the picture sooner than the row
_FURTHEST_FRUIT = 1.7  # reaches away
_FRUIT_SLACK = 0.12  # of the reach: how far off a glimpse may place it


class SeenGround:
    """Ground is spent once it has been in the picture and has left it, whichever way the camera went."""

    def __init__(self) -> None:
        self._seen_from_m, self._seen_to_m = math.inf, -math.inf
        # The part of that which is still in the picture for the first time.
        self._fresh_from_m, self._fresh_to_m = math.inf, -math.inf
        self._camera_m = self._reach_m = 0.0

    @property
    def bounds_m(self) -> tuple[float, float, float, float]:
        """For `were_new`."""
        return self._seen_from_m, self._seen_to_m, self._fresh_from_m, self._fresh_to_m

    def look_from(self, camera_m: float, reach_m: float) -> None:
        self._fresh_from_m = max(self._fresh_from_m, camera_m - _FRESH_SHARE * reach_m)
        self._fresh_to_m = min(self._fresh_to_m, camera_m + _FRESH_SHARE * reach_m)
        if self._fresh_from_m >= self._fresh_to_m:
            self._fresh_from_m, self._fresh_to_m = math.inf, -math.inf
        start_m, end_m = camera_m - _SEEN_SHARE * reach_m, camera_m + _SEEN_SHARE * reach_m
        if end_m > self._seen_to_m:
            self._add_fresh(max(self._seen_to_m, start_m), end_m)
        if start_m < self._seen_from_m:
            self._add_fresh(start_m, min(self._seen_from_m, end_m))
        self._include(start_m, end_m)
        self._camera_m, self._reach_m = camera_m, reach_m

    def include_fruit(self, along_m: float) -> None:
        """One that has been counted. One in a row behind is in sight from much further, and says nothing."""
        if abs(along_m - self._camera_m) < _FURTHEST_FRUIT * self._reach_m:
            self._include(along_m - _FRUIT_SLACK * self._reach_m, along_m + _FRUIT_SLACK * self._reach_m)

    def _include(self, start_m: float, end_m: float) -> None:
        self._seen_from_m, self._seen_to_m = min(self._seen_from_m, start_m), max(self._seen_to_m, end_m)

    def _add_fresh(self, start_m: float, end_m: float) -> None:
        self._fresh_from_m, self._fresh_to_m = min(self._fresh_from_m, start_m), max(self._fresh_to_m, end_m)


def were_new(bounds_m: Array, along_m: Array) -> Array:
    """For each fruit, by the `bounds_m` of when it came into view. Its place is known well only later."""
    seen_from_m, seen_to_m, fresh_from_m, fresh_to_m = bounds_m.T
    was_unseen = (along_m < seen_from_m) | (along_m > seen_to_m)
    was_fresh = (along_m >= fresh_from_m) & (along_m <= fresh_to_m)
    return np.asarray(was_unseen | was_fresh)
