"""Scoring models on labelled photos."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from calibration.labels.photos import LabelledPhoto
from calibration.scores import Scorecard
from edge.vision.classes import Role
from edge.vision.model import Model


def evaluate(
    models: Mapping[str, Model], photos: Iterable[LabelledPhoto], least_overlap: float = 0.5
) -> dict[str, dict[str, float]]:
    """Each model's figures, from one pass over the photos."""
    cards = {name: Scorecard(least_overlap) for name in models}
    for photo in photos:
        for name, model in models.items():
            result = model.segment(photo.frame)
            result = replace(result, size=photo.full_size or result.size)
            if photo.mask is not None:
                cards[name].add_mask(photo.mask, result.labels)
            if photo.boxes is not None:
                found = np.array([fruit.box for fruit in result.fruit], float).reshape(-1, 4)
                fruit_ids = result.class_table.ids_with(Role.FRUIT)
                wanted = (
                    photo.boxes if photo.box_classes is None else photo.boxes[np.isin(photo.box_classes, fruit_ids)]
                )
                cards[name].add_boxes(wanted, found, max(result.size))
    return {name: card.figures() for name, card in cards.items()}
