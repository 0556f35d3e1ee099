"""`orchard segment --labels`. `make test-peers` loads the same in the tools that they are for."""

import json

import cv2
import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

from calibration.labels.folder import LabelledFolder
from tests.support.pictures import iou, write_turned, write_video

COCO_FILE = "annotations/instances_default.json"


@pytest.mark.parametrize("kind", ["coco", "yolo"])
def test_written_labels_say_who_made_them_and_read_back_as_the_masks(orchard, labelled, rendered, tmp_path, kind):
    folder, out = labelled / "images", tmp_path / "out"
    write_video(folder / "clip.avi", [rendered[0][0]])
    cv2.imwrite(str(folder / "large.JPG"), cv2.resize(rendered[1][0], (1700, 1300)))
    assert orchard("segment", folder, "--out", out, "--model", "sai-lda", "--labels", kind).exit_code == 0
    written = LabelledFolder(out)
    assert (len(written), written.origin, written.notes) == (7, "model-labelled by sai-lda", [])
    for photo in written:
        mask = cv2.imread(str((out / photo.name).with_suffix(".png")), cv2.IMREAD_UNCHANGED)
        assert iou(photo.mask == 2, mask == 2) > 0.97 and (photo.mask == mask).mean() > 0.98


def test_coco_has_one_entry_for_each_fruit_as_pycocotools_reads_it(orchard, labelled, apple, rendered, tmp_path):
    orchard("segment", labelled / "images", "--model", "apple", "--out", labelled, "--labels", "coco")
    coco, result = COCO(labelled / COCO_FILE), apple.segment(rendered[0][0])
    assert coco.imgs[1] == {"id": 1, "file_name": "0.png", "width": 400, "height": 300}
    drawn = sum(map(coco.annToMask, coco.imgToAnns[1]))
    assert len(coco.imgToAnns[1]) == len(result.fruit)
    assert iou(drawn > 0, result.labels == 1) > 0.85


def test_photos_that_are_already_under_images_stay_as_they_are(orchard, labelled):
    before = {path: path.stat().st_mtime_ns for path in labelled.glob("images/*")}
    assert orchard("segment", labelled / "images", "--out", labelled, "--labels", "coco").exit_code == 0
    assert {path: path.stat().st_mtime_ns for path in labelled.glob("images/*")} == before


@pytest.mark.parametrize(
    ("kind", "name"), [("coco", "coco.json"), ("coco", COCO_FILE), ("yolo", "data.yaml"), ("yolo", "labels/0.txt")]
)
def test_somebody_elses_labels_are_never_overwritten(orchard, labelled, kind, name):
    (labelled / name).parent.mkdir(exist_ok=True)
    (labelled / name).write_text("mine")
    assert "no model made" in orchard("segment", labelled / "images", "--out", labelled, "--labels", kind).stderr
    assert (labelled / name).read_text() == "mine"


@pytest.fixture
def original(tmp_path, rendered):
    (tmp_path / "in").mkdir()
    cv2.imwrite(str(tmp_path / "in" / "row.jpg"), rendered[0][0])
    return tmp_path / "in" / "row.jpg"


@pytest.mark.parametrize("was_a_link", [False, True])
def test_a_trainer_that_rewrites_a_photo_cannot_reach_the_original(orchard, original, tmp_path, was_a_link):
    content, placed = original.read_bytes(), tmp_path / "out" / "images" / "row.jpg"
    if was_a_link:
        placed.parent.mkdir(parents=True)
        placed.symlink_to(original)
    arguments = "segment", original, "--out", tmp_path / "out", "--labels", "yolo"
    orchard(*arguments)
    assert placed.read_bytes() == content
    Image.open(placed).save(placed, quality=100)
    assert original.read_bytes() == content
    assert orchard(*arguments, "--model", "apple").exit_code == 0


def test_somebody_elses_photo_is_never_overwritten(orchard, original, labelled):
    (labelled / "images" / "row.jpg").write_text("mine")
    assert "another photo" in orchard("segment", original, "--out", labelled, "--labels", "coco").stderr
    assert (labelled / "images" / "row.jpg").read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("turned.JPG", lambda path, frame: write_turned(path, frame, 6)),
        ("turned.png", lambda path, frame: write_turned(path, frame, 3)),
        ("twelve bits.png", lambda path, frame: cv2.imwrite(str(path), frame.astype(np.uint16) * 16)),
        ("twelve bits.tif", lambda path, frame: cv2.imwrite(str(path), frame.astype(np.uint16) * 16)),
        ("odd ending.jfif", lambda path, frame: Image.fromarray(frame[..., ::-1]).save(path, quality=98)),
    ],
)
def test_a_plain_reader_sees_the_photo_that_was_labelled(orchard, rendered, tmp_path, name, write):
    write(tmp_path / name, rendered[0][0])
    orchard("segment", tmp_path / name, "--out", tmp_path / "out", "--labels", "coco")
    [image] = json.loads((tmp_path / "out" / COCO_FILE).read_text())["images"]
    assert image["file_name"].lower().endswith((".jpg", ".png"))
    seen = np.asarray(Image.open(tmp_path / "out" / "images" / image["file_name"]))
    assert np.abs(seen[..., ::-1].astype(int) - rendered[0][0]).mean() < 8
