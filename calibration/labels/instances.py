"""Pictures that give each single thing a value or colour of its own, beside the masks of classes."""

from pathlib import Path

import numpy as np
from scipy.ndimage import find_objects

from calibration.labels.mask_pictures import read_mask_picture
from calibration.labels.photos import Labels, is_counted_singly
from edge.arrays import Array
from edge.errors import OrchardError
from edge.vision.classes import ClassTable
from edge.vision.scaling import size_of

MAX_INSTANCES = 10_000


def with_instances(mask: Array, path: Path, table: ClassTable) -> Labels:
    """A thing has the class that most of its pixels have in the mask."""
    picture = read_mask_picture(path)
    picture.check_size(size_of(mask))
    values = sorted({0, *picture.distinct()})
    if len(values) > MAX_INSTANCES:
        raise OrchardError(f"{path} is over the limit of {MAX_INSTANCES} things; is it a photo?")
    numbered = np.searchsorted(values, picture.values).astype(np.uint16)

    instances = np.zeros_like(numbered)
    boxes, box_classes = [], []
    for number, (rows, columns) in enumerate(find_objects(numbered), 1):
        pixels = numbered[rows, columns] == number
        class_id = int(np.bincount(mask[rows, columns][pixels]).argmax())
        if is_counted_singly(class_id, table):
            boxes.append((columns.start, rows.start, columns.stop, rows.stop))
            box_classes.append(class_id)
            instances[rows, columns][pixels] = len(boxes)
    return Labels.of(mask, boxes, box_classes, instances)
