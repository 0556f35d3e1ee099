"""The default recipe: `orchard`, trained further on the user's photos."""

from collections.abc import Sequence
from copy import deepcopy
from functools import cached_property, partial
from typing import Any

import numpy as np
from tqdm import tqdm

from calibration.fitting.box_labels import SURE, likely_classes
from calibration.fitting.fit import Trained
from calibration.fitting.photos import boxed_classes, classes_in, has_only_strokes
from calibration.fitting.sampling import sample_pixels
from calibration.fitting.validation import Found, class_ious, runs_of
from calibration.labels.photos import TrainingPhoto
from calibration.model_writing import model_bytes, reference_of
from calibration.tuning.box_colours import sureness_by_colour
from calibration.tuning.crops import Cropper, Example
from calibration.tuning.export import eight_bit_graph
from calibration.tuning.layers import BOXES, MASK, Layers
from calibration.tuning.losses import logit_planes
from calibration.tuning.start import starting_layers
from calibration.tuning.stroke_classifier import StrokeClassifier
from calibration.tuning.stroke_features import StrokeFeatures, pixel_rows
from calibration.tuning.training import BoxedClasses, training_steps
from edge.vision.classes import OTHER, UNLABELLED, ClassTable, Role
from edge.vision.model_file import EIGHT_BIT_TOLERANCE
from edge.vision.network import ALIGNMENT_PX
from edge.vision.scaling import size_of
from edge.vision.tuned_network import Decoder, TunedNetworkDescription, network_frame

STEPS_A_ROOT_PHOTO = 42
"""Times the square root of the number of photos: the steps of the last training, and of a lone trial."""
_THRESHOLD, _BOX_THRESHOLD = 0.5, 0.45
_MANY_PHOTOS = 10  # from here one trial is tested on a share of them; below, three trials are tested on all
_HELD_OUT_SHARE = 0.2
_MOST_HELD_OUT = 40
_HELD_OUT_RUNS = 5
_STROKE_ROWS, _LEAST_STROKE_ROWS_A_PHOTO = 8000, 100
_SAMPLE_PHOTOS = 12
_TOP_RATE, _LEAST_RATE = 0.007, 0.0015


def held_out_folds(photo_count: int, candidates: Sequence[int]) -> list[list[int]]:
    """The photos that each trial is tested on, from among the candidates if there are many photos."""
    if photo_count < 2:
        return []
    if photo_count < _MANY_PHOTOS:
        return runs_of(range(photo_count), 3)
    wanted = min(round(_HELD_OUT_SHARE * photo_count), _MOST_HELD_OUT)
    parts = runs_of(candidates, min(_HELD_OUT_RUNS, wanted // 2))
    each = wanted // len(parts)
    return [[photo for part in parts for photo in part[-each:]]]


class TuningRecipe:
    software: tuple[str, ...] = ("numpy",)

    def __init__(self, photos: Sequence[TrainingPhoto], table: ClassTable) -> None:
        self._photos, self._table = photos, table
        self._some_photos = photos[:: len(photos) // _SAMPLE_PHOTOS + 1]
        ids = sorted({OTHER, *classes_in(photos)})
        self._numbers = np.full(256, UNLABELLED, np.uint8)
        """By class id: the number that the network has for it."""
        self._numbers[ids] = range(len(ids))

        boxed = boxed_classes(photos)
        fruit = tuple(class_id for class_id in ids if table[class_id].role == Role.FRUIT)
        separated = tuple(class_id for class_id in fruit if class_id in boxed)
        self._boxed = BoxedClasses(np.isin(ids, list(boxed)), np.isin(ids, separated))
        self._decoder = Decoder(tuple(ids[1:]), fruit, separated, _THRESHOLD, _BOX_THRESHOLD)

    def train(self, test_photos: Sequence[int]) -> Trained:
        """The last trial goes on to learn from all photos, so its time is not lost."""
        everything = range(len(self._photos))
        folds = held_out_folds(len(everything), test_photos)
        last_steps = round(STEPS_A_ROOT_PHOTO * len(everything) ** 0.5)
        trial_steps = last_steps // min(len(folds), 2) if folds else 0  # several trials each get half
        are_fruit = [class_id in self._decoder.fruit_classes for class_id in self._decoder.classes]
        start = layers = starting_layers(are_fruit, with_boxes=bool(self._decoder.separated_classes))
        rate = self._rate_for(start)

        held_out: dict[int, Found] = {}
        total = len(folds) * trial_steps + last_steps
        with tqdm(total=total, desc="learning", unit="step", disable=None, leave=False) as progress:
            for fold in folds:
                layers = deepcopy(start)
                self._learn(layers, [photo for photo in everything if photo not in fold], trial_steps, rate, progress)
                held_out |= {photo: self._found(layers, self._photos[photo]) for photo in fold}
            self._learn(layers, everything, last_steps, rate, progress)
        return Trained(held_out, _THRESHOLD, partial(self._export, layers))

    def _rate_for(self, start: Layers) -> float:
        """A crop that is new to the network needs long steps. With one that it knows, those would only do harm."""
        found = [self._found(start, photo) for photo in self._some_photos]
        ious = class_ious(self._some_photos, found, np.ones(len(self._table)))
        known_share = np.mean([ious.get(class_id, 0) for class_id in self._decoder.classes])
        return max(_TOP_RATE * float(1 - known_share), _LEAST_RATE)

    def _learn(self, layers: Layers, indices: Sequence[int], steps: int, rate: float, progress: "tqdm[Any]") -> None:
        photos = [self._photos[index] for index in indices]
        classifier = self._stroke_classifier(photos) if any(map(has_only_strokes, photos)) else None
        cropper = Cropper([self._example(photo, classifier) for photo in photos])
        for _ in training_steps(layers, cropper, self._boxed, steps, rate, seed=len(photos)):
            progress.update()

    @cached_property
    def _stroke_features(self) -> StrokeFeatures:
        return StrokeFeatures()

    def _stroke_classifier(self, photos: Sequence[TrainingPhoto]) -> StrokeClassifier:
        random = np.random.default_rng(0)
        rows, labels = [], []
        for photo in photos:
            at = sample_pixels(photo.mask, max(_STROKE_ROWS // len(photos), _LEAST_STROKE_ROWS_A_PHOTO), random)
            rows.append(pixel_rows(self._stroke_features.maps(photo.frame), photo.mask.shape, at))
            labels.append(photo.mask.ravel()[at])
        return StrokeClassifier.of(np.concatenate(rows), np.concatenate(labels), self._table)

    def _example(self, photo: TrainingPhoto, classifier: StrokeClassifier | None) -> Example:
        if photo.boxes is None:
            class_ids, sureness = photo.mask, np.broadcast_to(np.uint8(SURE), photo.mask.shape)
            fruit_boxes = np.zeros((0, 4))
        else:
            class_ids, sureness = likely_classes(photo.boxes, photo.mask.shape)
            sureness = sureness_by_colour(photo.frame, class_ids, sureness)
            fruit_boxes = photo.boxes.corners[np.isin(photo.boxes.classes, self._decoder.separated_classes)]
        if classifier and has_only_strokes(photo):  # strokes miss outlines and look-alikes, so the rest is guessed
            guess, _ = classifier.guess(self._stroke_features.maps(photo.frame), size_of(photo.frame))
            is_blank = class_ids == UNLABELLED
            class_ids, sureness = np.where(is_blank, guess, class_ids), np.where(is_blank, np.uint8(SURE), sureness)
        return Example(photo.frame, self._numbers[class_ids], sureness, fruit_boxes)

    def _found(self, layers: Layers, photo: TrainingPhoto) -> Found:
        values = layers.forward(network_frame(photo.frame)[None]).values
        logits = logit_planes(values[MASK])[:, 0]
        cells = np.ascontiguousarray(values[BOXES][0].transpose(2, 0, 1)) if BOXES in values else None
        labels, find_fruit = self._decoder.labelling(size_of(photo.frame), logits, cells)
        return Found.from_rows(labels, find_fruit())

    def _export(self, layers: Layers, **described: Any) -> bytes:
        graph = eight_bit_graph(layers, (network_frame(photo.frame) for photo in self._some_photos))
        swatch = np.random.default_rng(0).integers(30, 140, (1, ALIGNMENT_PX, ALIGNMENT_PX, 3), np.uint8)
        description = TunedNetworkDescription(
            separated_classes=tuple(self._table[class_id].name for class_id in self._decoder.separated_classes),
            box_threshold=_BOX_THRESHOLD,
            reference=reference_of(graph, swatch).model_copy(update={"tolerance": EIGHT_BIT_TOLERANCE}),
            **described,
        )
        return model_bytes(graph, description)
