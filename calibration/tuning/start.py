"""Where tuning starts: the layers of `orchard`, read from its 8-bit file, with a last layer for the user's classes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import onnx
from onnx import numpy_helper

from calibration.tuning.layers import BOXES, FRAME, MASK, Convolution, Layers, Merge
from edge.arrays import Array
from edge.vision.catalog import BUNDLED, BUNDLED_FOLDER

BACKBONE = "orchard"  # not apple: a user's model must not inherit non-commercial terms
BACKBONE_CREDIT = (
    "orchard (CC BY 4.0), from AppleBBCH76, AppleBBCH81, Pear640, CherryBBCH72 and CherryBBCH81 (LatHort, Kodors et "
    "al.), MangoNet (Kestur et al.), vine rows (Geffroy, AgroTIC), CLIC 2025, Kodak, GB82 and Intel's sample videos"
)
_UNSEEN_CLASS_LOGIT = -2.0


def backbone_content() -> bytes:
    return (BUNDLED_FOLDER / BUNDLED[BACKBONE]).read_bytes()


def starting_layers(are_fruit: Sequence[bool], with_boxes: bool) -> Layers:
    """`are_fruit` has a flag for each class but "other". Those classes start out as `orchard`'s fruit."""
    layers = _needed_for({MASK, BOXES} if with_boxes else {MASK}, _bundled_layers())
    return Layers(tuple(_with_classes(layer, are_fruit) if layer.result == MASK else layer for layer in layers))


def _with_classes(head: Convolution | Merge, are_fruit: Sequence[bool]) -> Convolution:
    """A class has four channels, one for each quarter of a cell."""
    assert isinstance(head, Convolution)
    weights = [head.weights if is_fruit else np.zeros_like(head.weights) for is_fruit in are_fruit]
    biases = [head.biases if is_fruit else np.full_like(head.biases, _UNSEEN_CLASS_LOGIT) for is_fruit in are_fruit]
    return replace(head, weights=np.concatenate(weights, axis=3), biases=np.concatenate(biases))


def _needed_for(results: set[str], layers: Sequence[Convolution | Merge]) -> list[Convolution | Merge]:
    needed, last_first = set(results), []
    for layer in reversed(layers):
        if layer.result in needed:
            needed |= {layer.fine, layer.coarse} if isinstance(layer, Merge) else {layer.source}
            last_first.append(layer)
    return last_first[::-1]


def _bundled_layers() -> list[Convolution | Merge]:
    graph = onnx.load_from_string(backbone_content()).graph
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    maker_of = {node.output[0]: node for node in graph.node}

    def origin(name: str) -> str:
        """The layer that a value comes from, past the nodes that only round, turn or double it."""
        while name != FRAME and maker_of[name].op_type not in ("Conv", "Add"):
            name = maker_of[name].input[0]
        return name

    def in_floats(name: str) -> Array:
        steps, scales = (stored[part] for part in maker_of[name].input[:2])
        return np.asarray(steps.T * scales, np.float32).T

    result_names = {origin(name): name for name in (MASK, BOXES)}
    layers: list[Convolution | Merge] = []
    for node in graph.node:
        if node.op_type == "Add":
            layers.append(Merge(origin(node.input[0]), origin(node.input[1]), node.output[0]))
        elif node.op_type == "Conv":
            source, result = origin(node.input[0]), result_names.get(node.output[0], node.output[0])
            weights = in_floats(node.input[1]).transpose(2, 3, 1, 0)
            if source == FRAME:  # stored with four pixels side by side as 12 channels
                weights = weights.reshape(4, 4, 3, -1)
            first_of = {attribute.name: attribute.ints[0] for attribute in node.attribute if attribute.ints}
            # The quantiser folds a rectifier into the rounding that follows: its lowest step then stands for 0.
            rectified = bool(stored[f"{result}_zero_point"] == 0) if f"{result}_zero_point" in stored else False
            weights, biases = np.ascontiguousarray(weights), in_floats(node.input[2])
            layers.append(
                Convolution(source, result, weights, biases, first_of["strides"], first_of["pads"], rectified)
            )
    return layers
