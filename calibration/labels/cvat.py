"""CVAT's own XML, one file for many photos."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from calibration.labels.annotation import Annotation, FindPhoto, Shape, ellipse, rectangle, turned
from calibration.labels.patches import Patch, from_runs
from edge.arrays import Array
from edge.errors import OrchardError
from edge.vision.class_names import ClassNames

_WITH_AREA = ("box", "polygon", "ellipse", "mask")


def cvat_annotations(
    path: Path, elements: Iterable[Element], names: ClassNames, find: FindPhoto
) -> dict[str, Annotation]:
    """By the key of each photo. The elements come as each one closes, and are emptied once they are read."""
    annotations = {}
    for element in elements:
        if element.tag == "track":
            raise OrchardError('it holds tracks through a video; export it as "CVAT for images"')
        if element.tag != "image" or "name" not in element.attrib:
            continue
        subset = element.get("subset", path.stem)
        key = find(element.attrib["name"], subset)
        if key:
            size = int(element.attrib["width"]), int(element.attrib["height"])
            drawn = [child for child in element if child.tag in _WITH_AREA]
            drawn.sort(key=lambda child: int(child.get("z_order", 0)))
            shapes = [_shape(child, size, names) for child in drawn]
            annotations[key] = Annotation(path, "CVAT", shapes, size, subset=subset)
        element.clear()
    return annotations


def _shape(element: Element, size: tuple[int, int], names: ClassNames) -> Shape:
    def numbers(*attributes: str) -> list[float]:
        return [float(element.attrib[attribute]) for attribute in attributes]

    class_id = names.class_of(element.attrib["label"])
    if element.tag == "mask":
        left, top, width, height = map(int, numbers("left", "top", "width", "height"))
        if not (0 < width <= 2 * size[0] and 0 < height <= 2 * size[1]):
            raise OrchardError("one of its masks does not fit its photo; export it again")
        counts = np.array(element.attrib["rle"].split(","), np.int64)
        return Shape(class_id, decode=partial(_patch, counts, left, top, width, height))
    if element.tag == "polygon":
        points = [point.split(",") for point in element.attrib["points"].split(";")]
        return Shape(class_id, [np.array(points, float).reshape(-1, 2)])
    is_box = element.tag == "box"
    outline = rectangle(*numbers("xtl", "ytl", "xbr", "ybr")) if is_box else ellipse(*numbers("cx", "cy", "rx", "ry"))
    clockwise_deg = float(element.get("rotation", 0))
    return Shape(class_id, [turned(outline, clockwise_deg, outline.mean(axis=0))], only_a_box=is_box)


def _patch(counts: Array, left: int, top: int, width: int, height: int) -> Patch:
    """The runs go along each row of the mask's own box."""
    first_row, rows = from_runs(counts, width, height)
    return Patch(left, top + first_row, rows)
