"""Scoring a model on photos that it did not learn from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from calibration.labels.photos import TrainingPhoto
from calibration.scores import Scorecard, confusion, iou
from edge.arrays import Array, Image
from edge.vision.classes import UNLABELLED
from edge.vision.model import Model

BOX_OVERLAP = 0.3  # people draw boxes loosely


@dataclass(frozen=True)
class Found:
    """What a model made of one photo, at the photo's working size."""

    labels: Array
    fruit: Array
    """Rows of x0, y0, x1, y1 and class id."""

    @classmethod
    def from_rows(cls, labels: Array, fruit_rows: Array) -> "Found":
        """The rows are those that a model gives, with the class id last."""
        return cls(labels, fruit_rows[:, [0, 1, 2, 3, -1]])

    @classmethod
    def by(cls, model: Model, frame: Image) -> "Found":
        result = model.segment(frame)
        return cls(result.labels, np.array([(*one.box, one.class_id) for one in result.fruit]).reshape(-1, 5))


@dataclass(frozen=True)
class BoxScore:
    f1: float
    recall: float
    precision: float


def runs_of(photos: Sequence[int], count: int) -> list[list[int]]:
    """Neighbours are often near copies of each other, and so must be held out together."""
    return [run.tolist() for run in np.array_split(photos, min(count, len(photos)))]


def class_weights(masks: Sequence[Array], votes: Sequence[Array], class_count: int) -> Array:
    """By class id: what weighs its labelled pixels up to its share of the whole pictures.

    Strokes over-represent fruit. The true shares are those that explain the mean vote over all pixels. `votes` has
    planes for each photo, one for each class that a model knows, but "other".
    """
    planes = np.concatenate([photo[:, ::2, ::2].reshape(len(photo), -1) for photo in votes], axis=1)
    truth = np.concatenate([mask[::2, ::2].ravel() for mask in masks])
    labelled = np.bincount(truth, minlength=UNLABELLED + 1)[:class_count]
    present = np.flatnonzero(labelled)
    weights = np.ones(class_count)
    if len(present):
        full_vote = max(planes.max(), 1)
        typical = np.array([[full_vote, *planes[:, truth == class_id].mean(axis=1)] for class_id in present])
        shares = nnls(typical.T, np.array([full_vote, *planes.mean(axis=1)]))[0]
        weights[present] = np.maximum(shares * truth.size / labelled[present], 1)
    return weights


def class_ious(photos: Sequence[TrainingPhoto], found: Sequence[Found], weights: Array) -> dict[int, float]:
    """By id, for each class that these photos have labelled."""
    pairs = zip(photos, found, strict=True)
    counts = np.sum([confusion(photo.mask, one.labels, len(weights)) for photo, one in pairs], axis=0)
    labelled = np.flatnonzero(counts.sum(axis=1)).tolist()
    return {class_id: iou(counts * weights[:, None], class_id) for class_id in labelled}


def box_score(photos: Sequence[TrainingPhoto], found: Sequence[Found], classes: Sequence[int]) -> BoxScore | None:
    """None if these photos have no box of those classes. A hit must be of the right class."""
    card, has_boxes = Scorecard(BOX_OVERLAP), False
    for photo, one in zip(photos, found, strict=True):
        if photo.boxes is None:
            continue
        for class_id in classes:
            wanted = photo.boxes.corners[photo.boxes.classes == class_id]
            only_drawn = not len(wanted) and (photo.mask == class_id).any()
            if not only_drawn:
                card.add_boxes(wanted, one.fruit[one.fruit[:, 4] == class_id, :4], long_side=0)
                has_boxes |= len(wanted) > 0
    figures = card.figures()
    return BoxScore(figures["f1"], figures["recall"], figures["precision"]) if has_boxes else None
