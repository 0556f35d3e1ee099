"""LabelMe's JSON, one file for each photo."""

import io
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta, Struct

from calibration.labels.annotation import Annotation, Shape, ellipse, rectangle
from calibration.labels.patches import Patch
from edge.arrays import Array
from edge.errors import OrchardError
from edge.media.photos import open_upright
from edge.vision.class_names import ClassNames

_WITHOUT_AREA = ("point", "points", "line", "linestrip")


class _Shape(Struct):
    label: str
    points: Annotated[list[tuple[float, float]], Meta(min_length=1)]
    shape_type: str | None = None
    group_id: int | None = None
    mask: bytes | None = None


class _File(Struct, rename="camel"):
    shapes: list[_Shape]
    image_width: int
    image_height: int


def labelme_annotation(path: Path, content: memoryview, names: ClassNames) -> Annotation:
    """Shapes of one label and group are pieces of one thing."""
    file = msgspec.json.decode(content, type=_File, strict=False)
    shapes = []
    groups: dict[tuple[str, int], list[Array]] = defaultdict(list)
    for shape in file.shapes:
        if shape.shape_type in _WITHOUT_AREA:
            continue
        class_id = names.class_of(shape.label)
        if shape.mask:
            shapes.append(Shape(class_id, decode=partial(_patch, shape.mask, shape.points[0])))
            continue
        pieces = [] if shape.group_id is None else groups[shape.label, shape.group_id]
        if not pieces:  # the group's later pieces join this same list
            shapes.append(Shape(class_id, pieces))
        pieces.append(_outline(shape))
    return Annotation(path, "LabelMe", shapes, (file.image_width, file.image_height))


def _outline(shape: _Shape) -> Array:
    points = np.array(shape.points)
    if len(points) == 2 and shape.shape_type == "rectangle":
        return rectangle(*points.ravel())
    if len(points) == 2 and shape.shape_type == "circle":
        x, y = points[0]
        radius = np.hypot(*(points[1] - points[0]))
        return ellipse(x, y, radius, radius)
    if len(points) < 3:
        raise OrchardError(f"a shape of {shape.label!r} has too few points; remove it in LabelMe")
    return points


def _patch(png: bytes, corner: tuple[float, float]) -> Patch:
    with open_upright(io.BytesIO(png), name="one of its masks") as (picture, _):
        covered = np.asarray(picture.convert("L")) > 0
    return Patch(int(corner[0]), int(corner[1]), covered)
