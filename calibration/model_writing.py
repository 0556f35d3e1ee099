"""Puts a description into an ONNX graph."""

import onnx

from edge.arrays import Array
from edge.vision.model_file import METADATA_KEY, Checkable, Reference, Tensor, start_session

# The oldest onnxruntime that we support reads these.
IR_VERSION = 8
OPSET = 17


def model_bytes(graph: onnx.ModelProto, description: Checkable) -> bytes:
    graph.ir_version = IR_VERSION
    onnx.helper.set_model_props(graph, {METADATA_KEY: description.model_dump_json()})
    content: bytes = graph.SerializeToString()
    return content


def reference_of(graph: onnx.ModelProto, frame: Array) -> Reference:
    """What a network's graph makes of a small frame."""
    names = [output.name for output in graph.graph.output]
    outputs = start_session(graph.SerializeToString(), threads=1).run(names, {"frame": frame})
    return Reference(
        input=Tensor.from_array(frame, 3),
        outputs={name: Tensor.from_array(output, 4) for name, output in zip(names, outputs, strict=True)},
    )
