"""Accuracy figures, gathered photo by photo."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from edge.arrays import Array
from edge.vision.classes import CLASS_NAMES, FOLIAGE, FRUIT, OTHER, PLANT_CLASSES, TRUNK

_SMALL_BOX = 0.04  # of the photo's long side: a smaller box is neither a miss nor a false alarm
_LEAST_FRUIT_FOR_AF = 0.01  # of the photo: the relative error of a few pixels means nothing
_CLASSES = len(CLASS_NAMES)


def confusion(truth: Array, labels: Array) -> Array:
    """Counts of labelled pixels, with the true class down and the found class across."""
    if not truth.size:
        return np.zeros((_CLASSES, _CLASSES), np.int64)
    planes = [np.ascontiguousarray(np.atleast_2d(plane), np.uint8) for plane in (truth, labels)]
    return cv2.calcHist(planes, [0, 1], None, [_CLASSES] * 2, [0, _CLASSES] * 2).astype(np.int64)


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0


def iou(counts: Array, class_id: int) -> float:
    both = counts[class_id, class_id]
    return _share(both, counts[class_id].sum() + counts[:, class_id].sum() - both)


def mean_iou(counts: Array, classes: Sequence[int] = PLANT_CLASSES) -> float:
    """Over those of the classes that are labelled."""
    scores = [iou(counts, class_id) for class_id in classes if counts[class_id].any()]
    return _share(sum(scores), len(scores))


def _area_measures(true: int, found: int, both: int) -> tuple[float, ...]:
    """IoU, and the tree paper's SA, OR and UR. SA compares areas only, wherever they lie."""
    over, under = found - both, true - both
    return both / (true + over), max(0, 1 - abs(true - found) / true), over / (true + over), under / (true + over)


class Scorecard:
    def __init__(self, least_overlap: float = 0.5) -> None:
        self._least_overlap = least_overlap
        self._counts = np.zeros((_CLASSES, _CLASSES), np.int64)
        self._area_errors: list[float] = []
        self._whole_trees: list[tuple[float, ...]] = []
        self._trunks: list[tuple[float, ...]] = []
        self._has_boxes = False
        self._hits = self._misses = self._false_alarms = 0

    def add_mask(self, truth: Array, labels: Array) -> None:
        counts = confusion(truth, labels)
        self._counts += counts
        if counts[FOLIAGE].any():
            self._whole_trees.append(_area_measures(counts[1:].sum(), counts[:, 1:].sum(), counts[1:, 1:].sum()))
        if counts[TRUNK].any():
            self._trunks.append(_area_measures(counts[TRUNK].sum(), counts[:, TRUNK].sum(), counts[TRUNK, TRUNK]))
        true_area = counts[FRUIT].sum()
        if true_area and true_area >= _LEAST_FRUIT_FOR_AF * counts.sum():
            self._area_errors.append(abs(true_area - counts[:, FRUIT].sum()) / true_area)

    def add_boxes(self, truth: Array, found: Array, long_side: int) -> None:
        true_sizes, found_sizes = truth[:, 2:] - truth[:, :2], found[:, 2:] - found[:, :2]
        sides = np.minimum(truth[:, None, 2:], found[:, 2:]) - np.maximum(truth[:, None, :2], found[:, :2])
        shared = np.maximum(sides, 0).prod(axis=2)
        union = true_sizes.prod(axis=1)[:, None] + found_sizes.prod(axis=1) - shared
        alike = shared >= self._least_overlap * np.maximum(union, 1)
        pairs = np.array(linear_sum_assignment(alike, maximize=True))
        true_hits, found_hits = pairs[:, alike[pairs[0], pairs[1]]]
        self._has_boxes = True
        self._hits += len(true_hits)
        self._misses += int((np.delete(true_sizes, true_hits, 0).max(axis=1) >= _SMALL_BOX * long_side).sum())
        self._false_alarms += int((np.delete(found_sizes, found_hits, 0).max(axis=1) >= _SMALL_BOX * long_side).sum())

    def figures(self) -> dict[str, float]:
        """Only the figures that the labels can support."""
        counts = self._counts.copy()
        labelled = counts.sum(axis=1) > 0
        figures = {f"{CLASS_NAMES[c]}_iou": iou(counts, c) for c in (FRUIT, FOLIAGE, TRUNK) if labelled[c]}
        if labelled[FOLIAGE] and not labelled[FRUIT]:
            figures |= zip(
                ("tree_iou", "tree_sa", "tree_or", "tree_ur"), np.mean(self._whole_trees, axis=0).tolist(), strict=True
            )
        if labelled[TRUNK]:
            figures |= zip(
                ("trunk_sa", "trunk_or", "trunk_ur"), np.mean(self._trunks, axis=0)[1:].tolist(), strict=True
            )
        if self._area_errors:
            figures["af"] = float(np.mean(self._area_errors))
        if labelled[FRUIT]:
            hit, true, found = counts[FRUIT, FRUIT], counts[FRUIT].sum(), counts[:, FRUIT].sum()
            figures |= {"fpr": _share(found - hit, counts.sum() - true), "fnr": _share(true - hit, true)}
            figures["fa"] = _share(hit, found)
        if labelled[FOLIAGE]:
            figures["la"] = _share(counts[FOLIAGE, FOLIAGE], counts[:, FOLIAGE].sum())
        if labelled.any():
            # Labels without foliage or trunk have them inside "other".
            for lumped in (c for c in (FOLIAGE, TRUNK) if not labelled[c]):
                counts[:, OTHER] += counts[:, lumped]
                counts[:, lumped] = 0
            hits = np.diag(counts)[labelled]
            precision = float(np.mean(hits / np.maximum(counts.sum(axis=0)[labelled], 1)))
            recall = float(np.mean(hits / counts.sum(axis=1)[labelled]))
            figures |= {"ia": _share(hits.sum(), counts.sum()), "pixel_precision": precision, "pixel_recall": recall}
            figures["pixel_f1"] = _share(2 * precision * recall, precision + recall)
        if self._has_boxes:
            figures["precision"] = _share(self._hits, self._hits + self._false_alarms)
            figures["recall"] = _share(self._hits, self._hits + self._misses)
            figures["f1"] = _share(2 * self._hits, 2 * self._hits + self._misses + self._false_alarms)
        return {name: round(value, 3) for name, value in figures.items()}
