"""From labelled photos to a validated model file."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, Protocol

import numpy as np
from threadpoolctl import threadpool_limits

from calibration.fitting.learnt_photos import LearntPhotos
from calibration.fitting.photos import classes_in
from calibration.fitting.validation import BoxScore, Found, box_score, class_ious, class_weights
from calibration.labels.photos import TrainingPhoto
from edge.arrays import Array
from edge.vision.catalog import model_from
from edge.vision.classes import BUILT_IN, OTHER, UNLABELLED, ClassTable, Role
from edge.vision.model import Model
from edge.vision.model_file import ModelFile, own_classes_of


@dataclass(frozen=True)
class Trained:
    held_out: Mapping[int, Found]
    """By a photo's index: what a trial model, which had not learnt that photo, found in it."""
    threshold: float
    export: Callable[..., bytes]
    """Gives the model's file. It takes the fields of the description that all recipes share."""


class Recipe(Protocol):
    """One way to make a model from a list of photos, which it knows by index."""

    software: tuple[str, ...]
    """The packages that it trains with."""

    def train(self, test_photos: Sequence[int]) -> Trained:
        """It holds out photos from among `test_photos`, if it does not hold out all."""


@dataclass(frozen=True)
class Scores:
    """On held-out photos."""

    class_ious: Mapping[int, float]
    boxes: BoxScore | None

    @property
    def iou(self) -> float | None:
        return round(float(np.mean(list(self.class_ious.values()))), 3) if self.class_ious else None


@dataclass(frozen=True)
class Scorer:
    """Scores any model's results alike."""

    photos: Sequence[TrainingPhoto]
    table: ClassTable
    weights: Array

    def scores(self, found: Mapping[int, Found], classes: Sequence[int]) -> Scores:
        if not found:
            return Scores({}, None)
        photos, results = [self.photos[index] for index in found], list(found.values())
        ious = class_ious(photos, results, self.weights)
        fruit_classes = [class_id for class_id in classes if self.table[class_id].role == Role.FRUIT]
        chosen_ious = {class_id: ious[class_id] for class_id in classes if class_id in ious}
        return Scores(chosen_ious, box_score(photos, results, fruit_classes))


@dataclass(frozen=True)
class Calibration:
    content: bytes
    model: Model
    threshold: float
    held_out: Mapping[int, Found]
    """Empty for a single photo."""
    scorer: Scorer
    scores: Scores


def calibrate(
    recipe: Recipe,
    photos: Sequence[TrainingPhoto],
    provenance: Mapping[str, Any],
    table: ClassTable = BUILT_IN,
    test_photos: Sequence[int] = (),
) -> Calibration:
    """`test_photos` are the ones to hold out, by index, if some suit better than others."""
    classes = [class_id for class_id in classes_in(photos) if class_id != OTHER]
    with threadpool_limits(1):  # BLAS threads crawl whenever the loop has one of the cores
        trained = recipe.train(test_photos or range(len(photos)))
        held_out = trained.held_out
        scorer = Scorer(photos, table, _weights(photos, held_out, classes, len(table)))
        scores = scorer.scores(held_out, classes)
        content = trained.export(
            classes=[table[class_id].name for class_id in (OTHER, *classes)],
            own_classes=own_classes_of(table),
            threshold=trained.threshold,
            provenance={
                **provenance,
                "photos": len(photos),
                "labelled_pixels": sum(int(np.count_nonzero(photo.mask != UNLABELLED)) for photo in photos),
                "held_out_iou": scores.iou,
                "software": {name: version(name) for name in ("orchard-edge", *recipe.software)},
            },
        )
    content = LearntPhotos.of(photos, held_out).added_to(content)
    model = model_from(ModelFile.from_bytes("the new model", content, threads=1))  # passes its self-check, or raises
    return Calibration(content, model, trained.threshold, held_out, scorer, scores)


def _weights(photos: Sequence[TrainingPhoto], held_out: Mapping[int, Found], classes: list[int], count: int) -> Array:
    if not held_out:
        return np.ones(count)
    masks = [photos[index].mask for index in held_out]
    votes = [found.labels == np.array(classes, np.uint8)[:, None, None] for found in held_out.values()]
    return class_weights(masks, votes, count)
