"""Labels that the tools' own exporters wrote: Datumaro, which CVAT exports through, and Label Studio's converter.

Run by `make test-labelling-tools`.
"""

import json
import shutil

import numpy as np
import pytest

datumaro = pytest.importorskip("datumaro", reason="needs Datumaro; run `make test-labelling-tools`")

from label_studio_sdk.converter.brush import mask2rle  # noqa: E402
from label_studio_sdk.converter.converter import Converter  # noqa: E402

from calibration.labels.folder import LabelledFolder  # noqa: E402
from tests.support.labels import BOXES, HEIGHT, TRUTH, WIDTH, corners, with_palette  # noqa: E402

FRUIT = TRUTH == 1


@pytest.fixture
def photo_file(tmp_path):
    path = tmp_path / "upload" / "1" / "0a1b2c3d-row.jpg"
    path.parent.mkdir(parents=True)
    with_palette(TRUTH, [(90, 90, 120), (200, 30, 30), (60, 160, 40)]).convert("RGB").save(path)
    return path


def pixels_of(box):
    x0, y0, x1, y1 = box
    pixels = np.zeros((HEIGHT, WIDTH), bool)
    pixels[y0:y1, x0:x1] = True
    return pixels


def assert_read_rightly(photo, shape):
    assert photo.mask is None if shape == "box" else (photo.mask == FRUIT).all()
    assert photo.boxes is None or np.allclose(sorted(photo.boxes.tolist()), BOXES, atol=1)


def datumaro_shape(shape, box, number):
    x0, y0, x1, y1 = box
    fields = {"label": 1, "id": number, "group": number}
    if shape == "box":
        return datumaro.Bbox(x0, y0, x1 - x0, y1 - y0, **fields)
    if shape == "polygon":
        return datumaro.Polygon(np.ravel(corners(*box)).tolist(), **fields)
    return datumaro.Mask(pixels_of(box), attributes={"occluded": False, "is_crowd": True}, **fields)


@pytest.mark.parametrize(
    ("export", "shape"),
    [
        *((export, shape) for export in ("coco", "cvat") for shape in ("box", "polygon", "brush")),
        *((export, "box") for export in ("voc", "yolo", "yolo_ultralytics")),
        *((export, "brush") for export in ("voc", "voc_segmentation", "camvid")),
    ],
)
def test_datumaros_zip_is_read_with_its_split(tmp_path, photo_file, export, shape):
    shapes = [datumaro_shape(shape, box, number) for number, box in enumerate(BOXES, 1)]
    media = datumaro.Image.from_file(str(photo_file))
    items = [datumaro.DatasetItem(name, subset=name, media=media, annotations=shapes) for name in ("train", "val")]
    options = {"label_map": "source"} if export.startswith(("voc", "camvid")) else {}
    dataset = datumaro.Dataset.from_iterable(items, categories=["background", "apple", "never used"])
    dataset.export(str(tmp_path / "export"), export, save_media=True, **options)
    [photo] = LabelledFolder(tmp_path / shutil.make_archive(tmp_path / "e", "zip", tmp_path / "export"), split="test")
    assert photo.name.endswith("val.jpg")
    assert_read_rightly(photo, shape)


def label_studio_value(shape, box):
    percent = 100 * np.divide(corners(*box), (WIDTH, HEIGHT))
    if shape == "box":
        (x, y), (width, height) = percent[0], percent[2] - percent[0]
        return {"x": x, "y": y, "width": width, "height": height, "rotation": 0}
    if shape == "polygon":
        return {"points": percent.tolist()}
    return {"format": "rle", "rle": mask2rle(np.uint8(pixels_of(box)) * 255)}


@pytest.mark.parametrize(
    ("export", "shape"),
    [
        *((export, shape) for export in ("JSON", "JSON_MIN") for shape in ("box", "polygon", "brush")),
        *((export, shape) for export in ("COCO_WITH_IMAGES", "YOLO_WITH_IMAGES") for shape in ("box", "polygon")),
        *((export, "box") for export in ("COCO", "YOLO", "VOC")),
    ],
)
def test_label_studios_export_is_read(tmp_path, photo_file, export, shape):
    tool = {"box": "RectangleLabels", "polygon": "PolygonLabels", "brush": "BrushLabels"}[shape]
    region = {"original_width": WIDTH, "original_height": HEIGHT, "from_name": "label", "to_name": "image"}
    results = [
        region | {"type": tool.lower(), "value": label_studio_value(shape, box) | {tool.lower(): ["Apple"]}}
        for box in BOXES
    ]
    task = {
        "id": 1,
        "data": {"image": f"/data/upload/1/{photo_file.name}"},
        "annotations": [{"id": 1, "result": results}],
    }
    (tmp_path / "tasks.json").write_text(json.dumps([task]))
    labels = f'<{tool} name="label" toName="image"><Label value="Apple"/></{tool}>'
    setup = f'<View><Image name="image" value="$image"/>{labels}</View>'
    out = tmp_path / "export"
    out.mkdir()
    converter = Converter(setup, str(tmp_path), upload_dir=str(tmp_path / "upload"))
    converter.convert(str(tmp_path / "tasks.json"), str(out), export, is_dir=False)
    if not list(out.rglob("*.jpg")):  # the user adds the photo, under its first name
        (out / "images").mkdir(exist_ok=True)
        shutil.copy(photo_file, out / "images" / "row.jpg")
    [photo] = LabelledFolder(out)
    assert_read_rightly(photo, shape)
