"""One picture of two apples and a leaf, and its labels in several forms."""

import json

import numpy as np
from PIL import Image
from pycocotools import mask as rle

from tests.support.pictures import write_turned

WIDTH, HEIGHT = 80, 60
THINGS = [("Leaves", 2, (0, 40, 80, 60)), ("APPLE", 1, (8, 6, 24, 18)), ("green_apples", 1, (40, 30, 60, 45))]
TRUTH = np.zeros((HEIGHT, WIDTH), np.uint8)
for _, class_id, (x0, y0, x1, y1) in THINGS:
    TRUTH[y0:y1, x0:x1] = class_id
BOXES = [list(box) for _, class_id, box in THINGS if class_id == 1]


def corners(x0, y0, x1, y1):
    return [[x0, y0], [x1, y0], [x1, y1], [x0, y1]]


def labelme(shapes=None, **changes):
    shapes = shapes or [{"label": name, "points": corners(*box), "shape_type": "polygon"} for name, _, box in THINGS]
    return json.dumps({"shapes": shapes, "imageWidth": WIDTH, "imageHeight": HEIGHT, "imageData": None} | changes)


def coco(area=lambda box: [np.ravel(corners(*box)).tolist()], name="Été 1.JPG", width=WIDTH):
    return json.dumps(
        {
            "images": [{"id": 7, "file_name": name, "width": width, "height": HEIGHT}],
            "categories": [{"id": n, "name": thing[0]} for n, thing in enumerate([*THINGS, ("never used",)])],
            "annotations": [
                {"image_id": 7, "category_id": n, "segmentation": area(b), "bbox": [*b[:2], b[2] - b[0], b[3] - b[1]]}
                for n, (_, _, b) in enumerate(THINGS)
            ],
        }
    )


def packed(box):
    pixels = np.zeros((HEIGHT, WIDTH), np.uint8, order="F")
    pixels[box[1] : box[3], box[0] : box[2]] = 1
    return {"size": [HEIGHT, WIDTH], "counts": rle.encode(pixels)["counts"].decode()}


def yolo(size=(WIDTH, HEIGHT)):
    rows = [[n, *np.ravel(np.divide(corners(*box), size))] for n, (_, _, box) in enumerate(THINGS)]
    return "".join(" ".join(map(str, row)) + "\n" for row in rows)


NAMES = [name for name, _, _ in THINGS]


def with_palette(indices, colours):
    picture = Image.fromarray(indices.astype(np.uint8))
    picture.putpalette(np.ravel(colours).tolist())
    return picture


def write_files(folder, files, save=str):
    """None stands for the photo."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            write_turned(path, np.uint8([(90, 90, 120), (30, 30, 200), (40, 160, 60)])[TRUTH], 6)
        elif isinstance(content, str):
            path.write_bytes(save(content).encode())
        else:
            content.save(path)
    return folder
