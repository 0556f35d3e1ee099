"""Accuracy figures, gathered photo by photo. docs/photos.md says what each means."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from edge.arrays import Array
from edge.vision.classes import BUILT_IN, CLASS_NAMES, FOLIAGE, FRUIT, OTHER, PLANT_CLASSES, TRUNK, ClassTable

_SMALL_BOX = 0.04  # of the photo's long side: a smaller box is no hit, no miss and no false alarm
_LEAST_FRUIT_FOR_AF = 0.01  # of the photo: the relative error of a few pixels means nothing
_LEAST_MARKED = 0.2  # of a labelled box: a person with outstretched arms fills little more
_CLASSES = len(CLASS_NAMES)
_PLANT = slice(FRUIT, TRUNK + 1)


def confusion(truth: Array, labels: Array, class_count: int = _CLASSES) -> Array:
    """Counts of labelled pixels, with the true class down and the found class across."""
    if not truth.size:
        return np.zeros((class_count, class_count), np.int64)
    planes = [np.ascontiguousarray(np.atleast_2d(plane), np.uint8) for plane in (truth, labels)]
    return cv2.calcHist(planes, [0, 1], None, [class_count] * 2, [0, class_count] * 2).astype(np.int64)


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0


def iou(counts: Array, class_id: int) -> float:
    both = counts[class_id, class_id]
    return _share(both, counts[class_id].sum() + counts[:, class_id].sum() - both)


def mean_iou(counts: Array, classes: Sequence[int] = PLANT_CLASSES) -> float:
    """Over those of the classes that are labelled."""
    scores = [iou(counts, class_id) for class_id in classes if counts[class_id].any()]
    return _share(sum(scores), len(scores))


class _AreaMeasures(NamedTuple):
    """IoU, and the tree paper's SA, OR and UR. SA compares areas only, wherever they lie."""

    iou: float
    accuracy: float
    over_rate: float
    under_rate: float

    @classmethod
    def of(cls, counts: Array, classes: int | slice) -> "_AreaMeasures":
        true, found, both = counts[classes].sum(), counts[:, classes].sum(), counts[classes, classes].sum()
        union = true + found - both
        accuracy = max(0, 1 - abs(true - found) / true)
        return cls(both / union, accuracy, (found - both) / union, (true - both) / union)

    @classmethod
    def mean(cls, measures: Sequence["_AreaMeasures"]) -> "_AreaMeasures":
        return cls(*np.mean(measures, axis=0).tolist())

    def paper_figures(self, prefix: str) -> dict[str, float]:
        return {f"{prefix}_sa": self.accuracy, f"{prefix}_or": self.over_rate, f"{prefix}_ur": self.under_rate}


def matched_boxes(truth: Array, found: Array, least_overlap: float) -> tuple[Array, Array]:
    """Masks of the true and of the found boxes that pair up, in as many pairs as there can be."""
    common_sides = np.minimum(truth[:, None, 2:], found[:, 2:]) - np.maximum(truth[:, None, :2], found[:, :2])
    common = np.maximum(common_sides, 0).prod(axis=2)
    union = _sides(truth).prod(axis=1)[:, None] + _sides(found).prod(axis=1) - common
    alike = common >= least_overlap * np.maximum(union, 1)
    rows, columns = linear_sum_assignment(alike, maximize=True)
    true_matched, found_matched = np.zeros(len(truth), bool), np.zeros(len(found), bool)
    true_matched[rows] = found_matched[columns] = alike[rows, columns]
    return true_matched, found_matched


def _sides(boxes: Array) -> Array:
    sides: Array = boxes[:, 2:] - boxes[:, :2]
    return sides


@dataclass
class _BoxTally:
    hits: int = 0
    misses: int = 0
    false_alarms: int = 0

    def figures(self, prefix: str) -> dict[str, float]:
        return {
            f"{prefix}precision": _share(self.hits, self.hits + self.false_alarms),
            f"{prefix}recall": _share(self.hits, self.hits + self.misses),
            f"{prefix}f1": _share(2 * self.hits, 2 * self.hits + self.misses + self.false_alarms),
        }


class Scorecard:
    def __init__(self, least_overlap: float = 0.5, table: ClassTable = BUILT_IN) -> None:
        self._least_overlap = least_overlap
        self._table = table
        self._counts = np.zeros((len(table), len(table)), np.int64)
        self._area_errors: list[float] = []
        self._whole_trees: list[_AreaMeasures] = []
        self._trunks: list[_AreaMeasures] = []
        self._boxes: dict[int | None, _BoxTally] = defaultdict(_BoxTally)
        self._were_marked: dict[int, list[bool]] = defaultdict(list)

    def add_mask(self, truth: Array, labels: Array) -> None:
        counts = confusion(truth, labels, len(self._table))
        self._counts += counts
        if counts[FOLIAGE].any():
            self._whole_trees.append(_AreaMeasures.of(counts, _PLANT))
        if counts[TRUNK].any():
            self._trunks.append(_AreaMeasures.of(counts, TRUNK))
        true_area = counts[FRUIT].sum()
        if true_area and true_area >= _LEAST_FRUIT_FOR_AF * counts.sum():
            self._area_errors.append(abs(true_area - counts[:, FRUIT].sum()) / true_area)

    def add_boxes(self, truth: Array, found: Array, long_side: int, class_id: int | None = None) -> None:
        """Of one class of fruit, or without `class_id` of all of them as one."""
        true_matched, found_matched = matched_boxes(truth, found, self._least_overlap)
        true_is_large = _sides(truth).max(axis=1) >= _SMALL_BOX * long_side
        found_is_large = _sides(found).max(axis=1) >= _SMALL_BOX * long_side
        tally = self._boxes[class_id]
        tally.hits += int((true_is_large & true_matched).sum())
        tally.misses += int((true_is_large & ~true_matched).sum())
        tally.false_alarms += int((found_is_large & ~found_matched).sum())

    def add_boxed_thing(self, box: Array, class_id: int, labels: Array) -> None:
        """For a class that is not found one by one, and so has pixels but no boxes to compare."""
        x0, y0, x1, y1 = box.round().clip(0).astype(int)
        inside = labels[y0:y1, x0:x1]
        if inside.size:
            self._were_marked[class_id].append(bool((inside == class_id).mean() >= _LEAST_MARKED))

    def figures(self) -> dict[str, float]:
        """Only the figures that the labels can support."""
        labelled = self._counts.sum(axis=1) > 0
        figures = {}
        for class_id in PLANT_CLASSES:
            if labelled[class_id]:
                figures[f"{CLASS_NAMES[class_id]}_iou"] = iou(self._counts, class_id)
        if labelled[FOLIAGE] and not labelled[FRUIT]:
            whole_tree = _AreaMeasures.mean(self._whole_trees)
            figures |= {"tree_iou": whole_tree.iou, **whole_tree.paper_figures("tree")}
        if labelled[TRUNK]:
            figures |= _AreaMeasures.mean(self._trunks).paper_figures("trunk")
        if self._area_errors:
            figures["af"] = float(np.mean(self._area_errors))
        if labelled[FRUIT]:
            figures |= _fruit_figures(self._counts)
        if labelled[FOLIAGE]:
            figures |= _foliage_figures(self._counts, self._table)
        if labelled.any():
            figures |= _pixel_figures(self._counts, labelled)
        for own in self._table.own:
            if labelled[own.id]:
                figures[f"{own.name}_iou"] = iou(self._counts, own.id)
        for class_id, were_marked in sorted(self._were_marked.items()):
            figures[f"{self._table[class_id].name}_found"] = _share(sum(were_marked), len(were_marked))
        for box_class, tally in self._boxes.items():
            if box_class is None:
                figures |= tally.figures("")
            elif tally.hits + tally.misses:
                figures |= tally.figures(f"{self._table[box_class].name}_")
        return {name: round(value, 3) for name, value in figures.items()}


def _fruit_figures(counts: Array) -> dict[str, float]:
    both, true, found = counts[FRUIT, FRUIT], counts[FRUIT].sum(), counts[:, FRUIT].sum()
    return {
        "fpr": _share(found - both, counts.sum() - true),
        "fnr": _share(true - both, true),
        "fa": _share(both, found),
    }


def _foliage_figures(counts: Array, table: ClassTable) -> dict[str, float]:
    plant_ids = [TRUNK, *np.flatnonzero(table.is_canopy)]
    return {
        "la": _share(counts[FOLIAGE, FOLIAGE], counts[:, FOLIAGE].sum()),
        "canopy_found": _share(counts[FOLIAGE, plant_ids].sum(), counts[FOLIAGE].sum()),
    }


def _pixel_figures(counts: Array, labelled: Array) -> dict[str, float]:
    counts = counts.copy()
    for class_id in range(FOLIAGE, len(counts)):
        if not labelled[class_id]:  # then the labels have it inside "other"
            counts[:, OTHER] += counts[:, class_id]
            counts[:, class_id] = 0
    hits = np.diag(counts)[labelled]
    precision = float(np.mean(hits / np.maximum(counts.sum(axis=0)[labelled], 1)))
    recall = float(np.mean(hits / counts.sum(axis=1)[labelled]))
    return {
        "ia": _share(hits.sum(), counts.sum()),
        "pixel_precision": precision,
        "pixel_recall": recall,
        "pixel_f1": _share(2 * precision * recall, precision + recall),
    }
