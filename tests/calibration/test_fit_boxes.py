"""Learning from boxes, and with classes of one's own."""

import json

import cv2
import numpy as np
import onnxruntime
import pytest
from click.testing import CliRunner

import edge
from calibration.evaluation import evaluate
from calibration.fitting.photos import missing_labels, training_photos
from calibration.labels.folder import LabelledFolder
from calibration.labels.photos import LabelledPhoto
from calibration.tuning import recipe
from edge.cli import orchard as orchard_command
from edge.vision.classes import BUILT_IN
from tests.support.needs import real_photos
from tests.support.pictures import iou, write_labelled

NAMES = "apple", "damson", "vest"
APPLE, DAMSON, VEST = 1, 4, 5
OWN_CLASSES = "--new-class", "damson=fruit", "--new-class", "vest=avoid"


def drawn(seed):
    """A frame, its mask, and rows of a class's place in NAMES and its box. The two damsons overlap."""
    random = np.random.default_rng(seed)
    frame = cv2.resize(random.integers((20, 70, 20), (90, 170, 100), (30, 40, 3)).astype(np.uint8), (400, 300))
    mask, rows = np.zeros((300, 400), np.uint8), []
    columns = random.permutation([70, 200, 330]).tolist()
    discs = [(0, columns[0], 0), (1, columns[1], -17), (1, columns[1], 17)]
    heights = random.integers(60, 240, 3).tolist()
    for place, column, offset in discs:
        x, y = column + offset, heights[place]
        colour = np.array([(40, 40, 210), (170, 60, 90)][place])
        for radius in range(20, 0, -2):
            cv2.circle(frame, (x, y), radius, (colour * (1.2 - radius / 35)).tolist(), -1)
        cv2.circle(mask, (x, y), 20, (APPLE, DAMSON)[place], -1)
        rows.append((place, x - 20, y - 20, x + 21, y + 21))
    x, y = columns[2], heights[2]
    for picture, colour in ((frame, (20, 230, 250)), (mask, VEST)):
        cv2.ellipse(picture, (x, y), (25, 50), 0, 0, 360, colour, -1)
    return frame, mask, [*rows, (2, x - 25, y - 50, x + 26, y + 51)]


def write_yolo_boxes(folder, count):
    for part in ("images", "labels"):
        (folder / part).mkdir(parents=True)
    (folder / "data.yaml").write_text(f"names: {list(NAMES)}\n")
    for number in range(count):
        frame, _, rows = drawn(number)
        cv2.imwrite(str(folder / "images" / f"{number}.png"), frame)
        lines = [
            f"{place} {(x0 + x1) / 800} {(y0 + y1) / 600} {(x1 - x0) / 400} {(y1 - y0) / 300}\n"
            for place, x0, y0, x1, y1 in rows
        ]
        (folder / "labels" / f"{number}.txt").write_text("".join(lines))
    return folder


def fit_briefly(folder, out, steps_a_root_photo, *options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recipe, "STEPS_A_ROOT_PHOTO", steps_a_root_photo)
        arguments = ["calibrate", "fit", str(folder), "--out", str(out), "--json", *options]
        return json.loads(CliRunner().invoke(orchard_command, arguments, catch_exceptions=False).stdout)


@pytest.fixture(scope="module")
def summary(tmp_path_factory):
    folder = tmp_path_factory.mktemp("boxes")
    return fit_briefly(write_yolo_boxes(folder / "set", 10), folder / "m.onnx", 16, *OWN_CLASSES)


@pytest.mark.slow
class TestFromBoxesAlone:
    @pytest.mark.parametrize("class_id", [APPLE, DAMSON, VEST], ids=NAMES)
    def test_it_learns_the_mask_of_each_class(self, summary, class_id):
        frame, mask, _ = drawn(100)
        labels = edge.load(summary["model"]).segment(frame).labels
        assert iou(labels == class_id, mask == class_id) > 0.7

    def test_touching_fruit_is_found_apart_with_its_class_and_a_vest_is_no_fruit(self, summary):
        fruit = edge.load(summary["model"]).segment(drawn(100)[0]).fruit
        assert sorted(one.class_id for one in fruit) == [APPLE, DAMSON, DAMSON]

    def test_the_model_declares_its_own_classes(self, summary):
        own = edge.load(summary["model"]).class_table.own
        assert [(one.id, one.name, one.role) for one in own] == [(DAMSON, "damson", "fruit"), (VEST, "vest", "avoid")]

    def test_it_is_judged_by_its_boxes(self, summary):
        assert summary["held_out_f1"] > 0.6
        assert "Compared at fruit, on 2 photos: F1" in summary["explanation"][-1]

    @pytest.mark.parametrize("shape", [(1, 1), (1, 3000), (1080, 1920)])
    def test_it_takes_a_frame_of_any_size(self, summary, shape):
        result = edge.load(summary["model"]).segment(cv2.resize(drawn(100)[0], shape[::-1]))
        assert result.labels.shape == shape and all(one.box[2] <= shape[1] for one in result.fruit)

    def test_it_runs_in_plain_onnxruntime(self, summary):
        frame = np.zeros((1, 64, 96, 3), np.uint8)
        mask, boxes = onnxruntime.InferenceSession(summary["model"]).run(["mask", "boxes"], {"frame": frame})
        assert (mask.shape, boxes.shape) == ((1, 3, 32, 48), (1, 5, 8, 12))

    def test_a_model_that_forgets_what_to_avoid_is_not_called_better(self, summary, tmp_path):
        pairs = [(frame, (mask == APPLE).astype(np.uint8)) for frame, mask, _ in map(drawn, (50, 51))]
        new = fit_briefly(
            write_labelled(tmp_path / "set", pairs), tmp_path / "m.onnx", 1, "--against", summary["model"]
        )
        assert new["better"] is None and "m.onnx keeps spray clear of vest, and this model does not" in new["verdict"]


@pytest.mark.slow
@pytest.mark.parametrize("features", ["context", "paper"])
def test_class_names_txt_names_own_classes_in_masks(tmp_path, features):
    pairs = [(frame, np.uint8([0, 2, 0, 0, 3, 1])[mask]) for frame, mask, _ in map(drawn, [0])]
    folder = write_labelled(tmp_path / "set", pairs)
    (folder / "class_names.txt").write_text("background\nvest\napple\ndamson\n")
    fit_briefly(folder, tmp_path / "m.onnx", 20, "--features", features, *OWN_CLASSES)
    frame, mask, _ = drawn(0)
    result = edge.load(tmp_path / "m.onnx").segment(frame)
    assert min(iou(result.labels == class_id, mask == class_id) for class_id in (APPLE, DAMSON, VEST)) > 0.6
    assert {one.class_id for one in result.fruit} == {APPLE, DAMSON}


def photo_with(mask=None, boxes=None):
    corners = None if boxes is None else np.array(boxes, float).reshape(-1, 4)
    return LabelledPhoto("photo", drawn(0)[0], mask, corners)


def test_boxes_are_scaled_from_the_full_size_of_a_photo_that_was_decoded_smaller():
    photo = LabelledPhoto("photo", drawn(0)[0], None, np.array([[400.0, 300, 800, 900]]), full_size=(4000, 3000))
    [scaled] = training_photos([photo], BUILT_IN, print)
    assert scaled.boxes.corners.tolist() == [[40, 30, 80, 90]]


def test_boxes_count_beside_a_mask_that_has_only_other_classes():
    foliage = np.zeros((300, 400), np.uint8)
    foliage[:200] = 2
    [photo] = training_photos([photo_with(foliage, [100, 100, 140, 140])], BUILT_IN, print)
    assert (photo.mask[120, 120], photo.mask[50, 50], photo.mask[250, 50]) == (1, 2, 0)


def test_a_photo_with_boxes_alone_does_not_deny_the_foliage_that_masks_show():
    photos = [photo_with(np.full((300, 400), 2, np.uint8)), photo_with(boxes=[100, 100, 140, 140])]
    assert training_photos(photos, BUILT_IN, print)[1].mask[50, 50] == 255


@pytest.mark.parametrize(("unboxed", "kept", "notes"), [(1, 3, 0), (5, 2, 1)])
def test_many_photos_without_a_box_are_taken_as_not_yet_labelled(unboxed, kept, notes):
    said = []
    photos = [photo_with(boxes=[100, 100, 140, 140])] * 2 + [photo_with(boxes=[])] * unboxed
    assert (len(training_photos(photos, BUILT_IN, said.append)), len(said)) == (kept, notes)


def test_boxes_that_are_too_small_to_learn_are_called_so():
    photos = training_photos([photo_with(boxes=[[10 * n, 10, 10 * n + 4, 14] for n in range(30)])] * 2, BUILT_IN, print)
    [sentence] = missing_labels(photos, BUILT_IN)
    assert "from closer" in sentence


@pytest.mark.slow
def test_a_short_fit_learns_real_grapes_from_their_boxes(tmp_path):
    grapes = real_photos("grapes")
    fit_briefly(grapes / "train", tmp_path / "m.onnx", 9)
    figures = evaluate({"": edge.load(tmp_path / "m.onnx")}, LabelledFolder(grapes / "test"), 0.3)[""]
    assert figures["fruit_iou"] > 0.53 and figures["f1"] > 0.55
