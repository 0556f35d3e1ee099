"""Tiny ONNX files with the inputs, outputs and metadata of Ultralytics' exports. `make test-peers` uses real ones."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

RED, BLUE, GREEN = (0, 0, 255), (255, 0, 0), (0, 255, 0)
_RGB_PLANES = 0, 2, 1
_PROTOTYPES = 32


def coco_names():
    """COCO's number of classes, with some of its names. Red patches are apples, blue ones people, green ones cars."""
    names = ["apple", "person", "car", "orange", "dog", "hot dog", "traffic light", "frisbee", "toothbrush"]
    return names + [f"thing {number}" for number in range(80 - len(names))]


class _Graph:
    def __init__(self):
        self.nodes, self.constants = [], []

    def __call__(self, operator, *inputs, **attributes):
        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        self.nodes.append(helper.make_node(operator, names, [f"value{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def _constant(self, value):
        array = np.asarray(value)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def save(self, path, outputs, names, size, free, batch, half, metadata):
        kind = TensorProto.FLOAT16 if half else TensorProto.FLOAT
        shape = ["batch", 3, "height", "width"] if free else [batch, 3, size[1], size[0]]
        nodes = [helper.make_node("Cast", ["images"], ["planes"], to=TensorProto.FLOAT), *self.nodes]
        nodes += [helper.make_node("Cast", [one], [f"output{at}"], to=kind) for at, one in enumerate(outputs)]
        results = [helper.make_tensor_value_info(f"output{at}", kind, None) for at in range(len(outputs))]
        images = helper.make_tensor_value_info("images", kind, shape)
        graph = helper.make_graph(nodes, "main_graph", [images], results, self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        entries = {
            "description": "Ultralytics YOLO11n model trained on data.yaml",
            "version": "8.3.0",
            "stride": 32,
            "task": "segment" if len(outputs) == 2 else "detect",
            "batch": batch,
            "imgsz": [size[1], size[0]],
            "names": dict(enumerate(names)),
        } | metadata
        helper.set_model_props(model, {key: str(value) for key, value in entries.items() if value is not None})
        onnx.save(model, path)
        return path


def patch_finder(
    path, names, *, size=(320, 320), free=False, batch=1, half=False, masks=False, suppressed=False, **metadata
):
    """Finds one box around all that is pure red, one around blue and one around green, as its first three classes.

    Unless it is `suppressed`, each box comes again a pixel further on, as a network's do.
    """
    graph = _Graph()
    found, patches = [], []
    for index, plane in enumerate(_RGB_PLANES[: len(names)]):
        purity = graph("Conv", "planes", np.where(np.arange(3) == plane, 1.0, -1.0).reshape(1, 3, 1, 1))
        patch = graph("Cast", graph("Greater", purity, 0.75), to=TensorProto.FLOAT)
        patches.append(patch)
        is_there = graph("ReduceMax", patch, axes=[1, 2, 3], keepdims=0)
        (x0, x1), (y0, y1) = _extent(graph, patch, across=2), _extent(graph, patch, across=3)
        corners = graph("Concat", x0, y0, x1, y1, axis=1)
        weights = np.eye(_PROTOTYPES)[index] if masks else []
        for shift, confidence in [(0.0, 0.9)] if suppressed else [(0.0, 0.9), (1.0, 0.6)]:
            box = graph("Add", corners, shift)
            if suppressed:
                rest = [confidence, index, *weights]
            else:
                to_centre_and_size = [[0.5, 0, -1, 0], [0, 0.5, 0, -1], [0.5, 0, 1, 0], [0, 0.5, 0, 1]]
                box = graph("MatMul", box, to_centre_and_size)
                rest = [*(confidence * np.eye(len(names))[index]), *weights]
            row = graph("Concat", box, graph("Mul", graph("Unsqueeze", is_there, [1]), [rest]), axis=1)
            found.append(graph("Unsqueeze", row, [1]))
    rows = graph("Pad", graph("Concat", *found, axis=1), [0, 0, 0, 0, 21 - len(found), 0])
    outputs = [rows if suppressed else graph("Transpose", rows, perm=[0, 2, 1])]
    if masks:
        cells = graph("AveragePool", graph("Concat", *patches, axis=1), kernel_shape=[4, 4], strides=[4, 4])
        outputs.append(graph("Pad", graph("Sub", cells, 0.5), [0, 0, 0, 0, 0, _PROTOTYPES - len(patches), 0, 0]))
    return graph.save(path, outputs, names, size, free, batch, half, metadata)


def _extent(graph, patch, across):
    """Where it begins and ends along the other side."""
    line = graph("ReduceMax", patch, axes=[1, across], keepdims=0)
    first = graph("ArgMax", line, axis=1)
    end = graph("Add", graph("ArgMax", line, axis=1, select_last_index=1), 1)
    return [graph("Cast", place, to=TensorProto.FLOAT) for place in (first, end)]


def fixed_answer(path, names, *outputs, size=(320, 320), **metadata):
    """Gives these outputs, in a batch of one, whatever it is shown."""
    graph = _Graph()
    answers = [graph("Identity", np.asarray(output, float)[None]) for output in outputs]
    return graph.save(path, answers, names, size, False, 1, False, metadata)


def picture_with(size, *patches):
    """Grey, with patches given as a colour and a box."""
    picture = np.full((size[1], size[0], 3), 90, np.uint8)
    for colour, (x0, y0, x1, y1) in patches:
        picture[y0:y1, x0:x1] = colour
    return picture
