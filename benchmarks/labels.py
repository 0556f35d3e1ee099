"""What a large file of labels costs `orchard evaluate`."""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.commands import cost_of
from benchmarks.timing import Tables

SHAPES_A_PHOTO = 30
TURN = np.linspace(0, 2 * np.pi, 24, endpoint=False)
OUTLINE = np.column_stack([200 + 20 * np.cos(TURN), 150 + 20 * np.sin(TURN)]).round(2).ravel().tolist()


def write_coco(path, megabytes):
    """Gives the number of its shapes. Photo N is called N.jpg."""
    shape = json.dumps({"category_id": 1, "segmentation": [OUTLINE], "bbox": [180, 130, 40, 40], "iscrowd": 0})
    shape_count = megabytes * 10**6 // (len(shape) + 36)
    numbers = range(shape_count // SHAPES_A_PHOTO + 1)
    images = [{"id": number, "file_name": f"{number}.jpg", "width": 400, "height": 300} for number in numbers]
    with path.open("w") as file:
        file.write(f'{{"categories": [{{"id": 1, "name": "apple"}}], "images": {json.dumps(images)}, "annotations": [')
        for number in range(shape_count):
            file.write(f'{"," if number else ""}{{"id": {number}, "image_id": {number // SHAPES_A_PHOTO}, {shape[1:]}')
        file.write("]}")
    return shape_count


def tables(data: Path) -> Tables:
    photo = min((data / "apples-fuji" / "five" / "images").iterdir())
    table = {}
    for megabytes in (38, 382):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            for number in range(100):
                shutil.copy(photo, folder / f"{number}.jpg")
            shape_count = write_coco(folder / "coco.json", megabytes)
            cost = cost_of("evaluate", folder)
        table[f"{megabytes} MB"] = {"shapes": shape_count, "seconds": round(cost.seconds, 1), "peak MB": cost.peak_mb}
    yield "Scoring 100 photos that one COCO file labels among many others", table
