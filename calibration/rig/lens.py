"""The field of view and the distortion, from views of the checkerboard."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from calibration.rig.checkerboard import Board, BoardView, tilt_deg
from calibration.rig.saving import Finding
from edge.errors import OrchardError
from edge.rig.lens import camera_matrix

LEAST_VIEWS, MOST_VIEWS = 6, 40
_MOST_ERROR = 0.002  # of the picture's width
_MOST_DOUBT = 0.01
_LEAST_TILT_DEG = 15
_LEAST_REACH = 0.55  # from the picture's centre towards its corner
_STRAIGHT_ENOUGH = 0.004  # how far the picture's corner moves, as a share of its distance from the centre


def with_view(views: Sequence[BoardView], new: BoardView) -> list[BoardView]:
    if len(views) >= MOST_VIEWS:
        raise OrchardError(f"{MOST_VIEWS} views are plenty; go on with those")
    for view in views:
        if view.size != new.size:
            raise OrchardError("the pictures differ in size; take them all with the same camera settings")
        if min(np.abs(view.corners[::way] - new.corners).max() for way in (1, -1)) < 0.015 * new.size[0]:
            raise OrchardError("the board is where it was before; move it and tilt it")
    return [*views, new]


def lens_finding(views: Sequence[BoardView], board: Board) -> Finding:
    if len(views) < LEAST_VIEWS:
        raise OrchardError(f"the lens needs {LEAST_VIEWS} views of the board, and there are {len(views)}; take more")
    size, corners = views[0].size, [view.corners for view in views]
    half_diagonal = math.hypot(*size) / 2
    if np.hypot(*(np.concatenate(corners) - np.divide(size, 2)).T).max() < _LEAST_REACH * half_diagonal:
        raise OrchardError("the board stayed in the middle; add views with it near the picture's corners")
    flags = cv2.CALIB_USE_INTRINSIC_GUESS | cv2.CALIB_FIX_ASPECT_RATIO | cv2.CALIB_ZERO_TANGENT_DIST | cv2.CALIB_FIX_K3
    error_px, matrix, bend, turns, _, doubts, *_ = cv2.calibrateCameraExtended(
        [board.points_m] * len(views), corners, size, camera_matrix(size, 70), np.zeros(5), flags=flags
    )
    focal = float(matrix[0, 0])
    if not error_px < _MOST_ERROR * size[0]:
        raise OrchardError("the views do not fit one lens; fix the board to something flat, hold it still, start again")
    if sum(tilt_deg(turn) > _LEAST_TILT_DEG for turn in turns) < 2 or not doubts.ravel()[1] < _MOST_DOUBT * focal:
        raise OrchardError("these views leave the lens in doubt; add some from close by, tilted by about 30°")
    field_deg = round(math.degrees(2 * math.atan(size[0] / 2 / focal)), 2)
    k1, k2 = (round(float(k), 4) for k in bend.ravel()[:2])
    radii = np.linspace(0, half_diagonal / focal, 20)
    shifts = k1 * radii**3 + k2 * radii**5
    if (np.diff(radii + shifts) <= 0).any():
        raise OrchardError("the lens is unsure at its rim; add views with the board in the picture's very corners")
    is_bent = np.abs(shifts).max() > _STRAIGHT_ENOUGH * radii[-1]
    return Finding(
        f"The field of view is {field_deg:.1f}°, and the lens {'is straightened' if is_bent else 'is straight'}.",
        {"camera.field_of_view_deg": field_deg, "camera.distortion": [k1, k2] if is_bent else None},
    )
