"""The distance to the row and the camera's tilt, from the checkerboard held upright against the canopy."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from calibration.rig.checkerboard import Board, BoardView, find_board
from calibration.rig.measurement import Measurement, allowed_range
from calibration.rig.viewfinder import Viewfinder
from edge.arrays import Array
from edge.errors import OrchardError
from edge.rig.lens import camera_matrix
from edge.rig.settings import Camera, Rig, Row
from edge.rig.view import View

_MOST_SWING_DEG = 35  # of the board, about the vertical
_MOST_TILT_DEG = 50
_HAND_LEAN_DEG = 5  # a board in the hand may lean this much unnoticed
_MOST_TILT_SPREAD_DEG = 6
_MOST_DISTANCE_SPREAD = 0.03
_LIVE_PICTURES = 3


@dataclass(frozen=True, eq=False)
class _BoardPose:
    """In the axes of the upright picture: right, down and away."""

    centre_m: Array
    normal: Array
    """It points away from the camera."""


def measure_scale(views: Sequence[BoardView], board: Board, rig: Rig, camera: int) -> Measurement:
    settings = rig.cameras[camera]
    poses = [_pose_of(view, board, settings) for view in views]
    view = View.of(rig, camera)
    read_deg = _tilt_reading_deg(view, poses)
    tilt_deg = _tilt_to_keep_deg(read_deg, settings.tilt_deg)

    view = replace(view, tilt_deg=tilt_deg)
    distances_m = [view.in_machine_axes(pose.centre_m)[2] for pose in poses]
    distance_m = float(np.median(distances_m))
    if np.ptp(distances_m) > _MOST_DISTANCE_SPREAD * distance_m:
        raise OrchardError("the board's distance changed between the pictures; hold it still against the canopy")
    least_m, most_m = allowed_range(Row, "distance_m")
    if not least_m <= distance_m <= most_m:
        raise OrchardError(f"the board seems to be {distance_m:.2f} m away; check the size of its squares")

    words = f"{_distance_in_words(view, distance_m)} {_tilt_in_words(tilt_deg, read_deg)}"
    return Measurement(words, {_distance_key(rig, camera): round(distance_m, 3), "camera.tilt_deg": tilt_deg}, camera)


def measure_live_scale(viewfinder: Viewfinder, camera: int, board: Board) -> Measurement:
    rig = viewfinder.rig()
    frames = [viewfinder.picture(camera) for _ in range(_LIVE_PICTURES)]
    views = [find_board(frame, board, rig.cameras[camera]) for frame in frames]
    return measure_scale(views, board, rig, camera)


def set_distance(rig: Rig, camera: int, distance_m: float) -> Measurement:
    """From a tape, held level and square to the row."""
    words = _distance_in_words(View.of(rig, camera), distance_m)
    return Measurement(words, {_distance_key(rig, camera): round(distance_m, 3)}, camera)


def _pose_of(view: BoardView, board: Board, camera: Camera) -> _BoardPose:
    matrix = camera_matrix(view.size, camera.field_of_view_deg)
    distortion = np.array([*(camera.distortion or (0, 0)), 0, 0], float)
    points_m, corners = board.points_m.astype(float), view.corners.astype(float)

    # A small board looks much the same leaning towards the lens as away from it, so both poses are tried.
    _, turns, centres, _ = cv2.solvePnPGeneric(points_m, corners, matrix, distortion, flags=cv2.SOLVEPNP_IPPE)
    fits = []
    for rough_turn, rough_centre in zip(turns, centres, strict=True):
        turn, centre = cv2.solvePnPRefineLM(points_m, corners, matrix, distortion, rough_turn, rough_centre)
        expected, _ = cv2.projectPoints(points_m, turn, centre, matrix, distortion)
        error_px = float(np.linalg.norm(expected.reshape(-1, 2) - corners))
        fits.append((error_px, turn, centre.ravel()))
    _, turn, centre_m = min(fits, key=lambda fit: fit[0])

    normal = cv2.Rodrigues(turn)[0][:, 2]
    if normal @ centre_m < 0:
        normal = -normal
    to_upright, _ = cv2.Rodrigues(np.radians([0.0, 0.0, camera.rotation_deg]))
    return _BoardPose(to_upright @ centre_m, to_upright @ normal)


def _tilt_reading_deg(view: View, poses: Sequence[_BoardPose]) -> float:
    readings_deg = []
    for pose in poses:
        tilt_deg = view.tilt_that_levels_deg(pose.normal)
        ahead, _, out = replace(view, tilt_deg=tilt_deg).in_machine_axes(pose.normal)
        if abs(math.degrees(math.atan2(ahead, out))) > _MOST_SWING_DEG:
            raise OrchardError("the board is turned away; hold it upright, and flat along the row")
        readings_deg.append(tilt_deg)
    if np.ptp(readings_deg) > _MOST_TILT_SPREAD_DEG:
        raise OrchardError("the board's lean changed between the pictures; hold it still and upright")
    reading_deg = float(np.median(readings_deg))
    if abs(reading_deg) > _MOST_TILT_DEG:
        raise OrchardError(f"the board shows a tilt of {reading_deg:.0f}°; hold it upright, or tilt the camera less")
    return reading_deg


def _tilt_to_keep_deg(read_deg: float, stated_deg: float) -> float:
    """So small a reading is more likely the board's lean. A small tilt that the rig states was not from a board."""
    if abs(read_deg) >= _HAND_LEAN_DEG:
        return round(read_deg, 1)
    return stated_deg if abs(stated_deg) < _HAND_LEAN_DEG else 0


def _distance_key(rig: Rig, camera: int) -> str:
    has_its_own = len(rig.cameras) > 1 or rig.cameras[camera].distance_m is not None
    return "camera.distance_m" if has_its_own else "row.distance_m"


def _distance_in_words(view: View, distance_m: float) -> str:
    pixel_mm = 1000 * replace(view, distance_m=distance_m).pixel_m
    return f"The row is {distance_m:.3f} m away, where a pixel is {pixel_mm:.3f} mm."


def _tilt_in_words(tilt_deg: float, read_deg: float) -> str:
    stands = "level" if tilt_deg == 0 else f"tilted {'up' if tilt_deg > 0 else 'down'} by {abs(tilt_deg):.1f}°"
    if abs(read_deg - tilt_deg) < 1:
        return f"The camera is {stands}."
    return f"The camera is taken to be {stands}, and the board to lean by {abs(read_deg - tilt_deg):.0f}°."
