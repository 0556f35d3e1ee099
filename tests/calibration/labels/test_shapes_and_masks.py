"""One picture of two apples and a leaf, labelled in every form."""

import base64
import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from pycocotools import mask as rle

from calibration.labels.coco import coco_annotations
from calibration.labels.folder import LabelledFolder
from calibration.labels.patches import filled
from edge import OrchardError
from edge.vision.class_names import ClassNames
from edge.vision.classes import BUILT_IN
from tests.support.labels import (
    BOXES,
    HEIGHT,
    NAMES,
    TRUTH,
    WIDTH,
    coco,
    corners,
    labelme,
    packed,
    with_palette,
    write_files,
    yolo,
)

LAYOUTS = {
    "labelme beside": {"Été 1.JPG": None, "été 1.json": labelme()},
    "labelme in images": {"images/Été 1.JPG": None, "images/Été 1.JSON": labelme(), "images/._x.json": "\0"},
    "coco": {"images/Été 1.JPG": None, "annotations/instances.json": coco()},
    "coco beside, from windows": {"Été 1.JPG": None, "_annotations.coco.json": coco(name="C:\\set\\Été 1.JPG")},
    "coco runs": {"images/train/Été 1.JPG": None, "coco.json": coco(packed)},
    "yolo": {"images/a/Été 1.JPG": None, "labels/a/Été 1.txt": yolo(), "data.yaml": f"names: {NAMES}"},
    "yolo split": {
        "images/Été 1.JPG": None,
        "labels/Été 1.txt": yolo(),
        "../x.yml": f"names: {dict(enumerate(NAMES))}",
    },
    "yolo beside": {"Été 1.JPG": None, "Été 1.txt": yolo(), "classes.txt": "\n".join(NAMES)},
}


@pytest.fixture
def read(tmp_path):
    def write_and_read(files, *classes, save=str):
        return next(iter(LabelledFolder(write_files(tmp_path / "set", files, save), classes=classes)))

    return write_and_read


@pytest.mark.parametrize("save", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["plain", "windows"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_format_gives_the_same_mask_and_boxes(read, layout, save):
    photo = read(LAYOUTS[layout], save=save)
    assert (photo.mask == TRUTH).all() and photo.boxes.tolist() == BOXES


@pytest.fixture
def other_shapes(read):
    patch = base64.b64encode(cv2.imencode(".png", np.full((4, 5), 255, np.uint8))[1]).decode()
    shapes = [
        {"label": "apple", "points": [[20, 20], [30, 20]], "shape_type": "circle"},
        {"label": "trunk", "points": [[50, 10], [40, 0]], "shape_type": "rectangle"},
        {"label": "__ignore__", "points": [[70, 50], [74, 53]], "shape_type": "mask", "mask": patch},
        {"label": "anything", "points": [[1, 1]], "shape_type": "point"},
        *({"label": "apple", "points": corners(x, 40, x + 5, 45), "group_id": 1} for x in (5, 15)),
    ]
    return read({"a.jpg": None, "a.json": labelme(shapes)})


@pytest.mark.parametrize(
    ("value", "pixels"),
    [(1, pytest.approx(314 + 50, abs=8)), (3, 100), (255, 20)],
    ids=["circle and group", "rectangle", "mask"],
)
def test_labelmes_other_shapes_cover_their_area(other_shapes, value, pixels):
    assert (other_shapes.mask == value).sum() == pixels


def test_a_labelme_group_has_one_box(other_shapes):
    assert other_shapes.boxes.tolist() == [[10, 10, 30, 30], [5, 40, 20, 45]]


def test_boxes_alone_are_no_mask(read):
    photo = read({"a.jpg": None, "c.json": coco(lambda box: [], "a.jpg")})
    assert photo.mask is None and photo.boxes[photo.box_classes == 1].tolist() == BOXES


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"masks/a.png": with_palette(TRUTH, [(0, 0, 0), (128, 0, 0), (0, 128, 0)])}, TRUTH),
        ({"masks/a.png": with_palette(2 - TRUTH, [(2, 2, 2), (1, 1, 1), (0, 0, 0)])}, TRUTH),
        ({"masks/a.png": with_palette(TRUTH != 1, [(255, 255, 255), (0, 0, 0)])}, TRUTH == 1),
        ({"masks/a.png": Image.fromarray(TRUTH == 1)}, TRUTH == 1),
        ({"masks/a.png": Image.fromarray(np.uint8(TRUTH == 1) * 255).convert("RGB")}, TRUTH == 1),
        ({"masks/a.png": Image.fromarray(TRUTH.astype(np.uint16))}, TRUTH),
        ({"masks/a.png": Image.fromarray(TRUTH * 2 % 3), "class_names.txt": "_background_\nleaf\nTomato"}, TRUTH),
    ],
)
def test_masks_as_editors_save_them(read, files, expected):
    assert (read({"images/a.jpg": None} | files).mask == expected).all()


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"a.json": labelme().replace("APPLE", "apple tree")}, "a.json.*'apple tree' is unknown.*--class 'apple tree="),
        ({"a.json": labelme(imageWidth=HEIGHT, imageHeight=WIDTH)}, "a.json labels a.jpg as 60×80, but upright"),
        ({"c.json": coco(name="a.jpg", width=160)}, "c.json labels a.jpg as 160×60"),
        (
            {"c.json": coco(lambda box: {"size": [60, 80], "counts": [5, 5]}, "a.jpg")},
            "does not have the size that it states",
        ),
        ({"c.json": coco(name="b.jpg")}, "no labels for its photos"),
        ({"a.json": labelme()[:50]}, "a.json.*not valid JSON"),
        ({"a.json": labelme([{"label": "apple"}])}, "a.json: .*`points`"),
        ({"a.txt": yolo()}, "class 0 has no name.*--class 0=CLASS"),
        ({"a.txt": yolo((1, 1)), "classes.txt": "apple\n" * 3}, "a.txt has a shape that lies outside a.jpg"),
        ({"a.txt": "0 0,5 0,5 0,1 0,1"}, "a.txt.*not a class number and pairs"),
        ({"masks/a.png": Image.fromarray(TRUTH * 100)}, "value 100.*--class 100=CLASS"),
    ],
)
def test_labels_that_do_not_fit_are_named(read, files, words):
    with pytest.raises(OrchardError, match=words):
        read({"a.jpg": None} | files)


def test_an_unknown_class_can_be_mapped(read):
    assert (read({"a.jpg": None, "a.json": labelme().replace("APPLE", "Pomme")}, "pomme=Fruit").mask == TRUTH).all()


@given(arrays(bool, st.tuples(st.integers(1, 70), st.integers(1, 70))))
def test_packed_runs_unpack_as_pycocotools_packs_them(pixels):
    height, width = pixels.shape
    counts = rle.encode(np.asfortranarray(pixels, np.uint8))["counts"].decode()
    fields = {
        "images": [{"id": 1, "file_name": "a", "width": width, "height": height}],
        "categories": [{"id": 1, "name": "fruit"}],
        "annotations": [{"image_id": 1, "category_id": 1, "segmentation": {"size": pixels.shape, "counts": counts}}],
    }
    found = coco_annotations(Path("c"), memoryview(json.dumps(fields).encode()), ClassNames(), lambda name, _: name)
    assert (found["a"].draw("a", (width, height), BUILT_IN).mask == pixels).all()


@given(arrays(float, st.tuples(st.integers(3, 9), st.just(2)), elements=st.integers(0, 300).map(lambda n: n / 10)))
def test_a_filled_outline_holds_the_pixels_whose_centres_are_inside(outline):
    found = np.zeros((30, 30), np.uint8)
    filled([outline]).paint(found, 1)
    contour = outline.astype(np.float32)
    depths = np.array([[cv2.pointPolygonTest(contour, (x + 0.5, y + 0.5), True) for x in range(30)] for y in range(30)])
    is_clear = np.abs(depths) > 1e-3
    assert (found == (depths > 0))[is_clear].all()


@given(st.lists(st.lists(st.sampled_from(["0", "1", "2", "0.5", "0.25", "-1", "1e9", "nan", "inf", "x"]), max_size=12)))
def test_any_yolo_text_is_read_or_refused_in_one_line(tmp_path_factory, lines):
    text = "\n".join(" ".join(["0", *words]) for words in lines)
    folder = write_files(tmp_path_factory.mktemp("yolo"), {"a.jpg": None, "a.txt": text, "classes.txt": "apple"})
    try:
        [photo] = LabelledFolder(folder)
    except OrchardError as error:
        assert "\n" not in str(error)
    else:
        assert np.isfinite(photo.boxes).all() and len(photo.boxes) <= len(lines)
