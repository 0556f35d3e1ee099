"""The default recipe: a forest on the inner layers of apple-open, with colour and texture at several scales."""

import base64
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import onnx
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline

from calibration.forest.export import fit_all_classes, forest_graph, forest_reference
from calibration.forest.sampling import sample_pixels
from calibration.labels.photos import TrainingPhoto
from calibration.model_writing import model_bytes
from edge.arrays import Array, Image
from edge.vision.catalog import BUNDLED, BUNDLED_FOLDER
from edge.vision.classes import FRUIT, OTHER, UNLABELLED
from edge.vision.forest.context_features import COLOUR_FEATURES, SCENE_FEATURES, feature_maps, rows_at
from edge.vision.forest.context_forest import ContextForestDescription, context_votes
from edge.vision.model_file import Reference, Tensor, start_session
from edge.vision.network import network_input
from edge.vision.scaling import resize_labels, size_of

BACKBONE = "apple-open"  # not apple: a user's model must not inherit non-commercial terms
BACKBONE_CREDIT = "apple-open, from AppleBBCH76 and AppleBBCH81 (LatHort, Kodors et al.; CC BY 4.0)"
_LAYERS = ("context", "detail")
_PIXELS_A_PHOTO, _LEAST_PIXELS, _MOST_PIXELS = 2000, 24_000, 160_000
_LEAST_VIEWS = 30  # few photos are each seen several times, in other light and at other sizes
_PHOTOS_FOR_SCENE_FEATURES = 10  # with fewer, a forest uses them only to tell the photos apart
_STROKES_ABOVE = 0.6  # unlabelled share of a photo
_FRUIT_ODDS = 0.4
_NO_MIXTURES = np.zeros((0, 0), np.float32)


@dataclass(frozen=True)
class _Fitted:
    mixtures: Array
    pipeline: Pipeline
    rows: Array


class ContextRecipe:
    def __init__(self, photos: Sequence[TrainingPhoto]) -> None:
        self._photos = photos
        self._backbone = _backbone()
        self._session = start_session(self._backbone, threads=1)
        random = np.random.default_rng(0)
        views = max(2, -(-_LEAST_VIEWS // len(photos)))
        pixels = min(max(_PIXELS_A_PHOTO * len(photos), _LEAST_PIXELS), _MOST_PIXELS) // (views * len(photos))
        self._samples = [
            [
                self._sample(*(_varied(photo, view, random) if view else (photo.frame, photo.mask)), pixels, random)
                for view in range(views)
            ]
            for photo in photos
        ]

    def _sample(self, frame: Image, mask: Array, pixels: int, random: np.random.Generator) -> tuple[Array, Array]:
        """Where there are only strokes, most of the sample is unlabelled pixels, for `fit` to label."""
        unlabelled = np.flatnonzero(mask == UNLABELLED)
        if len(unlabelled) > _STROKES_ABOVE * mask.size:
            at = np.concatenate([sample_pixels(mask, pixels // 4, random), random.choice(unlabelled, pixels)])
        else:
            at = sample_pixels(mask, pixels, random)
        y, x = (axis.astype(np.float32) + np.float32(0.5) for axis in np.divmod(at, mask.shape[1]))
        rows = rows_at(feature_maps(frame, self._session), x, y, _NO_MIXTURES)
        if len(self._photos) < _PHOTOS_FOR_SCENE_FEATURES:
            rows[:, -len(SCENE_FEATURES) :] = 0
        return rows, mask.ravel()[at]

    def fit(self, photos: Sequence[int]) -> _Fitted:
        samples = [sample for photo in photos for sample in self._samples[photo]]
        rows, labels = (np.concatenate(part) for part in zip(*samples, strict=True))
        if len(photos) < len(self._photos):  # only to validate: a third of the pixels tells as much
            rows, labels = rows[::3], labels[::3]
        known = labels != UNLABELLED
        if known.any() and not known.all():
            labels[~known] = _guessed(rows[known], labels[known], rows[~known])
        return _forest(rows, np.where(labels == UNLABELLED, OTHER, labels))

    def votes(self, fitted: _Fitted, photo: int, classes: Sequence[int]) -> Array:
        def forest(rows: Array) -> Array:
            return np.asarray(fitted.pipeline.predict_proba(rows) if len(rows) else np.zeros((0, 4)), np.float32)

        frame = self._photos[photo].frame
        return context_votes(feature_maps(frame, self._session), frame.shape, fitted.mixtures, forest, tuple(classes))

    def export(self, fitted: _Fitted, **described: Any) -> bytes:
        swatch = network_input(np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)).round(3)
        layers = dict(
            zip(
                (output.name for output in self._session.get_outputs()),
                self._session.run(None, {"frame": swatch}),
                strict=True,
            )
        )
        names = [
            f"{name} {channel}"
            for name, layer in zip(_LAYERS, layers.values(), strict=True)
            for channel in range(layer.shape[3])
        ]
        names += [*COLOUR_FEATURES, *SCENE_FEATURES, *(f"mixture {n}" for n in range(fitted.mixtures.shape[1]))]
        description = ContextForestDescription(
            features=tuple(names),
            mixtures=Tensor.from_array(fitted.mixtures),
            backbone=base64.b64encode(self._backbone),
            backbone_reference=Reference(
                input=Tensor.from_array(swatch, 3),
                outputs={name: Tensor.from_array(layer, 4) for name, layer in layers.items()},
            ),
            reference=forest_reference(fitted.pipeline, fitted.rows),
            **described,
        )
        return model_bytes(forest_graph(fitted.pipeline), description)


def _forest(rows: Array, labels: Array) -> _Fitted:
    mixtures = _mixtures(rows, labels)
    rows = np.column_stack([rows, rows @ mixtures])
    leaf = min(max(len(rows) // 2000, 1), 10)
    forest = RandomForestClassifier(
        12, max_depth=14, min_samples_leaf=leaf, max_features=0.15, max_samples=0.7, n_jobs=-1, random_state=0
    )
    return _Fitted(mixtures, fit_all_classes(Pipeline([("forest", forest)]), rows, labels), rows)


def _guessed(rows: Array, labels: Array, others: Array) -> Array:
    """Strokes miss outlines and look-alikes, and over-represent fruit. A first forest labels the rest, warily."""
    classes, counts = np.unique(labels, return_counts=True)
    random = np.random.default_rng(0)
    even = np.concatenate([random.choice(np.flatnonzero(labels == c), int(counts.mean())) for c in classes])
    first = _forest(rows[even], labels[even])
    chances = first.pipeline.predict_proba(np.column_stack([others, others @ first.mixtures]))
    chances[:, FRUIT] *= _FRUIT_ODDS
    winners: Array = chances.argmax(axis=1)
    return winners


def _backbone() -> bytes:
    """The bundled network without its heads, giving its inner layers channels last."""
    model = onnx.load_from_string((BUNDLED_FOLDER / BUNDLED[BACKBONE]).read_bytes())
    graph = model.graph
    needed, nodes = set(_LAYERS), []
    for node in reversed(graph.node):
        if needed & set(node.output):
            needed |= set(node.input)
            nodes.append(node)
    turns = [onnx.helper.make_node("Transpose", [layer], [f"{layer} last"], perm=[0, 2, 3, 1]) for layer in _LAYERS]
    outputs = [onnx.helper.make_tensor_value_info(turn.output[0], onnx.TensorProto.FLOAT, [None] * 4) for turn in turns]
    weights = [weights for weights in graph.initializer if weights.name in needed]
    trimmed = onnx.helper.make_graph([*reversed(nodes), *turns], "backbone", graph.input, outputs, weights)
    content: bytes = onnx.helper.make_model(
        trimmed, ir_version=model.ir_version, opset_imports=model.opset_import
    ).SerializeToString()
    return content


def _varied(photo: TrainingPhoto, view: int, random: np.random.Generator) -> tuple[Image, Array]:
    zoom = np.exp(random.uniform(-0.3, 0.2))
    size = max(1, round(photo.frame.shape[1] * zoom)), max(1, round(photo.frame.shape[0] * zoom))
    gains = np.exp(random.normal(0, 0.15) + random.normal(0, 0.025, 3))
    frame = cv2.transform(cv2.resize(photo.frame, size), np.diag(gains))
    mask = resize_labels(photo.mask, size_of(frame))
    return (cv2.flip(frame, 1), cv2.flip(mask, 1)) if view % 2 else (frame, mask)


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
