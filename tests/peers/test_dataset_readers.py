"""The data sets of `orchard segment --labels`, loaded by the tools that they are for. Run by `make test-peers`."""

import cv2
import numpy as np
import pytest
from PIL import Image
from torchvision.datasets import CocoDetection
from ultralytics.data.converter import convert_coco
from ultralytics.data.dataset import YOLODataset
from ultralytics.data.utils import check_det_dataset

from tests.support.exports import BLUE, RED, patch_finder, picture_with
from tests.support.pictures import write_turned, write_video

APPLE, PERSON = (40, 100, 120, 180), (140, 60, 200, 220)
PHOTO_COUNT = 6


@pytest.fixture
def originals(tmp_path):
    folder, picture = tmp_path / "in", picture_with((320, 240), (RED, APPLE), (BLUE, PERSON))
    folder.mkdir()
    write_turned(folder / "turned.JPG", picture, 6)
    write_turned(folder / "with a trailer.jpg", picture, 1)
    with (folder / "with a trailer.jpg").open("ab") as file:  # as phones add, and as trainers take for corruption
        file.write(b"MotionPhoto_Data")
    Image.fromarray(picture[..., ::-1]).save(folder / "saved.jfif", quality=98, subsampling=0)
    cv2.imwrite(str(folder / "row.1.png"), picture)
    cv2.imwrite(str(folder / "deep.tif"), picture.astype(np.uint16) * 16)
    write_video(folder / "clip.avi", [picture], codec="FFV1")
    return folder


@pytest.fixture
def dataset(orchard, originals, tmp_path):
    model = patch_finder(tmp_path / "best.onnx", ["apple", "person"])
    options = "--model", model, "--labels", "coco", "--labels", "yolo"
    assert orchard("segment", originals, "--out", tmp_path / "made", *options).exit_code == 0
    return (tmp_path / "made").rename(tmp_path / "moved")


def assert_shapes_lie_on_their_patches(rgb, boxes_by_name):
    assert boxes_by_name == {"fruit": pytest.approx(APPLE, abs=3), "person": pytest.approx(PERSON, abs=3)}
    assert rgb[140, [80, 170]] == pytest.approx(np.array([RED[::-1], BLUE[::-1]]), abs=8)


@pytest.mark.parametrize("task", ["detect", "segment"])
def test_ultralytics_loads_every_photo_and_leaves_the_originals_alone(dataset, originals, task):
    before = {path: path.read_bytes() for path in originals.iterdir()}
    data = check_det_dataset(str(dataset / "data.yaml"), autodownload=False)
    loaded = YOLODataset(data["train"], data=data, task=task, imgsz=320, augment=False)
    assert len(loaded) == PHOTO_COUNT
    for number, label in enumerate(loaded.labels):
        centres, sizes = np.hsplit(label["bboxes"] * (320, 240, 320, 240), 2)
        boxes = np.hstack([centres - sizes / 2, centres + sizes / 2]).tolist()
        names = [data["names"][int(index)] for index in label["cls"].ravel()]
        assert_shapes_lie_on_their_patches(
            loaded.load_image(number)[0][..., ::-1], dict(zip(names, boxes, strict=True))
        )
    assert {path: path.read_bytes() for path in originals.iterdir()} == before


def test_torchvision_loads_every_photo(dataset):
    loaded = CocoDetection(dataset / "images", dataset / "annotations" / "instances_default.json")
    assert len(loaded) == PHOTO_COUNT
    for picture, annotations in loaded:
        boxes = {}
        for annotation in annotations:
            x, y, width, height = cv2.boundingRect(loaded.coco.annToMask(annotation))
            boxes[loaded.coco.cats[annotation["category_id"]]["name"]] = x, y, x + width, y + height
        assert_shapes_lie_on_their_patches(np.asarray(picture), boxes)


def test_ultralytics_converter_finds_the_coco_file(dataset, tmp_path):
    convert_coco(str(dataset / "annotations"), str(tmp_path / "converted"), use_segments=True, cls91to80=False)
    assert len(list(tmp_path.glob("converted/labels/*/*.txt"))) == PHOTO_COUNT
