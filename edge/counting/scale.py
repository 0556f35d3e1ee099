"""What gives the pictures their metres. Each function gives the metres in a leg's steady unit, at each knot.

The pictures hold their scale well over a few metres and drift over many, so each knot goes by the ones around it.
"""

import numpy as np

from edge.arrays import Array
from edge.counting.legs import Leg

_PACE_WIDTHS = 4  # of the picture, each way
_IN_SIGHT = 0.4  # of its width, each way
_DISTANCE_WIDTHS = 10  # a driver strays from the line for longer than from the speed


def by_speed(leg: Leg, speed_m_s: float) -> Array:
    """That is the usual speed, so stops and steps back do not count."""
    metres = speed_m_s * np.abs(np.diff(leg.time_s)) / np.diff(leg.steady)
    # With only the far background in sight the pictures' scale is poor, so such steps are kept apart.
    in_sight_m = _IN_SIGHT * leg.picture_width_m
    middles_m = (leg.odometer_m[1:] + leg.odometer_m[:-1]) / 2
    firsts, lasts = (np.searchsorted(leg.fruit_places_m, middles_m + way * in_sight_m) for way in (-1, 1))
    has_fruit = lasts > firsts
    usual = []
    for knot in range(len(leg.time_s)):
        near = leg.knots_near(knot, _PACE_WIDTHS)
        is_alike = has_fruit[near] == has_fruit[min(knot, len(metres) - 1)]
        usual.append(np.median(metres[near][is_alike]))
    return np.array(usual)


def by_track(leg: Leg, places_m: Array) -> Array:
    """`places_m` has each knot's metres east and north. A straight line through them averages their wandering out."""
    steady = leg.steady
    metres = []
    for knot in range(len(steady)):
        near = leg.knots_near(knot, _PACE_WIDTHS)
        offsets = steady[near] - steady[near].mean()
        east_and_north = offsets @ places_m[near] / (offsets @ offsets)
        metres.append(np.linalg.norm(east_and_north))
    return np.array(metres)


def by_distance(leg: Leg, distance_m: float, assumed_m: float) -> Array:
    """The usual fruit hangs at `distance_m`. Where there is none, the odometer's `assumed_m` stands in."""
    places_m = leg.fruit_places_m
    ranges = np.array([fruit.position.range_m for fruit in leg.fruit]) / leg.at_fruit(leg.scale)
    usual_ranges = assumed_m / leg.scale
    for knot in range(len(usual_ranges)):
        near_m = leg.odometer_m[leg.knots_near(knot, _DISTANCE_WIDTHS)]
        is_near = (places_m >= near_m[0] - assumed_m) & (places_m <= near_m[-1] + assumed_m)
        if is_near.any():
            usual_ranges[knot] = np.median(ranges[is_near])
    return np.asarray(distance_m / usual_ranges)
