"""YOLO's text, one file for each photo, with the names of its classes in another."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import yaml

from calibration.labels.drawing import Drawing, Shape, rectangle
from calibration.labels.names import ClassNames
from calibration.labels.text import read_lines, read_text
from edge.errors import OrchardError, naming

NAME_LISTS = ("classes.txt", "labels/classes.txt", "obj.names")


def yolo_drawings(folder: Path, paths: Mapping[str, Path], names: ClassNames) -> dict[str, Drawing]:
    listed, source = _names_near(folder) if paths else ({}, None)
    drawings = {}
    for stem, path in paths.items():
        with naming(path):
            drawings[stem] = Drawing(path, None, [_shape(line, listed, names) for line in read_lines(path)], source)
    return drawings


def _names_near(folder: Path) -> tuple[dict[str, str], str | None]:
    """The names by their numbers, and who made the labels. A set split into train and test keeps them above both."""
    for home in (folder, folder.resolve().parent):
        for path in sorted(home.glob("[!.]*.y*ml")):
            with naming(path):
                try:
                    fields = yaml.safe_load(read_text(path))
                except yaml.YAMLError as error:
                    raise OrchardError("it is not valid YAML; mend or remove it") from error
            if isinstance(fields, dict) and isinstance(listed := fields.get("names"), list | dict):
                pairs = listed.items() if isinstance(listed, dict) else enumerate(listed)
                return {str(number): str(name) for number, name in pairs}, str(fields.get("description"))
        for path in filter(Path.exists, (home / name for name in NAME_LISTS)):
            with naming(path):
                return {str(number): name for number, name in enumerate(read_lines(path))}, None
    return {}, None


def _shape(line: str, listed: Mapping[str, str], names: ClassNames) -> Shape:
    try:
        first, *values = map(float, line.split())
        number, points = str(int(first)), np.reshape(values, (-1, 2))
        if len(points) < 2:
            raise ValueError(line)
    except (ValueError, OverflowError) as error:
        raise OrchardError(f"{line[:40]!r} is not a class number and pairs of x and y; export it again") from error
    if (class_id := names.given(number)) is None:
        if number not in listed:
            raise OrchardError(f"class {number} has no name; add data.yaml, or map it with --class {number}=fruit")
        class_id = names.class_of(listed[number])
    if len(points) > 2:
        return Shape(class_id, [points])
    centre, size = points
    return Shape(class_id, [rectangle(*centre - size / 2, *centre + size / 2)], only_a_box=True)
