"""How near each pixel of a strip is: the next row moves more slowly through the picture than this one."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edge.arrays import Array, Image, kernel

NEAREST = 1.6
"""The fastest motion tried, against the face of the row."""
BESIDE = 2
"""Columns each side of a strip that lend their evidence."""
_MOST_STEPS = 32  # from standing still to the motion of the row's face

# Costs are in grey levels, summed over the three colours and two frames. They are counted in sixteenths of a level, and
# every step is cut to 16 bits, since a processor works through those twice as fast as through floats.
_PARTS = 16
_WORST = 200 * _PARTS  # so that one glint cannot decide
_HIDDEN = 18 * _PARTS  # for matching in one frame only
_SWITCH = 320 * _PARTS  # for a change of motion down a column
_DOUBT = 22 * _PARTS  # for being near, so that a tie is not sprayed
_DOUBT_SHARE = 0.07 * _PARTS  # of its brightness, if that is less
_TIP_RATIO, _TIP_LEAD = 1.2, 45 * _PARTS
_POOR_MATCH = 120 * _PARTS
_SKY_BLUE = 130
_LEAST_TEXTURE = 20  # across a pixel's neighbours, summed over the colours


@dataclass(frozen=True, eq=False)
class Other:
    """The same heights of the row, seen from another place. Like the strip, it is column × row × colour."""

    patch: Image
    inside: tuple[int, int]
    """The first and the last of its columns that were in the frame."""
    still_column: float
    """Where the strip's first column lies in it, for a thing that is infinitely far."""
    baseline: float
    """How many columns further on it lies for the face of the row."""


_Side = tuple[Array, tuple[int, int], float, float]  # an `Other` by colour, with its baseline for one step of motion


class Depths(NamedTuple):
    """Each is row × column."""

    speed: Array
    """Against the face of the row: 1 at its distance, 0.5 at twice that."""
    is_matched: Array
    is_textured: Array
    is_sky: Array
    """Flat, bright, and no greener than it is blue."""


def match_depths(strip: Image, is_canopy: Array, others: list[Other], slowest_near: float) -> Depths:
    """`strip` has `BESIDE` more columns each side than `is_canopy`.

    With one other frame from each side, every pixel is in sight in at least one of them.
    """
    shortest_baseline = min(abs(other.baseline) for other in others)
    steps = min(_MOST_STEPS, max(6, round(1.5 * shortest_baseline)))
    first_near = math.ceil(slowest_near * steps - 1e-6)
    own = _by_colour(strip)
    sides = [(_by_colour(one.patch), one.inside, one.still_column, one.baseline / steps) for one in others]
    costs = _costs(own, sides[0], sides[-1], round(NEAREST * steps) + 1)
    motions = _choose(own, costs, first_near)
    _grow_tips(costs, motions, is_canopy, first_near)
    return Depths(motions / steps, *_qualities(own, costs, motions))


@kernel
def _by_colour(patch: Image) -> Array:
    """Colour × column × row, so that a loop can run through many columns at once."""
    width, height, _ = patch.shape
    planes, pixels = np.empty((3, width * height), np.int16), patch.ravel()
    for at in range(width * height):
        planes[0, at], planes[1, at], planes[2, at] = pixels[3 * at], pixels[3 * at + 1], pixels[3 * at + 2]
    return planes.reshape(3, width, height)


@kernel
def _qualities(own: Array, costs: Array, motions: Array) -> tuple[Array, Array, Array]:
    height, width = motions.shape
    is_matched, is_textured = np.empty((height, width), np.bool_), np.empty((height, width), np.bool_)
    is_sky = np.empty((height, width), np.bool_)
    for column in range(width):
        x = column + BESIDE
        for y in range(height):
            is_matched[y, column] = costs[motions[y, column], x, y] < _POOR_MATCH
            change = 0
            for colour in range(3):
                change += abs(own[colour, column, y] - own[colour, x + BESIDE, y])
            is_textured[y, column] = change > _LEAST_TEXTURE
            is_sky[y, column] = change <= _LEAST_TEXTURE and own[0, x, y] > max(_SKY_BLUE, own[1, x, y] - 10)
    return is_matched, is_textured, is_sky


@kernel
def _mismatches(own: Array, side: _Side, step: int, out: Array) -> None:
    """Of each pixel against another frame, if it moved by so many steps. `out` is column × row."""
    other, (first_inside, last_inside), still_column, columns_a_step = side
    whole, part = divmod(round((still_column + step * columns_a_step) * _PARTS), _PARTS)
    width, height = out.shape
    for x in range(width):
        outside = 0 if first_inside <= x + whole < last_inside else _WORST
        for y in range(height):
            out[x, y] = outside
    left_weight, right_weight, totals = np.int16(_PARTS - part), np.int16(part), out.ravel()
    for colour in range(3):
        mine, left, right = own[colour].ravel(), other[colour, whole:].ravel(), other[colour, whole + 1 :].ravel()
        for at in range(totals.size):
            between = np.int16(np.int16(left_weight * left[at]) + np.int16(right_weight * right[at]))
            difference = np.int16(between - np.int16(_PARTS * mine[at]))
            totals[at] += abs(difference)


@kernel
def _costs(own: Array, one: _Side, two: _Side, motions: int) -> Array:
    """Motion × column × row."""
    _, width, height = own.shape
    costs = np.empty((motions, width, height), np.int16)
    by_two = np.empty((width, height), np.int16)
    for step in range(motions):
        _mismatches(own, one, step, costs[step])
        _mismatches(own, two, step, by_two)
        first, second = costs[step].ravel(), by_two.ravel()
        for at in range(first.size):
            both = np.int16(first[at] + second[at])
            alone = np.int16(2 * min(first[at], second[at]) + _HIDDEN)
            first[at] = min(both, alone, np.int16(_WORST))
    return costs


@kernel
def _choose(strip: Array, costs: Array, first_near: int) -> Array:
    """Down each column, the cheapest run of motions, where every change of motion has a price."""
    steps, width, height = costs.shape
    motions = np.empty((height, width - 2 * BESIDE), np.int64)
    pooled = np.empty((steps, height), np.int16)
    totals = np.zeros((height + 1, steps), np.int32)
    lowest = np.zeros(height + 1, np.int32)
    doubts = np.zeros((2, height), np.int16)  # for being far, and for being near
    for column in range(motions.shape[1]):
        x = column + BESIDE
        for y in range(height):  # a dark crown has little contrast to prove itself with
            doubts[1, y] = min(_DOUBT, _DOUBT_SHARE * (strip[0, x, y] + strip[1, x, y] + strip[2, x, y]))
        for step in range(steps):
            is_near = np.uint64(step >= first_near)
            for y in range(height):  # the better side lends its evidence, so that an outline is not smeared
                left = np.int16(costs[step, column, y] + costs[step, column + 1, y])
                right = np.int16(costs[step, x + 1, y] + costs[step, x + 2, y])
                pooled[step, y] = costs[step, x, y] + min(left, right) + doubts[is_near, y]
        for y in range(height):
            ceiling, least = np.int32(lowest[y] + _SWITCH), np.int32(2**31 - 1)
            for step in range(steps):
                total = np.int32(min(totals[y, step], ceiling) + pooled[step, y])
                totals[y + 1, step] = total
                least = min(least, total)
            lowest[y + 1] = least
        motion = totals[height].argmin()
        for y in range(height - 1, -1, -1):
            if totals[y + 1, motion] > lowest[y + 1] + _SWITCH * (y < height - 1):
                motion = totals[y + 1].argmin()
            motions[y, column] = motion
    return motions


@kernel
def _grow_tips(costs: Array, motions: Array, wanted: Array, first_near: int) -> None:
    """A leaf's tip is too short to pay for a change of motion. It takes its neighbour's, if that fits far better."""
    height, width = motions.shape
    for y in range(height):
        for first, last, way in ((1, width, 1), (width - 2, -1, -1)):
            for x in range(first, last, way):
                own, beside = motions[y, x], motions[y, x - way]
                if not (own < first_near <= beside and wanted[y, x - way]):
                    continue
                if costs[beside, x + BESIDE, y] * _TIP_RATIO + _TIP_LEAD < costs[own, x + BESIDE, y]:
                    motions[y, x] = beside
