"""YOLO's text, one file for each photo, with the names of its classes in another."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from calibration.labels.annotation import Annotation, Shape, rectangle
from calibration.labels.text import read_lines, read_text
from edge.errors import OrchardError, naming
from edge.vision.class_names import ClassNames

NAME_LISTS = ("classes.txt", "labels/classes.txt", "obj.names")


def yolo_annotations(folder: Path, paths: Mapping[str, Path], names: ClassNames) -> dict[str, Annotation]:
    listed, source = _names_near(folder) if paths else ({}, None)
    annotations = {}
    for stem, path in paths.items():
        with naming(path):
            shapes = [_shape(line, listed, names) for line in read_lines(path)]
        annotations[stem] = Annotation(path, None, shapes, source)
    return annotations


def _names_near(folder: Path) -> tuple[dict[str, str], str | None]:
    """The names by their numbers, and who made the labels. A set split into train and test keeps them above both."""
    for place in (folder, folder.resolve().parent):
        for path in sorted(place.glob("[!.]*.y*ml")):
            fields = _read_yaml(path)
            listed = fields.get("names")
            if isinstance(listed, list):
                listed = dict(enumerate(listed))
            if isinstance(listed, dict):
                names = {str(number): str(name) for number, name in listed.items()}
                return names, str(fields.get("description"))
        for file_name in NAME_LISTS:
            path = place / file_name
            if path.exists():
                with naming(path):
                    return {str(number): name for number, name in enumerate(read_lines(path))}, None
    return {}, None


def _read_yaml(path: Path) -> dict[Any, Any]:
    with naming(path):
        try:
            fields = yaml.safe_load(read_text(path))
        except yaml.YAMLError as error:
            raise OrchardError("it is not valid YAML; mend or remove it") from error
    return fields if isinstance(fields, dict) else {}


def _shape(line: str, listed: Mapping[str, str], names: ClassNames) -> Shape:
    try:
        first, *values = map(float, line.split())
        number = str(int(first))
        points = np.reshape(values, (-1, 2))
        if len(points) < 2:
            raise ValueError(line)
    except (ValueError, OverflowError) as error:
        raise OrchardError(f"{line[:40]!r} is not a class number and pairs of x and y; export it again") from error
    class_id = names.given(number)
    if class_id is None:
        if number not in listed:
            raise OrchardError(f"class {number} has no name; add data.yaml, or map it with --class {number}=fruit")
        class_id = names.class_of(listed[number])
    if len(points) > 2:
        return Shape(class_id, [points])
    centre, size = points
    top_left = centre - size / 2
    bottom_right = centre + size / 2
    return Shape(class_id, [rectangle(*top_left, *bottom_right)], only_a_box=True)
