"""A frame with its result drawn on it."""

from collections.abc import Sequence
from itertools import chain, cycle, islice

import cv2
import numpy as np

from edge.arrays import Array, Image
from edge.vision.classes import OTHER, UNLABELLED, PixelClass
from edge.vision.scaling import resize_frame, resize_labels
from edge.vision.segmentation import Segmentation

_BUILT_IN_COLOURS = (0, 0, 0), (255, 0, 255), (255, 200, 0), (0, 140, 255)
_OWN_COLOURS = (
    *((0, 0, 255), (0, 255, 255), (255, 60, 40), (150, 255, 0), (200, 170, 255), (190, 0, 120)),
    *((0, 255, 140), (130, 130, 0), (90, 0, 170), (255, 190, 190), (170, 230, 255), (20, 80, 150)),
)
CLASS_COLOURS = np.array([*islice(chain(_BUILT_IN_COLOURS, cycle(_OWN_COLOURS)), UNLABELLED)], np.uint8)
"""Blue, green and red for each class id, 0 to 254."""
_CHANNELS = np.pad(CLASS_COLOURS.T, ((0, 0), (0, 1))).copy()
_LONGEST_SIDE = 1280


def tinted(frame: Image, labels: Array) -> Image:
    colours = cv2.merge([cv2.LUT(labels, channel) for channel in _CHANNELS])
    found = (labels != OTHER) & (labels != UNLABELLED)
    return cv2.copyTo(cv2.addWeighted(frame, 0.6, colours, 0.4, 0), found.view(np.uint8), frame.copy())


def overlay(frame: Image, result: Segmentation) -> Image:
    """Classes tinted and fruit boxed, at a size fit for a screen. A model with classes of its own gets a legend."""
    scale = min(1.0, _LONGEST_SIDE / max(result.size), frame.shape[1] / result.size[0])
    width, height = (max(1, round(side * scale)) for side in result.size)
    picture = tinted(resize_frame(frame, (width, height)), resize_labels(result.working_labels, (width, height)))
    for fruit in result.fruit:
        x0, y0, x1, y1 = (round(edge * scale) for edge in fruit.box)
        cv2.rectangle(picture, (x0, y0), (x1 - 1, y1 - 1), (255, 255, 255), 1 + max(width, height) // 800)
    if result.class_table.own:
        _draw_legend(picture, [one for one in result.class_table if one.id != OTHER and result.coverage[one.id]])
    return picture


def _draw_legend(picture: Image, classes: Sequence[PixelClass]) -> None:
    line_px = max(16, max(picture.shape) // 40)
    font, font_scale, margin = cv2.FONT_HERSHEY_SIMPLEX, line_px / 40, line_px // 4
    for line, one in enumerate(classes):
        top, bottom = line * line_px, (line + 1) * line_px
        (text_width, _), _ = cv2.getTextSize(one.name, font, font_scale, 1)
        picture[top:bottom, : line_px + text_width + margin] = 0
        picture[top + margin : bottom - margin, margin : line_px - margin] = CLASS_COLOURS[one.id]
        cv2.putText(picture, one.name, (line_px, bottom - margin), font, font_scale, (255, 255, 255), 1, cv2.LINE_AA)
