"""LabelMe's JSON, one file for each photo."""

import io
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image as Pillow
from pycocotools import mask as rle
from pydantic import Base64Bytes, BaseModel, Field, FiniteFloat

from calibration.labels.annotation import Annotation, Shape, rectangle
from edge.arrays import Array
from edge.errors import OrchardError
from edge.media.photos import MAX_PIXELS
from edge.vision.class_names import ClassNames

_WITHOUT_AREA = ("point", "points", "line", "linestrip")
_TURN = np.linspace(0, 2 * np.pi, 96, endpoint=False)


class _Shape(BaseModel):
    label: str
    points: list[tuple[FiniteFloat, FiniteFloat]] = Field(min_length=1)
    shape_type: str | None = None
    group_id: int | None = None
    mask: Base64Bytes | None = None


class _File(BaseModel):
    shapes: list[_Shape]
    width: int = Field(alias="imageWidth", gt=0)
    height: int = Field(alias="imageHeight", gt=0)


def labelme_annotation(path: Path, fields: Any, names: ClassNames) -> Annotation:
    """Shapes of one label and group are pieces of one thing."""
    file = _File.model_validate(fields)
    shapes = []
    groups: dict[tuple[str, int], list[Array]] = defaultdict(list)
    for shape in file.shapes:
        if shape.shape_type in _WITHOUT_AREA:
            continue
        class_id = names.class_of(shape.label)
        if shape.mask:
            shapes.append(Shape(class_id, pixels=_pasted(shape.mask, shape.points[0], file)))
            continue
        pieces = [] if shape.group_id is None else groups[shape.label, shape.group_id]
        if not pieces:  # the group's later pieces join this same list
            shapes.append(Shape(class_id, pieces))
        pieces.append(_outline(shape))
    return Annotation(path, (file.width, file.height), shapes)


def _outline(shape: _Shape) -> Array:
    points = np.array(shape.points)
    if len(points) == 2 and shape.shape_type == "rectangle":
        return rectangle(*points.ravel())
    if len(points) == 2 and shape.shape_type == "circle":
        radius = np.hypot(*(points[1] - points[0]))
        return np.asarray(points[0] + radius * np.column_stack([np.cos(_TURN), np.sin(_TURN)]))
    if len(points) < 3:
        raise OrchardError(f"a shape of {shape.label!r} has too few points; remove it in LabelMe")
    return points


def _pasted(patch: bytes, corner: tuple[float, float], file: _File) -> Any:
    if file.width * file.height > MAX_PIXELS:
        raise OrchardError("its photo is over the limit of pixels; scale both down")
    whole = Pillow.new("L", (file.width, file.height))
    try:
        picture = Pillow.open(io.BytesIO(patch), formats=["PNG"]).convert("L")
        whole.paste(picture, (int(corner[0]), int(corner[1])))
    except (OSError, OverflowError, Pillow.DecompressionBombError) as error:
        raise OrchardError("one of its masks is broken; save it again in LabelMe") from error
    covered = np.asarray(whole) > 0
    return rle.encode(np.asfortranarray(covered, np.uint8))
