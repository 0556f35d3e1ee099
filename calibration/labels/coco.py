"""COCO's JSON, one file for many photos."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as rle
from pydantic import BaseModel, Field, FiniteFloat

from calibration.labels.annotation import Annotation, Shape, rectangle
from edge.errors import OrchardError
from edge.vision.class_names import ClassNames


class _Runs(BaseModel):
    size: tuple[int, int]
    counts: str | list[int]


class _Object(BaseModel):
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
    annotations: list[_Object]
    categories: list[_Category]
    info: Any = None


def coco_annotations(path: Path, fields: Any, names: ClassNames) -> dict[str, Annotation]:
    """By each photo's file name. Only the categories that are used need to be known."""
    file = _File.model_validate(fields)
    images = {image.id: image for image in file.images}
    categories = {category.id: category.name for category in file.categories}
    shapes = defaultdict(list)
    for entry in file.annotations:
        if entry.image_id not in images or entry.category_id not in categories:
            raise OrchardError(
                f"it lists no image {entry.image_id} or no category {entry.category_id}; export it again"
            )
        class_id = names.class_of(categories[entry.category_id])
        shapes[entry.image_id].append(_shape(entry, class_id, images[entry.image_id]))
    source = str(file.info.get("description")) if isinstance(file.info, dict) else None
    return {
        image.file_name: Annotation(path, (image.width, image.height), shapes[image.id], source)
        for image in file.images
    }


def _shape(entry: _Object, class_id: int, image: _Image) -> Shape:
    if isinstance(entry.segmentation, _Runs):
        return Shape(class_id, pixels=_checked(entry.segmentation, image), is_crowd=entry.iscrowd)
    polygons = entry.segmentation or []
    if any(len(polygon) % 2 for polygon in polygons):
        raise OrchardError(f"an outline on {image.file_name} has an x without a y; export it again")
    outlines = [np.reshape(polygon, (-1, 2)) for polygon in polygons if len(polygon) >= 6]
    if outlines:
        return Shape(class_id, outlines, is_crowd=entry.iscrowd)
    if not entry.bbox:
        raise OrchardError(f"a label on {image.file_name} has neither outline nor box; export it again")
    x, y, width, height = entry.bbox
    return Shape(class_id, [rectangle(x, y, x + width, y + height)], only_a_box=True, is_crowd=entry.iscrowd)


def _checked(area: _Runs, image: _Image) -> Any:
    """pycocotools takes on trust that the runs fill the photo."""
    counts = _unpacked(area.counts) if isinstance(area.counts, str) else area.counts
    fills_the_photo = sum(counts) == image.width * image.height and min(counts) >= 0
    if area.size != (image.height, image.width) or not fills_the_photo:
        raise OrchardError(f"a mask on {image.file_name} is not {image.width}×{image.height}; export it again")
    pixels: Any = {"size": list(area.size), "counts": counts}
    return rle.frPyObjects(pixels, image.height, image.width)


def _unpacked(text: str) -> list[int]:
    """Five bits a character, lowest first, with a sign. From the fourth on, a run is relative to the last but one."""
    counts: list[int] = []
    for number in re.findall("[P-o]{0,7}[0-O]", text):  # a character from P on says that more follow
        value = 0
        for place, character in enumerate(number):
            bits = (ord(character) - ord("0")) & 0b11111
            value += bits << (5 * place)
        is_negative = number[-1] >= "@"
        if is_negative:
            value -= 1 << (5 * len(number))
        if len(counts) > 2:
            value += counts[-2]
        counts.append(value)
    return counts
