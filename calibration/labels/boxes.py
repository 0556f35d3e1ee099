"""Boxes in a table: boxes.csv, or Roboflow's _annotations.csv."""

import csv
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from calibration.labels.annotation import Annotation, Shape, rectangle
from calibration.labels.layout import Layout
from calibration.labels.text import read_text
from edge.errors import OrchardError, naming
from edge.vision.class_names import ClassNames
from edge.vision.classes import FRUIT

_FILE_NAMES = ("boxes.csv", "_annotations.csv")
_SEPARATORS = ",;\t|"
_PHOTO_COLUMNS = ("image", "filename", "file", "photo", "imagename", "imagepath", "path")
_CLASS_COLUMNS = ("class", "label", "classname", "category")
_CORNER_COLUMNS = (
    ("x0", "y0", "x1", "y1"),
    ("x1", "y1", "x2", "y2"),
    ("xmin", "ymin", "xmax", "ymax"),
    ("left", "top", "right", "bottom"),
)
_HEADER_WITHIN_LINES = 20  # a spreadsheet may have a title above it


def read_box_tables(layout: Layout, names: ClassNames) -> dict[str, Annotation]:
    """By the key of each photo beside or below a table. A photo with no row there has nothing in it."""
    annotations = {}
    paths = [path for path in layout.files_ending(".csv") if path.name.lower() in _FILE_NAMES]
    for path in sorted(paths, key=lambda path: len(path.parts)):
        with naming(path):
            shapes = _shapes_in(path, layout, names)
        below = [key for key in layout.photos if key.startswith(layout.folder_key(path))]
        for key in [*below, *shapes]:
            annotations[key] = Annotation(path, path.name, shapes.get(key, []))
    return annotations


@dataclass(frozen=True)
class _Columns:
    photo: int
    corners: Sequence[int]
    label: int | None


def _columns_of(header: Sequence[str]) -> _Columns | None:
    titles = [re.sub(r"[\W_]", "", title.casefold()) for title in header]
    corners = next((corners for corners in _CORNER_COLUMNS if set(corners) <= set(titles)), None)
    photo = next((titles.index(title) for title in _PHOTO_COLUMNS if title in titles), None)
    label = next((titles.index(title) for title in _CLASS_COLUMNS if title in titles), None)
    if corners is None or photo is None:
        return None
    return _Columns(photo, [titles.index(title) for title in corners], label)


def _find_header(lines: Sequence[str]) -> tuple[int, str, _Columns]:
    """Its line, counted from 1, the separator that it uses, and its columns."""
    for number, line in enumerate(lines[:_HEADER_WITHIN_LINES], 1):
        for separator in _SEPARATORS:
            columns = _columns_of(line.split(separator))
            if columns:
                return number, separator, columns
    raise OrchardError("it needs the header image,x0,y0,x1,y1, for two opposite corners in pixels; add or rename those")


def _shapes_in(path: Path, layout: Layout, names: ClassNames) -> dict[str, list[Shape]]:
    lines = read_text(path).split("\n")
    header_line, separator, columns = _find_header(lines)
    rows = csv.reader(lines[header_line:], delimiter=separator, skipinitialspace=True)
    shapes = defaultdict(list)
    try:
        for row in rows:
            cells = [cell.strip() for cell in row]
            if not any(cells):
                continue
            corners = [cells[column] for column in columns.corners]
            box = _box(corners) if any(corners) else None  # a row may only say that a photo has nothing
            key = layout.photo_called(cells[columns.photo], path)
            if key is None:
                raise OrchardError(f"it names the missing photo {cells[columns.photo]}; add it or remove its rows")
            if box:
                class_id = FRUIT if columns.label is None else names.class_of(cells[columns.label])
                shapes[key].append(Shape(class_id, [rectangle(*box)], only_a_box=True))
    except (IndexError, ValueError, csv.Error) as error:
        raise OrchardError(
            f"line {header_line + rows.line_num} is no box; give a photo, its top left corner and its bottom right one"
        ) from error
    return shapes


def _box(cells: Sequence[str]) -> list[float]:
    box = [float(cell.replace(",", ".")) for cell in cells]  # most of Europe writes 12,5
    x0, y0, x1, y1 = box
    is_finite = all(math.isfinite(side) for side in box)
    if not (is_finite and x0 <= x1 and y0 <= y1):
        raise ValueError(box)
    return box
