"""YOLO's text, one file for each photo, with the names of its classes in another.

A line is a class and some numbers, and does not say what they are: a box, an outline, a turned box, or a box with
keypoints, perhaps with a confidence or a track's number at the end. Only the whole set of lines can tell.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from calibration.labels.annotation import Annotation, Shape, rectangle
from calibration.labels.class_lists import ClassList, ClassLists
from calibration.labels.text import read_lines
from edge.arrays import Array
from edge.errors import OrchardError, naming
from edge.vision.class_names import ClassNames

_ROUNDING = 1e-3


@dataclass(frozen=True, eq=False, slots=True)
class _Line:
    number: int
    values: Array


def yolo_annotations(
    paths: Mapping[str, Path], class_lists: ClassLists, names: ClassNames, note: Callable[[str], None]
) -> dict[str, Annotation]:
    if not paths:
        return {}
    lines = {}
    for key, path in paths.items():
        with naming(path):
            lines[key] = [_parsed(line) for line in read_lines(path)]
    all_values = [line.values for on_photo in lines.values() for line in on_photo]
    first_path = next(iter(paths.values()))
    first_list = class_lists.for_yolo(first_path)

    has_keypoints = first_list is not None and first_list.has_keypoints
    if has_keypoints:
        note(f"{first_path.parent} holds YOLO pose labels. Their boxes are read, and their keypoints are left out.")
    elif _look_like_poses(all_values):
        raise OrchardError(
            f"{first_path.parent} seems to hold YOLO pose labels, each a box and keypoints; "
            "add their kpt_shape to data.yaml to use the boxes, or export boxes or outlines"
        )
    have_confidence = all(len(values) % 2 for values in all_values)
    are_turned_boxes = _are_turned_boxes(all_values)

    annotations = {}
    for key, path in paths.items():
        class_list = class_lists.for_yolo(path)
        shapes = []
        with naming(path):
            for line in lines[key]:
                class_id = _class_of(line.number, class_list, names)
                values = line.values[:4] if has_keypoints else _without_extra(line.values, have_confidence)
                shapes.append(_shape(class_id, values.reshape(-1, 2), are_turned_boxes))
        source = class_list.source if class_list else None
        annotations[key] = Annotation(path, "YOLO", shapes, is_in_shares=True, source=source)
    return annotations


def _parsed(line: str) -> _Line:
    try:
        number, *values = map(float, line.split())
        if len(values) < 4 or not number.is_integer() or not math.isfinite(sum(values)):
            raise ValueError(line)
    except ValueError as error:
        raise OrchardError(f"{line[:40]!r} is not a class number and pairs of x and y; export it again") from error
    return _Line(int(number), np.array(values))


def _class_of(number: int, class_list: ClassList | None, names: ClassNames) -> int:
    given = names.given(str(number))
    if given is not None:
        return given
    if class_list is None or number not in class_list.names:
        raise OrchardError(f"class {number} has no name; add data.yaml, or say what it is with --class {number}=CLASS")
    return names.class_of(class_list.names[number])


def _without_extra(values: Array, have_confidence: bool) -> Array:
    """Ultralytics can end every line with a confidence, and CVAT ends some with the number of a track."""
    if len(values) % 2 == 0:
        return values
    if not (have_confidence or values[-1].is_integer()):
        raise OrchardError("one of its lines has an x without a y; export it again")
    return values[:-1]


def _shape(class_id: int, points: Array, is_turned_box: bool) -> Shape:
    if len(points) > 2:
        return Shape(class_id, [points], only_a_box=is_turned_box)
    centre, size = points
    top_left = centre - size / 2
    bottom_right = centre + size / 2
    return Shape(class_id, [rectangle(*top_left, *bottom_right)], only_a_box=True)


def _are_turned_boxes(all_values: Sequence[Array]) -> bool:
    """Every shape is a parallelogram, as a turned box is in shares of unequal sides, and some are turned."""
    if not all_values or any(len(values) not in (8, 9) for values in all_values):
        return False
    corners = np.array([values[:8] for values in all_values]).reshape(-1, 4, 2)
    first_side = corners[:, 1] - corners[:, 0]
    opposite_side = corners[:, 2] - corners[:, 3]
    is_parallelogram = np.abs(first_side - opposite_side).max(axis=1) < _ROUNDING
    is_turned = np.abs(first_side).min(axis=1) > _ROUNDING
    return bool(is_parallelogram.all() and is_turned.any())


def _look_like_poses(all_values: Sequence[Array]) -> bool:
    """Poses all have one length. After the box, each keypoint is x, y, and perhaps a visibility of 0, 1 or 2."""
    lengths = {len(values) for values in all_values}
    if len(lengths) != 1 or min(lengths) < 6:
        return False
    table = np.array(all_values)
    centres, sizes, rest = table[:, :2], table[:, 2:4], table[:, 4:]
    if rest.shape[1] % 3 == 0 and np.isin(rest[:, 2::3], (0, 1, 2)).all():
        return True

    # In an outline, what would be the box's size is a point like the others, and lies among them.
    reach = 0.55 * sizes
    size_is_no_point = (np.abs(sizes - centres) > reach).any(axis=1)
    for values_a_keypoint in (2, 3):
        if rest.shape[1] % values_a_keypoint == 0:
            keypoints = rest.reshape(len(rest), -1, values_a_keypoint)[..., :2]
            is_in_box = (np.abs(keypoints - centres[:, None]) <= reach[:, None]).all(axis=2)
            is_missing = (keypoints == 0).all(axis=2)
            is_pose = (is_in_box | is_missing).all(axis=1) & size_is_no_point
            if is_pose.mean() >= 0.5:
                return True
    return False
