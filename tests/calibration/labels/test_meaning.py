"""Labels whose meaning is unsure are asked about, and the user is told what was understood."""

import cv2
import numpy as np
import pytest
from PIL import Image

from calibration.labels.folder import LabelledFolder
from calibration.labels.summary import summary_lines
from edge import OrchardError
from edge.vision.classes import BUILT_IN
from tests.support.labels import NAMES, TRUTH, coco, labelme, with_palette, write_files, yolo

WHITE = np.uint8(TRUTH == 1) * 255
SOFT = cv2.circle(np.zeros_like(TRUTH), (40, 30), 20, 255, -1, cv2.LINE_AA)
RED = Image.fromarray(np.dstack([WHITE, 0 * WHITE, 0 * WHITE]))
ILASTIK_MAPPING = ("1=other", "2=fruit", "3=foliage")
OWN = BUILT_IN.extended(["blossom=fruit", "person=avoid"])


@pytest.fixture
def opened(tmp_path):
    def write_and_open(files, *classes, **options):
        return LabelledFolder(write_files(tmp_path, {"images/a.jpg": None} | files), classes=classes, **options)

    return write_and_open


def pose(keypoints):
    return {"labels/a.txt": f"0 0.6 0.6 0.2 0.2 {keypoints}", "classes.txt": "apple"}


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"masks/a.png": Image.fromarray(TRUTH + 1)}, "no mask holds a 0.*values 1, 2, 3.*--class 1=other --class 2="),
        ({"a_Labels.png": Image.fromarray(TRUTH)}, "ilastik.*values 1, 2 "),
        ({"a_Simple Segmentation.png": Image.fromarray(WHITE)}, "ilastik.*values 0, 255 "),
        ({"a_Simple Segmentation.h5": ""}, "export the masks as PNG or TIFF"),
        ({"masks/a.png": Image.fromarray(TRUTH), "class_names.txt": "apple\nleaf"}, "value 2.*does not name"),
        ({"masks/a.png": Image.fromarray(TRUTH), "class_names.txt": "\n"}, "class_names.txt names no class"),
        ({"masks/a.jpg": Image.fromarray(WHITE)}, "a.jpg is a JPEG"),
        ({"masks/a.png": Image.fromarray(SOFT)}, "anti-aliased"),
        ({"masks/a.png": Image.fromarray(np.dstack([SOFT, 0 * SOFT, 0 * SOFT]))}, "anti-aliased"),
        ({"masks/a.tif": Image.fromarray(np.float32(SOFT / 255))}, "holds fractions"),
        ({"masks/a.png": RED}, "labelmap.txt.*--class '#ff0000=CLASS'"),
        ({"masks/a.png": with_palette(TRUTH != 1, [(255, 0, 0), (0, 0, 0)])}, "what its #ff0000 means"),
        ({"masks/a.png": RED, "labelmap.txt": "apple:255,0,0::\nleaf:255,0,0::"}, "apple and leaf share a colour"),
        ({"boxes.csv": "image,x0,y0,x1,y1\na.jpg,0.1,0.1,0.3,0.3"}, "from 0 to 1.*where pixels belong"),
        ({"boxes.csv": "image,x0,y0,x1,y1\na.jpg,2,5,6,24,18"}, "line 2 has more cells"),
        ({"boxes.csv": "image,x0,y0,x1,y1\na.jpg,100,100,300,300"}, "lies outside a.jpg"),
        ({"c.json": coco(lambda box: [[0.1, 0.1, 0.5, 0.1, 0.5, 0.5]], "a.jpg")}, "from 0 to 1"),
        (pose("0.55 0.55 2 0.65 0.6 1"), "YOLO pose"),
        (pose("0.55 0.55 2"), "YOLO pose"),
        (pose("0.55 0.55 0.65 0.6"), "YOLO pose"),
        (pose("0.55 0.55 0.93 0.65 0.6 0.88"), "YOLO pose"),
        ({"annotations.xml": '<annotations><track id="0" task_id="3"/></annotations>'}, "CVAT for images"),
        ({"annotations.xml": '<annotations><image name="a.jpg"/></annotations>'}, "missing or wrong"),
    ],
)
def test_an_unsure_meaning_is_not_guessed(opened, files, words):
    with pytest.raises(OrchardError, match=words):
        summary_lines(opened(files))


def test_naming_only_some_values_from_one_is_not_enough(opened):
    with pytest.raises(OrchardError, match="no mask holds a 0"):
        list(opened({"masks/a.png": Image.fromarray(TRUTH + 1)}, "1=other"))


@pytest.mark.parametrize(
    ("files", "classes", "expected"),
    [
        ({"masks/a.png": Image.fromarray(TRUTH + 1)}, ILASTIK_MAPPING, TRUTH),
        ({"a_Labels.png": Image.fromarray(TRUTH * 3 // 2)}, ILASTIK_MAPPING, np.array([255, 0, 2])[TRUTH]),
        ({"masks/a.png": Image.fromarray(np.uint8([255, 1, 2])[TRUTH])}, [], np.array([255, 1, 2])[TRUTH]),
        ({"masks/a.png": RED}, ["#FF0000=fruit"], TRUTH == 1),
        ({"masks/a.png": Image.fromarray(np.dstack([0 * WHITE] * 3 + [WHITE]))}, [], TRUTH == 1),
        ({"masks/a.png": Image.fromarray(WHITE.astype(np.uint16) * 257)}, [], TRUTH == 1),
        ({"masks/a.png": Image.fromarray(TRUTH * 100), "class_names.txt": "100 apple\n200: leaf"}, [], TRUTH),
    ],
    ids=["from one", "ilastik's strokes", "our strokes", "a colour", "a clear layer", "16 bits", "numbered names"],
)
def test_masks_are_read_once_their_meaning_is_sure(opened, files, classes, expected):
    [photo] = opened(files, *classes)
    assert (photo.mask == expected).all()


def test_outlines_of_equal_length_are_not_taken_for_poses(opened):
    random = np.random.default_rng(0)
    turn = np.linspace(0, 2 * np.pi, 8, endpoint=False)
    ring = np.column_stack([np.cos(turn), np.sin(turn)])
    outlines = [random.uniform(0.1, 0.9, 2) + random.uniform(0.02, 0.1) * ring for _ in range(50)]
    lines = "".join(f"0 {' '.join(map(str, outline.ravel()))}\n" for outline in outlines)
    [photo] = opened({"labels/a.txt": lines, "classes.txt": "apple"})
    assert len(photo.boxes) == 50


@pytest.mark.parametrize(
    "files",
    [
        {"masks/a.png": Image.fromarray(TRUTH), "class_names.txt": "other\nPerson\nblossom"},
        {
            "images/a.json": labelme()
            .replace("Leaves", "blossom")
            .replace("APPLE", "person")
            .replace("green_apples", "person")
        },
    ],
    ids=["mask", "shapes"],
)
def test_own_classes_get_their_ids(opened, files):
    [photo] = opened(files, class_table=OWN)
    assert (photo.mask == np.array([0, 5, 4])[TRUTH]).all()


def test_white_is_the_one_class_that_is_named(opened):
    [photo] = opened({"masks/a.png": Image.fromarray(WHITE), "class_names.txt": "blossom"}, class_table=OWN)
    assert (photo.mask == 4 * (TRUTH == 1)).all()


def test_the_summary_has_the_photos_the_split_and_each_classs_share(tmp_path):
    labels = {"train/a": yolo(), "train/b": "", "train/c": "", "test/a": ""}
    files = {f"{name}.jpg": None for name in labels} | {f"{name}.txt": text for name, text in labels.items()}
    folder = LabelledFolder(write_files(tmp_path, files | {"classes.txt": "\n".join(NAMES)}), split="train")
    assert summary_lines(folder) == [
        "Read 3 photos, labelled by YOLO. That is the train split. Left out: 1 in test.",
        "  other                         86.2% of the pixels",
        "  fruit (APPLE, green_apples)    3.4% of the pixels, 2 boxes",
        "  foliage (Leaves)              10.4% of the pixels",
    ]
