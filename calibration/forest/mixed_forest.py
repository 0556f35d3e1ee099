"""A forest that also sees linear mixtures of its features."""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline

from calibration.forest.export import fit_all_classes
from edge.arrays import Array
from edge.vision.classes import CLASS_NAMES, FRUIT

_FRUIT_ODDS = 0.4
_WORTH_THREADS = 3000  # rows


@dataclass(frozen=True)
class MixedForest:
    mixtures: Array
    pipeline: Pipeline
    rows: Array
    """That it learnt from, mixed."""

    @classmethod
    def of(cls, rows: Array, labels: Array) -> "MixedForest":
        mixtures = _mixtures(rows, labels)
        rows = np.column_stack([rows, rows @ mixtures])
        leaf, jobs = min(max(len(rows) // 2000, 1), 10), -1 if len(rows) > _WORTH_THREADS else 1
        each = max(1, int(0.7 * len(rows)))  # as a share, it would warn of a first small stroke
        forest = RandomForestClassifier(
            12, max_depth=14, min_samples_leaf=leaf, max_features=0.15, max_samples=each, n_jobs=jobs, random_state=0
        )
        return cls(mixtures, fit_all_classes(Pipeline([("forest", forest)]), rows, labels), rows)

    @classmethod
    def of_strokes(cls, rows: Array, labels: Array) -> "MixedForest":
        """How much of a class was painted says nothing of how common it is, so all count alike."""
        classes, counts = np.unique(labels, return_counts=True)
        random = np.random.default_rng(0)
        even = np.concatenate([random.choice(np.flatnonzero(labels == c), int(counts.mean())) for c in classes])
        return cls.of(rows[even], labels[even])

    def mixed(self, rows: Array) -> Array:
        return np.column_stack([rows, rows @ self.mixtures])

    def chances(self, mixed_rows: Array) -> Array:
        chances = self.pipeline.predict_proba(mixed_rows) if len(mixed_rows) else np.zeros((0, len(CLASS_NAMES)))
        return np.asarray(chances, np.float32)

    def wary_chances(self, mixed_rows: Array) -> Array:
        """For a forest of strokes, to which fruit seems as common as anything else."""
        chances = self.chances(mixed_rows)
        chances[:, FRUIT] *= _FRUIT_ODDS
        chances /= chances.sum(axis=1, keepdims=True)
        return chances


def _mixtures(rows: Array, labels: Array) -> Array:
    """A tree cuts along one feature at a time. A linear classifier's scores let it cut across all of them."""
    if len(np.unique(labels)) < 2:
        return np.zeros((rows.shape[1], 1), np.float32)
    spread = rows.std(axis=0)
    spread[spread < 1e-4] = np.inf
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        linear = LogisticRegression(C=0.01, max_iter=40).fit((rows - rows.mean(axis=0)) / spread, labels)
    weights: Array = (linear.coef_ / spread).T.astype(np.float32)
    return weights
