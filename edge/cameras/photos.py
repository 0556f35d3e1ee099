"""Reading and writing still pictures. Every photo enters the product here."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import cv2
import numpy as np
import pi_heif
from PIL import Image as Pillow
from PIL import ImageOps, UnidentifiedImageError

from edge.arrays import Array, Image
from edge.atomic import write_atomically
from edge.errors import OrchardError

PHOTO_ENDINGS = frozenset({".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".bmp", ".heic", ".heif"})
MAX_PIXELS = 80_000_000
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "HEIF")

pi_heif.register_heif_opener()


@contextmanager
def open_upright(
    file: Path | IO[bytes], least_pixels: int | None = None, name: str | None = None
) -> Iterator[tuple[Pillow.Image, tuple[int, int]]]:
    """The picture as a viewer shows it, and its full size. Any failure becomes one error that names the file.

    With `least_pixels`, a large JPEG is decoded at a fraction of its size, which is several times quicker.
    """
    path = name or file
    too_large = f"{path} is over the limit of {MAX_PIXELS // 10**6} megapixels; scale it down"
    try:
        with Pillow.open(file, formats=_FORMATS) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise OrchardError(too_large)
            width, height = picture.size
            if least_pixels:
                scale = min(1, math.sqrt(least_pixels / (width * height)))
                picture.draft(None, (math.ceil(width * scale), math.ceil(height * scale)))
            stored = picture.size
            ImageOps.exif_transpose(picture, in_place=True)
            yield picture, (width, height) if picture.size == stored else (height, width)
    except Pillow.DecompressionBombError as error:
        raise OrchardError(too_large) from error
    except UnidentifiedImageError as error:
        raise OrchardError(f"{path} is broken, or not one of {', '.join(_FORMATS)}; copy it again") from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise OrchardError(f"{path} cannot be read ({str(error).strip()}); copy it again") from error


def read_photo(path: Path) -> Image:
    return read_reduced(path, None)[0]


def read_reduced(
    file: Path | IO[bytes], least_pixels: int | None, name: str | None = None
) -> tuple[Image, tuple[int, int]]:
    """The photo, perhaps at a smaller size but with that many pixels or more, and its full upright size."""
    with open_upright(file, least_pixels, name) as (picture, size):
        if picture.mode != "P" and Pillow.getmodebase(picture.mode) == "L":
            raise OrchardError(f"{name or file} is a grey photo; the models need colour")
        rgb = np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB"))
        return cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), size


def write_picture(path: Path, picture: Array) -> None:
    write_atomically(path, cv2.imencode(path.suffix, picture)[1].tobytes())
