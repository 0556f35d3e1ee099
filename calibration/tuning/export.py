"""From tuned layers to an ONNX graph that takes a camera's bytes and computes in 8 bits."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from calibration.model_writing import IR_VERSION, OPSET
from calibration.tuning.layers import BOXES, FRAME, MASK, Convolution, Layers, Merge
from edge.arrays import Array

# Beyond these no decision changes, and a narrow range makes the 256 steps fine.
_FIXED_RANGES = {FRAME: (0.0, 1.0), MASK: (-8.0, 16.0), BOXES: (-5.0, 4.0)}
_LARGEST_WEIGHT = 63  # x86 without VNNI adds two products in 16 bits, and with weights of 7 bits that cannot saturate
_LARGEST_BIAS = 2**30  # within 32 bits, with room for the sums
_LEAST_RANGE = 1e-3


class _Steps(NamedTuple):
    """A byte stands for (byte - zero) × scale."""

    scale: Array
    zero: Array

    @classmethod
    def between(cls, low: float, high: float) -> "_Steps":
        low, high = min(low, 0), max(high, _LEAST_RANGE)
        scale = (high - low) / 255
        return cls(np.array(scale, np.float32), np.array(round(-low / scale), np.uint8))


def eight_bit_graph(layers: Layers, frames: Iterable[Array]) -> onnx.ModelProto:
    """`frames`, at the network's size, show how far each layer's values range."""
    writer = _Writer(_steps_of_layers(layers, frames))
    for layer in layers.in_order:
        if isinstance(layer, Merge):
            writer.merge(layer)
        else:
            writer.convolution(layer)
    frame = helper.make_tensor_value_info(FRAME, TensorProto.UINT8, [1, "height", "width", 3])
    graph = helper.make_graph(writer.nodes, "tuned network", [frame], writer.outputs, writer.constants)
    return helper.make_model(graph, ir_version=IR_VERSION, opset_imports=[helper.make_opsetid("", OPSET)])


def _steps_of_layers(layers: Layers, frames: Iterable[Array]) -> dict[str, _Steps]:
    """By the mean of the frames' extremes: the very largest would waste most steps on rare values."""
    extremes: dict[str, list[tuple[float, float]]] = {}
    for frame in frames:
        for name, values in layers.forward(frame[None]).values.items():
            extremes.setdefault(name, []).append((values.min(), values.max()))
    ranges = {name: np.mean(pairs, axis=0).tolist() for name, pairs in extremes.items()} | _FIXED_RANGES
    return {name: _Steps.between(*low_and_high) for name, low_and_high in ranges.items()}


class _Writer:
    """Each step is written in floats between roundings. onnxruntime joins those into its 8-bit kernels."""

    def __init__(self, steps: dict[str, _Steps]) -> None:
        self._steps = steps
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.outputs: list[onnx.ValueInfoProto] = []
        # Four pixels side by side count as 12 channels, because the quick kernel needs channels in fours.
        in_fours = self._node("Reshape", FRAME, np.array([0, 0, -1, 12], np.int64))
        self._bytes_of = {FRAME: self._node("Transpose", in_fours, perm=[0, 3, 1, 2])}

    def convolution(self, layer: Convolution) -> None:
        """Rounding does the rectifier's work, since a rectified layer's lowest step stands for 0."""
        weights, strides = layer.weights, [layer.stride] * 2
        if layer.source == FRAME:
            weights, strides = weights.reshape(4, 1, 12, -1), [4, 1]
        source_scale = self._steps[layer.source].scale
        scales = np.maximum(np.abs(layer.matrix).max(axis=0), _LEAST_RANGE) / np.float32(_LARGEST_WEIGHT)
        scales = np.maximum(scales, np.abs(layer.biases) / source_scale / np.float32(_LARGEST_BIAS))
        weight_steps = np.rint(weights / scales).astype(np.int8).transpose(3, 2, 0, 1)
        bias_scales = scales * source_scale
        bias_steps = np.rint(layer.biases / bias_scales).astype(np.int32)
        sums = self._node(
            "Conv",
            self._floats(layer.source),
            self._node("DequantizeLinear", weight_steps, scales, np.zeros(len(scales), np.int8), axis=0),
            self._node("DequantizeLinear", bias_steps, bias_scales, np.zeros(len(scales), np.int32), axis=0),
            kernel_shape=weights.shape[:2],
            strides=strides,
            pads=[layer.padding] * 4,
        )
        self._round(sums, layer.result)
        if layer.result == MASK:
            self._node("DepthToSpace", self._floats(MASK), blocksize=2, mode="CRD")
            self._give_out(MASK)
        elif layer.result == BOXES:
            self._floats(BOXES)
            self._give_out(BOXES)

    def merge(self, layer: Merge) -> None:
        doubled = f"{layer.coarse} doubled"
        self._steps[doubled] = self._steps[layer.coarse]
        nearest = {"mode": "nearest", "nearest_mode": "floor", "coordinate_transformation_mode": "asymmetric"}
        factors = np.array([1, 1, 2, 2], np.float32)
        self._round(self._node("Resize", self._floats(layer.coarse), "", factors, **nearest), doubled)
        self._round(self._node("Add", self._floats(layer.fine), self._floats(doubled)), layer.result)

    def _floats(self, name: str) -> str:
        return self._node("DequantizeLinear", self._bytes_of[name], *self._steps[name])

    def _round(self, floats: str, name: str) -> None:
        self._bytes_of[name] = self._node("QuantizeLinear", floats, *self._steps[name])

    def _give_out(self, name: str) -> None:
        """The latest node's result."""
        self.nodes[-1].output[0] = name
        self.outputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, None, None, None]))

    def _node(self, operator: str, *inputs: str | Array, **attributes: Any) -> str:
        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        result = f"{operator} {len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def _constant(self, values: Array) -> str:
        name = f"constant {len(self.constants)}"
        self.constants.append(numpy_helper.from_array(values, name))
        return name
