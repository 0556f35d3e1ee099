"""Choosing a forest's threshold for fruit, on photos that it did not learn from."""

from collections.abc import Sequence

import numpy as np

from calibration.fitting.validation import class_weights
from calibration.scores import confusion, mean_iou
from edge.arrays import Array
from edge.vision.classes import BUILT_IN, UNLABELLED, ClassTable, Role
from edge.vision.forest.votes import decide

DEFAULT_THRESHOLD = 0.5
_THRESHOLDS = np.arange(0.1, 0.91, 0.025).round(3).tolist()
_TRUST_IN_STROKES = 0.3
_NEARLY_BEST = 0.98


class HeldOutVotes:
    """Of all photos, with each class weighted up to its share of the whole pictures."""

    def __init__(
        self, votes: Sequence[Array], masks: Sequence[Array], classes: Sequence[int], table: ClassTable = BUILT_IN
    ) -> None:
        self._classes, self._table = classes, table
        self._weights = class_weights(masks, votes, len(table))
        planes = np.concatenate([photo[:, ::2, ::2].reshape(len(classes), -1) for photo in votes], axis=1)
        truth = np.concatenate([mask[::2, ::2].ravel() for mask in masks])
        known = truth != UNLABELLED
        self._labelled_share = float(known.mean())
        self._planes, self._truth = np.ascontiguousarray(planes[:, None, known]), truth[None, known]

    def threshold(self) -> float:
        """Strokes lie where fruit is easy, and so ask for too high a threshold. They get only part of the say."""
        trust = _TRUST_IN_STROKES + (1 - _TRUST_IN_STROKES) * self._labelled_share
        return round(DEFAULT_THRESHOLD + trust * (self.best_threshold() - DEFAULT_THRESHOLD), 3)

    def best_threshold(self) -> float:
        """The middle of the thresholds that do about equally well, which travels better than the very best."""
        if set(self._classes).isdisjoint(self._table.ids_with(Role.FRUIT)):
            return DEFAULT_THRESHOLD
        scores = np.array([self._score(threshold) for threshold in _THRESHOLDS])
        good = np.flatnonzero(scores >= _NEARLY_BEST * scores.max())
        return float(_THRESHOLDS[good[len(good) // 2]])

    def _score(self, threshold: float) -> float:
        labels = decide(self._planes, self._classes, threshold, self._table)
        counts = confusion(self._truth, labels, len(self._table))
        return mean_iou(counts * self._weights[:, None], self._classes)
