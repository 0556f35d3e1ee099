"""Reading and writing still pictures. Every photo enters the product here."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import cv2
import numpy as np
import pi_heif
from PIL import Image as Pillow
from PIL import ImageFile, ImageOps, UnidentifiedImageError

from edge.arrays import Array, Image
from edge.atomic import write_atomically
from edge.errors import OrchardError

PHOTO_ENDINGS = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp", ".heic", ".heif", ".hif"}
)
MAX_PIXELS, MAX_BYTES = 120_000_000, 500_000_000
_SHADES_OF_A_PHOTO = 64
_BRIGHTEST_OF_14_BITS = 2**14 >> 8
_END_OF_JPEG = b"\xff\xd9"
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
        if isinstance(file, Path) and file.stat().st_size > MAX_BYTES:
            raise OrchardError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB for a photo; save it as JPEG")
        with Pillow.open(file, formats=_FORMATS) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise OrchardError(too_large)
            width, height = picture.size
            if least_pixels:
                scale = min(1, math.sqrt(least_pixels / (width * height)))
                picture.draft(None, (math.ceil(width * scale), math.ceil(height * scale)))
            if picture.format in ("JPEG", "MPO") and _is_cut_jpeg(picture):
                raise OrchardError(f"{path} is broken: its lower part is missing; copy it again")
            stored = picture.size
            ImageOps.exif_transpose(picture, in_place=True)
            yield picture, (width, height) if picture.size == stored else (height, width)
    except Pillow.DecompressionBombError as error:
        raise OrchardError(too_large) from error
    except UnidentifiedImageError as error:
        raise OrchardError(f"{path} is broken, or not one of {', '.join(_FORMATS)}; copy it again") from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise OrchardError(f"{path} is broken or unreadable ({str(error).strip()}); copy it again") from error


def _is_cut_jpeg(picture: ImageFile.ImageFile) -> bool:
    """Two kinds decode without complaint: one that a power cut filled with zeros, and one that a rescue tool closed."""
    file = picture.fp
    assert file
    start = file.tell()
    file.seek(-8, os.SEEK_END)
    if not any(file.read()) and file.seek(start) and _END_OF_JPEG not in file.read():
        return True
    first, last = (np.asarray(picture.crop((0, y, picture.width, y + 1))) for y in (0, picture.height - 1))
    return bool((last == 128).all() and (first != 128).any())  # what is missing comes out mid-grey


def read_photo(path: Path) -> Image:
    return read_reduced(path, None)[0]


def read_reduced(
    file: Path | IO[bytes], least_pixels: int | None, name: str | None = None, *, may_be_grey: bool = False
) -> tuple[Image, tuple[int, int]]:
    """The photo, perhaps at a smaller size but with that many pixels or more, and its full upright size."""
    with open_upright(file, least_pixels, name) as (picture, size):
        has_one_channel = picture.mode != "P" and Pillow.getmodebase(picture.mode) == "L"
        may_have_16_bits = picture.format in ("PNG", "TIFF")
        if picture.mode.startswith("I"):  # Pillow would clip 16 bits of grey, not scale them
            picture = Pillow.fromarray(_in_8_bits(np.asarray(picture)))
        rgb = np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB"))
        if may_have_16_bits and rgb.max() < _BRIGHTEST_OF_14_BITS:
            rgb = _with_low_bits(file, rgb, name or file)
    if not may_be_grey and (has_one_channel or _is_a_grey_photo(rgb)):
        raise OrchardError(f"{name or file} is a grey photo; the models need colour")
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), size


def _with_low_bits(file: Path | IO[bytes], rgb: Array, name: object) -> Array:
    """Of 16 bits of colour Pillow keeps the upper 8, which a machine-vision camera leaves almost empty."""
    if isinstance(file, Path):
        content = file.read_bytes()
    else:
        file.seek(0)
        content = file.read()
    deep = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    if deep is None or deep.dtype != np.uint16:
        return rgb
    deep_rgb: Array = deep[..., ::-1]
    if not np.array_equal(deep_rgb >> 8, rgb):  # the two libraries disagree on some rare layouts
        raise OrchardError(f"{name} uses only some of its 16 bits, and is stored in a rare way; save it with 8 bits")
    return _in_8_bits(deep_rgb)


def _in_8_bits(deep: Array) -> Array:
    """Files seldom say how many of their 16 bits the camera used, so the brightest value has to tell."""
    brightest = int(deep.max())
    bits = next((bits for bits in (8, 10, 12, 14) if brightest < 2**bits), 16)
    was_stretched_from_8_bits = bits < 16 and not (deep % 257).any()  # and is merely dark
    return (deep >> (8 if was_stretched_from_8_bits else bits - 8)).astype(np.uint8)


def _is_a_grey_photo(rgb: Array) -> bool:
    """A black or blank frame is not: it merely shows nothing."""
    sample = rgb[:: len(rgb) // 32 + 1, :: rgb.shape[1] // 32 + 1]
    return all((part == part[..., :1]).all() for part in (sample, rgb)) and len(np.unique(sample)) > _SHADES_OF_A_PHOTO


def write_picture(path: Path, picture: Array) -> None:
    write_atomically(path, cv2.imencode(path.suffix, picture)[1].tobytes())


def jpeg_bytes(picture: Image, quality: int = 85) -> bytes:
    return cv2.imencode(".jpg", picture, (cv2.IMWRITE_JPEG_QUALITY, quality))[1].tobytes()
