"""From an export's first output to the things that it found."""

from dataclasses import dataclass

import numpy as np

from edge.arrays import Array, kernel

_SAME_THING_OVERLAP = 0.7
_MOST_DETECTIONS = 300


@dataclass(frozen=True, eq=False)
class Detections:
    """Its arrays are contiguous, so that each kernel is compiled only once."""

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
    return Detections(rows[:, :4].copy(), rows[:, 4].copy(), rows[:, 5].astype(np.intp), rows[:, 6:].copy())


def from_candidates(columns: Array, threshold: float, is_avoided: Array) -> Detections:
    """Of a plain export. A column has a box's centre and size, a score for each class, and then the weights.

    `is_avoided` has a flag for each of the export's classes. A crowd of fruit never pushes those out.
    """
    first_weight = 4 + len(is_avoided)
    best_scores = _highest(columns[4:first_weight])
    [passed] = (best_scores > threshold).nonzero()
    candidates = columns.take(passed, axis=1).astype(np.float32, copy=False)
    confidences = best_scores[passed]
    indices = candidates[4:first_weight].argmax(axis=0)

    surest_first = (-confidences).argsort(kind="stable")
    boxes, kept = _without_repeats(candidates[:4], indices, surest_first, is_avoided)
    return Detections(boxes, confidences[kept], indices[kept], candidates[first_weight:].T.take(kept, axis=0))


def distinct(boxes: Array, confidences: Array) -> Array:
    """The places of the boxes that repeat no surer one, whatever their classes."""
    near, far = boxes[:, :2].T, boxes[:, 2:].T
    centres_and_sizes = np.ascontiguousarray(np.concatenate([(near + far) / 2, far - near]), np.float32)
    one_class = np.zeros(len(boxes), np.intp)
    surest_first = (-confidences).argsort(kind="stable")
    return _without_repeats(centres_and_sizes, one_class, surest_first, np.ones(1, bool))[1]


def _highest(scores: Array) -> Array:
    """Of each column."""
    if scores.dtype == np.float16:  # NumPy is slow at these, and positive ones have the same order as their bits
        return np.asarray(scores.view(np.int16).max(axis=0).view(np.float16), np.float32)
    return np.asarray(scores.max(axis=0))


@kernel
def _without_repeats(
    centres_and_sizes: Array, indices: Array, surest_first: Array, is_unlimited: Array
) -> tuple[Array, Array]:
    """Non-maximum suppression within each class. Returns the boxes that are kept, and their columns.

    `is_unlimited` flags the classes that the limit on their number does not hold for.
    """
    kept = np.empty_like(surest_first)
    kept_boxes = np.empty((4, len(kept)), np.float32)
    kept_indices = np.empty_like(indices)
    lefts, tops, rights, bottoms = kept_boxes[0], kept_boxes[1], kept_boxes[2], kept_boxes[3]
    count, zero = 0, np.float32(0)
    for at in surest_first:
        if count >= _MOST_DETECTIONS and not is_unlimited[indices[at]]:
            continue
        x, y = centres_and_sizes[0, at], centres_and_sizes[1, at]
        half_width, half_height = centres_and_sizes[2, at] / np.float32(2), centres_and_sizes[3, at] / np.float32(2)
        left, top, right, bottom = x - half_width, y - half_height, x + half_width, y + half_height
        area = (right - left) * (bottom - top)
        repeats = 0  # counted to the end, as a loop without an exit is vectorised
        for other in range(count):
            across = max(min(right, rights[other]) - max(left, lefts[other]), zero)
            down = max(min(bottom, bottoms[other]) - max(top, tops[other]), zero)
            common = across * down
            union = area + (rights[other] - lefts[other]) * (bottoms[other] - tops[other]) - common
            repeats += (common / union > np.float32(_SAME_THING_OVERLAP)) & (kept_indices[other] == indices[at])
        if repeats == 0:
            lefts[count], tops[count], rights[count], bottoms[count] = left, top, right, bottom
            kept[count], kept_indices[count] = at, indices[at]
            count += 1
    return kept_boxes[:, :count].T.copy(), kept[:count]
