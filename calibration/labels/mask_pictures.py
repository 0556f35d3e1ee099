"""The values in a picture that serves as a mask, before anything is known of their meaning."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image as Pillow

from edge.arrays import Array
from edge.errors import OrchardError
from edge.media.photos import open_upright
from edge.vision.scaling import size_of

_WHITE_IN_16_BITS = 2**16 - 1


def histogram(mask: Array) -> Array:
    """How many pixels have each of the 256 values."""
    return cv2.calcHist([np.ascontiguousarray(mask)], [0], None, [256], [0, 256]).ravel()


@dataclass(frozen=True, eq=False)
class MaskPicture:
    path: Path
    values: Array
    """One number a pixel. A colour is 0xRRGGBB."""
    is_coloured: bool

    def distinct(self) -> list[int]:
        if self.values.dtype == np.uint8:
            return np.flatnonzero(histogram(self.values)).tolist()
        pixels = self.values.ravel()
        run_starts = pixels[1:][pixels[1:] != pixels[:-1]]  # far fewer to sort than all pixels
        return sorted({int(pixels[0]), *np.unique(run_starts).tolist()})

    def has_soft_edges(self) -> bool:
        """Whether most of its values are only blends between others, and fill no patch of 3 by 3 pixels."""
        values = self.values.astype(np.float32)
        is_flat = cv2.morphologyEx(values, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) == 0
        solid_count = len(np.unique(self.values[is_flat]))
        return len(self.distinct()) >= 2 * max(solid_count, 2)

    def check_size(self, size: tuple[int, int]) -> None:
        width, height = size_of(self.values)
        if (width, height) != size:
            raise OrchardError(
                f"{self.path} is {width}×{height} but its upright photo is {size[0]}×{size[1]}; "
                "draw the mask on the photo as a viewer shows it"
            )


def read_mask_picture(path: Path, *, by_colour: bool = False) -> MaskPicture:
    """Unless `by_colour`, a coloured palette is only there to be looked at, and grey in three channels is grey."""
    with open_upright(path) as (picture, _):
        if picture.format in ("JPEG", "MPO"):
            raise OrchardError(f"{path} is a JPEG, which blurs a mask's values; export the masks again, as PNG")
        has_one_channel = picture.mode not in ("RGB", "RGBA", "LA", "1", "P", "CMYK")
        if has_one_channel or (_has_class_indices(picture) and not by_colour):
            return MaskPicture(path, _whole_numbers(np.asarray(picture), path), is_coloured=False)
        channels = np.asarray(picture.convert("RGBA"))
    opacity = channels[..., 3]
    colours = channels.view(">u4")[..., 0] >> 8
    is_painted_layer = opacity.min() == 0 and opacity.max() > 0
    if is_painted_layer and not colours.any():  # black paint on a clear layer
        return MaskPicture(path, opacity, is_coloured=False)
    if is_painted_layer:
        colours[opacity == 0] = 0
    is_grey = bool((colours == (colours & 0xFF) * 0x010101).all())
    if is_grey and not by_colour:
        return MaskPicture(path, colours.astype(np.uint8), is_coloured=False)
    return MaskPicture(path, colours, is_coloured=True)


def _has_class_indices(picture: Pillow.Image) -> bool:
    """A grey palette holds the values itself. And where black is used but is not first, an editor chose the order."""
    if picture.mode != "P":
        return False
    palette = np.reshape(picture.getpalette() or [], (-1, 3))
    is_used = np.array(picture.histogram()[: len(palette)]) > 0
    is_black = ~palette.any(axis=1)
    is_reordered = (is_black & is_used).any() and palette[0].any()
    return bool(np.ptp(palette, axis=1).any() and not is_reordered)


def _whole_numbers(values: Array, path: Path) -> Array:
    if values.dtype == np.uint8:
        return values
    if not np.isfinite(values).all() or (values % 1).any() or values.min() < 0 or values.max() >= 2**24:
        raise OrchardError(f"{path} holds fractions or other values that are no classes; export a segmentation")
    whole = values.astype(np.int32)
    whole[whole == _WHITE_IN_16_BITS] = 255
    return whole
