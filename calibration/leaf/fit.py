"""Descriptors, whitened within species, then PCA and LDTSA, for a nearest-neighbour gallery."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from scipy.optimize import minimize_scalar
from sklearn.decomposition import PCA
from sklearn.metrics import pairwise_distances, pairwise_distances_chunked

from calibration.leaf.ldtsa import LDTSA
from calibration.model_writing import OPSET, model_bytes
from edge.arrays import Array
from edge.vision.leaf.identifier import LeafDescription, species_chances
from edge.vision.model_file import Reference, Tensor

_SHRINKAGES = (0.5, 0.15)
_EXTRA_DIMENSIONS = (35, 10, 80)  # beyond one fewer than the species
_MOST_DIMENSIONS = 200
_FOLDS = 4
_ENOUGH_HELD_OUT = 1500  # photos; further folds would only take time
_FAMILIAR_SHARE = 0.98


@dataclass(frozen=True, eq=False)
class _Projection:
    weights: Array
    offset: Array

    def __call__(self, descriptors: Array) -> Array:
        projected: Array = descriptors @ self.weights + self.offset
        return projected


def _project(views: Array, labels: Array, shrinkage: float) -> _Projection:
    """`views` is photo × view × descriptor. Whitening makes a species' own variation count least."""
    rows, labels = views.reshape(-1, views.shape[2]).astype(float), labels.repeat(views.shape[1])
    mean = rows.mean(axis=0)
    residuals = rows - np.array([rows[labels == species].mean(axis=0) for species in range(labels.max() + 1)])[labels]
    spread = residuals.std(axis=0) + 0.05 * rows.std(axis=0) + 1e-3
    variances, axes = np.linalg.eigh(np.cov((residuals / spread).T))
    whitening = axes / np.sqrt((1 - shrinkage) * variances.clip(0) + shrinkage) / spread[:, None]
    pca = PCA(0.98, svd_solver="covariance_eigh").fit((rows - mean) @ whitening)
    weights = whitening @ pca.components_.T
    weights = weights @ LDTSA(_MOST_DIMENSIONS).fit((rows - mean) @ weights, labels).components_.T
    return _Projection(weights, -mean @ weights)


def _distances_by_species(queries: Array, gallery: Array, labels: Array) -> Array:
    starts = np.flatnonzero(np.diff(labels, prepend=-1))
    chunks = pairwise_distances_chunked(queries, gallery, working_memory=64)
    return np.concatenate([np.minimum.reduceat(chunk, starts, axis=1) for chunk in chunks])


def fit_leaves(
    views: Array, labels: Array, species: Sequence[str], provenance: Mapping[str, Any]
) -> tuple[bytes, float]:
    """The model file, and its accuracy on held-out photos. `labels` must be sorted, with three or more of each.

    Its parameters, its confidence scale and its limit for unfamiliar leaves all come from those held-out photos.
    """
    folds = np.arange(len(labels)) % _FOLDS
    folds_used = min(_FOLDS, -(-_ENOUGH_HELD_OUT * _FOLDS // len(labels)))
    truth = np.concatenate([labels[folds == fold].repeat(views.shape[1]) for fold in range(folds_used)])
    trials: dict[tuple[float, int], list[Array]] = {}
    for fold, shrinkage in ((fold, shrinkage) for fold in range(folds_used) for shrinkage in _SHRINKAGES):
        kept = folds != fold
        projection = _project(views[kept], labels[kept], shrinkage)
        queries, gallery = (projection(part.reshape(-1, views.shape[2])) for part in (views[~kept], views[kept]))
        for dimensions in dict.fromkeys(min(len(species) - 1 + extra, _MOST_DIMENSIONS) for extra in _EXTRA_DIMENSIONS):
            distances = _distances_by_species(
                queries[:, :dimensions], gallery[:, :dimensions], labels[kept].repeat(views.shape[1])
            )
            trials.setdefault((shrinkage, dimensions), []).append(distances)
    held_out = {choice: np.concatenate(parts) for choice, parts in trials.items()}
    errors = {choice: int((distances.argmin(axis=1) != truth).sum()) for choice, distances in held_out.items()}
    # The first choices are the usual best, so a later one must win by more than chance.
    shrinkage, dimensions = next(
        choice for choice in errors if errors[choice] <= (least := min(errors.values())) + least**0.5 + 1
    )
    distances = held_out[shrinkage, dimensions]

    def surprise(log_temperature: float) -> float:
        # With no errors to learn from, the pinch of doubt keeps confidence from being 1 throughout.
        logs = np.log(species_chances(distances, np.exp(log_temperature)) + 1e-300)
        return float(-logs[np.arange(len(truth)), truth].mean() - logs.mean() / (4 * len(truth)))

    accuracy = round(1 - errors[shrinkage, dimensions] / len(truth), 4)
    projection = _project(views, labels, shrinkage)
    projection = _Projection(projection.weights[:, :dimensions], projection.offset[:dimensions])
    gallery = projection(views.reshape(-1, views.shape[2]))
    example = views.mean(axis=(0, 1))[None]
    description = LeafDescription(
        species=tuple(species),
        gallery_counts=tuple((np.bincount(labels) * views.shape[1]).tolist()),
        temperature=float(np.exp(minimize_scalar(surprise, bounds=(-3, 4), method="bounded").x)),
        unfamiliar_above=float(np.quantile(distances.min(axis=1), _FAMILIAR_SHARE)) + 1e-3,
        provenance={
            **provenance,
            "photos": len(labels),
            "shrinkage": shrinkage,
            "dimensions": gallery.shape[1],
            "held_out_accuracy": accuracy,
        },
        reference=Reference(
            input=Tensor.from_array(example),
            outputs={"distances": Tensor.from_array(pairwise_distances(projection(example), gallery) ** 2, 3)},
        ),
    )
    return model_bytes(_graph(projection, gallery), description), accuracy


def _graph(projection: _Projection, gallery: Array) -> onnx.ModelProto:
    constants = {
        "weights": projection.weights,
        "offset": projection.offset,
        "gallery": -2 * gallery.T,
        "norms": (gallery**2).sum(axis=1),
    }
    nodes = [
        helper.make_node("Gemm", ["descriptors", "weights", "offset"], ["embedding"]),
        helper.make_node("Gemm", ["embedding", "gallery", "norms"], ["relative"]),
        helper.make_node("ReduceSumSquare", ["embedding"], ["own"], axes=[1]),
        helper.make_node("Add", ["relative", "own"], ["distances"]),
    ]
    ends = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None, width])]
        for name, width in (("descriptors", len(projection.weights)), ("distances", len(gallery)))
    ]
    weights = [numpy_helper.from_array(values.astype(np.float32), name) for name, values in constants.items()]
    return helper.make_model(
        helper.make_graph(nodes, "leaves", ends[0], ends[1], weights), opset_imports=[helper.make_opsetid("", OPSET)]
    )
