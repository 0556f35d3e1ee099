"""One camera's geometry. It is the only place where pixels become metres, and metres pixels.

Metres are counted from the lens: ahead along the row, up from the ground, and out towards the row. Pixels are those of
the upright, straightened picture, counted from its top left corner, so the middle of the first pixel is at 0.5.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from edge.arrays import Array
from edge.errors import OrchardError
from edge.rig.lens import focal_px, upright_size
from edge.rig.settings import Nozzle, Rig

_LEAST_BAND_SEEN = 0.9
_STEEPEST_RAD = math.radians(80)  # a ray that is steeper meets the row too far off to be of use


@dataclass(frozen=True)
class Pose:
    """How a camera stood at one moment: its angles beyond the rig file's, and its distance to the row."""

    tilt_deg: float
    yaw_deg: float
    roll_deg: float
    distance_m: float


@dataclass(frozen=True)
class View:
    width_px: int
    height_px: int
    focal_px: float
    ahead: int
    """1 if the way ahead is to the right in the picture, -1 if to the left."""
    camera_height_m: float
    distance_m: float
    """To the face of the row."""
    tilt_deg: float = 0
    """Up is positive."""
    yaw_deg: float = 0
    """Turned towards the front of the machine is positive."""
    roll_deg: float = 0
    """Raised on the side that faces the front of the machine is positive."""

    @classmethod
    def of(cls, rig: Rig, camera_number: int = 0, size: tuple[int, int] | None = None) -> "View":
        """As the rig file has it, for upright frames of this size. By default, the camera's own size."""
        camera = rig.cameras[camera_number]
        size = size or upright_size((camera.width_px, camera.height_px), camera.rotation_deg)
        sensor_width_px = upright_size(size, camera.rotation_deg)[0]
        return cls(
            width_px=size[0],
            height_px=size[1],
            focal_px=focal_px(sensor_width_px, camera.field_of_view_deg),
            ahead=1 if camera.side == "left" else -1,
            camera_height_m=camera.height_m,
            distance_m=rig.distance_m(camera_number),
            tilt_deg=camera.tilt_deg,
            yaw_deg=camera.yaw_deg,
            roll_deg=camera.roll_deg,
        )

    def posed(self, pose: Pose, raised_m: float = 0) -> "View":
        """The same camera, as it was found to stand at one moment."""
        return View(
            self.width_px,
            self.height_px,
            self.focal_px,
            self.ahead,
            self.camera_height_m + raised_m,
            pose.distance_m,
            self.tilt_deg + pose.tilt_deg,
            self.yaw_deg + pose.yaw_deg,
            self.roll_deg + pose.roll_deg,
        )

    @cached_property
    def lens_matrix(self) -> Array:
        """From a pixel to its ray in the camera's own frame: ahead, up and out, were it level and square."""
        per_px = 1 / self.focal_px
        return np.array(
            [
                [self.ahead * per_px, 0, -self.ahead * per_px * self.width_px / 2],
                [0, -per_px, per_px * self.height_px / 2],
                [0, 0, 1],
            ]
        )

    @property
    def _rotation(self) -> Array:
        return rotation(math.radians(self.tilt_deg), math.radians(self.yaw_deg), math.radians(self.roll_deg))

    @cached_property
    def ray_matrix(self) -> Array:
        """From a pixel to its ray in the machine's frame: ahead, up and out."""
        return np.asarray(self._rotation.dot(self.lens_matrix))  # for small ones, quicker than @

    @cached_property
    def row_matrix(self) -> Array:
        """The homography from a pixel to where its ray meets the face of the row: metres ahead, and height."""
        onto_row = np.array([[self.distance_m, 0, 0], [0, self.distance_m, self.camera_height_m], [0, 0, 1]])
        return np.asarray(onto_row.dot(self.ray_matrix))

    @cached_property
    def picture_matrix(self) -> Array:
        """The homography from the face of the row back to pixels."""
        return cv2.invert(self.row_matrix)[1]  # several times quicker than NumPy's

    def on_row(self, points_px: Array) -> Array:
        """Rows of x and y, as rows of metres ahead and height."""
        return _projected(self.row_matrix, points_px)

    def in_picture(self, points_m: Array) -> Array:
        """Rows of metres ahead and height, as rows of x and y."""
        return _projected(self.picture_matrix, points_m)

    def boxes_on_row(self, boxes_px: Array) -> Array:
        """Rows of x0, y0, x1, y1, as rows of metres: ahead, height, width and tallness."""
        centres_px = (boxes_px[:, :2] + boxes_px[:, 2:]) / 2
        rays = centres_px @ self.ray_matrix[:, :2].T + self.ray_matrix[:, 2]
        # How far along the lens's axis each ray meets the row. A round thing's size follows from that alone.
        depths_m = self.distance_m / np.maximum(rays[:, 2:], math.cos(_STEEPEST_RAD))
        centres_m = rays[:, :2] * depths_m + (0, self.camera_height_m)
        sizes_m = (boxes_px[:, 2:] - boxes_px[:, :2]) * (depths_m / self.focal_px)
        return np.concatenate([centres_m, sizes_m], axis=1)

    def slopes(self, points_px: Array) -> Array:
        """Rows of x and y, as rows of metres ahead and up for each metre out. They hold at any range."""
        return _projected(self.ray_matrix, points_px)

    @property
    def side_slopes(self) -> tuple[float, float]:
        """Metres ahead for each metre out, at the middle of the picture's rear side and of its front side."""
        (ahead_by_side, _, ahead), _, (out_by_side, _, out) = self._rotation.tolist()
        side = self.width_px / 2 / self.focal_px
        least_out = 1e-3  # a ray that misses the row lands far off
        rear_slope = (ahead - side * ahead_by_side) / max(out - side * out_by_side, least_out)
        front_slope = (ahead + side * ahead_by_side) / max(out + side * out_by_side, least_out)
        return rear_slope, front_slope

    def shift_on_row(self, right: float, down: float) -> tuple[float, float]:
        """A shift of the picture, in shares of it, as the metres that the row slid ahead and up."""
        return self.ahead * right * self.width_px * self.pixel_m, -down * self.height_px * self.pixel_m

    @property
    def pixel_m(self) -> float:
        """How much of the row's length a pixel in the middle of the picture covers."""
        return self.distance_m / self.focal_px / math.cos(math.radians(self.tilt_deg))

    @cached_property
    def reach_m(self) -> float:
        """How far ahead of and behind the camera the picture reaches, at the height where that is least."""
        return self._reach_at_edge_m(1)

    @property
    def widest_reach_m(self) -> float:
        """The same, at the height where it is most. A level camera reaches equally far at every height."""
        return self._reach_at_edge_m(-1)

    def _reach_at_edge_m(self, edge: int) -> float:
        tilt_rad = abs(math.radians(self.tilt_deg))
        outward = math.cos(tilt_rad) + edge * math.sin(tilt_rad) * self.height_px / 2 / self.focal_px
        return self.width_px / 2 / self.focal_px * self.distance_m / max(outward, math.cos(_STEEPEST_RAD))

    @cached_property
    def heights_seen_m(self) -> tuple[float, float]:
        """The lowest and highest of the row that is in the picture, abreast of the camera."""
        half_field_rad = math.atan(self.height_px / 2 / self.focal_px)
        tilt_rad = math.radians(self.tilt_deg)
        lowest_rad = max(tilt_rad - half_field_rad, -_STEEPEST_RAD)
        highest_rad = min(tilt_rad + half_field_rad, _STEEPEST_RAD)
        return (
            self.camera_height_m + self.distance_m * math.tan(lowest_rad),
            self.camera_height_m + self.distance_m * math.tan(highest_rad),
        )

    def line_at_height(self, height_m: float) -> tuple[float, float]:
        """The y at which this height of the row crosses the picture's left side, and its right side."""
        per_x, per_y, constant = self.row_matrix[1] - height_m * self.row_matrix[2]  # they add up to 0 along it
        return float(-constant / per_y), float(-(constant + per_x * self.width_px) / per_y)

    def band_outline(self, nozzle: Nozzle) -> Array:
        """The corners, in pixels, of the band that a nozzle wets, clockwise from the top left.

        They are on the picture's sides, and may be above or below it.
        """
        top_left, top_right = self.line_at_height(nozzle.top_m)
        bottom_left, bottom_right = self.line_at_height(nozzle.bottom_m)
        return np.array([(0, top_left), (self.width_px, top_right), (self.width_px, bottom_right), (0, bottom_left)])

    def in_machine_axes(self, vector: Array) -> Array:
        """From the picture's right, down and away, to the machine's ahead, up and out."""
        right, down, away = vector
        return np.asarray(self._rotation @ (self.ahead * right, -down, away))

    def tilt_that_levels_deg(self, direction: Array) -> float:
        """The camera's tilt, if this direction, as right, down and away, is in truth level."""
        _, up, out = replace(self, tilt_deg=0, yaw_deg=0).in_machine_axes(direction)
        return math.degrees(math.atan2(-up, out))

    def share_seen(self, nozzle: Nozzle) -> float:
        lowest_m, highest_m = self.heights_seen_m
        seen_m = min(nozzle.top_m, highest_m) - max(nozzle.bottom_m, lowest_m)
        return seen_m / (nozzle.top_m - nozzle.bottom_m)


def rotation(tilt_rad: float, yaw_rad: float, roll_rad: float) -> Array:
    """From the camera's frame to the machine's: roll about the lens's axis, then tilt, then yaw about the vertical."""
    cos_t, sin_t = math.cos(tilt_rad), math.sin(tilt_rad)
    cos_y, sin_y = math.cos(yaw_rad), math.sin(yaw_rad)
    cos_r, sin_r = math.cos(roll_rad), math.sin(roll_rad)
    return np.array(
        (
            (cos_y * cos_r - sin_y * sin_t * sin_r, -cos_y * sin_r - sin_y * sin_t * cos_r, sin_y * cos_t),
            (cos_t * sin_r, cos_t * cos_r, sin_t),
            (-sin_y * cos_r - cos_y * sin_t * sin_r, sin_y * sin_r - cos_y * sin_t * cos_r, cos_y * cos_t),
        )
    )


def _projected(homography: Array, points: Array) -> Array:
    mapped = points @ homography[:, :2].T + homography[:, 2]
    scale = np.maximum(mapped[..., 2:], 1e-3 * np.abs(homography[2]).max())  # a ray that misses the row lands far off
    return np.asarray(mapped[..., :2] / scale)


def check_bands(rig: Rig, camera_number: int, size: tuple[int, int] | None = None) -> None:
    """Refuses a nozzle whose band this camera cannot see."""
    view = View.of(rig, camera_number, size)
    lowest_m, highest_m = view.heights_seen_m
    for number in rig.nozzles_of(camera_number):
        nozzle = rig.nozzle[number]
        if view.share_seen(nozzle) < _LEAST_BAND_SEEN:
            raise OrchardError(
                f"nozzle {number + 1} wets {nozzle.bottom_m} to {nozzle.top_m} m, but "
                f"{rig.cameras[camera_number].label} sees only {max(lowest_m, 0):.2f} to {highest_m:.2f} m of the row; "
                "move or tilt the camera, or narrow the band"
            )
