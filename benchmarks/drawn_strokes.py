"""Strokes such as a finger makes, cut from whole masks: short, off the outlines, and as much fruit as not."""

import cv2
import numpy as np

from edge.arrays import Array
from edge.vision.classes import UNLABELLED


def strokes(mask: Array, share: float, random: np.random.Generator) -> Array:
    sparse = np.full_like(mask, UNLABELLED)
    insides = {c: cv2.erode((mask == c).view(np.uint8), np.ones((5, 5), np.uint8)) > 0 for c in np.unique(mask)}
    insides = {class_id: inside for class_id, inside in insides.items() if inside.any()}
    for class_id, inside in insides.items():
        places = np.argwhere(inside)[:, ::-1]
        wanted = min(share * mask.size / len(insides), inside.sum() / 2)
        while np.count_nonzero(sparse == class_id) < wanted:
            start = random.choice(places)
            line = cv2.line(
                np.zeros_like(mask), start.tolist(), (start + random.integers(-25, 26, 2)).tolist(), (1,), 3
            )
            sparse[(line > 0) & inside] = class_id
    return sparse
