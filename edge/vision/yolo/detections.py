"""From an export's first output to the things that it found."""

from dataclasses import dataclass

import numpy as np

from edge.arrays import Array, kernel

_SAME_THING_OVERLAP = 0.7
_MOST_DETECTIONS = 300


@dataclass(frozen=True, eq=False)
class Detections:
    boxes: Array
    """Rows of x0, y0, x1 and y1, in the input's pixels."""
    confidences: Array
    indices: Array
    """Each one's place among the export's classes."""
    mask_weights: Array
    """How much of each prototype is in each one's mask. A model with boxes only has no columns here."""


def from_finished_rows(rows: Array, threshold: float) -> Detections:
    """Of an export that suppresses repeats itself. A row has a box's corners, its confidence, class and weights."""
    rows = rows[rows[:, 4] > threshold].astype(np.float32, copy=False)
    return Detections(rows[:, :4], rows[:, 4], rows[:, 5].astype(np.intp), rows[:, 6:])


def from_candidates(columns: Array, threshold: float, is_avoided: Array) -> Detections:
    """Of a plain export. A column has a box's centre and size, a score for each class, and then the weights.

    `is_avoided` has a flag for each of the export's classes.
    """
    class_count = len(is_avoided)
    best_scores = _highest(columns[4 : 4 + class_count])
    passed = np.flatnonzero(best_scores > threshold)
    surest_first = passed[np.argsort(-best_scores[passed], kind="stable")]
    candidates = columns[:, surest_first].T.astype(np.float32, copy=False)

    centres, half_sizes = candidates[:, :2], candidates[:, 2:4] / 2
    boxes = np.ascontiguousarray(np.hstack([centres - half_sizes, centres + half_sizes]))
    indices = candidates[:, 4 : 4 + class_count].argmax(axis=1)
    kept = _without_repeats(boxes, indices, is_avoided)
    return Detections(boxes[kept], best_scores[surest_first[kept]], indices[kept], candidates[kept, 4 + class_count :])


def _highest(scores: Array) -> Array:
    """Of each column."""
    if scores.dtype == np.float16:  # NumPy is slow at these, and positive ones have the same order as their bits
        return np.asarray(scores.view(np.int16).max(axis=0).view(np.float16), np.float32)
    return np.asarray(scores.max(axis=0))


@kernel
def _without_repeats(boxes: Array, indices: Array, is_avoided: Array) -> Array:
    """Non-maximum suppression within each class, of boxes that come surest first. Returns the places of those kept.

    The limit on their number never drops a thing to avoid: a crowd of fruit must not hide a person.
    """
    kept = np.empty(len(boxes), np.intp)
    kept_boxes = np.empty((4, len(boxes)), np.float32)
    kept_indices = np.empty_like(indices)
    lefts, tops, rights, bottoms = kept_boxes[0], kept_boxes[1], kept_boxes[2], kept_boxes[3]
    count, zero = 0, np.float32(0)
    for at in range(len(boxes)):
        if count >= _MOST_DETECTIONS and not is_avoided[indices[at]]:
            continue
        left, top, right, bottom = boxes[at, 0], boxes[at, 1], boxes[at, 2], boxes[at, 3]
        area = (right - left) * (bottom - top)
        repeats = 0  # counted to the end, as a loop without an exit is vectorised
        for other in range(count):
            across = max(min(right, rights[other]) - max(left, lefts[other]), zero)
            down = max(min(bottom, bottoms[other]) - max(top, tops[other]), zero)
            union = area + (rights[other] - lefts[other]) * (bottoms[other] - tops[other]) - across * down
            repeats += (across * down > np.float32(_SAME_THING_OVERLAP) * union) & (kept_indices[other] == indices[at])
        if repeats == 0:
            lefts[count], tops[count], rights[count], bottoms[count] = left, top, right, bottom
            kept[count], kept_indices[count] = at, indices[at]
            count += 1
    return kept[:count]
