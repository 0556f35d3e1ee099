"""Colour shows which pixels of a box belong to the thing in it: those that are rare just outside the boxes."""

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter

from calibration.fitting.box_labels import SURE
from edge.arrays import Array, Image
from edge.vision.classes import UNLABELLED

_LEVELS = 16  # of blue, of green and of red
_SURROUNDINGS = np.ones((31, 31), np.uint8)
_LEAST_SHARE = 1e-4  # of any colour, so that a few stray pixels decide nothing
_MOST_LOG_ODDS = 3


def sureness_by_colour(frame: Image, classes: Array, sureness: Array) -> Array:
    """Revises what `likely_classes` gives, inside the boxes."""
    blue, green, red = (frame // (256 // _LEVELS)).astype(np.int32).transpose(2, 0, 1)
    colours = (blue * _LEVELS + green) * _LEVELS + red
    is_unsure = (sureness > 0) & (sureness < SURE) & (classes != UNLABELLED)
    revised = sureness.copy()
    for class_id in np.unique(classes[is_unsure]):
        inside = is_unsure & (classes == class_id)
        around = (cv2.dilate(inside.view(np.uint8), _SURROUNDINGS) > 0) & (classes != class_id)
        chances = sureness[inside] / SURE
        odds_by_colour = _shares(colours[inside], chances**2) / _shares(colours[around], None)
        log_odds = np.log(odds_by_colour).clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS)
        evidence = cv2.blur(log_odds[colours], (3, 3))[inside]
        # Colour only moves the outline. How much of a box is filled stays about as it was.
        evidence -= np.average(evidence, weights=chances * (1 - chances))
        in_favour = chances * np.exp(evidence)
        revised[inside] = np.ceil((SURE - 1) * in_favour / (in_favour + 1 - chances))
    return revised


def _shares(colours: Array, weights: Array | None) -> Array:
    counts = np.bincount(colours, weights, _LEVELS**3).astype(float)
    smooth: Array = gaussian_filter(counts.reshape((_LEVELS,) * 3), 0.5).ravel()
    return smooth / max(float(smooth.sum()), 1) + _LEAST_SHARE
