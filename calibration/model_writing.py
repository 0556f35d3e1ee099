"""Puts a description into an ONNX graph."""

import onnx

from edge.vision.model_file import METADATA_KEY, Checkable

# The oldest onnxruntime that we support reads these.
IR_VERSION = 8
OPSET = 17


def model_bytes(graph: onnx.ModelProto, description: Checkable) -> bytes:
    graph.ir_version = IR_VERSION
    onnx.helper.set_model_props(graph, {METADATA_KEY: description.model_dump_json()})
    content: bytes = graph.SerializeToString()
    return content
