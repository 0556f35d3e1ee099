"""Scoring models on labelled photos."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from calibration.labels.photos import LabelledPhoto
from calibration.scores import Scorecard
from edge.arrays import Array
from edge.vision.classes import BUILT_IN, FRUIT, ClassTable, Role
from edge.vision.model import Model
from edge.vision.segmentation import Segmentation


def evaluate(
    models: Mapping[str, Model],
    photos: Iterable[LabelledPhoto],
    least_overlap: float = 0.5,
    table: ClassTable = BUILT_IN,
) -> dict[str, dict[str, float]]:
    """Each model's figures, from one pass over the photos. `table` has the classes of both labels and models."""
    cards = {name: Scorecard(least_overlap, table) for name in models}
    for photo in photos:
        for name, model in models.items():
            result = model.segment(photo.frame)
            result = replace(result, size=photo.full_size or result.size)
            if photo.mask is not None:
                cards[name].add_mask(photo.mask, result.labels)
            if photo.boxes is not None:
                box_classes = np.full(len(photo.boxes), FRUIT) if photo.box_classes is None else photo.box_classes
                _add_boxes(cards[name], photo.boxes, box_classes, result, table)
    return {name: card.figures() for name, card in cards.items()}


def _add_boxes(card: Scorecard, boxes: Array, box_classes: Array, result: Segmentation, table: ClassTable) -> None:
    found = np.array([fruit.box for fruit in result.fruit], float).reshape(-1, 4)
    found_classes = np.array([fruit.class_id for fruit in result.fruit], int)
    fruit_ids, long_side = table.ids_with(Role.FRUIT), max(result.size)
    card.add_boxes(boxes[np.isin(box_classes, fruit_ids)], found, long_side)
    if len(fruit_ids) > 1:
        for class_id in fruit_ids:
            card.add_boxes(boxes[box_classes == class_id], found[found_classes == class_id], long_side, class_id)
    for own in table.own:
        if own.role != Role.FRUIT:
            for box in boxes[box_classes == own.id]:
                card.add_boxed_thing(box, own.id, result.labels)
