"""Builds the row from strips that lie abreast of the camera, where the picture is free of parallax."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from edge.arrays import Array, Image, kernel
from edge.evidence import LEAST_BASELINE_SHARE, TRUSTED_SHARE, Strip
from edge.perception.parallax import BESIDE, NEAREST, Depths, Other, match_depths
from edge.perception.pose import LOWEST_CANOPY_M, Bearing
from edge.rig.settings import Nozzle, Rig
from edge.rig.view import Pose, View
from edge.vision.classes import OTHER
from edge.vision.segmentation import Segmentation
from firmware_bridge.travel import Travel

_FINE_BASELINE = 28  # columns; frames that are further apart are compared at a coarser scale
_LEAST_BAND_SEEN = 0.4
_HEIGHT_SLACK_M = 0.06
_SURELY_THIS_ROW = 0.85  # of the face's speed through the picture
_LEAST_DOUBT = 0.1


@dataclass(frozen=True, eq=False)
class _Shot:
    path_m: float
    view: View
    """As the camera stood at that moment."""
    bearing: Bearing
    result: Segmentation

    def beside(self, shot: "_Shot") -> "_Shot":
        """Posed by how it moved from that shot. This is far better known than either one's own pose."""
        tilt_deg, yaw_deg, roll_deg = (self.bearing.turned_deg - shot.bearing.turned_deg).tolist()
        up_m, out_m = (self.bearing.swayed_m - shot.bearing.swayed_m).tolist()
        view = shot.view.posed(Pose(tilt_deg, yaw_deg, roll_deg, shot.view.distance_m - out_m), raised_m=up_m)
        return _Shot(self.path_m, view, self.bearing, self.result)


@dataclass(frozen=True)
class _Grid:
    """Cells on the face of the row. Column 0 starts abreast of the camera, and row 0 at `top_m`."""

    column_m: float
    top_m: float
    row_m: float
    rows: int

    def sample(self, shot: _Shot, picture: Array, first_column: int, columns: int, interpolation: int) -> Array:
        """Only these cells of a shot's picture, as column × row. It costs a small part of warping the whole frame."""
        first_cell_m = (first_column + 0.5) * self.column_m, self.top_m - self.row_m / 2
        cell_to_pixel = _cell_to_pixel(shot.view.picture_matrix, *first_cell_m, self.column_m, self.row_m)
        flags = interpolation | cv2.WARP_INVERSE_MAP
        size = self.rows, columns
        return cv2.warpPerspective(picture, cell_to_pixel, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)

    def colours(self, shot: _Shot, first_column: int, columns: int, coarseness: int) -> Image:
        """`coarseness` cells each way make one, and `first_column` and `columns` count those."""
        frame = shot.result.working_frame
        patch = self.sample(shot, frame, first_column * coarseness, columns * coarseness, cv2.INTER_LINEAR)
        if coarseness == 1:
            return patch
        return cv2.resize(patch, (math.ceil(self.rows / coarseness), columns), interpolation=cv2.INTER_AREA)

    def row_of(self, height_m: float) -> int:
        return min(max(round((self.top_m - height_m) / self.row_m), 0), self.rows)


class CanopyScanner:
    """Each piece of row is judged once, from the frame that was most nearly square with it."""

    def __init__(self, rig: Rig, camera: int) -> None:
        self._nozzles = [rig.nozzle[number] for number in rig.nozzles_of(camera)]
        self._row_depth_m = rig.row.depth_m
        self._grass_m = max(LOWEST_CANOPY_M, min(nozzle.bottom_m for nozzle in self._nozzles) - _HEIGHT_SLACK_M)
        self._fine_cover = rig.spray.open_cover + 0.1
        self._shots: list[_Shot] = []
        self._stretch: int | None = None
        self._judged_to_m: float | None = None
        self.frames_are_too_far_apart = False
        """The last shots had too little in common for this row to be told from the next."""

    def step(self, result: Segmentation, view: View, bearing: Bearing, travel: Travel) -> Strip | None:
        """The strip around the shot before this one, if the camera has since moved far enough.

        `view` is as the rig file has it.
        """
        view, path_m = view.posed(bearing.pose), bearing.path_m
        if travel.stretch != self._stretch:
            self._stretch, self._shots, self._judged_to_m = travel.stretch, [], None
        if self._shots and path_m - self._shots[-1].path_m < LEAST_BASELINE_SHARE * view.reach_m:
            return None
        self._shots = [*self._shots[-2:], _Shot(path_m, view, bearing, result)]
        return self._strip(travel.odometer_m - path_m) if len(self._shots) > 1 else None

    def _strip(self, path_to_odometer_m: float) -> Strip | None:
        *earlier, shot, later = self._shots
        view = shot.view
        trusted_m = TRUSTED_SHARE * view.reach_m
        others = [other for other in (*earlier, later) if abs(other.path_m - shot.path_m) <= 2 * trusted_m]
        self.frames_are_too_far_apart = not others
        if not others:
            return None
        judged_to_m = -math.inf if self._judged_to_m is None else self._judged_to_m
        start_m = max(judged_to_m, shot.path_m - trusted_m)
        end_m = self._judged_to_m = min((shot.path_m + later.path_m) / 2, shot.path_m + trusted_m)

        grid = _grid_over(view, self._nozzles)
        first_column = math.floor((start_m - shot.path_m) / grid.column_m + 1e-6)
        columns = max(math.ceil((end_m - shot.path_m) / grid.column_m - 1e-6) - first_column, 1)
        cover, doubt = self._shares(grid, shot, [other.beside(shot) for other in others], first_column, columns)
        blind = [place for place, nozzle in enumerate(self._nozzles) if view.share_seen(nozzle) < _LEAST_BAND_SEEN]
        return Strip(
            start_m=round(start_m + path_to_odometer_m, 4),
            end_m=round(end_m + path_to_odometer_m, 4),
            first_column_m=round(shot.path_m + first_column * grid.column_m + path_to_odometer_m, 4),
            column_m=round(grid.column_m, 6),
            cover=cover,
            doubt=doubt,
            follows=start_m == judged_to_m,
            blind=tuple(blind),
        )

    def _shares(
        self, grid: _Grid, shot: _Shot, others: list[_Shot], first_column: int, columns: int
    ) -> tuple[Array, Array]:
        labels = grid.sample(shot, shot.result.working_labels, first_column, columns, cv2.INTER_NEAREST)
        is_canopy_class = shot.result.class_table.is_canopy

        baselines = [(shot.path_m - other.path_m) / grid.column_m for other in others]
        coarseness = math.ceil(min(map(abs, baselines)) / _FINE_BASELINE)
        first = first_column // coarseness - BESIDE
        count = math.ceil((first_column + columns) / coarseness) + BESIDE - first
        compared = [
            _compared_part(grid, other, baseline / coarseness, first, count, coarseness)
            for other, baseline in zip(others, baselines, strict=True)
        ]
        skipped = first_column % coarseness  # the fine columns of the first coarse one that lie before the strip
        coarse_canopy = _coarse_canopy(labels, is_canopy_class, skipped, coarseness)
        slowest_near = shot.view.distance_m / (shot.view.distance_m + self._row_depth_m)
        depths = match_depths(grid.colours(shot, first, count, coarseness), coarse_canopy, compared, slowest_near)

        # A ray that points down passes under the bands further out. What it meets there is grass, or the ground.
        top_drop_m = shot.view.camera_height_m - grid.top_m
        lens_above_grass_m = max(shot.view.camera_height_m - self._grass_m, 0.01)
        slowest_by_row = _slowest_by_row(top_drop_m, grid.row_m, grid.rows, lens_above_grass_m, slowest_near)
        bands = np.array([(grid.row_of(nozzle.top_m), grid.row_of(nozzle.bottom_m)) for nozzle in self._nozzles])
        return _band_shares(
            labels, is_canopy_class, depths, skipped, coarseness, slowest_by_row, bands, self._fine_cover
        )


@kernel
def _cell_to_pixel(row_to_pixel: Array, ahead_m: float, height_m: float, column_m: float, row_m: float) -> Array:
    """The homography from a cell's row and column, where the first cell's middle is at `ahead_m` and `height_m`."""
    homography = np.empty((3, 3))
    for axis in range(3):
        per_ahead, per_height, constant = row_to_pixel[axis]
        homography[axis, 0] = -per_height * row_m
        homography[axis, 1] = per_ahead * column_m
        homography[axis, 2] = per_ahead * ahead_m + per_height * height_m + constant
    for axis in range(2):  # OpenCV counts from the middle of the first pixel
        for term in range(3):
            homography[axis, term] -= homography[2, term] / 2
    return homography


def _grid_over(view: View, nozzles: Sequence[Nozzle]) -> _Grid:
    """As much of the nozzles' bands as is in the picture, in cells about as large as its pixels."""
    lowest_m, highest_m = view.heights_seen_m
    row_m = view.pixel_m / math.cos(math.radians(view.tilt_deg))
    top_m = min(max(nozzle.top_m for nozzle in nozzles), highest_m)
    bottom_m = max(min(nozzle.bottom_m for nozzle in nozzles), lowest_m)
    # Whole cells from the lens's height, so that a level camera's cells are its very pixels.
    top_m = view.camera_height_m + round((top_m - view.camera_height_m) / row_m) * row_m
    rows = min(max(round((top_m - bottom_m) / row_m), 1), 4 * view.height_px)
    return _Grid(view.pixel_m, top_m, row_m, rows)


def _compared_part(grid: _Grid, other: _Shot, baseline: float, first: int, count: int, coarseness: int) -> Other:
    """All of another shot in which a thing of the strip may lie."""
    furthest = int(NEAREST * baseline)
    start = first + min(0, furthest - 2)
    end = first + count + max(0, furthest) + 3
    reach = round(other.view.reach_m / (coarseness * grid.column_m))
    inside = -reach - start, reach - 1 - start
    return Other(grid.colours(other, start, end - start, coarseness), inside, float(first - start), baseline)


@kernel
def _coarse_canopy(labels: Array, is_canopy_class: Array, skipped: int, coarseness: int) -> Array:
    """Row × column: whether the first fine cell of each coarse one is canopy."""
    columns, rows = labels.shape
    is_canopy = np.empty((math.ceil(rows / coarseness), math.ceil((skipped + columns) / coarseness)), np.bool_)
    for row in range(is_canopy.shape[0]):
        for column in range(is_canopy.shape[1]):
            is_canopy[row, column] = is_canopy_class[labels[max(column * coarseness - skipped, 0), row * coarseness]]
    return is_canopy


@kernel
def _slowest_by_row(
    top_drop_m: float, row_m: float, rows: int, lens_above_grass_m: float, slowest_near: float
) -> Array:
    """The least speed through the picture of what is both in this row and above the grass."""
    slowest = np.empty(rows)
    for row in range(rows):
        speed_at_grass = (top_drop_m + (row + 0.5) * row_m) / lens_above_grass_m
        slowest[row] = max(min(speed_at_grass, _SURELY_THIS_ROW), slowest_near)
    return slowest


@kernel
def _band_shares(
    labels: Array,
    is_canopy_class: Array,
    depths: Depths,
    skipped: int,
    coarseness: int,
    slowest_by_row: Array,
    bands: Array,
    fine_cover: float,
) -> tuple[Array, Array]:
    """The cover and the doubt of each column in each band. Coarse steps, where they will do, keep the logs small."""
    cover = np.zeros((len(labels), len(bands)), np.uint8)
    doubt = np.zeros_like(cover)
    speed, is_matched, is_textured, is_sky = depths
    for column in range(len(labels)):
        coarse_column = (skipped + column) // coarseness
        for band in range(len(bands)):
            top, bottom = bands[band]
            canopy = doubtful = 0
            for row in range(top, bottom):
                cell = row // coarseness, coarse_column
                is_near = speed[cell] >= slowest_by_row[row] - 1e-6
                if is_sky[cell]:  # a model's outline often spills into it
                    continue
                if is_canopy_class[labels[column, row]]:
                    canopy += is_near
                    doubtful += not is_near and not is_matched[cell]
                elif labels[column, row] == OTHER:
                    doubtful += is_near and is_matched[cell] and is_textured[cell]
            share, doubtful_share = canopy / max(bottom - top, 1), doubtful / max(bottom - top, 1)
            cover[column, band] = round(255 * (round(16 * share) / 16 if share > fine_cover else share))
            doubt[column, band] = 32 * min(round(8 * doubtful_share), 7) if doubtful_share > _LEAST_DOUBT else 0
    return cover, doubt
