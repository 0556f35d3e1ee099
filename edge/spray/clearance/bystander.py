"""One person or animal, followed through a camera's picture and then on, unseen, past the nozzles.

One camera gives a direction and no range. Somebody who stands far off slides through the picture just like somebody
near who walks along with the machine, and the latter stays beside the nozzles for longer. So everything is worked out
for both the nearest and the furthest range that is plausible, and the zone holds both.
"""

import math
from collections import deque
from collections.abc import Sequence
from statistics import fmean, linear_regression
from typing import NamedTuple

from edge.evidence import Scan, Sighting
from edge.spray.clearance.zone import WALKING_M_S, Zone
from edge.spray.spans import Span

_LEAST_WIDTH_M = 0.4  # of a walker, with the stride. So whoever looks wide may be near
_NEAR_SHARE = 0.8  # of the row's distance. Whoever looks narrow may be a child or half hidden, and still this near
_LEAST_RANGE_M = 0.4
_SEVERAL_WIDER = 1.3  # an outline that changes its width by this factor may be of people who pass each other
_CUT_OFF_M = 0.6  # how far a body may go on beyond the edge of the picture
_PLACE_DOUBT_M = 0.05  # from the camera's swaying, and from an outline that is drawn too tight

_STEADY_S, _LATELY_S = 1.2, 0.35  # the speed is fitted over both, so that a start or a turn shows soon
_LEAST_POINTS, _LEAST_BASELINE_S = 3, 0.1
_JITTER_M = 0.01  # what a fit's residuals do not show, such as a slow sway
_RUNNING_M_S = 3.0
_KEEPING_PACE = 2.5  # whoever slides through the picture this many times slower than the row walks with the machine

_LOST_AFTER_NS = 700_000_000
# How long somebody who is no longer seen is taken to walk on.
_LEAST_WALK_S, _WALK_PER_SECOND_SEEN = 1.0, 10  # a glimpse may be a mistake of the model
_LONGEST_WALK_IN_PICTURE_S, _LONGEST_WALK_BEHIND_S = 3.0, 30.0


class _Point(NamedTuple):
    time_s: float
    camera_m: float
    slope: float
    """Of the direction to them, from an arbitrary zero."""


class Bystander:
    def __init__(
        self, sighting: Sighting, scan: Scan, camera_m: float, furthest_m: float, lens_height_m: float
    ) -> None:
        self._furthest_m, self._lens_height_m = furthest_m, lens_height_m
        self._first_seen_ns = scan.exposed_at_ns
        self._path: deque[_Point] = deque()
        self._whole_widths: deque[float] = deque(maxlen=30)
        self._widest = 0.0
        self.sighting, self.zone = sighting, Zone(scan.exposed_at_ns, math.inf, math.inf)
        self.see(sighting, scan, camera_m)

    def see(self, sighting: Sighting, scan: Scan, camera_m: float) -> None:
        self._extend_path(sighting, scan.exposed_at_ns, camera_m)
        self._note_width(sighting)
        self.sighting, self.seen_at_ns = sighting, scan.exposed_at_ns
        self._is_at_the_rear = sighting.is_cut_at_rear or sighting.front_slope < scan.rear_slope / 2

        self._ranges_m = self._plausible_ranges_m(scan.distance_m)
        speeds_m_s = [speed for range_m in self._ranges_m for speed in self._plausible_speeds_m_s(range_m)]
        if self._may_be_several():  # their outline then says little of how each one moves
            speeds_m_s.append(-WALKING_M_S)
        rear_m, front_m = self.extent_m(sighting, camera_m)
        rear_m -= _CUT_OFF_M * sighting.is_cut_at_rear
        if self._standing_range_m() > _KEEPING_PACE * scan.distance_m:  # we do not spray on their heels
            rear_m = min(rear_m, self.zone.rear_m)
        self.zone = Zone(
            time_ns=scan.exposed_at_ns,
            rear_m=rear_m,
            front_m=front_m + _CUT_OFF_M * sighting.is_cut_at_front,
            backward_m_s=min(max(-min(speeds_m_s), 0), _RUNNING_M_S),
            forward_m_s=min(max(max(speeds_m_s), 0), _RUNNING_M_S),
            grows_until_ns=scan.exposed_at_ns + round(self._walks_on_s() * 1e9),
        )

    def miss(self, scan: Scan, camera_m: float) -> None:
        self.zone = self.zone.unseen_at(scan.exposed_at_ns, camera_m)

    def is_lost(self, time_ns: int) -> bool:
        return time_ns - self.seen_at_ns > _LOST_AFTER_NS

    def may_be(self, sighting: Sighting, scan: Scan, camera_m: float) -> bool:
        """Somebody who is lost can only come back from behind. Anywhere else, it is somebody new."""
        if self.is_lost(scan.exposed_at_ns) and not sighting.is_cut_at_rear:
            return False
        zone = self.zone.at(scan.exposed_at_ns)
        rear_m, front_m = self.extent_m(sighting, camera_m)
        return rear_m < zone.front_m and zone.rear_m < front_m

    def has_gone_ahead(self, time_ns: int) -> bool:
        """They have left by the front of the picture, and so will be seen again before a nozzle comes near."""
        if not (self.is_lost(time_ns) and self.sighting.is_cut_at_front and _is_enough(self._path)):
            return False
        return self._path[-1].slope > self._path[0].slope

    def extent_m(self, sighting: Sighting, camera_m: float) -> Span:
        """The ground that a sighting may stand on, at any of their plausible ranges."""
        rear_m = min(sighting.rear_slope * range_m for range_m in self._ranges_m)
        front_m = max(sighting.front_slope * range_m for range_m in self._ranges_m)
        return camera_m + rear_m - _PLACE_DOUBT_M, camera_m + front_m + _PLACE_DOUBT_M

    def _extend_path(self, sighting: Sighting, time_ns: int, camera_m: float) -> None:
        """An edge that the picture cuts says nothing of their movement."""
        before, steps = self.sighting, []
        if not (sighting.is_cut_at_rear or before.is_cut_at_rear):
            steps.append(sighting.rear_slope - before.rear_slope)
        if not (sighting.is_cut_at_front or before.is_cut_at_front):
            steps.append(sighting.front_slope - before.front_slope)
        if self._path and steps and not self.is_lost(time_ns):
            slope = self._path[-1].slope + fmean(steps)
        else:
            slope = 0
            self._path.clear()
        time_s = (time_ns - self._first_seen_ns) / 1e9
        self._path.append(_Point(time_s, camera_m, slope))
        while len(self._path) > _LEAST_POINTS and self._path[0].time_s < time_s - _STEADY_S:
            self._path.popleft()

    def _note_width(self, sighting: Sighting) -> None:
        width = sighting.front_slope - sighting.rear_slope
        self._widest = max(self._widest, width)
        if not (sighting.is_cut_at_rear or sighting.is_cut_at_front):
            self._whole_widths.append(width)

    def _may_be_several(self) -> bool:
        return not self._whole_widths or self._widest > _SEVERAL_WIDER * min(self._whole_widths)

    def _plausible_ranges_m(self, row_distance_m: float) -> tuple[float, float]:
        width = fmean(self._whole_widths) if self._whole_widths else self._widest
        by_width_m = _LEAST_WIDTH_M / max(width, 1e-3)
        nearest_m = max(min(by_width_m, _NEAR_SHARE * row_distance_m, self._standing_range_m()), _LEAST_RANGE_M)
        # Nobody is further off than where the ray to their lowest point meets the ground.
        drop = -self.sighting.foot_slope
        furthest_m = min(self._lens_height_m / drop, self._furthest_m) if drop > 0 else self._furthest_m
        return nearest_m, max(furthest_m, row_distance_m)

    def _standing_range_m(self) -> float:
        """How far off they are if they stand still."""
        first, last = self._path[0], self._path[-1]
        driven_m, slid = last.camera_m - first.camera_m, first.slope - last.slope
        return driven_m / slid if _is_enough(self._path) and driven_m > 0 and slid > 0 else math.inf

    def _plausible_speeds_m_s(self, range_m: float) -> list[float]:
        """The least and the most, over the ground, if they are at that range."""
        if not _is_enough(self._path):
            return [-WALKING_M_S, WALKING_M_S]
        steady = list(self._path)
        lately = [point for point in steady if point.time_s >= steady[-1].time_s - _LATELY_S]
        lately = lately if _is_enough(lately) else steady[-_LEAST_POINTS:]
        return _fitted_speeds_m_s(steady, range_m) + (_fitted_speeds_m_s(lately, range_m) if _is_enough(lately) else [])

    def _walks_on_s(self) -> float:
        seen_for_s = (self.seen_at_ns - self._first_seen_ns) / 1e9
        longest_s = _LONGEST_WALK_BEHIND_S if self._is_at_the_rear else _LONGEST_WALK_IN_PICTURE_S
        return min(_LEAST_WALK_S + _WALK_PER_SECOND_SEEN * seen_for_s, longest_s)


def _is_enough(path: Sequence[_Point]) -> bool:
    """To fit a speed to."""
    return len(path) >= _LEAST_POINTS and path[-1].time_s - path[0].time_s >= _LEAST_BASELINE_S


def _fitted_speeds_m_s(path: Sequence[_Point], range_m: float) -> list[float]:
    """The slope of a straight line through their places, less and plus its doubt."""
    times_s = [point.time_s for point in path]
    places_m = [point.camera_m + point.slope * range_m for point in path]
    speed_m_s, start_m = linear_regression(times_s, places_m)
    residuals_m = [place_m - start_m - speed_m_s * time_s for time_s, place_m in zip(times_s, places_m, strict=True)]
    scatter_m = math.hypot(*residuals_m) / math.sqrt(len(path) - 2)
    middle_s = fmean(times_s)
    standard_error_m_s = scatter_m / math.hypot(*(time_s - middle_s for time_s in times_s))
    doubt_m_s = 2 * standard_error_m_s + _JITTER_M / (times_s[-1] - times_s[0])
    return [speed_m_s - doubt_m_s, speed_m_s + doubt_m_s]
