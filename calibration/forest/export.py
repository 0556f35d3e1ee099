"""Fitting a scikit-learn forest in the form that exports safely, and exporting it."""

from typing import Any

import numpy as np
import onnx
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType
from sklearn.pipeline import Pipeline

from calibration.model_writing import OPSET
from edge.arrays import Array
from edge.vision.model_file import Reference, Tensor

_UNUSED_ATTRIBUTES = ("nodes_hitrates", "nodes_missing_value_tracks_true")
_REFERENCE_ROWS = 64
_CLEAR_LEAD = 0.01  # a closer call could fall either way in float32


def fit_all_classes(pipeline: Pipeline, rows: Array, labels: Array, class_count: int) -> Pipeline:
    """Fit, with a weightless row for each class id, so that output column n is always class n.

    It also keeps clear of the two-class form of the ONNX operator, which some onnxruntime releases get wrong.
    """
    every_class = np.arange(class_count)
    rows = np.concatenate([rows, np.repeat(rows[:1], len(every_class), axis=0)])
    weights = np.concatenate([np.ones(len(labels)), np.zeros(len(every_class))])
    pipeline.fit(rows, np.concatenate([labels, every_class]), forest__sample_weight=weights)
    pipeline[-1].n_jobs = 1  # threads would add up the trees in a changing order
    return pipeline


def forest_graph(pipeline: Pipeline) -> onnx.ModelProto:
    graph: onnx.ModelProto = to_onnx(
        pipeline,
        name="forest",
        initial_types=[("features", FloatTensorType([None, pipeline.n_features_in_]))],
        target_opset={"": OPSET, "ai.onnx.ml": 1},
        options={id(pipeline[-1]): {"zipmap": False}},
    )
    for node in graph.graph.node:
        for attribute in [attribute for attribute in node.attribute if attribute.name in _UNUSED_ATTRIBUTES]:
            node.attribute.remove(attribute)
    return graph


def forest_reference(pipeline: Any, rows: Array) -> Reference:
    """Rows from the least to the most certain, with scikit-learn's answers."""
    rows = rows[:: max(1, len(rows) // 4000)]
    probabilities = pipeline.predict_proba(rows)
    ranked = np.sort(probabilities, axis=1)
    order = np.lexsort((ranked[:, -1], probabilities.argmax(axis=1)))
    has_clear_lead = ranked[:, -1] - ranked[:, -2] > _CLEAR_LEAD
    clear = order[has_clear_lead[order]]
    order = clear if len(clear) else order
    chosen = order[np.linspace(0, len(order) - 1, _REFERENCE_ROWS).astype(int)]
    outputs = {"probabilities": Tensor.from_array(probabilities[chosen], 5)}
    if len(clear):
        outputs["label"] = Tensor.from_array(pipeline.predict(rows[chosen]))
    return Reference(input=Tensor.from_array(rows[chosen]), outputs=outputs)
