"""Our results against Ultralytics' own, from files that it exported. Run by `make test-peers`."""

import csv

import cv2
import numpy as np
import pytest
import ultralytics

import edge
from calibration.scores import matched_boxes
from edge.vision.classes import TRUNK
from tests.support.pictures import iou
from tests.support.real_exports import COCO_NAMES, OWN_NAMES, Recipe, exported, photos_of_many_shapes

LEAST_F1 = 0.98  # our boxes are in whole pixels, which costs a few of those that are under 4 pixels wide

# Ultralytics' `nms` has three values: True adds suppression, False takes the head that needs none, None is plain.
RECIPES = [
    Recipe("yolov5n"),
    Recipe("yolov8n", {"nms": True}),
    Recipe("yolov8n-seg", {"imgsz": (256, 416)}),
    Recipe("yolov8n-seg", {"nms": True, "dynamic": True, "batch": 2}),
    Recipe("yolov9t", {"batch": 2}),
    Recipe("yolov10n", {"nms": False}),
    Recipe("yolo11n", {"dynamic": True, "imgsz": (384, 288)}),
    Recipe("yolo11n", {"quantize": 16}),
    Recipe("yolo11n-seg", {"dynamic": True}),
    Recipe("yolo12n", {"simplify": False, "opset": 12}),
    Recipe("yolo26n"),
    Recipe("yolo26n", {"nms": False, "dynamic": True}),
    Recipe("yolo26n-seg", {"nms": False}),
]


def imported(orchard, recipe, folder):
    """With each class as a fruit of its own, so that all of its boxes can be compared."""
    options = [word for name in OWN_NAMES for word in ("--new-class", f"{name}=fruit")]
    assert orchard("import", exported(recipe), "--out", folder / "ours.onnx", *options).exit_code == 0
    return folder / "ours.onnx"


def their_results(recipe, photos):
    model = ultralytics.YOLO(exported(recipe))
    batch = recipe.options.get("batch", 1)
    return [model([photo] * batch, imgsz=recipe.imgsz, verbose=False)[0] for photo in photos]


def their_boxes(result, indices):
    """Ultralytics also lists boxes that lie in the margin of the letterbox, as slivers on the photo's edge."""
    boxes = result.boxes.xyxy.numpy()[np.isin(result.boxes.cls, indices)]
    return boxes[(boxes[:, 2:] - boxes[:, :2]).min(axis=1) > 0]


def f1_of(pairs, least_count=100):
    """Each pair is of their boxes and ours."""
    hits = sum(matched_boxes(theirs, np.reshape(ours, (-1, 4)), 0.8)[0].sum() for theirs, ours in pairs)
    count = sum(len(theirs) + len(ours) for theirs, ours in pairs)
    assert count > least_count
    print(f"F1 {2 * hits / count:.4f} of {sum(len(theirs) for theirs, _ in pairs)} boxes")
    return 2 * hits / count


@pytest.mark.parametrize("recipe", RECIPES, ids=str)
def test_our_boxes_are_theirs(orchard, tmp_path, recipe):
    model, photos = edge.load(imported(orchard, recipe, tmp_path)), photos_of_many_shapes()
    pairs = []
    for photo, theirs in zip(photos, their_results(recipe, photos), strict=True):
        fruit = model.segment(photo).fruit
        for index, own in enumerate(model.class_table.own):
            pairs.append((their_boxes(theirs, [index]), [one.box for one in fruit if one.class_id == own.id]))
    assert f1_of(pairs) >= LEAST_F1


@pytest.mark.parametrize("recipe", [recipe for recipe in RECIPES if "-seg" in recipe.architecture], ids=str)
def test_our_masks_are_theirs(orchard, tmp_path, recipe):
    model, photos = edge.load(imported(orchard, recipe, tmp_path)), photos_of_many_shapes()
    ours, theirs = [], []
    for photo, result in zip(photos, their_results(recipe, photos), strict=True):
        if result.masks is not None:
            labels = model.segment(photo).working_labels
            painted = result.masks.data.numpy().any(axis=0)
            top, left = np.subtract(painted.shape, labels.shape) // 2
            theirs.append(painted[top : top + labels.shape[0], left : left + labels.shape[1]].ravel())
            ours.append(labels.ravel() > 0)
    assert np.concatenate(theirs).sum() > 10_000
    assert iou(np.concatenate(ours), np.concatenate(theirs)) > 0.999


def test_a_coco_export_needs_no_import_and_the_command_gives_their_boxes(orchard, tmp_path):
    recipe = Recipe("yolo11n", {"imgsz": 640}, COCO_NAMES)
    paths = [tmp_path / f"{number}.jpg" for number, _ in enumerate(photos_of_many_shapes())]
    for path, photo in zip(paths, photos_of_many_shapes(), strict=True):
        cv2.imwrite(str(path), photo)
    assert orchard("segment", *paths, "--model", exported(recipe), "--out", tmp_path / "out").exit_code == 0
    rows = list(csv.DictReader((tmp_path / "out" / "fruit.csv").read_text().splitlines()))

    pairs, avoided = [], []
    for path, theirs in zip(paths, their_results(recipe, paths), strict=True):
        ours = [[int(row[side]) for side in ("x0", "y0", "x1", "y1")] for row in rows if row["image"] == path.name]
        pairs.append((their_boxes(theirs, [COCO_NAMES.index(name) for name in ("apple", "banana", "orange")]), ours))
        mask = cv2.imread(str(tmp_path / "out" / f"{path.stem}.png"), cv2.IMREAD_UNCHANGED)
        for x0, y0, x1, y1 in their_boxes(theirs, [0, *range(14, 24)]).round().astype(int):  # people and animals
            avoided.append((mask[y0:y1, x0:x1] > TRUNK).all())
    assert f1_of(pairs, least_count=20) >= LEAST_F1
    assert len(avoided) > 10 and all(avoided)


@pytest.mark.parametrize(
    ("architecture", "words"),
    [("yolo11n-pose", "pose model"), ("yolo11n-cls", "classification model"), ("yolo11n-obb", "rotated boxes")],
)
def test_their_other_tasks_are_named(architecture, words):
    with pytest.raises(edge.OrchardError, match=words):
        edge.load(exported(Recipe(architecture, {"imgsz": 64, "simplify": False})))


def test_an_imported_file_still_works_in_ultralytics(orchard, tmp_path):
    model, photos = ultralytics.YOLO(imported(orchard, RECIPES[0], tmp_path)), photos_of_many_shapes()
    found = [len(model(photo, verbose=False)[0]) for photo in photos]
    assert found == [len(result) for result in their_results(RECIPES[0], photos)]
