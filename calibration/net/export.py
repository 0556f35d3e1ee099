"""From a trained student to a self-describing ONNX file."""

import copy
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import onnx
import torch
from onnx import numpy_helper

from calibration.model_writing import OPSET, model_bytes, reference_of
from calibration.net.eight_bits import quantised
from calibration.net.student import Outputs, Student
from edge.arrays import Array, Image
from edge.vision.classes import CLASS_NAMES
from edge.vision.fruit_boxes import BoxRules
from edge.vision.model_file import EIGHT_BIT_TOLERANCE
from edge.vision.network import ALIGNMENT_PX, NetworkDescription, network_input

_BOX_RULES = BoxRules(least_fill=0, px_a_vote=90, least_relative_size=0.62)


@dataclass(frozen=True)
class Thresholds:
    fruit: float = 0.4
    box: float = 0.4
    foliage: float = 0.42


def float_file(student: Student, thresholds: Thresholds, provenance: Mapping[str, Any]) -> bytes:
    """Finds fruit only. Weights are stored in 16 bits, and onnxruntime widens them once at load."""
    graph = _graph_of(student, ("mask", "boxes"))
    for weights in graph.graph.initializer:
        name = weights.name
        weights.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weights).astype(np.float16), f"{name}.half"))
        graph.graph.node.insert(0, onnx.helper.make_node("Cast", [weights.name], [name], to=onnx.TensorProto.FLOAT))
    description = NetworkDescription(
        classes=CLASS_NAMES[:2],
        threshold=thresholds.fruit,
        box_threshold=thresholds.box,
        provenance=dict(provenance),
        reference=reference_of(graph, network_input(_swatch()).round(3)),
    )
    return model_bytes(graph, description)


def eight_bit_file(
    student: Student, thresholds: Thresholds, provenance: Mapping[str, Any], batches: Sequence[Array]
) -> bytes:
    """Finds fruit, foliage and trunk. `batches` of the network's inputs show how far each layer's values range."""
    graph = quantised(_graph_of(student, ("mask", "boxes", "canopy")), batches)
    description = NetworkDescription(
        classes=CLASS_NAMES,
        features="BGR bytes",
        threshold=thresholds.fruit,
        box_threshold=thresholds.box,
        foliage_threshold=thresholds.foliage,
        box_rules=_BOX_RULES,
        provenance=dict(provenance),
        reference=reference_of(graph, _swatch()[None]).model_copy(update={"tolerance": EIGHT_BIT_TOLERANCE}),
    )
    return model_bytes(graph, description)


def _graph_of(student: Student, outputs: Sequence[str]) -> onnx.ModelProto:
    """The other results stay inside the graph, under their names, for forests to use."""
    file = io.BytesIO()
    torch.onnx.export(
        copy.deepcopy(student).fold(),
        (torch.zeros(1, 3, ALIGNMENT_PX, ALIGNMENT_PX),),
        file,
        input_names=["frame"],
        output_names=list(Outputs._fields),
        dynamic_axes={name: {2: f"{name}_height", 3: f"{name}_width"} for name in ("frame", *Outputs._fields)},
        opset_version=OPSET,
        dynamo=False,
    )
    graph = onnx.shape_inference.infer_shapes(onnx.load_from_string(file.getvalue()))
    graph.graph.value_info.extend(output for output in graph.graph.output if output.name not in outputs)
    return onnx.utils.Extractor(graph).extract_model(["frame"], list(outputs))


def _swatch() -> Image:
    """A red disc on dark noise."""
    noise = np.random.default_rng(0).integers(30, 140, (ALIGNMENT_PX, ALIGNMENT_PX, 3), np.uint8)
    return cv2.circle(noise, (16, 16), 10, (40, 40, 200), -1)
