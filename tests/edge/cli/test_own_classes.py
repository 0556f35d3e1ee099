"""A model's own classes show by name in all that `segment` and `evaluate` give, and in the loop."""

import csv
import json

import cv2
import pytest
import yaml
from PIL import Image

import edge
from edge.cameras.frame import Frame
from edge.loop.robot import Robot
from edge.outputs import Output
from edge.rig.file import rig_from
from edge.vision.overlay import CLASS_COLOURS
from firmware_bridge.json_lines import result_fields
from tests.support.exports import BLUE, GREEN, RED, patch_finder, picture_with

BOXES = (40, 100, 120, 180), (140, 60, 200, 220), (220, 100, 300, 180)
NAMES = ["other", "fruit", "foliage", "trunk", "=Blüte 🌸", "person"]


@pytest.fixture
def model(orchard, tmp_path):
    theirs = patch_finder(tmp_path / "best.onnx", [NAMES[4], "person", "pomme"])
    options = "--new-class", f"{NAMES[4]}=fruit", "--class", "pomme=fruit"
    assert orchard("import", theirs, "--out", tmp_path / "m.onnx", *options).exit_code == 0
    return tmp_path / "m.onnx"


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "set" / "images"
    folder.mkdir(parents=True)
    cv2.imwrite(str(folder / "a.png"), picture_with((320, 240), *zip((RED, BLUE, GREEN), BOXES, strict=True)))
    return folder


@pytest.fixture
def out(orchard, model, photos, tmp_path):
    arguments = "--model", model, "--labels", "coco", "--labels", "yolo"
    assert orchard("segment", photos, "--out", tmp_path / "out", *arguments).exit_code == 0
    return tmp_path / "out"


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_masks_name_their_values(out):
    mask = Image.open(out / "a.png")
    assert [mask.getpixel((x, 140)) for x in (80, 170, 260)] == [4, 5, 1]
    assert json.loads(mask.info["Classes"]) == (out / "class_names.txt").read_text().splitlines() == NAMES


def test_tables_name_each_class_as_text(out):
    assert {row["x0"]: row["class"] for row in rows_of(out / "fruit.csv")} == {"40": f"'{NAMES[4]}", "220": "fruit"}
    person = rows_of(out / "coverage.csv")[-1]
    assert (person["class"], person["role"], float(person["share"])) == ("person", "avoid", 0.125)


def test_data_sets_name_each_shape(out):
    wanted = {40: NAMES[4], 140: "person", 220: "fruit"}
    coco = json.loads((out / "coco.json").read_text())
    categories = {one["id"]: one["name"] for one in coco["categories"]}
    assert {round(one["bbox"][0], -1): categories[one["category_id"]] for one in coco["annotations"]} == wanted
    names = yaml.safe_load((out / "data.yaml").read_text())["names"]
    lines = [line.split() for line in (out / "labels" / "a.txt").read_text().splitlines()]
    assert {round(320 * min(map(float, words[1::2])), -1): names[int(words[0])] for words in lines} == wanted


def test_the_overlay_has_a_legend(out):
    swatches = cv2.imread(str(out / "overlays" / "a.jpg"))[[8, 24, 40], 8]
    assert swatches == pytest.approx(CLASS_COLOURS[[1, 4, 5]], abs=40)


def test_our_class_list_goes_with_its_model_and_a_users_stays(orchard, model, photos, out):
    orchard("segment", photos, "--out", out)
    assert not (out / "class_names.txt").exists()
    (out / "class_names.txt").write_text("mine")
    assert "names other classes" in orchard("segment", photos, "--out", out, "--model", model).stderr
    orchard("segment", photos, "--out", out)
    assert (out / "class_names.txt").read_text() == "mine"


def test_evaluate_scores_the_outlines_of_each_class(orchard, model, out):
    figures = json.loads(orchard("evaluate", out, "--model", model, "--json").stdout)
    assert min(figures[f"{name}_iou"] for name in ("fruit", NAMES[4], "person")) > 0.95


def test_evaluate_scores_boxes_by_class_under_the_names_that_the_model_learnt(orchard, model, photos):
    (photos.parent / "labels").mkdir()
    (photos.parent / "classes.txt").write_text(f"{NAMES[4]}\nperson\npomme\n")
    # The blossom is labelled as an apple, and there is a second person that the model does not see.
    lines = []
    for index, (x0, y0, x1, y1) in zip((2, 1, 2, 1), (*BOXES, (0, 0, 30, 60)), strict=True):
        lines.append(f"{index} {(x0 + x1) / 640} {(y0 + y1) / 480} {(x1 - x0) / 320} {(y1 - y0) / 240}\n")
    (photos.parent / "labels" / "a.txt").write_text("".join(lines))
    figures = json.loads(orchard("evaluate", photos.parent, "--model", model, "--json").stdout)
    assert [figures[name] for name in ("f1", "fruit_recall", "fruit_precision", "person_found")] == [1, 0.5, 1, 0.5]


def test_json_lines_name_the_classes_of_fruit_and_of_the_rest(model, photos):
    lines = []

    class Listener(Output):
        def act(self, decision):
            lines.append(result_fields(decision.result))

    robot = Robot(rig_from({}, "the rig"), [edge.load(model)], None, [Listener()])
    robot.handle(Frame(0, cv2.imread(str(photos / "a.png")), 0))
    [line] = lines
    assert {target["box"][0]: target.get("class") for target in line["fruit"]} == {40: NAMES[4], 220: None}
    assert line["own_coverage"] == {NAMES[4]: pytest.approx(0.065, abs=0.002), "person": 0.125}
