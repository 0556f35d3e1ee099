"""The checkerboard: printing it, and finding it in a picture."""

import io
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

from edge.arrays import Array, Image
from edge.errors import OrchardError
from edge.rig.settings import Camera
from edge.vision.scaling import size_of, working_size

_SEARCH_PIXELS = 1280 * 960
SQUARE_RANGE_MM = 5, 300
_PRINT_PX_A_MM = 10


@dataclass(frozen=True)
class Board:
    """Ours fits on A4 and on Letter."""

    across: int = 7
    down: int = 5
    """Inner corners, where four squares meet."""
    square_mm: float = 30

    def __post_init__(self) -> None:
        least_mm, most_mm = SQUARE_RANGE_MM
        if not least_mm <= self.square_mm <= most_mm:
            raise OrchardError(
                f"a square of {self.square_mm:g} mm is not from {least_mm} to {most_mm}; measure one, in millimetres"
            )

    @property
    def points_m(self) -> Array:
        y, x = np.indices((self.down, self.across), np.float32).reshape(2, -1)
        return np.column_stack([x - x.mean(), y - y.mean(), 0 * x]) * np.float32(self.square_mm / 1000)


@dataclass(frozen=True, eq=False)
class BoardView:
    size: tuple[int, int]
    corners: Array


def board_pdf() -> bytes:
    board = Board()
    page = Pillow.new("1", (297 * _PRINT_PX_A_MM, 210 * _PRINT_PX_A_MM), 1)
    pen = ImageDraw.Draw(page)
    side = round(board.square_mm * _PRINT_PX_A_MM)
    left = (page.width - side * (board.across + 1)) // 2
    top = (page.height - side * (board.down + 1)) // 2
    for row, column in np.ndindex(board.down + 1, board.across + 1):
        if (row + column) % 2:
            x, y = left + column * side, top + row * side
            pen.rectangle((x, y, x + side - 1, y + side - 1), 0)
    note = f"Print at 100%, fix to something flat, and measure a square: {board.square_mm} mm."
    pen.text((left, page.height - top + 70), note, 0, ImageFont.load_default(32))
    content = io.BytesIO()
    page.save(content, "PDF", resolution=25.4 * _PRINT_PX_A_MM)
    return content.getvalue()


def find_board(frame: Image, board: Board, camera: Camera) -> BoardView:
    """In the picture as the camera gives it."""
    size = size_of(frame)
    _check_is_from(camera, size)
    # Enlarged too, for a board as far off as the row. Not by a model's quick scaling, which moves edges a little.
    searched_size = working_size(*size, _SEARCH_PIXELS)
    smoothing = cv2.INTER_AREA if searched_size[0] < size[0] else cv2.INTER_LINEAR
    searched = cv2.resize(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), searched_size, interpolation=smoothing)
    flags = cv2.CALIB_CB_EXHAUSTIVE | cv2.CALIB_CB_LARGER
    found, corners = cv2.findChessboardCornersSB(searched, (board.across, board.down), flags=flags)
    if not found or len(corners) != board.across * board.down:
        raise OrchardError(
            f"no board of {board.across + 1}×{board.down + 1} squares is in the picture; "
            "hold it still and wholly in view, free of glare, or nearer"
        )
    corners = _refined(corners, searched, board)
    in_frame = (corners + 0.5) * size / searched_size - 0.5
    return BoardView(size, in_frame.astype(np.float32))


def _check_is_from(camera: Camera, size: tuple[int, int]) -> None:
    width, height = size
    has_its_shape = abs(width / height * camera.height_px / camera.width_px - 1) <= 0.01
    is_from_a_wide_sensor = width == camera.width_px and height < camera.height_px
    if not (has_its_shape or is_from_a_wide_sensor):
        raise OrchardError(
            f"the picture is {width}×{height} but the rig's camera gives {camera.width_px}×{camera.height_px}; "
            "use that camera, or set camera.width_px and height_px"
        )


def _refined(corners: Array, grey: Array, board: Board) -> Array:
    """To a fraction of a pixel, each within a window that holds no other corner."""
    grid = corners.reshape(board.down, board.across, 2)
    gaps_px = [np.linalg.norm(np.diff(grid, axis=axis), axis=2).min() for axis in (0, 1)]
    reach_px = int(np.clip(round(0.45 * min(gaps_px)), 2, 20))
    until = cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 30, 0.001
    smooth = cv2.GaussianBlur(grey, (0, 0), 1)
    return cv2.cornerSubPix(smooth, corners, (reach_px, reach_px), (-1, -1), until).reshape(-1, 2)
