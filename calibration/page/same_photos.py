"""Recognises a photo that is there already, even if it has been renamed, scaled or saved again.

A model that is scored on a copy of a photo that it learnt seems better than it is.
"""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import cv2

from edge.arrays import Image
from edge.errors import OrchardError
from edge.media.photos import read_reduced

_THUMBNAIL = 48, 36
_DECODED_PIXELS = 320 * 240
_MOST_DIFFERENCE = 16  # of 255, in any one pixel of the thumbnails
_MOST_MEAN_DIFFERENCE = 2.5


def same_photo(frame: Image, photos: dict[str, Path]) -> str | None:
    """The stem of the one that shows the same as this frame."""
    thumbnail = _thumbnail(frame)
    for stem, path in photos.items():
        with suppress(OrchardError):  # a broken photo is named when it is opened
            difference = cv2.absdiff(thumbnail, _thumbnail_of_file(path, path.stat().st_mtime_ns))
            if difference.max() <= _MOST_DIFFERENCE and difference.mean() <= _MOST_MEAN_DIFFERENCE:
                return stem
    return None


def _thumbnail(frame: Image) -> Image:
    return cv2.resize(frame, _THUMBNAIL, interpolation=cv2.INTER_AREA)


@lru_cache(maxsize=1000)
def _thumbnail_of_file(path: Path, _modified_ns: int) -> Image:
    frame, _ = read_reduced(path, _DECODED_PIXELS)
    return _thumbnail(frame)
