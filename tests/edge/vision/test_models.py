import json
import subprocess
import sys

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest

import edge
from edge.rig.view import View
from edge.simulator.painting import Layer, paint_apple, paint_tree
from edge.simulator.scene import Scene
from edge.vision.catalog import BUNDLED, BUNDLED_FOLDER
from edge.vision.forest.votes import decide
from tests.support.needs import real_photos
from tests.support.pictures import iou

PAPER = BUNDLED_FOLDER / "apple-paper.onnx"


@pytest.fixture(scope="module", params=BUNDLED)
def model(request):
    return edge.load(request.param)


def assert_table_equals_onnxruntime(path, frames):
    model = edge.load(path)
    session = onnxruntime.InferenceSession(path)
    found = set()
    for frame in frames:
        labels, probabilities = session.run(None, {"features": model.coder.rows(model.coder.codes(frame).ravel())})
        votes = model.pixel_votes(frame)
        np.testing.assert_array_equal(decide(votes, model.classes, 0.5).ravel(), labels)
        np.testing.assert_allclose(votes.reshape(len(votes), -1).T / 255, probabilities[:, model.classes], atol=3 / 255)
        found |= set(np.unique(labels))
    assert found == {0, *model.classes}


def test_the_table_gives_onnxruntimes_class_for_every_pixel(rendered):
    noise = np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8)
    assert_table_equals_onnxruntime(PAPER, [noise, rendered[0][0]])


def test_the_table_gives_onnxruntimes_class_on_real_photos():
    paths = sorted((real_photos("apples-fuji") / "test" / "images").iterdir())[::8]
    assert_table_equals_onnxruntime(PAPER, [cv2.imread(str(path)) for path in paths])


@pytest.mark.slow
@pytest.mark.parametrize("options", [["--features", "select"], ["--features", "paper", "--pca", "2"]])
def test_the_table_of_a_four_class_forest_gives_onnxruntimes_class(orchard, labelled, rendered, tmp_path, options):
    assert orchard("calibrate", "fit", labelled, "--out", tmp_path / "m.onnx", *options).exit_code == 0
    assert_table_equals_onnxruntime(tmp_path / "m.onnx", [frame for frame, _ in rendered[:2]])


def test_apple_paper_uses_exactly_the_papers_features():
    assert [feature.name for feature in edge.load("apple-paper").description.features] == ["B.1", "S", "Y.1", "energy"]


@pytest.mark.parametrize("shape", [(1, 1), (1, 3000), (3000, 1), (33, 47), (300, 400), (1080, 1920)])
def test_any_size_gives_labels_and_boxes_of_that_size(model, rendered, shape):
    result = model.segment(cv2.resize(rendered[0][0], shape[::-1]))
    assert (result.labels.shape, result.labels.dtype) == (shape, np.uint8)
    assert sum(result.coverage) == pytest.approx(1)
    assert all(0 <= f.box[0] < f.box[2] <= shape[1] and 0 <= f.box[1] < f.box[3] <= shape[0] for f in result.fruit)


def test_segment_keeps_no_state_and_takes_any_memory_layout(model, rendered):
    frame = rendered[0][0]
    first = model.segment(frame)
    model.segment(rendered[1][0])
    frozen = frame.copy()
    frozen.flags.writeable = False
    for same in (np.asfortranarray(frame), frozen):
        again = model.segment(same)
        assert (again.labels == first.labels).all() and again.fruit == first.fruit


def test_fruit_are_reported_in_the_inputs_own_pixels(apple, rendered):
    small, large = apple.segment(rendered[0][0]), apple.segment(cv2.resize(rendered[0][0], None, fx=5, fy=5))
    assert iou(small.labels == 1, large.labels[2::5, 2::5] == 1) > 0.8
    best = small.fruit[0]
    twin = min(large.fruit, key=lambda fruit: np.hypot(*(np.array(fruit.centre) / 5 - best.centre)))
    assert twin.box == pytest.approx(np.array(best.box) * 5, abs=12)
    assert twin.area == pytest.approx(best.area * 25, rel=0.25)


@pytest.mark.parametrize(
    "frame", [None, np.zeros((9, 9), np.uint8), np.zeros((9, 9, 3)), np.zeros((0, 9, 3), np.uint8)]
)
def test_a_wrong_frame_is_refused(apple, frame):
    with pytest.raises(edge.OrchardError, match="BGR uint8"):
        apple.segment(frame)


@pytest.mark.parametrize("name", ["apple", "apple-open"])
def test_the_networks_are_small_and_all_float(name):
    path = BUNDLED_FOLDER / BUNDLED[name]
    graph = onnx.load(path).graph
    assert path.stat().st_size < 10**6
    assert {node.op_type for node in graph.node} <= {
        "Add",
        "Cast",
        "Constant",
        "Conv",
        "DepthToSpace",
        "Relu",
        "Resize",
    }
    assert ("Fuji" in json.dumps(edge.load(name).description.provenance)) == (name == "apple")


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_frame_has_no_fruit(apple, level):
    assert apple.segment(np.full((300, 400, 3), level, np.uint8)).fruit == ()


@pytest.mark.parametrize("zoom", [1, 3, 8])
def test_touching_apples_are_two_from_far_and_from_close(apple, zoom):
    random = np.random.default_rng(3)
    leaves = Layer.blank(1.5, -1, 2, (2, 2), 0.0025)
    paint_tree(leaves, 0, 1.2, 2.2, random)
    pair = [paint_apple((along_m, 1.2), 1.5, 0.045, random) for along_m in (-0.043, 0.043)]
    view = View(400, 300, 300 * zoom, 1, 1.2, 1.5)
    found = apple.segment(Scene(2, [], [leaves, *pair], 2).picture(view, 0)).fruit
    assert sorted(f.centre for f in found) == [
        pytest.approx((200 + way * 8.6 * zoom, 150), abs=2.5 * zoom) for way in (-1, 1)
    ]


def test_a_listed_provider_that_cannot_start_is_not_named(monkeypatch, rendered):
    monkeypatch.setattr(
        onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider", "CPUExecutionProvider"]
    )
    model = edge.load("apple")
    assert model.segment(rendered[0][0]).fruit and model.provider == "CPU"


def _describe(**changes):
    def change(graph):
        graph.metadata_props[0].value = json.dumps(json.loads(graph.metadata_props[0].value) | changes)

    return change


def _swap_classes(graph):
    ids = next(a for node in graph.graph.node for a in node.attribute if a.name == "class_ids").ints
    ids[:] = [class_id ^ 1 for class_id in ids]


@pytest.mark.parametrize(
    ("harm", "words"),
    [
        (_swap_classes, "self-check"),
        (_describe(format_version=2), "upgrade"),
        (_describe(kind="oracle"), "unknown kind"),
        (_describe(threshold=7), "damaged.*threshold"),
        (lambda graph: graph.metadata_props.pop(), "no orchard-edge model"),
    ],
)
def test_a_harmed_model_is_refused_at_load(tmp_path, harm, words):
    graph = onnx.load(PAPER)
    harm(graph)
    onnx.save(graph, tmp_path / "m.onnx")
    with pytest.raises(edge.OrchardError, match=words):
        edge.load(tmp_path / "m.onnx")


def test_a_cut_file_and_an_unknown_name_are_named(tmp_path):
    (tmp_path / "m.onnx").write_bytes(PAPER.read_bytes()[:5000])
    with pytest.raises(edge.OrchardError, match="not a whole ONNX"):
        edge.load(tmp_path / "m.onnx")
    with pytest.raises(edge.OrchardError, match="one of orchard, apple"):
        edge.load("pear")


def test_running_models_loads_no_training_plotting_or_web_library():
    script = (
        "import sys, numpy, edge, edge.cli.run, edge.cli.segment\n"
        f"for name in {list(BUNDLED)}: edge.load(name).segment(numpy.zeros((9, 9, 3), 'uint8')).fruit\n"
        "print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "onnxruntime" in loaded
    assert not loaded & {"sklearn", "skl2onnx", "matplotlib", "skimage", "torch", "calibration", "flask"}
