"""The photos to learn from: at the working size, checked, and with what their labels lack put into words."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import cv2
import numpy as np

from calibration.fitting.box_labels import rough_mask, with_room_in_mask
from calibration.labels.photos import Boxes, LabelledPhoto, TrainingPhoto
from edge.arrays import Array
from edge.errors import OrchardError
from edge.vision.classes import FRUIT, OTHER, TRUNK, UNLABELLED, ClassTable, Role
from edge.vision.exposure import exposure_fault
from edge.vision.scaling import resize_labels, size_of, to_working_size

MAX_PHOTOS = 2000
MAX_CLASSES = 32
_LEAST_PLANT_PIXELS = 100
_STROKES_ABOVE = 0.6  # unlabelled share of a photo
_ENOUGH_PIXELS = 1000  # of a class, at the working size: a few strokes of a finger
_ENOUGH_BOXES = 20
_LEAST_BOX_PX = 6
_MOST_UNBOXED = 1 / 3  # of the photos


def training_photos(
    labelled: Iterable[LabelledPhoto], table: ClassTable, say: Callable[[str], None]
) -> list[TrainingPhoto]:
    """Those with any label. Refuses a set that would make a bad model."""
    photos = [_at_working_size(photo) for photo in labelled if photo.mask is not None or photo.boxes is not None]
    photos = _without_unboxed(photos, say)
    # In a photo with boxes alone, the rest may be of any class that only the other photos' masks have.
    only_drawn = set(classes_in(photos)) - boxed_classes(photos) - {OTHER}
    photos = [_with_boxes_in_mask(photo, UNLABELLED if only_drawn else OTHER) for photo in photos]
    photos = [photo for photo in photos if (photo.mask != UNLABELLED).any()]

    faults = []
    for photo in photos:
        fault = _exposure_fault(photo)
        if fault:
            faults.append(f"{photo.name} ({fault})")
    if faults:
        raise OrchardError(f"too dark or glaring to learn from: {', '.join(faults)}; retake or remove them")
    present = classes_in(photos)
    if len(present) < 2:
        found = f"only the class {table[present[0]].name!r}" if present else "nothing"
        ids = ", ".join(f"{one.id} {one.name}" for one in table)
        raise OrchardError(f"the labels hold {found}; label two classes or more ({ids}; 255 unlabelled)")
    if len(present) > MAX_CLASSES:
        raise OrchardError(
            f"the labels hold {len(present)} classes; join some with --class, to keep to the limit of {MAX_CLASSES}"
        )
    return photos


def _at_working_size(photo: LabelledPhoto) -> TrainingPhoto:
    frame = to_working_size(photo.frame)
    size = size_of(frame)
    drawn = None if photo.mask is None else resize_labels(photo.mask, size)
    blank = np.full(frame.shape[:2], UNLABELLED, np.uint8)
    if photo.boxes is None:
        return TrainingPhoto(photo.name, frame, blank if drawn is None else drawn)
    scale = np.divide(size, photo.full_size or size_of(photo.frame))
    corners = (photo.boxes * np.tile(scale, 2)).clip(0, np.tile(size, 2))
    classes = np.full(len(corners), FRUIT, np.uint8) if photo.box_classes is None else photo.box_classes
    is_kept = (corners[:, 2:] > corners[:, :2]).all(axis=1) & (classes != OTHER)
    boxes = with_room_in_mask(Boxes(corners[is_kept], classes[is_kept], drawn))
    return TrainingPhoto(photo.name, frame, blank if boxes.drawn_mask is None else boxes.drawn_mask, boxes)


def _without_unboxed(photos: list[TrainingPhoto], say: Callable[[str], None]) -> list[TrainingPhoto]:
    """A few photos without any box show what is not fruit. Many are more likely photos that nobody has labelled."""
    kept = [photo for photo in photos if not photo.boxes or len(photo.boxes.corners) or classes_in([photo])]
    unboxed_count = len(photos) - len(kept)
    if unboxed_count <= _MOST_UNBOXED * len(photos):
        return photos
    say(f"{unboxed_count} of {len(photos)} photos have no box, so they are taken as not yet labelled, and left out.")
    return kept


def _with_boxes_in_mask(photo: TrainingPhoto, rest: int) -> TrainingPhoto:
    if photo.boxes is None or (photo.mask != UNLABELLED).all():
        return photo
    return replace(photo, mask=rough_mask(photo.boxes, photo.mask.shape, rest))


def _exposure_fault(photo: TrainingPhoto) -> str | None:
    """The labels show whether it is the plant that is burnt out, or only the sky. An own class may well be white."""
    plant = photo.frame[(photo.mask != OTHER) & (photo.mask <= TRUNK)]
    burnt_out = len(plant) > _LEAST_PLANT_PIXELS and np.median(plant.min(axis=1)) >= 245
    return "glaring" if burnt_out else exposure_fault(photo.frame)


def _pixel_counts(photo: TrainingPhoto) -> Array:
    """By class id, without the unlabelled."""
    return cv2.calcHist([photo.mask], [0], None, [UNLABELLED], [0, UNLABELLED]).ravel()


def classes_in(photos: Sequence[TrainingPhoto]) -> list[int]:
    counts = sum(map(_pixel_counts, photos), np.zeros(UNLABELLED))
    return [int(class_id) for class_id in np.flatnonzero(counts)]


def _box_counts(photos: Sequence[TrainingPhoto]) -> Counter[int]:
    return Counter(int(class_id) for photo in photos if photo.boxes for class_id in photo.boxes.classes)


def boxed_classes(photos: Sequence[TrainingPhoto]) -> set[int]:
    return set(_box_counts(photos)) - {UNLABELLED}


def has_only_strokes(photo: TrainingPhoto) -> bool:
    is_drawn_on = photo.boxes is None or photo.boxes.drawn_mask is not None
    return is_drawn_on and float(np.mean(photo.mask == UNLABELLED)) > _STROKES_ABOVE


def missing_labels(photos: Sequence[TrainingPhoto], table: ClassTable) -> list[str]:
    """What to label before the model's scores can be believed, in sentences."""
    counts = np.array([_pixel_counts(photo) for photo in photos])
    box_counts = _box_counts(photos)
    present = classes_in(photos)
    missing = []
    if len(photos) == 1:
        missing.append("One photo leaves none to test on. Label another to get a score.")
    if not any(table[class_id].role == Role.FRUIT for class_id in present):
        missing.append("No fruit is labelled, so this model finds none. Label some, unless you need no fruit.")
    if OTHER not in present and any(map(has_only_strokes, photos)):
        missing.append("Nothing is labelled as other, so this model takes sky and ground for your classes. Label some.")
    for one in table.own:
        if one.id not in present:
            missing.append(f"Nothing is labelled as {one.name}, so this model does not find it. Label some.")
    for class_id in present:
        name = table[class_id].name
        if counts[:, class_id].sum() < _ENOUGH_PIXELS and box_counts[class_id] < _ENOUGH_BOXES:
            missing.append(f"Too little is labelled as {name} to learn it. Label several more places.")
        elif len(photos) > 1 and np.count_nonzero(counts[:, class_id]) == 1:
            missing.append(f"Only one photo has {name} labelled, so it cannot be tested. Label it in another.")
    if _median_box_px(photos) < _LEAST_BOX_PX:
        missing.append(
            f"Most boxes are under {_LEAST_BOX_PX} pixels across once a photo is scaled to about 400×300, which is too "
            "small to learn well. Take the photos from closer, or cut them into parts."
        )
    return missing


def _median_box_px(photos: Sequence[TrainingPhoto]) -> float:
    """By the longer side. Infinite if there is no box."""
    corners = np.concatenate([np.zeros((0, 4)), *(photo.boxes.corners for photo in photos if photo.boxes)])
    longer_sides = (corners[:, 2:] - corners[:, :2]).max(axis=1)
    return float(np.median(longer_sides)) if len(corners) else np.inf
