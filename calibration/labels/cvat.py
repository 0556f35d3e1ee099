"""CVAT's own XML, one file for many photos."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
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
_EXPORT_FOR_IMAGES = 'its tracks are not through one video; export it as "CVAT for images"'


def cvat_annotations(
    path: Path, elements: Iterable[Element], names: ClassNames, find: FindPhoto
) -> dict[str, Annotation]:
    """By the key of each photo. The elements come as each one closes, and are emptied once they are read."""
    annotations = {}
    video_size = None
    by_frame = defaultdict(list)
    for element in elements:
        if element.tag == "original_size":
            video_size = int(element.findtext("width", "")), int(element.findtext("height", ""))
        elif element.tag == "track":
            for shape in _visible_shapes(element):
                by_frame[int(shape.attrib["frame"])].append(shape)
        elif element.tag == "image" and "name" in element.attrib:
            subset = element.get("subset", path.stem)
            key = find(element.attrib["name"], subset)
            if key:
                size = int(element.attrib["width"]), int(element.attrib["height"])
                annotations[key] = Annotation(path, "CVAT", _shapes(element, size, names), size, subset=subset)
            element.clear()

    for frame, shapes in by_frame.items():
        if video_size is None:
            raise OrchardError(_EXPORT_FOR_IMAGES)
        key = find(f"frame_{frame:06}", "")
        if key:
            annotations[key] = Annotation(path, "CVAT", _shapes(shapes, video_size, names), video_size)
    return annotations


def _visible_shapes(track: Element) -> Iterator[Element]:
    """A track through a video has a shape for each frame, and one label for them all."""
    if "task_id" in track.attrib:  # a project numbers its frames on from video to video
        raise OrchardError(_EXPORT_FOR_IMAGES)
    for shape in track:
        if shape.tag in _WITH_AREA and shape.get("outside") != "1":
            shape.set("label", track.attrib["label"])
            yield shape


def _shapes(elements: Iterable[Element], size: tuple[int, int], names: ClassNames) -> list[Shape]:
    drawn = [element for element in elements if element.tag in _WITH_AREA]
    drawn.sort(key=lambda element: int(element.get("z_order", 0)))
    return [_shape(element, size, names) for element in drawn]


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
