"""From a camera's picture to one that is upright, and in which straight lines are straight."""

import math
from functools import lru_cache
from typing import TYPE_CHECKING

import cv2
import numpy as np

from edge.arrays import Array, Image
from edge.vision.scaling import size_of

if TYPE_CHECKING:
    from edge.rig.settings import Camera

_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


def upright(image: Image, rotation_deg: int) -> Image:
    return cv2.rotate(image, _TURNS[rotation_deg]) if rotation_deg else image


def upright_size(size: tuple[int, int], rotation_deg: int) -> tuple[int, int]:
    return (size[1], size[0]) if rotation_deg in (90, 270) else size


def focal_px(across_px: int, field_of_view_deg: float) -> float:
    return across_px / 2 / math.tan(math.radians(field_of_view_deg) / 2)


def camera_matrix(size: tuple[int, int], field_of_view_deg: float) -> Array:
    focal = focal_px(size[0], field_of_view_deg)
    return np.array([[focal, 0, (size[0] - 1) / 2], [0, focal, (size[1] - 1) / 2], [0, 0, 1]])


def corrected(image: Image, camera: "Camera") -> Image:
    """At any scale."""
    if camera.distortion:
        places, fractions = _straightening(size_of(image), camera.field_of_view_deg, *camera.distortion)
        image = cv2.remap(image, places, fractions, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return upright(image, camera.rotation_deg)


@lru_cache(maxsize=4)
def _straightening(size: tuple[int, int], field_of_view_deg: float, k1: float, k2: float) -> tuple[Array, Array]:
    matrix = camera_matrix(size, field_of_view_deg)
    return cv2.initUndistortRectifyMap(matrix, np.array([k1, k2, 0, 0]), np.eye(3), matrix, size, cv2.CV_16SC2)
