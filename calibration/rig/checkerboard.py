"""The lens, and the distance to the row, from a printed checkerboard."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

from calibration.rig.saving import Finding
from calibration.rig.viewfinder import Viewfinder
from edge.arrays import Array, Image
from edge.errors import OrchardError
from edge.rig.lens import camera_matrix
from edge.rig.settings import Camera
from edge.vision.scaling import size_of, working_size

LEAST_VIEWS, MOST_VIEWS = 6, 40
_SEARCH_PIXELS = 1280 * 960
_MOST_ERROR = 0.002  # of the picture's width
_MOST_DOUBT = 0.01
_LEAST_TILT_DEG, _MOST_ROW_TILT_DEG = 15, 35
_LEAST_REACH = 0.55  # from the picture's centre towards its corner
_STRAIGHT_ENOUGH = 0.004  # how far the picture's corner moves, as a share of its distance from the centre
_PRINT_PX_A_MM = 10


@dataclass(frozen=True)
class Board:
    """Ours fits on A4 and on Letter."""

    across: int = 7
    down: int = 5
    """Inner corners, where four squares meet."""
    square_mm: float = 30

    def __post_init__(self) -> None:
        if not 5 <= self.square_mm <= 300:
            raise OrchardError(f"a square of {self.square_mm:g} mm is not from 5 to 300; measure one, in millimetres")

    @property
    def points_m(self) -> Array:
        y, x = np.indices((self.down, self.across), np.float32).reshape(2, -1)
        return np.column_stack([x - x.mean(), y - y.mean(), 0 * x]) * np.float32(self.square_mm / 1000)


@dataclass(frozen=True, eq=False)
class BoardView:
    size: tuple[int, int]
    corners: Array


def board_pdf() -> bytes:
    board, page = Board(), Pillow.new("1", (297 * _PRINT_PX_A_MM, 210 * _PRINT_PX_A_MM), 1)
    side, pen = round(board.square_mm * _PRINT_PX_A_MM), ImageDraw.Draw(page)
    left, top = (page.width - side * (board.across + 1)) // 2, (page.height - side * (board.down + 1)) // 2
    for row, column in np.argwhere(np.indices((board.down + 1, board.across + 1)).sum(axis=0) % 2).tolist():
        x, y = left + column * side, top + row * side
        pen.rectangle((x, y, x + side - 1, y + side - 1), 0)
    note = f"Print at 100%, fix to something flat, and measure a square: {board.square_mm} mm."
    pen.text((left, page.height - top + 70), note, 0, ImageFont.load_default(32))
    page.save(content := io.BytesIO(), "PDF", resolution=25.4 * _PRINT_PX_A_MM)
    return content.getvalue()


def find_board(frame: Image, board: Board, camera: Camera) -> BoardView:
    """In the picture as the camera gives it."""
    width, height = size = size_of(frame)
    if abs(width / height * camera.height_px / camera.width_px - 1) > 0.01:
        raise OrchardError(
            f"the picture is {width}×{height} but the rig's camera gives {camera.width_px}×{camera.height_px}; "
            "use that camera, or set camera.width_px and height_px"
        )
    # Enlarged too, for a board as far off as the row. Not by a model's quick scaling, which moves edges a little.
    searched_size = working_size(width, height, _SEARCH_PIXELS)
    smoothing = cv2.INTER_AREA if searched_size[0] < width else cv2.INTER_LINEAR
    searched = cv2.resize(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), searched_size, interpolation=smoothing)
    flags = cv2.CALIB_CB_EXHAUSTIVE | cv2.CALIB_CB_LARGER
    found, corners = cv2.findChessboardCornersSB(searched, (board.across, board.down), flags=flags)
    if not found or len(corners) != board.across * board.down:
        raise OrchardError(
            f"no board of {board.across + 1}×{board.down + 1} squares is in the picture; "
            "hold it still and wholly in view, free of glare, or nearer"
        )
    grid = corners.reshape(board.down, board.across, 2)
    reach_px = max(2, round(0.45 * min(np.linalg.norm(np.diff(grid, axis=a), axis=2).min() for a in (0, 1))))
    until = cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 30, 0.001
    corners = cv2.cornerSubPix(
        cv2.GaussianBlur(searched, (0, 0), 1), corners, (min(reach_px, 20),) * 2, (-1, -1), until
    )
    return BoardView(size, ((corners.reshape(-1, 2) + 0.5) * size / size_of(searched) - 0.5).astype(np.float32))


def with_view(views: Sequence[BoardView], new: BoardView) -> list[BoardView]:
    if len(views) >= MOST_VIEWS:
        raise OrchardError(f"{MOST_VIEWS} views are plenty; go on with those")
    for view in views:
        if view.size != new.size:
            raise OrchardError("the pictures differ in size; take them all with the same camera settings")
        if min(np.abs(view.corners[::way] - new.corners).max() for way in (1, -1)) < 0.015 * new.size[0]:
            raise OrchardError("the board is where it was before; move it and tilt it")
    return [*views, new]


def _tilt_deg(turn: Array) -> float:
    return math.degrees(math.acos(min(1, abs(cv2.Rodrigues(turn)[0][2, 2]))))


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
    if sum(_tilt_deg(turn) > _LEAST_TILT_DEG for turn in turns) < 2 or not doubts.ravel()[1] < _MOST_DOUBT * focal:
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


def scale_finding(views: Sequence[BoardView], board: Board, camera: Camera) -> Finding:
    """From the board held at the face of the canopy."""
    bend, distances_m = np.array([*(camera.distortion or (0, 0)), 0, 0], float), []
    for view in views:
        matrix = camera_matrix(view.size, camera.field_of_view_deg)
        _, turn, place = cv2.solvePnP(board.points_m, view.corners, matrix, bend)
        if _tilt_deg(turn) > _MOST_ROW_TILT_DEG:
            raise OrchardError("the board is turned away; hold it square to the camera")
        distances_m.append(float(place.ravel()[2]))
    if np.ptp(distances_m) > 0.03 * np.median(distances_m):
        raise OrchardError("the board's distance changed between the pictures; hold it still against the canopy")
    return distance_finding(float(np.median(distances_m)), camera)


def distance_finding(distance_m: float, camera: Camera) -> Finding:
    pixel_mm = 1000 * distance_m / camera_matrix((camera.width_px, camera.height_px), camera.field_of_view_deg)[0, 0]
    words = f"The row is {distance_m:.3f} m away, where a pixel is {pixel_mm:.3f} mm."
    return Finding(words, {"row.distance_m": round(distance_m, 3)})


def live_scale_finding(viewfinder: Viewfinder, board: Board) -> Finding:
    camera, frames = viewfinder.rig().camera, [viewfinder.picture() for _ in range(3)]
    return scale_finding([find_board(frame, board, camera) for frame in frames], board, camera)
