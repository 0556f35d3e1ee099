"""A quick first guess from strokes: one hidden layer on `orchard`'s inner layers, colour and texture.

It is fitted in a few hundredths of a second. The field page shows its guess after each stroke, and a full fit uses it
to label what was not painted.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from edge.arrays import Array
from edge.vision.classes import ClassTable, Role
from edge.vision.forest.context_features import Maps

_HIDDEN_UNITS = 24
_STEPS = 200
_RATE, _MOMENTUM, _DECAY = 0.1, 0.9, 0.004
_RARE_ODDS = 0.2
_BATCH_ROWS = 256


@dataclass(frozen=True)
class StrokeClassifier:
    classes: Array
    """The ids of those that were painted, in order."""
    hidden_weights: Array
    hidden_biases: Array
    score_weights: Array
    score_biases: Array
    rows: Array
    """That it learnt from."""

    @classmethod
    def of(cls, rows: Array, labels: Array, table: ClassTable) -> "StrokeClassifier":
        """How much of a class was painted says nothing of how common it is, so all count alike while it learns.

        Afterwards it is made wary of fruit and of things to avoid, which fill little of a picture.
        """
        classes, numbers, counts = np.unique(labels, return_inverse=True, return_counts=True)
        random = np.random.default_rng(0)
        batches = random.choice(len(rows), (_STEPS, _BATCH_ROWS), p=1 / (len(classes) * counts[numbers]))
        mean, spread = rows.mean(axis=0), rows.std(axis=0)
        spread[spread < 1e-4] = np.inf
        wanted = np.eye(len(classes), dtype=np.float32)[numbers]
        hidden_weights, hidden_biases, score_weights, score_biases = _fitted((rows - mean) / spread, wanted, batches)

        hidden_weights /= spread[:, None]
        hidden_biases -= mean @ hidden_weights
        is_rare = np.isin(classes, table.ids_with(Role.FRUIT, Role.AVOID))
        score_biases[is_rare] += np.log(_RARE_ODDS)
        return cls(classes, hidden_weights, hidden_biases, score_weights, score_biases, rows)

    def guess(self, maps: Maps, size: tuple[int, int]) -> tuple[Array, Array]:
        """Each pixel's likeliest class, and the chance of that class."""
        # The hidden sums are linear in the features, so each map's share can be worked out at its own size.
        shares, first_row = [], 0
        for layer, _ in maps:
            weights = self.hidden_weights[first_row : first_row + layer.shape[2]]
            shares.append((layer.reshape(-1, len(weights)) @ weights).reshape(*layer.shape[:2], -1))
            first_row += len(weights)
        sums, *finer = sorted(shares, key=len)
        for share in finer:
            sums = share + cv2.resize(sums, share.shape[1::-1])
        hidden = np.maximum(sums + self.hidden_biases, 0).reshape(-1, len(self.hidden_biases))
        scores = self.score_weights.T @ hidden.T + self.score_biases[:, None]

        width, height = size
        planes = [cv2.blur(plane.reshape(sums.shape[:2]), (3, 3)) for plane in _chances(scores)]
        chances = np.stack([cv2.resize(plane, None, fx=2, fy=2)[:height, :width] for plane in planes])
        return self.classes[chances.argmax(axis=0)].astype(np.uint8), chances.max(axis=0)


def _chances(scores: Array) -> Array:
    """Classes are along the first axis."""
    odds = np.exp(scores - scores.max(axis=0))
    chances: Array = odds / odds.sum(axis=0)
    return chances


def _fitted(rows: Array, wanted: Array, batches: Array) -> list[Array]:
    """Weights and biases of the hidden layer and then of the scores, by gradient descent with momentum."""
    random = np.random.default_rng(0)
    shapes = (rows.shape[1], _HIDDEN_UNITS), (_HIDDEN_UNITS, wanted.shape[1])
    hidden_weights, score_weights = (random.standard_normal(shape, np.float32) / shape[0] ** 0.5 for shape in shapes)
    hidden_biases, score_biases = (np.zeros(shape[1], np.float32) for shape in shapes)
    parameters = [hidden_weights, hidden_biases, score_weights, score_biases]
    momenta = [np.zeros_like(part) for part in parameters]
    for step, batch in enumerate(batches):
        inputs = rows[batch]
        hidden = np.maximum(inputs @ hidden_weights + hidden_biases, 0)
        by_score = (_chances(score_weights.T @ hidden.T + score_biases[:, None]).T - wanted[batch]) / len(batch)
        by_hidden = (by_score @ score_weights.T) * (hidden > 0)
        gradients = inputs.T @ by_hidden, by_hidden.sum(axis=0), hidden.T @ by_score, by_score.sum(axis=0)
        rate = _RATE * (1 - step / len(batches))
        for part, momentum, gradient in zip(parameters, momenta, gradients, strict=True):
            momentum *= _MOMENTUM
            momentum += gradient + _DECAY * part
            part -= rate * momentum
    return parameters
