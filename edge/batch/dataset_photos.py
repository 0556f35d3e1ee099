"""The photos of a data set, under images/.

Each is a file of its own and never a link: YOLOv5 rewrites photos that it thinks corrupt, and would do so through one.
"""

from pathlib import Path

import cv2
from PIL import ExifTags
from PIL import Image as Pillow

from edge.errors import OrchardError
from edge.media.photos import jpeg_bytes, read_photo

JPEG_QUALITY = 95
_USUAL_ENDINGS = {".jpg": ("JPEG", "MPO"), ".jpeg": ("JPEG", "MPO"), ".png": ("PNG",)}
_PNG_BIT_DEPTH_AT = 24


def photo_for_dataset(out: Path, photo: Path, stem: str) -> tuple[str, bytes | None]:
    """Its name under images/, and what to write there. A photo that already lies there needs nothing."""
    images = (out / "images").resolve()
    if photo.is_relative_to(images):
        return photo.relative_to(images).as_posix(), None
    ending = photo.suffix if photo.suffix.lower() in _USUAL_ENDINGS else ".jpg"
    content = photo.read_bytes()
    if not _is_read_alike_by_all(photo, content):
        upright = read_photo(photo)
        is_png = ending.lower() == ".png"
        content = cv2.imencode(".png", upright)[1].tobytes() if is_png else jpeg_bytes(upright, JPEG_QUALITY)
    return f"{stem}{ending}", content


def _is_read_alike_by_all(photo: Path, content: bytes) -> bool:
    """Trainers know few formats, and some of them ignore the note that a photo is turned."""
    with Pillow.open(photo) as picture:
        is_usual = picture.format in _USUAL_ENDINGS.get(photo.suffix.lower(), ())
        has_8_bits = picture.format != "PNG" or content[_PNG_BIT_DEPTH_AT] == 8
        is_upright = picture.getexif().get(ExifTags.Base.Orientation, 1) == 1
        return is_usual and has_8_bits and is_upright and picture.mode == "RGB"


def refuse_to_overwrite(place: Path, content: bytes) -> None:
    """For a place that no receipt says we wrote. Replacing a link loses nothing."""
    if place.exists() and not place.is_symlink() and place.read_bytes() != content:
        raise OrchardError(f"{place} is another photo of the same name; remove it, or choose another --out")
