"""Cuts a walk into legs, one for each row, and keeps of each only the camera's first time at every place."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from edge.arrays import Array
from edge.counting.following import Walk
from edge.perception.ranking import ranked
from edge.tracking.position import CountedFruit

_KNOTS_A_WIDTH = 4
_STRAIGHT_RAD = math.radians(10)
_TURNED_BACK_M = 3.0  # more than a phone's position wanders from second to second
_NEIGHBOURS = 40  # each way
_NEXT_ROW_RANGE = 2.4  # times that of this row's near fruit; from the middle of an alley it is 3
_NEXT_ROW_SIZE = 0.6


@dataclass(frozen=True, eq=False)
class Leg:
    """Its arrays have a value for each knot. Knots are evenly spaced, from left to right as the camera sees the row."""

    odometer_m: Array
    time_s: Array
    """When the camera first got there."""
    scale: Array
    """The odometer's lengths, divided by this, are in one unit along the whole leg: the steady unit."""
    fruit: list[CountedFruit]
    """From left to right."""
    trunks_m: Array

    @property
    def steady(self) -> Array:
        """Each knot's place in that unit."""
        steps = np.diff(self.odometer_m) * 2 / (self.scale[1:] + self.scale[:-1])
        return np.concatenate([[0], np.cumsum(steps)])

    @property
    def picture_width_m(self) -> float:
        return float(self.odometer_m[1] - self.odometer_m[0]) * _KNOTS_A_WIDTH

    def knots_near(self, knot: int, widths: float) -> slice:
        reach = round(widths * _KNOTS_A_WIDTH)
        return slice(max(knot - reach, 0), knot + reach + 1)

    def at_fruit(self, values: Array) -> Array:
        """From a value for each knot, one for each fruit."""
        return np.asarray(np.interp(self.fruit_places_m, self.odometer_m, values))

    @property
    def fruit_places_m(self) -> Array:
        return np.array([fruit.position.along_m for fruit in self.fruit])


def legs_of(walk: Walk) -> list[Leg]:
    """Between the turns that the pictures show. What the camera swept past in a turn is in no row."""
    path = walk.path
    turning = np.flatnonzero(path.ends_row).tolist()
    legs = []
    for first, last in pairwise([0, *turning, len(path)]):
        turned_rad = np.abs(path.turned_rad[first:last])
        last_straight = np.flatnonzero(turned_rad < turned_rad.min() + _STRAIGHT_RAD)[-1]
        end = last if last == len(path) else first + last_straight + 1
        leg = _leg(walk, slice(first, end), range(first, last))
        if first == 0 or np.ptp(leg.odometer_m) > walk.view.reach_m:  # less is a pause within a turn
            legs.append(leg)
    return legs


def _leg(walk: Walk, straight: slice, looks: range) -> Leg:
    path, reach_m = walk.path[straight], walk.view.reach_m
    odometer_m = _without_overshoot(path["odometer_m"], reach_m / 2)
    is_furthest = (odometer_m == np.maximum.accumulate(odometer_m)) | (odometer_m == np.minimum.accumulate(odometer_m))
    _, first_arrivals = np.unique(odometer_m[is_furthest], return_index=True)
    arrivals = path[is_furthest][first_arrivals]
    start_m, end_m = odometer_m.min(), max(odometer_m.max(), odometer_m.min() + 1e-3)
    knots_m = np.linspace(start_m, end_m, math.ceil((end_m - start_m) / (2 * reach_m) * _KNOTS_A_WIDTH) + 1)

    fruit = [one for look, one in walk.fruit if look in looks]
    fruit.sort(key=lambda one: one.position.along_m)
    if straight.stop < looks.stop:
        fruit = [one for one in fruit if start_m - reach_m < one.position.along_m < end_m + reach_m]
    is_own_trunk = (walk.trunks[:, 0] >= straight.start) & (walk.trunks[:, 0] < straight.stop)
    return Leg(
        odometer_m=knots_m,
        time_s=np.interp(knots_m, arrivals["odometer_m"], arrivals["time_s"]),
        scale=np.interp(knots_m, arrivals["odometer_m"], arrivals["scale"]),
        fruit=fruit,
        trunks_m=walk.trunks[is_own_trunk, 1],
    )


def _without_overshoot(odometer_m: Array, trifle_m: float) -> Array:
    """A way back that ends a little behind the start must not become the row's start, at the video's end."""
    start_m = odometer_m[0]
    left_m, right_m = start_m - odometer_m.min(), odometer_m.max() - start_m
    if min(left_m, right_m) >= trifle_m:
        return odometer_m
    return odometer_m.clip(min=start_m) if left_m < right_m else odometer_m.clip(max=start_m)


def split_at_headlands(leg: Leg, places_m: Array) -> list[Leg]:
    """By each knot's place on the map. Where the pictures go on but the track comes back, another row has begun."""
    ends = [0]
    furthest, furthest_m = 0, 0.0
    for knot, place_m in enumerate(places_m):
        away_m = math.dist(place_m, places_m[ends[-1]])
        if away_m > furthest_m:
            furthest, furthest_m = knot, away_m
        elif away_m < furthest_m - _TURNED_BACK_M:
            ends.append(furthest)
            furthest, furthest_m = knot, math.dist(place_m, places_m[furthest])
    ends.append(len(places_m) - 1)
    parts = [_part(leg, first, last) for first, last in pairwise(ends)]
    return sorted(parts, key=lambda part: part.time_s.min())


def _part(leg: Leg, first: int, last: int) -> Leg:
    start_m = leg.odometer_m[first] if first else -math.inf
    end_m = leg.odometer_m[last] if last < len(leg.odometer_m) - 1 else math.inf
    knots = slice(first, last + 1)
    return Leg(
        odometer_m=leg.odometer_m[knots],
        time_s=leg.time_s[knots],
        scale=leg.scale[knots],
        fruit=[fruit for fruit in leg.fruit if start_m <= fruit.position.along_m < end_m],
        trunks_m=leg.trunks_m[(leg.trunks_m >= start_m) & (leg.trunks_m < end_m)],
    )


def without_next_row(leg: Leg) -> Leg:
    """Its fruit slide past much more slowly than the near ones around them, and look smaller."""
    fruit = leg.fruit
    ranges = np.array([one.position.range_m for one in fruit]) / leg.at_fruit(leg.scale)
    angles = np.array([max(one.position.width_m, one.position.tall_m) / one.position.range_m for one in fruit])
    kept = []
    for number, one in enumerate(fruit):
        around = slice(max(number - _NEIGHBOURS, 0), number + _NEIGHBOURS + 1)
        usual_angle = ranked(angles[around], 0.75)
        if one.position.measured:
            is_far = ranges[number] > _NEXT_ROW_RANGE * ranked(ranges[around], 0.25)
            is_behind = is_far and angles[number] < _NEXT_ROW_SIZE * usual_angle
        else:
            is_behind = angles[number] < usual_angle / _NEXT_ROW_RANGE
        if not is_behind:
            kept.append(one)
    return replace(leg, fruit=kept)
