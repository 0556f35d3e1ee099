"""Finds one leaf on a plain background, and sets it upright at a standard size."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from edge.arrays import Array, Image
from edge.errors import OrchardError
from edge.vision.scaling import fitted_size, resize_frame, size_of

_SEARCH_SIDE = 640
_FIT_SIDE = 24
_LEAST_CONTRAST = 10  # in 8-bit Lab
_LEAST_AREA_PX = 100
READ_PIXELS = 1_000_000
"""A photo of a leaf need not be decoded any larger."""
_NO_LEAF = "no leaf stands out; photograph one leaf on a plain background of another colour"
_LEAST_SHARE = 0.002  # of the photo
_BLADE_LENGTH = 168  # pixels, after scaling
_MARGIN = 6


@dataclass(frozen=True, eq=False)
class Leaf:
    """Its long axis is upright, though which end is up is not known."""

    picture: Image
    blade: Array
    outline: Array
    """The blade's margin, to a fraction of a pixel, as x + iy."""
    stalk: float
    """How far the stalk reaches from the blade, in blade lengths."""


def _background(lab: Array) -> Array:
    """A smooth surface through the background, which allows for uneven light. The fit starts from the border."""
    small = cv2.resize(lab, (_FIT_SIDE, _FIT_SIDE), interpolation=cv2.INTER_NEAREST_EXACT).reshape(-1, 3).astype(float)
    y, x = (axis.ravel() for axis in np.indices((_FIT_SIDE, _FIT_SIDE)) / (_FIT_SIDE - 1) * 2 - 1)
    terms = np.column_stack([np.ones_like(x), x, y, x * x, y * y, x * y])
    border = np.maximum(np.abs(x), np.abs(y)) > 0.99
    misfit = np.abs(small - np.median(small[border], axis=0)).sum(axis=1)
    plain = border & (misfit <= np.quantile(misfit[border], 0.7))
    for _ in range(3):
        used = terms[plain]
        surface = terms @ np.linalg.solve(used.T @ used + np.diag([1e-9, 0.05, 0.05, 1, 1, 1]), used.T @ small[plain])
        misfit = np.abs(small - surface).sum(axis=1)
        plain = misfit <= 3 * np.median(misfit[border]) + 5
    background: Array = cv2.resize(
        surface.reshape(_FIT_SIDE, _FIT_SIDE, 3).clip(0, 255).astype(np.uint8), lab.shape[1::-1]
    )
    return background


def _largest(mask: Array) -> Array | None:
    outlines = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    return max(outlines, key=cv2.contourArea, default=None)


def _filled(outline: Array, like: Array) -> Array:
    return cv2.drawContours(np.zeros_like(like), [outline], 0, (255,), -1)


def _blade_of(whole: Array, like: Array) -> tuple[Array, float]:
    """What lies near the thick parts, which keeps the teeth and drops the stalk; and how far the stalk reaches."""
    solid = _filled(whole, like)
    depth = cv2.distanceTransform(solid, cv2.DIST_L2, 3)
    thick = min(0.017 * math.sqrt(cv2.contourArea(whole)) + 1, 0.5 * float(depth.max()))
    parts = cv2.findContours((depth > thick).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    largest = max(map(cv2.contourArea, parts))
    parts = [part for part in parts if cv2.contourArea(part) >= 0.02 * largest]  # not the stalk's swollen foot
    from_thick = cv2.distanceTransform(cv2.drawContours(np.ones_like(like), parts, -1, (0,), -1), cv2.DIST_L2, 3)
    reach = (from_thick < 3.5 * thick).view(np.uint8) * np.uint8(255)
    if len(parts) > 1:  # leaflets, which only the stalk holds together
        reach |= _filled(cv2.convexHull(np.concatenate(parts)), like)
    x, y = whole.reshape(-1, 2).T
    return solid & reach, float(from_thick[y, x].max())


def _upright(blade: Array) -> tuple[Array, tuple[int, int], float]:
    """The warp that stands the blade up at the standard length, the size that it then needs, and its scale."""
    moments = cv2.moments(blade, binaryImage=True)
    turn = 0.5 * math.atan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"])
    axes = np.array([[math.sin(turn), -math.cos(turn)], [math.cos(turn), math.sin(turn)]])
    points = (
        np.concatenate(cv2.findContours(blade, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]).reshape(-1, 2) @ axes.T
    )
    extent = np.ptp(points, axis=0) + 1
    scale = _BLADE_LENGTH / float(extent.max())
    width, height = (int(side) + 2 * _MARGIN for side in extent * scale)
    return np.column_stack([axes * scale, _MARGIN - points.min(axis=0) * scale]), (width, height), scale


def _search(photo: Image) -> tuple[Image, Array, float, Array]:
    """The photo as searched, how unlike the background each pixel is, the level that parts them, and the outline."""
    photo = resize_frame(photo, fitted_size(size_of(photo), _SEARCH_SIDE))
    lab = cv2.cvtColor(photo, cv2.COLOR_BGR2Lab)
    # A shadow changes only the lightness, so colour counts for more.
    difference = cv2.transform(cv2.absdiff(lab, _background(lab)), np.array([[0.5, 1.5, 1.5]]))
    level = 0.7 * cv2.threshold(difference, 0, 255, cv2.THRESH_OTSU)[0]  # low enough to keep a thin, pale stalk
    level = max(level, _LEAST_CONTRAST, 2 * float(np.median(difference[[0, -1]])))
    whole = _largest((difference > level).view(np.uint8))
    if whole is None or cv2.contourArea(whole) < max(_LEAST_SHARE * difference.size, _LEAST_AREA_PX):
        raise OrchardError(_NO_LEAF)
    return photo, difference, level, whole


def find_leaf(photo: Image) -> Leaf:
    searched, difference, level, whole = _search(photo)
    x, y, width, height = cv2.boundingRect(whole)
    if max(width, height) < _SEARCH_SIDE / 2 and (zoom := photo.shape[1] / searched.shape[1]) > 1:
        # A small leaf in a large photo: look again at its part, where there is more detail to be had.
        pad = 0.2 * max(width, height)
        left, top, right, bottom = (
            max(0, round(edge * zoom)) for edge in (x - pad, y - pad, x + width + pad, y + height + pad)
        )
        searched, difference, level, whole = _search(photo[top:bottom, left:right])
    blade, stalk_px = _blade_of(whole, difference)
    warp, size, scale = _upright(blade)
    if scale < 0.8:
        searched, difference = (cv2.GaussianBlur(picture, (0, 0), 0.4 / scale) for picture in (searched, difference))
    picture = cv2.warpAffine(searched, warp, size, borderMode=cv2.BORDER_REPLICATE)

    # The margin is traced at twice the size from the soft edge, since teeth are only a pixel or two deep.
    soft = cv2.max(
        difference & cv2.dilate(blade, np.ones((3, 3), np.uint8)), cv2.erode(blade, np.ones((5, 5), np.uint8))
    )
    fine = cv2.warpAffine(soft, 2 * warp + np.array([0, 0, 0.5]), (2 * size[0], 2 * size[1]))
    outline = _largest((fine > level).view(np.uint8))
    if outline is None or len(outline) < _LEAST_AREA_PX:
        raise OrchardError(_NO_LEAF)
    across, down = (outline.reshape(-1, 2).T - 0.5) / 2
    return Leaf(
        picture, _filled(outline // 2, picture[..., 0].copy()), across + 1j * down, stalk_px * scale / _BLADE_LENGTH
    )
