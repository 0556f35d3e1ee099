"""What boxes say about pixels: a thing nearly always covers the middle of its box, and seldom a corner."""

from dataclasses import replace

import numpy as np

from calibration.labels.photos import Boxes
from edge.arrays import Array
from edge.vision.classes import OTHER, UNLABELLED

SURE = 255
_MIDDLE_CHANCE = 0.97
_EVEN_ODDS_RADIUS = 0.92
_STEEPNESS = 4.5
_NEARLY_SURE = 0.75 * SURE


def with_room_in_mask(boxes: Boxes) -> Boxes:
    """A box that the mask has labelled all over, but nowhere with the box's class, was left out of that mask."""
    if boxes.drawn_mask is None:
        return boxes
    mask = boxes.drawn_mask.copy()
    for corners, class_id in zip(boxes.corners, boxes.classes, strict=True):
        if not np.isin(boxes.drawn_mask[_inside(corners)], (class_id, UNLABELLED)).any():
            mask[_inside(corners)] = UNLABELLED
    return replace(boxes, drawn_mask=mask)


def likely_classes(boxes: Boxes, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """Each pixel's class, and the chance of it in 255ths. Otherwise the pixel is of some class that has no boxes.

    Boxes speak only for the pixels that were not drawn on.
    """
    if boxes.drawn_mask is None:
        classes, is_open = np.full(shape[:2], OTHER, np.uint8), np.ones(shape[:2], bool)
    else:
        classes, is_open = boxes.drawn_mask.copy(), boxes.drawn_mask == UNLABELLED
    sureness = np.where(is_open, 0, SURE).astype(np.uint8)
    for corners, class_id in zip(boxes.corners, boxes.classes, strict=True):
        inside = _inside(corners)
        height, width = classes[inside].shape
        chances = _chances_in_box(width, height) if class_id != UNLABELLED else np.ones((height, width), np.uint8)
        claimed = is_open[inside] & (chances > sureness[inside])
        classes[inside][claimed] = class_id
        sureness[inside][claimed] = chances[claimed]
    return classes, sureness


def _inside(corners: Array) -> tuple[slice, slice]:
    x0, y0 = np.floor(corners[:2]).astype(int)
    x1, y1 = np.ceil(corners[2:]).astype(int)
    return slice(y0, y1), slice(x0, x1)


def _chances_in_box(width: int, height: int) -> Array:
    across, down = ((np.arange(side) + 0.5) / side * 2 - 1 for side in (width, height))
    radius = np.hypot(across, down[:, None])  # 1 on the ellipse that fills the box
    chances: Array = _MIDDLE_CHANCE / (1 + np.exp(_STEEPNESS * (radius - _EVEN_ODDS_RADIUS)))
    return np.asarray(np.ceil(SURE * chances), np.uint8)


def rough_mask(boxes: Boxes, shape: tuple[int, ...], rest: int) -> Array:
    """What was drawn, and the middle of each box. Where nothing was drawn at all, `rest` is outside the boxes."""
    classes, sureness = likely_classes(boxes, shape)
    mask = np.where(sureness >= _NEARLY_SURE, classes, UNLABELLED).astype(np.uint8)
    if boxes.drawn_mask is None:
        mask[sureness == 0] = rest
    return mask
