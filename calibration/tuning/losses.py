"""The gradients of the losses: how each of the network's results should change to come nearer to the labels."""

import numpy as np

from calibration.fitting.box_labels import SURE
from edge.arrays import Array
from edge.vision.classes import UNLABELLED

_CROSS_ENTROPY_WEIGHT = 4
_CENTRE_WEIGHT = 2
_LEAST_CENTRES = 10  # or a batch without fruit would count for too much
_LEAST_DICE_SHARE = 0.01  # of the pixels: likewise, for a batch without some class
_LEAST_OPINION = 0.02  # so that a network that is sure and wrong can still be taught
_LONGEST_LOG_REACH = 5


def logit_planes(cells: Array) -> Array:
    """From the last layer's four channels a class to class × picture × height × width, at twice its size."""
    count, height, width, _ = cells.shape
    quarters = cells.reshape(count, height, width, -1, 2, 2)
    return quarters.transpose(3, 0, 1, 4, 2, 5).reshape(-1, count, 2 * height, 2 * width)


def mask_gradient(cells: Array, classes: Array, sureness: Array, are_unboxed: Array, own_say: float) -> Array:
    """Of cross-entropy plus Dice loss. The latter gives a rare class as much weight as a common one."""
    logits = logit_planes(cells)
    logits = np.concatenate([np.zeros_like(logits[:1]), logits])
    chances = np.exp(np.maximum(logits - logits.max(axis=0), -30))
    chances /= chances.sum(axis=0)
    is_known = classes != UNLABELLED
    wanted = _wanted(chances, classes, sureness, are_unboxed, own_say) * is_known
    chances *= is_known

    known_count = int(np.count_nonzero(is_known)) + 1
    gradient: Array = (chances - wanted) * (_CROSS_ENTROPY_WEIGHT / known_count)

    common = (chances * wanted).sum(axis=(1, 2, 3), keepdims=True)
    total = (chances**2 + wanted**2).sum(axis=(1, 2, 3), keepdims=True) + _LEAST_DICE_SHARE * known_count
    by_chance = (4 * common * chances / total - 2 * wanted) / total
    by_chance[0] = 0
    gradient += chances * (by_chance - (chances * by_chance).sum(axis=0))  # back through the softmax

    count, height, width, _ = cells.shape
    quarters = gradient[1:].reshape(-1, count, height, 2, width, 2)
    return quarters.transpose(1, 2, 4, 0, 3, 5).reshape(cells.shape)


def _wanted(chances: Array, classes: Array, sureness: Array, are_unboxed: Array, own_say: float) -> Array:
    """Where a label is unsure, as inside a box, the network's own opinion helps to settle it."""
    is_named = classes == np.arange(len(chances), dtype=np.uint8)[:, None, None, None]
    unboxed = chances * are_unboxed[:, None, None, None]
    named_chance, unboxed_chance = (chances * is_named).sum(axis=0), unboxed.sum(axis=0)
    prior = sureness / np.float32(SURE)
    in_favour = prior * (named_chance + _LEAST_OPINION) ** own_say
    against = (1 - prior) * (unboxed_chance + _LEAST_OPINION) ** own_say
    share = in_favour / (in_favour + against)
    wanted: Array = is_named * share + unboxed * ((1 - share) / unboxed_chance)
    return wanted


def box_gradient(cells: Array, targets: Array, is_background: Array) -> Array:
    """Of a focal loss on centreness, and of the logarithm of each box's overlap with its fruit's."""
    centreness, weights, wanted = targets[..., 0], targets[..., 1:2], targets[..., 2:]
    gradient = np.empty_like(cells)
    error = 1 / (1 + np.exp(-cells[..., 0].clip(-20, 20))) - centreness
    is_known = is_background | (centreness > 0)
    gradient[..., 0] = _CENTRE_WEIGHT * is_known * error * np.abs(error) / (centreness.sum() + _LEAST_CENTRES)

    reaches = np.exp(cells[..., 1:].clip(-_LONGEST_LOG_REACH, _LONGEST_LOG_REACH))
    found_area, found_slope = _area_and_slope(reaches)
    common_area, common_slope = _area_and_slope(np.minimum(reaches, wanted))
    common_slope *= reaches < wanted
    union = found_area + _area_and_slope(wanted)[0] - common_area
    by_reach = (found_slope - common_slope) / union - common_slope / common_area
    gradient[..., 1:] = by_reach * reaches * weights / (weights.sum() + 1)
    return gradient


def _area_and_slope(reaches: Array) -> tuple[Array, Array]:
    """The slope is how fast the area grows with each reach."""
    sides = reaches[..., :2] + reaches[..., 2:]
    return sides[..., :1] * sides[..., 1:], sides[..., [1, 0, 1, 0]]
