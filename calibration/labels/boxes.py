"""Boxes in a table: boxes.csv, or Roboflow's _annotations.csv."""

import math
from collections import defaultdict
from pathlib import Path

from calibration.labels.annotation import Annotation, Shape, rectangle
from calibration.labels.layout import Layout
from calibration.labels.text import check_size
from edge.csv_tables import Row, number_in, read_table
from edge.errors import OrchardError, naming
from edge.vision.class_names import ClassNames
from edge.vision.classes import FRUIT

_FILE_NAMES = ("boxes.csv", "_annotations.csv")
_PHOTO_TITLES = ("image", "filename", "file", "photo", "imagename", "imagepath", "path")
_CLASS_TITLES = ("class", "label", "classname", "category")
_CORNER_TITLES = (
    ("x0", "y0", "x1", "y1"),
    ("x1", "y1", "x2", "y2"),
    ("xmin", "ymin", "xmax", "ymax"),
    ("left", "top", "right", "bottom"),
)
_HEADERS = [{photo, *corners} for photo in _PHOTO_TITLES for corners in _CORNER_TITLES]


def read_box_tables(layout: Layout, names: ClassNames) -> dict[str, Annotation]:
    """By the key of each photo beside or below a table. A photo with no row there has nothing in it."""
    annotations = {}
    paths = [path for path in layout.files_ending(".csv") if path.name.lower() in _FILE_NAMES]
    for path in sorted(paths, key=lambda path: len(path.parts)):
        with naming(path):
            shapes = _shapes_in(path, layout, names)
        folder_key = layout.folder_key(path)
        below = [key for key in layout.photos if key.startswith(folder_key)]
        for key in [*below, *shapes]:
            annotations[key] = Annotation(path, path.name, shapes.get(key, []))
    return annotations


def _shapes_in(path: Path, layout: Layout, names: ClassNames) -> dict[str, list[Shape]]:
    check_size(path)
    shapes = defaultdict(list)
    for row in read_table(path, _HEADERS, "image,x0,y0,x1,y1, for two opposite corners in pixels"):
        box = _box_in(row)
        photo = row.under(_PHOTO_TITLES) or ""
        key = layout.photo_called(photo, path)
        if key is None:
            raise OrchardError(f"line {row.line} names the missing photo {photo!r}; add it or remove its rows")
        if box:
            label = row.under(_CLASS_TITLES)
            class_id = FRUIT if label is None else names.class_of(label)
            shapes[key].append(Shape(class_id, [rectangle(*box)], only_a_box=True))
    return shapes


def _box_in(row: Row) -> list[float] | None:
    """None for a row that only says that its photo has nothing in it."""
    titles = next(titles for titles in _CORNER_TITLES if set(titles) <= row.cells.keys())
    cells = [row.cells[title] for title in titles]
    if not any(cells):
        return None
    x0, y0, x1, y1 = box = [number_in(cell) for cell in cells]
    is_finite = all(math.isfinite(side) for side in box)
    if not (is_finite and x0 <= x1 and y0 <= y1):
        raise OrchardError(
            f"line {row.line} has {' '.join(cells)[:60]!r}, which is no box; "
            "give its top left corner and then its bottom right one, in pixels"
        )
    return box
