"""What was understood of a set of labels, so that a user can see at once if it was misread."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from calibration.labels.folder import LabelledFolder
from calibration.labels.mask_pictures import histogram
from calibration.labels.photos import LabelledPhoto
from edge.errors import OrchardError
from edge.vision.classes import UNLABELLED

_MOST_PHOTOS = 100  # spread over the set; more would only keep the user waiting


@dataclass(frozen=True)
class ClassShare:
    name: str
    called: list[str]
    """The other names that the labels have for it."""
    pixel_share: float | None
    """None if the labels are only boxes."""
    boxes: int
    box_share: float


def class_shares(folder: LabelledFolder) -> list[ClassShare]:
    pixel_shares = np.zeros(256)  # each photo counts alike, whatever its size
    box_counts: Counter[int] = Counter()
    for photo in _sample(folder):
        if photo.mask is not None:
            pixel_shares += histogram(photo.mask) / photo.mask.size
        if photo.box_classes is not None:
            box_counts.update(photo.box_classes.tolist())

    shares = []
    for class_id in sorted({*np.flatnonzero(pixel_shares).tolist(), *box_counts}):
        name = "unlabelled" if class_id == UNLABELLED else folder.class_table[class_id].name
        called = [other for other in folder.names_used(class_id) if other.casefold() != name.casefold()]
        pixel_share = pixel_shares[class_id] / pixel_shares.sum() if pixel_shares.any() else None
        box_share = box_counts[class_id] / max(box_counts.total(), 1)
        shares.append(ClassShare(name, called, pixel_share, box_counts[class_id], box_share))
    return shares


def _sample(folder: LabelledFolder) -> Iterator[LabelledPhoto]:
    """A broken photo is named later, in its turn. If none can be read, they have one cause, which is named once."""
    indices = np.linspace(0, len(folder) - 1, min(len(folder), _MOST_PHOTOS)).round().astype(int)
    problems = []
    for index in indices.tolist():
        try:
            photo = folder.read(index, least_pixels=1)
        except OrchardError as problem:
            problems.append(str(problem))
        else:
            yield photo
    if len(problems) == len(indices):
        raise OrchardError(problems[0])


def summary_lines(folder: LabelledFolder) -> list[str]:
    shares = class_shares(folder)
    lines = [f"Read {_photos(len(folder))}, labelled by {' and '.join(folder.formats)}.{_of_splits(folder)}"]
    if len(folder) > _MOST_PHOTOS:
        lines.append(f"In {_MOST_PHOTOS} of them:")
    titles = [f"{share.name} ({', '.join(share.called[:5])})" if share.called else share.name for share in shares]
    width = max(map(len, titles), default=0)
    for title, share in zip(titles, shares, strict=True):
        lines.append(f"  {title:{width}}  {_figures(share)}")
    return lines if shares else [*lines, "  The labels hold no box at all."]


def _photos(count: int) -> str:
    return "1 photo" if count == 1 else f"{count} photos"


def _of_splits(folder: LabelledFolder) -> str:
    if len(folder.split_sizes) == 1:
        [only_split] = folder.split_sizes
        return "" if only_split == "train" else f" All are in the {only_split} split."
    others = " and ".join(f"{count} in {split}" for split, count in folder.split_sizes.items() if split != folder.split)
    if folder.split == "all":
        return f" That is every split: {others}."
    return f" That is the {folder.split} split. Left out: {others}."


def _figures(share: ClassShare) -> str:
    boxes = "1 box" if share.boxes == 1 else f"{share.boxes} boxes"
    if share.pixel_share is None:
        return f"{share.box_share:6.1%} of the boxes, {boxes}"
    pixels = f"{share.pixel_share:6.1%} of the pixels"
    return f"{pixels}, {boxes}" if share.boxes else pixels
