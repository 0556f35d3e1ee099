"""What the stroke classifier knows about a pixel: two inner layers of `orchard`, with colour and texture."""

import numpy as np
import onnx

from calibration.tuning.start import backbone_content
from edge.arrays import Array, Image
from edge.vision.forest.context_features import SCENE_FEATURES, Maps, feature_maps, rows_at
from edge.vision.model_file import start_session

_LAYERS = ("context", "detail")


class StrokeFeatures:
    def __init__(self) -> None:
        self._session = start_session(_backbone(), threads=1)

    def maps(self, frame: Image) -> Maps:
        return feature_maps(np.ascontiguousarray(frame), self._session)


def _backbone() -> bytes:
    """The bundled network without its heads, giving its inner layers channels last."""
    model = onnx.load_from_string(backbone_content())
    graph = model.graph
    # These are the names that onnxruntime's quantiser gives.
    in_floats = {layer: f"{layer}_DequantizeLinear_Output" for layer in _LAYERS}
    needed, nodes = set(in_floats.values()), []
    for node in reversed(graph.node):
        if needed & set(node.output):
            needed |= set(node.input)
            nodes.append(node)
    turns = [
        onnx.helper.make_node("Transpose", [name], [f"{layer} last"], perm=[0, 2, 3, 1])
        for layer, name in in_floats.items()
    ]
    outputs = [onnx.helper.make_tensor_value_info(turn.output[0], onnx.TensorProto.FLOAT, [None] * 4) for turn in turns]
    weights = [weights for weights in graph.initializer if weights.name in needed]
    trimmed = onnx.helper.make_graph([*reversed(nodes), *turns], "backbone", graph.input, outputs, weights)
    content: bytes = onnx.helper.make_model(
        trimmed, ir_version=model.ir_version, opset_imports=model.opset_import
    ).SerializeToString()
    return content


def pixel_rows(maps: Maps, shape: tuple[int, ...], at: Array) -> Array:
    """To learn from, for the pixels with these flat indices."""
    y, x = (axis.astype(np.float32) + np.float32(0.5) for axis in np.divmod(at, shape[1]))
    rows = rows_at(maps, x, y)
    rows[:, -len(SCENE_FEATURES) :] = 0  # among a few photos, they would serve only to tell the photos apart
    return rows
