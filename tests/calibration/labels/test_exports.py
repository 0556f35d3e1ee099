"""Sets of labels, laid out as each tool exports them."""

import gc
import json
import shutil
import tempfile
import zipfile

import numpy as np
import pytest
from PIL import Image

from calibration.labels.folder import LabelledFolder
from edge import OrchardError
from tests.support.labels import (
    BOXES,
    HEIGHT,
    NAMES,
    THINGS,
    TRUTH,
    WIDTH,
    coco,
    corners,
    packed,
    with_palette,
    write_files,
    yolo,
)

COLOURS = np.uint8([(0, 0, 0), (250, 50, 83), (61, 245, 61)])
LABELMAP = "# label:color_rgb:parts:actions\napple:250,50,83::\nbackground:0,0,0::\nleaf:61,245,61::\n"
INSTANCES = np.zeros_like(TRUTH)
for number, (_, _, (x0, y0, x1, y1)) in enumerate(THINGS, 1):
    INSTANCES[y0:y1, x0:x1] = number
YAML = f"train: ../train/images\nval: ../valid/images\nnames: {NAMES}"


def brushed_coco(name, **extra):
    fields = json.loads(coco(packed, name))
    for annotation in fields["annotations"]:
        annotation |= {"iscrowd": 1, **extra}
    return fields


def cvat_xml(shapes, subset=""):
    return f'<annotations><image id="0" name="a.jpg" {subset} width="80" height="60">{shapes}</image></annotations>'


CVAT_SHAPES = (
    '<polygon label="apple" points="40,30;60,30;60,45;40,45" z_order="2"/>'
    '<mask label="apple" rle="0, 192" left="8" top="6" width="16" height="12" z_order="1"/>'
    '<mask label="leaf" rle="160, 1600" left="0" top="38" width="80" height="22" z_order="0"/>'
    '<points label="stalk" points="3,3"/><tag label="sunny"/>'
)


def cvat_tracks():
    tracks = ""
    for name, _, box in THINGS:
        points = ";".join(f"{x},{y}" for x, y in corners(*box))
        shapes = f'<polygon frame="7" outside="0" points="{points}"/>'
        shapes += '<polygon frame="7" outside="1" points="0,0;9,0;9,9"/>'
        tracks += f'<track label="{name}">{shapes}</track>'
    size = "<original_size><width>80</width><height>60</height></original_size>"
    return f"<annotations><meta>{size}</meta>{tracks}</annotations>"


def voc_xml(things=THINGS):
    objects = "".join(
        f"<object><name>{name}</name><bndbox><xmin>{x0}</xmin><ymin>{y0}</ymin><xmax>{x1}</xmax><ymax>{y1}</ymax>"
        "</bndbox></object>"
        for name, _, (x0, y0, x1, y1) in things
    )
    return f"<annotation><size><width>80</width><height>60</height></size>{objects}</annotation>"


SIZE = {"original_width": WIDTH, "original_height": HEIGHT}
POLYGONS = [
    {"points": (100 * np.divide(corners(*box), (WIDTH, HEIGHT))).tolist(), "polygonlabels": [name]}
    for name, _, box in THINGS
]


def label_studio(regions, image="/data/upload/3/0a1b2c3d-row_1.jpg"):
    skipped = {"result": [], "was_cancelled": True}
    submitted = {"result": [SIZE | {"value": region} for region in regions]}
    return json.dumps([{"data": {"image": image}, "annotations": [submitted, skipped]}])


def yolo_boxes(extra=""):
    lines = [
        f"{number} {(x0 + x1) / 2 / WIDTH} {(y0 + y1) / 2 / HEIGHT} {(x1 - x0) / WIDTH} {(y1 - y0) / HEIGHT}{extra}\n"
        for number, (_, _, (x0, y0, x1, y1)) in enumerate(THINGS)
    ]
    return "".join(lines)


OUTLINED = {
    "cvat coco with a brush": {
        "images/default/a.jpg": None,
        "annotations/instances_default.json": json.dumps(brushed_coco("a.jpg", attributes={"occluded": False})),
    },
    "cvat for images": {"images/Train/a.jpg": None, "annotations.xml": cvat_xml(CVAT_SHAPES, 'subset="Train"')},
    "cvat for video": {"images/frame_000007.JPG": None, "annotations.xml": cvat_tracks()},
    "cvat segmentation mask": {
        "JPEGImages/a.jpg": None,
        "SegmentationClass/a.png": Image.fromarray(COLOURS[TRUTH]),
        "SegmentationObject/a.png": Image.fromarray(np.dstack([INSTANCES * 60, INSTANCES, INSTANCES * 0])),
        "ImageSets/Segmentation/default.txt": "a\n",
        "labelmap.txt": LABELMAP,
    },
    "cvat ultralytics": {
        "images/train/a.jpg": None,
        "labels/train/a.txt": yolo(),
        "train.txt": "data/images/train/a.jpg\n",
        "data.yaml": f"path: .\ntrain: train.txt\nnames: {dict(enumerate(NAMES))}",
    },
    "roboflow coco": {"train/a_jpg.rf.1f.jpg": None, "train/_annotations.coco.json": coco(name="a_jpg.rf.1f.jpg")},
    "roboflow yolo": {"train/images/a.jpg": None, "train/labels/a.txt": yolo(), "data.yaml": YAML},
    "label studio coco": {"images/0a1b2c3d-a.jpg": None, "result.json": coco(name="images\\1/0a1b2c3d-a.jpg")},
    "label studio yolo": {"images/a b.jpg": None, "labels/0a1b2c3d-a_b.txt": yolo(), "classes.txt": "\n".join(NAMES)},
    "label studio json": {"row 1.jpg": None, "project-3.json": label_studio(POLYGONS)},
    "label studio local files": {
        "row 1.jpg": None,
        "project-3.json": label_studio(POLYGONS, "/data/local-files/?d=home/orchard/row%201.jpg"),
    },
    "label studio json-min": {
        "a.jpg": None,
        "min.json": json.dumps([{"image": "/a.jpg", "annotation_id": 1, "label": [SIZE | one for one in POLYGONS]}]),
    },
    "ultralytics after training": {
        "apples/images/val/a.jpg": None,
        "apples/labels/val/a.txt": yolo().replace("\n", " 0.87\n"),
        "apples/data.yaml": YAML,
        "apples/runs/val_batch0.jpg": None,
        "apples/runs/broken.json": "{",
    },
}
MASKED = {
    "roboflow": {
        "train/a_jpg.rf.1f.jpg": None,
        "train/a_jpg.rf.1f_mask.png": Image.fromarray(TRUTH * 2 % 3),
        "train/_classes.csv": "Pixel Value, Class\n0, background\n1, leaf\n2, apple\n",
    },
    "cvat camvid": {
        "default/a.jpg": None,
        "defaultannot/a.png": with_palette(2 - TRUTH, COLOURS[::-1]),
        "label_colors.txt": "0 0 0 background\n61 245 61 leaf\n250 50 83 apple\n",
    },
    "a list without colours": {
        "JPEGImages/a.jpg": None,
        "SegmentationClass/a.png": Image.fromarray(np.uint8([(0, 0, 0), (128, 0, 0), (0, 128, 0)])[TRUTH]),
        "labelmap.txt": "background:::\napple:::\nleaf:::\n",
    },
    "ultralytics": {
        "images/train/a.jpg": None,
        "masks/train/a.png": Image.fromarray((TRUTH + 1) % 3),
        "data.yaml": "masks_dir: masks\nnames: {0: leaf, 1: sky, 2: apple}",
    },
    "ilastik with names": {
        "a.jpg": None,
        "a_Simple Segmentation.tiff": Image.fromarray(TRUTH + 1),
        "class_names.txt": "background\napple\nleaf",
    },
    "a suffix": {"images/a.jpg": None, "masks/a_mask.png": Image.fromarray(TRUTH)},
    "a prefix": {"train_images/a.jpg": None, "train_masks/mask_a.png": Image.fromarray(TRUTH)},
    "two endings": {"images/a.jpg": None, "labels/a.jpg.png": Image.fromarray(TRUTH)},
}
ROWS = [f"a.jpg,80,60,{name},{','.join(map(str, box))}" for name, _, box in THINGS]
BOXED = {
    "cvat yolo": {"obj_train_data/a.jpg": None, "obj_train_data/a.txt": yolo_boxes(), "obj.names": "\n".join(NAMES)},
    "pascal voc": {"JPEGImages/a.jpg": None, "Annotations/a.xml": voc_xml()},
    "roboflow darknet": {"test/a.jpg": None, "test/a.txt": yolo_boxes(), "test/_darknet.labels": "\n".join(NAMES)},
    "roboflow table": {
        "valid/a.jpg": None,
        "valid/_annotations.csv": "\n".join(["filename,width,height,class,xmin,ymin,xmax,ymax", "", *ROWS]),
    },
    "a european spreadsheet": {
        "a.jpg": None,
        "boxes.csv": "sep=;\nImage;Class;X0;Y0;X1;Y1\na;leaf;0;40;80;60\na;apple;8,0;6;24;18\na;apple;40;30;60;45\n",
    },
    "pose": {"a.jpg": None, "a.txt": yolo_boxes(" 0.5 0.5 2 0 0 0"), "data.yaml": f"{YAML}\nkpt_shape: [2, 3]"},
    "predictions": {"a.jpg": None, "labels/a.txt": yolo_boxes(" 0.91"), "data.yaml": YAML},
}


@pytest.fixture(params=["folder", "zip"])
def download(request, tmp_path):
    def write(files):
        folder = write_files(tmp_path / "export", files)
        return folder if request.param == "folder" else tmp_path / shutil.make_archive(folder, "zip", folder)

    return write


@pytest.fixture
def read(tmp_path):
    return lambda files, **options: list(LabelledFolder(write_files(tmp_path, files), **options))


@pytest.mark.parametrize("export", OUTLINED)
def test_outlines_give_the_mask_and_each_fruit(download, export):
    [photo] = LabelledFolder(download(OUTLINED[export]))
    assert (photo.mask == TRUTH).all() and sorted(photo.boxes.tolist()) == BOXES
    assert ((photo.instances > 0) == (TRUTH == 1)).all() and photo.instances.max() == 2


@pytest.mark.parametrize("export", MASKED)
def test_masks_take_their_meaning_from_what_comes_with_them(read, export):
    [photo] = read(MASKED[export])
    assert (photo.mask == TRUTH).all()


@pytest.mark.parametrize("export", BOXED)
def test_boxes_keep_their_classes(read, export):
    [photo] = read(BOXED[export])
    assert photo.mask is None
    assert list(zip(photo.box_classes, photo.boxes.tolist(), strict=True)) == [(n, list(box)) for _, n, box in THINGS]


def test_a_column_of_notes_in_a_windows_encoding_does_not_matter(tmp_path):
    (tmp_path / "boxes.csv").write_text("image;x0;y0;x1;y1;Größe\na.jpg;8;6;24;18;groß\n", encoding="cp1252")
    [photo] = LabelledFolder(write_files(tmp_path, {"a.jpg": None}))
    assert photo.boxes.tolist() == BOXES[:1]


def test_a_real_crowd_is_no_single_fruit(read):
    [photo] = read({"a.jpg": None, "c.json": json.dumps(brushed_coco("a.jpg"))})
    assert (photo.mask == TRUTH).all() and len(photo.boxes) == 0


def test_several_crowds_of_a_class_in_a_photo_are_single_fruit(read):
    fields = brushed_coco("a.jpg")
    fields["annotations"][2]["category_id"] = 1
    [photo] = read({"a.jpg": None, "c.json": json.dumps(fields)})
    assert photo.boxes.tolist() == BOXES


def test_label_studios_brush_unpacks_as_its_converter_packs(read):
    packed_by_label_studio = list(bytes.fromhex("00004b00391bff079f00b7ffc04cc02ffff420f000"))
    [photo] = read(
        {"row 1.jpg": None, "p.json": label_studio([{"rle": packed_by_label_studio, "brushlabels": ["pear"]}])}
    )
    assert np.argwhere(photo.mask).tolist() == [[6, 8], [6, 9], [6, 10], [7, 8], [7, 9], [7, 10], [7, 11]]


@pytest.mark.parametrize(
    ("labels", "box"),
    [
        (
            {
                "p.json": label_studio(
                    [{"x": 50, "y": 50, "width": 25, "height": 10, "rotation": 90, "labels": ["fig"]}], "a.jpg"
                )
            },
            [34, 30, 40, 50],
        ),
        (
            {"annotations.xml": cvat_xml('<box label="fig" xtl="30" ytl="27" xbr="50" ybr="33" rotation="90"/>')},
            [37, 20, 43, 40],
        ),
        ({"a.txt": "0 0.5 0.25 0.75 0.5 0.5 0.75 0.25 0.5", "classes.txt": "fig"}, [20, 15, 60, 45]),
    ],
    ids=["label studio", "cvat", "yolo"],
)
def test_a_turned_box_is_only_a_box(read, labels, box):
    [photo] = read({"a.jpg": None} | labels)
    assert photo.mask is None and photo.boxes.tolist() == [box]


def test_a_voc_box_that_its_mask_lacks_is_not_learnt_as_background(read):
    files = OUTLINED["cvat segmentation mask"] | {"Annotations/a.xml": voc_xml([("apple", 1, (65, 5, 75, 15))])}
    [photo] = read(files)
    assert (photo.mask[5:15, 65:75] == 255).all() and photo.boxes.tolist() == [*BOXES, [65, 5, 75, 15]]


@pytest.mark.parametrize(
    "files",
    [
        {"20260501-a.jpg": None, "20260502-a.txt": yolo(), "data.yaml": YAML},
        {"20260501-a.jpg": None, "c.json": coco(name="20260502-a.jpg")},
        {"test/a.jpg": None, "train/b.jpg": None, "train/_annotations.coco.json": coco(name="a.jpg")},
    ],
    ids=["another day, yolo", "another day, coco", "another split"],
)
def test_labels_of_a_missing_photo_go_to_no_other(read, files):
    with pytest.raises(OrchardError, match="has no labels"):
        read(files)


def in_splits(photo, label, text, names=("Train", "Validation", "Test")):
    """The photos share a name, as the frames of several videos do."""
    return {photo.format(name): None for name in names} | {label.format(name): text for name in names}


FLAT = {f"images/{name}.jpg": None for name in ("train", "b", "test")} | {
    f"masks/{name}.png": Image.fromarray(TRUTH) for name in ("train", "b", "test")
}
SPLIT = {
    "folders": in_splits("{}/images/a.jpg", "{}/labels/a.txt", yolo()) | {"data.yaml": YAML},
    "subsets": in_splits("images/{}/a.jpg", "annotations/instances_{}.json", coco(name="a.jpg")),
    "lists": FLAT
    | {f"ImageSets/Main/{name}.txt": stem for name, stem in [("train", "train"), ("val", "b"), ("test", "test")]},
    "named in yaml": in_splits("images/{}/a.jpg", "labels/{}/a.txt", yolo(), ("trainees", "b", "tested"))
    | {"data.yaml": f"train: images/trainees\nval: [images/b]\ntest: images/tested\nnames: {NAMES}"},
}


@pytest.mark.parametrize("split", ["train", "test"])
@pytest.mark.parametrize("layout", SPLIT)
def test_only_the_split_that_is_asked_for_is_read(read, layout, split):
    [photo] = read(SPLIT[layout], split=split)
    assert photo.name.lower().startswith(split)


@pytest.mark.parametrize(("present", "used"), [(("train", "valid"), "valid"), (("train",), "train")])
def test_the_next_best_split_stands_in_for_test(read, present, used):
    files = in_splits("{}/images/a.jpg", "{}/labels/a.txt", yolo(), present) | {"data.yaml": YAML}
    assert [photo.name for photo in read(files, split="test")] == [f"{used}/images/a.jpg"]


def test_a_zip_is_unpacked_only_inside_its_scratch_folder_and_removed(tmp_path, monkeypatch):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    folder = write_files(tmp_path / "export", MASKED["a suffix"])
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.write(folder / "images/a.jpg", "images\\a.jpg")
        archive.write(folder / "masks/a_mask.png", "../../masks/a.png")
    assert len(list(LabelledFolder(tmp_path / "export.zip"))) == 1
    gc.collect()
    assert not list(scratch.iterdir())


def test_a_cut_download_is_named(tmp_path):
    archive = tmp_path / shutil.make_archive(
        tmp_path / "export", "zip", write_files(tmp_path / "e", MASKED["roboflow"])
    )
    archive.write_bytes(archive.read_bytes()[:-99])
    with pytest.raises(OrchardError, match=r"export\.zip is broken"):
        LabelledFolder(archive)
