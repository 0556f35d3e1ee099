"""Judging a forest, and choosing its threshold, on photos that it did not learn from."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls

from calibration.scores import confusion, mean_iou
from edge.arrays import Array
from edge.vision.classes import CLASS_NAMES, FRUIT, OTHER, PLANT_CLASSES, UNLABELLED
from edge.vision.forest.votes import ALL_VOTES, decide

DEFAULT_THRESHOLD = 0.5
_THRESHOLDS = np.arange(0.1, 0.91, 0.025).round(3).tolist()
_TRUST_IN_STROKES = 0.3
_NEARLY_BEST = 0.98


def folds_of(photo_count: int) -> list[list[int]]:
    """Runs of neighbours, which are often near copies of each other and so must be held out together."""
    if photo_count < 2:
        return []
    return [fold.tolist() for fold in np.array_split(range(photo_count), photo_count if photo_count <= 5 else 3)]


class HeldOut:
    """The held-out votes of all photos, with each class weighted up to its share of the whole pictures."""

    def __init__(self, votes: Sequence[Array], masks: Sequence[Array], classes: Sequence[int]) -> None:
        self._classes = classes
        planes = np.concatenate([photo[:, ::2, ::2].reshape(len(classes), -1) for photo in votes], axis=1)
        truth = np.concatenate([mask[::2, ::2].ravel() for mask in masks])
        known = truth != UNLABELLED
        self._labelled_share = float(known.mean())
        self._planes, self._truth = np.ascontiguousarray(planes[:, None, known]), truth[None, known]
        self._weights = np.zeros(len(CLASS_NAMES))
        present = [class_id for class_id in (OTHER, *classes) if (truth == class_id).any()]
        if not present:
            return
        # Strokes over-represent fruit. The true shares are those that explain the mean vote over all pixels.
        typical = np.array([[ALL_VOTES, *planes[:, truth == class_id].mean(axis=1)] for class_id in present])
        shares = nnls(typical.T, np.array([ALL_VOTES, *planes.mean(axis=1)]))[0]
        labelled = np.array([np.count_nonzero(truth == class_id) for class_id in present])
        self._weights[present] = np.maximum(shares, labelled / truth.size) / labelled

    def score(self, counts: Array, classes: Sequence[int] = PLANT_CLASSES) -> float:
        """Mean IoU of a confusion matrix over these photos' labelled pixels."""
        return mean_iou(counts * self._weights[:, None], classes)

    def threshold(self) -> float:
        """Strokes lie where fruit is easy, and so ask for too high a threshold. They get only part of the say."""
        trust = _TRUST_IN_STROKES + (1 - _TRUST_IN_STROKES) * self._labelled_share
        return round(DEFAULT_THRESHOLD + trust * (self.best_threshold() - DEFAULT_THRESHOLD), 3)

    def best_threshold(self) -> float:
        """The middle of the thresholds that do about equally well, which travels better than the very best."""
        if FRUIT not in self._classes:
            return DEFAULT_THRESHOLD
        scores = np.array(
            [self.score(confusion(self._truth, decide(self._planes, self._classes, t))) for t in _THRESHOLDS]
        )
        good = np.flatnonzero(scores >= _NEARLY_BEST * scores.max())
        return float(_THRESHOLDS[good[len(good) // 2]])
