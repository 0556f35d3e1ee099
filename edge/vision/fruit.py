"""Separate fruit from a fruit mask: split it at its waists, then join the pieces that are rounder together."""

from collections.abc import Mapping

import cv2
import numpy as np

from edge.arrays import Array, kernel
from edge.vision.classes import FRUIT
from edge.vision.components import root_of

_WAIST = 0.7  # a neck narrower than this share of the smaller lobe's width parts two pieces
_JOIN_LOSS = 0.1  # how much roundness two pieces may lose by joining; two whole fruit would lose about 0.4
_LEAST_JOINED_ROUNDNESS = 0.15
_MOST_PIECES = 400  # the largest are kept, which bounds the time on a frame of speckle
_LEAST_AREA_PX = 60
_SURE_AREA_PX = 400

# A piece is a row: how far it reaches in eight directions (left, up, right, down, diagonals), area and votes.
_AREA, _VOTES = 8, 9


def separate_each_class(labels: Array, votes_by_class: Mapping[int, Array]) -> Array:
    """The rows of `separate_fruit` for each of these class ids, with that id as a last column."""
    all_rows = [np.zeros((0, 7))]
    for class_id, votes in votes_by_class.items():
        rows = separate_fruit(labels, votes, class_id)
        all_rows.append(np.column_stack([rows, np.full(len(rows), class_id)]))
    return np.concatenate(all_rows)


def separate_fruit(labels: Array, votes: Array, class_id: int = FRUIT) -> Array:
    """Rows of x0, y0, x1, y1, area and confidence. `votes` is each pixel's fruit probability in 255ths."""
    mask = (labels == class_id).view(np.uint8)
    depth = cv2.distanceTransform(np.pad(mask, 1), cv2.DIST_L2, cv2.DIST_MASK_5)
    pieces = _split(depth, np.ascontiguousarray(votes))
    pieces = pieces[np.argsort(pieces[:, _AREA], kind="stable")[-_MOST_PIECES:]]
    roundness = _join(pieces)
    area = pieces[:, _AREA]
    kept = area >= _LEAST_AREA_PX
    pieces, area, roundness = pieces[kept], area[kept], roundness[kept]
    confidence = pieces[:, _VOTES] / pieces[:, _AREA] / 255 * np.sqrt(roundness * area / (area + _SURE_AREA_PX))
    return np.column_stack([-pieces[:, :2], pieces[:, 2:4] + 1, area, confidence])


@kernel
def _split(depth: Array, votes: Array) -> Array:
    """Flood the distance map, which has a border of zeros, from its peaks. Basins merge unless a waist parts them."""
    width = depth.shape[1]
    flat = depth.ravel()
    order = _deepest_first(flat)
    basins = np.full(flat.size, -1, np.int32)
    parents = np.empty(order.size, np.int32)
    peaks = np.empty(order.size, np.float32)
    count = 0
    for at in order:
        own, uphill = -1, np.float32(0)
        for step in (-width - 1, -width, -width + 1, -1, 1, width - 1, width, width + 1):
            if basins[at + step] < 0:
                continue
            other = root_of(parents, basins[at + step])
            if own >= 0 and other != own and flat[at] + 0.5 >= _WAIST * min(peaks[own], peaks[other]):
                parents[max(own, other)] = min(own, other)  # the earlier basin has the higher peak
                own = other = min(own, other)
            if flat[at + step] > uphill:
                own, uphill = other, flat[at + step]
        if own < 0:
            own = parents[count] = count
            peaks[count] = flat[at]
            count += 1
        basins[at] = own

    pieces = np.zeros((count, 10))
    pieces[:, :_AREA] = -np.inf
    for at in order:
        y, x = at // width - 1, at % width - 1
        piece = pieces[root_of(parents, basins[at])]
        for direction, reach in enumerate((-x, -y, x, y, -x - y, x - y, x + y, y - x)):
            piece[direction] = max(piece[direction], reach)
        piece[_AREA] += 1
        piece[_VOTES] += votes[y, x]
    return pieces[pieces[:, _AREA] > 0]


@kernel
def _deepest_first(depth: Array) -> Array:
    """The indices of all pixels inside the mask, by a counting sort on eighths of a pixel."""
    inside = np.flatnonzero(depth)
    ranks = (depth[inside] * 8).astype(np.int32)
    ranks = (ranks.max() if ranks.size else 0) - ranks
    starts = np.cumsum(np.bincount(ranks + 1))
    order = np.empty_like(inside)
    for at in range(inside.size):
        order[starts[ranks[at]]] = inside[at]
        starts[ranks[at]] += 1
    return order


@kernel
def _disc_around(one: Array, other: Array) -> float:
    """The area of the disc whose diameter is the two pieces' greatest width together."""
    widest = 0.0
    for direction in (0, 1, 4, 5):
        width = max(one[direction], other[direction]) + max(one[direction + 2], other[direction + 2])
        widest = max(widest, width if direction < 4 else width * 0.5**0.5)
    return np.pi / 4 * (widest + 1) ** 2


@kernel
def _join(pieces: Array) -> Array:
    """Merge pieces in place, smallest first, leaving area 0 behind. Returns how much of its disc each one fills."""
    roundness = np.empty(len(pieces))
    for at in range(len(pieces)):
        roundness[at] = pieces[at, _AREA] / _disc_around(pieces[at], pieces[at])
    for at in range(len(pieces)):
        piece = pieces[at]
        partner, best = -1, -_JOIN_LOSS
        for candidate in range(len(pieces)):
            other = pieces[candidate]
            if candidate != at and other[_AREA] > 0:
                area = piece[_AREA] + other[_AREA]
                apart = (roundness[at] * piece[_AREA] + roundness[candidate] * other[_AREA]) / area
                together = area / _disc_around(piece, other)
                if together - apart > best and together >= _LEAST_JOINED_ROUNDNESS:
                    partner, best = candidate, together - apart
        if partner >= 0:
            whole = pieces[partner]
            for column in range(10):
                whole[column] = max(whole[column], piece[column]) if column < _AREA else whole[column] + piece[column]
            piece[_AREA] = 0
            roundness[partner] = whole[_AREA] / _disc_around(whole, whole)
    return np.minimum(roundness, 1.0)
