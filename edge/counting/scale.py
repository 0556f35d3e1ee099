"""What gives the pictures their metres. Each function gives the metres in a leg's steady unit, at each knot.

The pictures hold their scale well over a few metres and drift over many, so each knot goes by the ones around it.
"""

import numpy as np

from edge.arrays import Array
from edge.counting.legs import Leg

_PACE_WIDTHS = 3  # of the picture, each way
_TRACK_WIDTHS = 5
_STRAIGHT_COSINE = 0.9
_LEAST_CURVED_KNOTS = 16
_LEVEL_PRIOR = 40  # against a trend, in squared steps: about what two pictures' width of steps weigh
_ORDINARY = 0.3  # of the usual step
_IN_SIGHT = 0.4  # of its width, each way
_DISTANCE_WIDTHS = 10  # a driver strays from the line for longer than from the speed


def by_speed(leg: Leg, speed_m_s: float) -> Array:
    """That is the usual speed, so stops and steps back do not count."""
    metres = speed_m_s * np.abs(np.diff(leg.time_s)) / np.diff(leg.steady)
    # With only the far background in sight the pictures' scale is poor, so such steps are kept apart.
    in_sight_m = _IN_SIGHT * leg.picture_width_m
    middles_m = (leg.odometer_m[1:] + leg.odometer_m[:-1]) / 2
    ranged_m = [fruit.position.along_m for fruit in leg.fruit if fruit.position.measured]
    firsts, lasts = (np.searchsorted(ranged_m, middles_m + way * in_sight_m) for way in (-1, 1))
    has_fruit = lasts > firsts
    usual = []
    for knot in range(len(leg.time_s)):
        near = leg.knots_near(knot, _PACE_WIDTHS)
        is_alike = has_fruit[near] == has_fruit[min(knot, len(metres) - 1)]
        steps_away = np.arange(len(metres))[near] + 0.5 - knot
        usual.append(_trend_of_ordinary(metres[near][is_alike], steps_away[is_alike]))
    return np.array(usual)


def _trend_of_ordinary(values: Array, steps_away: Array) -> float:
    """At 0 steps away. A shake makes one step long and the next short, which a line undoes. A stop is left out."""
    middle = np.sort(values)[(len(values) - 1) // 2]
    is_ordinary = np.abs(values - middle) <= _ORDINARY * middle
    values, steps_away = values[is_ordinary], steps_away[is_ordinary]
    offsets = steps_away - steps_away.mean()
    slope = offsets @ values / (offsets @ offsets + _LEVEL_PRIOR)
    return float(values.mean() - slope * steps_away.mean())


def by_track(leg: Leg, places_m: Array) -> Array:
    """`places_m` has each knot's metres east and north. A fit through them averages their wandering out."""
    steady = leg.steady
    first, last = _straight_part(places_m)
    metres = []
    for knot in range(first, last + 1):
        near = leg.knots_near(knot, _TRACK_WIDTHS)
        near = slice(max(near.start, first), min(near.stop, last + 1))
        degree = 2 if near.stop - near.start > _LEAST_CURVED_KNOTS else 1  # a curve follows the pictures' drift
        east_and_north = np.polynomial.polynomial.polyfit(steady[near] - steady[knot], places_m[near], degree)[1]
        metres.append(np.linalg.norm(east_and_north))
    return np.asarray(np.pad(metres, (first, len(steady) - 1 - last), mode="edge"))


def _straight_part(places_m: Array) -> tuple[int, int]:
    """Its first and last knot. Beyond them the track bends into the headland."""
    steps_m = np.diff(places_m, axis=0)
    heading = np.median(steps_m, axis=0)
    is_straight = steps_m @ heading > _STRAIGHT_COSINE * np.linalg.norm(steps_m, axis=1) * np.linalg.norm(heading)
    straight = np.flatnonzero(is_straight)
    return (int(straight[0]), int(straight[-1]) + 1) if len(straight) > len(steps_m) / 2 else (0, len(steps_m))


def by_distance(leg: Leg, distance_m: float, assumed_m: float) -> Array:
    """The usual fruit hangs at `distance_m`. Where there is none, the odometer's `assumed_m` stands in."""
    places_m = leg.fruit_places_m
    ranges = np.array([fruit.position.range_m for fruit in leg.fruit]) / leg.at_fruit(leg.scale)
    usual_ranges = assumed_m / leg.scale
    for knot in range(len(usual_ranges)):
        near_m = leg.odometer_m[leg.knots_near(knot, _DISTANCE_WIDTHS)]
        first, last = np.searchsorted(places_m, (near_m[0] - assumed_m, near_m[-1] + assumed_m))
        if last > first:
            usual_ranges[knot] = np.median(ranges[first:last])
    return np.asarray(distance_m / usual_ranges)
