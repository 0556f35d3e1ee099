"""COCO's JSON, one file for many photos."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Raw, Struct
from msgspec.json import Decoder

from calibration.labels.annotation import Annotation, FindPhoto, Shape, rectangle
from calibration.labels.patches import Patch, from_runs
from edge.errors import OrchardError
from edge.vision.class_names import ClassNames

_Side = Annotated[int, Meta(ge=0, lt=2**16)]
_RunLength = Annotated[int, Meta(ge=0, lt=2**32)]


class _Runs(Struct):
    size: tuple[_Side, _Side]
    counts: str | list[_RunLength]


class _Entry(Struct, gc=False):
    """What is read of every annotation. The rest is read only if its photo is there."""

    image_id: int | str
    category_id: int | str
    iscrowd: bool | None = False


class _Geometry(Struct):
    segmentation: list[list[float]] | _Runs | None = None
    bbox: list[float] | None = None
    attributes: Any = None
    """CVAT writes them."""


class _Image(Struct, gc=False):
    id: int | str
    file_name: str
    width: _Side | None = None
    height: _Side | None = None


class _Category(Struct):
    id: int | str
    name: str


class _File(Struct):
    images: list[_Image]
    annotations: list[Raw]
    categories: list[_Category]
    info: Any = None


_FILE = Decoder(_File, strict=False)
_ENTRY = Decoder(_Entry, strict=False)
_GEOMETRY = Decoder(_Geometry, strict=False)


def coco_annotations(path: Path, content: memoryview, names: ClassNames, find: FindPhoto) -> dict[str, Annotation]:
    """By the key of each photo. Only the categories that are used need to be known."""
    file = _FILE.decode(content)
    subset = re.sub(r"^(instances|annotations)[_-]", "", path.stem)
    keys = {image.id: find(image.file_name, subset) for image in file.images}
    categories = {category.id: category.name for category in file.categories}

    entries = defaultdict(list)
    crowd_counts: Counter[tuple[int | str, int | str]] = Counter()
    for raw in file.annotations:
        entry = _ENTRY.decode(raw)
        if entry.image_id not in keys or entry.category_id not in categories:
            raise OrchardError(
                f"it lists no image {entry.image_id} or no category {entry.category_id}; export it again"
            )
        if entry.iscrowd:
            crowd_counts[entry.image_id, entry.category_id] += 1
        if keys[entry.image_id]:
            entries[entry.image_id].append((entry, raw))

    # COCO has one crowd at most for a class in a photo. Brush tools set the flag on every single thing.
    has_real_crowds = max(crowd_counts.values(), default=0) == 1
    used_categories = {entry.category_id for on_photo in entries.values() for entry, _ in on_photo}
    class_ids = {number: names.class_of(name) for number, name in categories.items() if number in used_categories}
    source = str(file.info.get("description")) if isinstance(file.info, dict) else None
    annotations = {}
    for image in file.images:
        key = keys[image.id]
        if key:
            on_photo = entries.pop(image.id, [])
            shapes = [_shape(entry, raw, image, class_ids, has_real_crowds) for entry, raw in on_photo]
            size = (image.width, image.height) if image.width and image.height else None
            annotations[key] = Annotation(path, "COCO", shapes, size, source=source, subset=subset)
    return annotations


def _shape(entry: _Entry, raw: Raw, image: _Image, class_ids: Mapping[int | str, int], has_real_crowds: bool) -> Shape:
    geometry = _GEOMETRY.decode(raw)
    class_id = class_ids[entry.category_id]
    is_crowd = bool(entry.iscrowd)
    if isinstance(geometry.segmentation, _Runs):
        if geometry.segmentation.size != (image.height, image.width) or not (image.height and image.width):
            raise OrchardError(f"a mask on {image.file_name} is not {image.width}×{image.height}; export it again")
        counts = geometry.segmentation.counts
        decode = partial(_patch, counts if isinstance(counts, str) else np.array(counts), image.width, image.height)
        return Shape(class_id, decode=decode, is_crowd=is_crowd and has_real_crowds and geometry.attributes is None)
    polygons = geometry.segmentation or []
    if any(len(polygon) % 2 for polygon in polygons):
        raise OrchardError(f"an outline on {image.file_name} has an x without a y; export it again")
    outlines = [np.array(polygon).reshape(-1, 2) for polygon in polygons if len(polygon) >= 6]
    if outlines:
        return Shape(class_id, outlines, is_crowd=is_crowd)
    if geometry.bbox is None or len(geometry.bbox) != 4:
        raise OrchardError(f"a label on {image.file_name} has neither outline nor box; export it again")
    x, y, width, height = geometry.bbox
    return Shape(class_id, [rectangle(x, y, x + width, y + height)], only_a_box=True, is_crowd=is_crowd)


def _patch(counts: Any, width: int, height: int) -> Patch:
    """The runs go down each column in turn."""
    runs = _unpacked(counts) if isinstance(counts, str) else counts
    left, columns = from_runs(runs, height, width)
    return Patch(left, 0, columns.T)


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
