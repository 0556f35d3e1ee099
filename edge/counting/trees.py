"""Which tree a fruit hangs on: by the trunks that the model finds, or by a given spacing."""

import math

import numpy as np

from edge.arrays import Array
from edge.rig.view import View
from edge.vision.classes import TRUNK
from edge.vision.segmentation import Segmentation

_LEAST_TALLNESS = 0.08  # of the picture
_SAME_TRUNK = 0.12  # of the picture's width
_LEAST_SIGHTINGS = 3
_LEAST_TRUNKS = 4
_MOST_UNEVEN = 0.25  # of the usual gap
_EVEN_SHARE = 0.75


def trunks_ahead_m(segmentation: Segmentation, view: View) -> list[float]:
    """Those in the middle half of the picture. `view` is at the working size."""
    if not any(segmentation.coverage[TRUNK : TRUNK + 1]):
        return []
    first = view.width_px // 4
    middle = segmentation.working_labels[:, first : view.width_px - first]
    is_trunk = np.count_nonzero(middle == TRUNK, axis=0) > _LEAST_TALLNESS * view.height_px
    edges = np.flatnonzero(np.diff(is_trunk, prepend=False, append=False))
    centres_x = first + edges.reshape(-1, 2).mean(axis=1)
    centres = np.column_stack([centres_x, np.full(len(centres_x), view.height_px / 2)])
    ahead_m: list[float] = view.on_row(centres)[:, 0].tolist()
    return ahead_m


def trunks_from(sightings_m: Array, picture_width_m: float) -> Array:
    """Each trunk's place, in order. Empty unless they stand as evenly as planted trees; else some are posts."""
    ordered_m = np.sort(sightings_m)
    groups = np.split(ordered_m, np.flatnonzero(np.diff(ordered_m) > _SAME_TRUNK * picture_width_m) + 1)
    trunks_m = np.array([np.median(group) for group in groups if len(group) >= _LEAST_SIGHTINGS])
    if len(trunks_m) < _LEAST_TRUNKS:
        return trunks_m[:0]
    gaps = np.diff(trunks_m) / np.median(np.diff(trunks_m))
    if np.mean(np.abs(gaps - 1) < _MOST_UNEVEN) < _EVEN_SHARE:
        return trunks_m[:0]
    # A gap of two or three means a tree whose trunk was hidden, or that is missing. It keeps its number.
    numbers = np.concatenate([[0], np.cumsum(np.rint(gaps).clip(1))])
    return np.asarray(np.interp(np.arange(numbers[-1] + 1), numbers, trunks_m))


def trees_by_trunks(places: Array, trunks: Array) -> Array:
    """For each place along the row, the number of the nearest trunk, from 1."""
    return np.asarray(np.searchsorted((trunks[1:] + trunks[:-1]) / 2, places) + 1)


def trees_by_spacing(along_m: Array, spacing_m: float) -> Array:
    """Trees are taken to stand where fruit are thickest. The first that bears any is number 1."""
    turns = np.exp(2j * math.pi * along_m / spacing_m)
    a_trunk_m = np.angle(turns.sum()) / (2 * math.pi) * spacing_m
    numbers = np.rint((along_m - a_trunk_m) / spacing_m).astype(int)
    return np.asarray(numbers - numbers.min() + 1) if len(numbers) else numbers
