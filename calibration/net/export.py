"""From a trained student to a self-describing ONNX file."""

import io
from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np
import onnx
import torch
from onnx import numpy_helper

from calibration.model_writing import OPSET, model_bytes
from calibration.net.student import Outputs, Student
from edge.vision.model_file import Reference, Tensor
from edge.vision.network import ALIGNMENT_PX, NetworkDescription, network_input

_OUTPUTS = ("mask", "boxes")  # the other results stay inside the graph, under their names, for forests to use


def export(student: Student, threshold: float, box_threshold: float, provenance: Mapping[str, Any]) -> bytes:
    student = student.cpu().fold().half().float()  # as the file will hold it
    swatch = np.random.default_rng(0).integers(30, 140, (ALIGNMENT_PX, ALIGNMENT_PX, 3), np.uint8)
    frame = network_input(cv2.circle(swatch, (16, 16), 10, (40, 40, 200), -1)).round(3)
    with torch.no_grad():
        outputs = student(torch.from_numpy(frame))._asdict()
    file = io.BytesIO()
    axes = {name: {2: f"{name}_height", 3: f"{name}_width"} for name in ("frame", *Outputs._fields)}
    torch.onnx.export(
        student,
        (torch.from_numpy(frame),),
        file,
        input_names=["frame"],
        output_names=list(Outputs._fields),
        dynamic_axes=axes,
        opset_version=OPSET,
        dynamo=False,
    )
    graph = onnx.load_from_string(file.getvalue())
    del graph.graph.output[len(_OUTPUTS) :]
    _halve_weights(graph.graph)
    reference = Reference(
        input=Tensor.from_array(frame, 3),
        outputs={name: Tensor.from_array(outputs[name].numpy(), 4) for name in _OUTPUTS},
    )
    description = NetworkDescription(
        classes=("other", "fruit"),
        threshold=threshold,
        box_threshold=box_threshold,
        provenance=dict(provenance),
        reference=reference,
    )
    return model_bytes(graph, description)


def _halve_weights(graph: onnx.GraphProto) -> None:
    """Stored as float16. onnxruntime widens them once at load, so all arithmetic is float32."""
    for weights in graph.initializer:
        name = weights.name
        weights.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weights).astype(np.float16), f"{name}.half"))
        graph.node.insert(0, onnx.helper.make_node("Cast", [weights.name], [name], to=onnx.TensorProto.FLOAT))
