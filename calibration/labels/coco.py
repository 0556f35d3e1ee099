"""COCO's JSON, one file for many photos."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as runs
from pydantic import BaseModel, Field, FiniteFloat

from calibration.labels.drawing import Drawing, Shape, rectangle
from calibration.labels.names import ClassNames
from edge.errors import OrchardError


class _Runs(BaseModel):
    size: tuple[int, int]
    counts: str | list[int]


class _Annotation(BaseModel):
    image_id: int | str
    category_id: int | str
    segmentation: list[list[FiniteFloat]] | _Runs | None = None
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat] | tuple[()] = ()
    iscrowd: bool = False


class _Image(BaseModel):
    id: int | str
    file_name: str
    width: int = Field(gt=0, lt=2**16)
    height: int = Field(gt=0, lt=2**16)


class _Category(BaseModel):
    id: int | str
    name: str


class _File(BaseModel):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]
    info: Any = None


def coco_drawings(path: Path, fields: Any, names: ClassNames) -> dict[str, Drawing]:
    """By each photo's file name. Only the categories that are used need to be known."""
    file = _File.model_validate(fields)
    images, categories = {image.id: image for image in file.images}, {one.id: one.name for one in file.categories}
    shapes = defaultdict(list)
    for one in file.annotations:
        if one.image_id not in images or one.category_id not in categories:
            raise OrchardError(f"it lists no image {one.image_id} or no category {one.category_id}; export it again")
        shapes[one.image_id].append(_shape(one, names.class_of(categories[one.category_id]), images[one.image_id]))
    source = str(file.info.get("description")) if isinstance(file.info, dict) else None
    return {one.file_name: Drawing(path, (one.width, one.height), shapes[one.id], source) for one in file.images}


def _shape(annotation: _Annotation, class_id: int, image: _Image) -> Shape:
    area = annotation.segmentation
    if isinstance(area, _Runs):
        return Shape(class_id, pixels=_checked(area, image), is_crowd=annotation.iscrowd)
    if any(len(outline) % 2 for outline in area or ()):
        raise OrchardError(f"an outline on {image.file_name} has an x without a y; export it again")
    if outlines := [np.reshape(outline, (-1, 2)) for outline in area or () if len(outline) >= 6]:
        return Shape(class_id, outlines, is_crowd=annotation.iscrowd)
    if not annotation.bbox:
        raise OrchardError(f"a label on {image.file_name} has neither outline nor box; export it again")
    x, y, width, height = annotation.bbox
    return Shape(class_id, [rectangle(x, y, x + width, y + height)], only_a_box=True, is_crowd=annotation.iscrowd)


def _checked(area: _Runs, image: _Image) -> Any:
    """pycocotools takes on trust that the runs fill the photo."""
    counts = _unpacked(area.counts) if isinstance(area.counts, str) else area.counts
    if area.size != (image.height, image.width) or sum(counts) != image.width * image.height or min(counts) < 0:
        raise OrchardError(f"a mask on {image.file_name} is not {image.width}×{image.height}; export it again")
    pixels: Any = {"size": list(area.size), "counts": counts}
    return runs.frPyObjects(pixels, image.height, image.width)


def _unpacked(text: str) -> list[int]:
    """Five bits a character, lowest first, with a sign. From the fourth on, a run is relative to the last but one."""
    counts: list[int] = []
    for number in re.findall("[P-o]{0,7}[0-O]", text):
        value = sum((ord(character) - 48 & 31) << 5 * place for place, character in enumerate(number))
        value -= (number[-1] >= "@") << 5 * len(number)
        counts.append(value + (counts[-2] if len(counts) > 2 else 0))
    return counts
