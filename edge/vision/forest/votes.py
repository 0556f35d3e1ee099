"""From a forest's probabilities to labels.

Votes are probabilities in 255ths. They come as one plane for each class but "other", which has the remainder.
"""

from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np

from edge.arrays import Array, kernel
from edge.vision.classes import BUILT_IN, ClassTable, Role
from edge.vision.fruit import separate_each_class
from edge.vision.model import Labelling

ALL_VOTES = 255


def votes_from(probabilities: Array, winners: Array) -> Array:
    """What rounding down leaves over goes to the winner, so rounding never changes the class."""
    votes: Array = np.floor(probabilities * (ALL_VOTES / probabilities.sum(1, keepdims=True, dtype=float))).astype(int)
    votes[np.arange(len(votes)), winners] += ALL_VOTES - votes.sum(1)
    return votes.astype(np.uint8)


def smoothed(planes: Array, width: int) -> Array:
    result = np.empty_like(planes)
    for plane, out in zip(planes, result, strict=True):
        cv2.blur(plane, (width, width), dst=out)
    return result


def decide(planes: Array, classes: Sequence[int], threshold: float, table: ClassTable = BUILT_IN) -> Array:
    """The class with most votes. Fruit's votes are weighted, so that it beats one rival above `threshold`."""
    fruit_weight = (1 - threshold) / threshold
    weights = np.array([fruit_weight if table[class_id].role == Role.FRUIT else 1 for class_id in classes], np.float32)
    class_ids = np.array(classes, np.uint8)
    if len(classes) == 1:  # then the label follows from one byte, and a table is quicker
        every_vote = np.arange(256, dtype=np.uint8).reshape(1, 1, -1)
        return cv2.LUT(planes[0], _winners(every_vote, class_ids, weights))
    return _winners(planes, class_ids, weights)


def labelling(planes: Array, classes: Sequence[int], threshold: float, table: ClassTable = BUILT_IN) -> Labelling:
    labels = decide(planes, classes, threshold, table)
    votes_by_class = dict(zip(classes, planes, strict=True))
    fruit_votes = {class_id: votes_by_class[class_id] for class_id in classes if table[class_id].role == Role.FRUIT}
    return labels, partial(separate_each_class, labels, fruit_votes)


@kernel
def _winners(planes: Array, classes: Array, weights: Array) -> Array:
    count, height, width = planes.shape
    labels = np.zeros((height, width), np.uint8)
    best = np.empty(width, np.float32)
    for y in range(height):
        best[:] = ALL_VOTES
        for plane in range(count):
            votes = planes[plane, y]
            for x in range(width):
                best[x] -= np.float32(votes[x])
        for plane in range(count):
            votes, line, class_id, weight = planes[plane, y], labels[y], classes[plane], weights[plane]
            for x in range(width):
                score = np.float32(votes[x]) * weight
                line[x] = class_id if score > best[x] else line[x]
                best[x] = max(best[x], score)
    return labels
