"""Topics know nothing of shape. This drops what cannot be fruit, and closes the gaps in what is."""

import cv2
import numpy as np

from edge.arrays import Array
from edge.vision.forest.votes import ALL_VOTES

_MOST_EDGE = 1.8  # of the frame's, times the root of the area: red soil, a wall or a lens cap has more
_BAR_ASPECT = 3  # a smooth brown trunk or post is a straight bar


def as_fruit(votes: Array, threshold: float, gap_px: int) -> Array:
    mask = (votes > ALL_VOTES * threshold).view(np.uint8)
    if not mask.any():
        return votes
    count, numbered, figures, _ = cv2.connectedComponentsWithStats(mask)
    regions = np.asarray(numbered, np.int32)
    width, height, area = figures[:, 2:].T
    on_edge = np.bincount(np.concatenate([regions[0], regions[-1], regions[:, 0], regions[:, -1]]), minlength=count)
    is_bar = (np.maximum(width, height) > _BAR_ASPECT * np.minimum(width, height)) & (area > 0.7 * width * height)
    possible = (on_edge <= _MOST_EDGE * np.sqrt(area)) & ~is_bar
    possible[0] = True
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (gap_px | 1,) * 2)
    return cv2.morphologyEx(votes * possible[regions], cv2.MORPH_CLOSE, disc)
