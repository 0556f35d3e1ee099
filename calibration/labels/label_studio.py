"""Label Studio's JSON and JSON-MIN, one file for many photos. Places are in percent of the photo's sides."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import parse_qs, unquote, urlsplit

import msgspec
import numpy as np
from msgspec import Meta, Raw, Struct, field

from calibration.labels.annotation import Annotation, FindPhoto, Shape, ellipse, rectangle, turned
from calibration.labels.patches import Patch
from edge.errors import OrchardError
from edge.media.photos import PHOTO_ENDINGS
from edge.vision.class_names import ClassNames

_Byte = Annotated[int, Meta(ge=0, le=255)]
_HALF_OPAQUE = 128


class _Region(Struct):
    original_width: int
    original_height: int
    x: float = 0
    y: float = 0
    width: float | None = None
    height: float | None = None
    radius_x: float | None = field(name="radiusX", default=None)
    radius_y: float | None = field(name="radiusY", default=None)
    rotation: float = 0
    points: list[tuple[float, float]] = []
    rle: list[_Byte] = []


class _Result(Struct):
    value: dict[str, Any] = {}
    original_width: int | None = None
    original_height: int | None = None


class _Submission(Struct):
    result: list[_Result] = []
    was_cancelled: bool = False
    ground_truth: bool = False


class _Task(Struct):
    data: dict[str, Any]
    annotations: list[_Submission]


def label_studio_annotations(
    path: Path, tasks: Iterable[Raw], names: ClassNames, find: FindPhoto
) -> dict[str, Annotation]:
    """By the key of each photo that somebody has submitted. Any other list of JSON gives nothing."""
    annotations = {}
    for raw in tasks:
        fields = msgspec.json.decode(raw)
        if not isinstance(fields, dict) or not {"annotations", "annotation_id"} & fields.keys():
            continue
        is_full_form = isinstance(fields.get("data"), dict)
        regions = _submitted_regions(fields) if is_full_form else _listed_regions(fields)
        photo = _photo_name(fields["data"] if is_full_form else fields)
        key = find(photo, "") if photo and regions is not None else None
        if key and regions is not None:
            annotations[key] = _annotation(path, regions, names)
    has_shapes = any(annotation.shapes for annotation in annotations.values())
    return annotations if has_shapes else {}


def _submitted_regions(fields: dict[str, Any]) -> list[dict[str, Any]] | None:
    """Of several people's work, that marked as the truth counts, or else the last."""
    task = msgspec.convert(fields, _Task, strict=False)
    submitted = [submission for submission in task.annotations if not submission.was_cancelled]
    if not submitted:
        return None
    chosen = next((submission for submission in submitted if submission.ground_truth), submitted[-1])
    return [
        result.value | {"original_width": result.original_width, "original_height": result.original_height}
        for result in chosen.result
        if result.original_width
    ]


def _listed_regions(fields: dict[str, Any]) -> list[dict[str, Any]] | None:
    """JSON-MIN has a list of regions under the name of each tool."""
    if not fields.get("annotation_id"):
        return None
    lists = [value for value in fields.values() if isinstance(value, list)]
    entries = [entry for listed in lists for entry in listed]
    return [entry for entry in entries if isinstance(entry, dict) and "original_width" in entry]


def _photo_name(data: dict[str, Any]) -> str | None:
    for value in data.values():
        if isinstance(value, str) and not value.startswith("data:"):
            address = urlsplit(value.replace("[", "%5B").replace("]", "%5D"))
            local_files = parse_qs(address.query).get("d")
            name = local_files[0] if local_files else unquote(address.path)
            if Path(name).suffix.lower() in PHOTO_ENDINGS:
                return name
    return None


def _annotation(path: Path, regions: list[dict[str, Any]], names: ClassNames) -> Annotation:
    shapes = []
    size = None
    for fields in regions:
        labels = next((value for name, value in fields.items() if name.endswith("labels") and value), None)
        if not isinstance(labels, list) or "keypointlabels" in fields:
            continue
        region = msgspec.convert(fields, _Region, strict=False)
        size = region.original_width, region.original_height
        shapes.append(_shape(region, names.class_of(str(labels[0]))))
    return Annotation(path, "Label Studio", shapes, size)


def _shape(region: _Region, class_id: int) -> Shape:
    if region.rle:
        decode = partial(_brushed, bytes(region.rle), region.original_width, region.original_height)
        return Shape(class_id, decode=decode)
    to_pixels = np.array([region.original_width, region.original_height]) / 100
    x, y = region.x, region.y
    pivot = to_pixels * (x, y)  # a box turns about its first corner, and an ellipse about its centre
    if len(region.points) >= 3:
        return Shape(class_id, [to_pixels * region.points])
    if region.radius_x is not None and region.radius_y is not None:
        outline = to_pixels * ellipse(x, y, region.radius_x, region.radius_y)
        return Shape(class_id, [turned(outline, region.rotation, pivot)])
    if region.width is not None and region.height is not None:
        outline = to_pixels * rectangle(x, y, x + region.width, y + region.height)
        return Shape(class_id, [turned(outline, region.rotation, pivot)], only_a_box=True)
    raise OrchardError("one of its regions is no box, polygon, ellipse or brush stroke; redraw it as one of those")


class _Bits:
    def __init__(self, packed: bytes) -> None:
        self._bits = f"{int.from_bytes(packed, 'big'):0{8 * len(packed)}b}"
        self._place = 0

    def read(self, count: int) -> int:
        start, self._place = self._place, self._place + count
        if self._place > len(self._bits):
            raise OrchardError("one of its brush strokes is cut short; export it again")
        return int(self._bits[start : self._place], 2)


def _brushed(packed: bytes, width: int, height: int) -> Patch:
    """The bits hold four values a pixel, of which the last is its opacity.

    A header gives the number of values, their size, and four sizes that a block's length can have. Each block then says
    whether it repeats one value, which of the sizes its length has, the length less one, and its value or values.
    """
    bits = _Bits(packed)
    value_count = bits.read(32)
    if value_count != 4 * width * height:
        raise OrchardError(f"one of its brush strokes is not {width}×{height}; export it again")
    value_size = bits.read(5) + 1
    length_sizes = [bits.read(4) + 1 for _ in range(4)]
    covered = np.zeros(width * height, bool)
    place = 0
    while place < value_count:
        is_repeat = bits.read(1)
        length = bits.read(length_sizes[bits.read(2)]) + 1
        for run in [length] if is_repeat else [1] * length:
            if bits.read(value_size) >= _HALF_OPAQUE:
                covered[place // 4 : (place + run) // 4] = True
            place += run
    return Patch(0, 0, covered.reshape(height, width))
