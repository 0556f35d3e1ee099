"""A row to drive past: flat cut-outs at many ranges, what a camera sees of them, and what is truly there."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from edge.arrays import Array, Image
from edge.rig.view import View, rotation
from edge.simulator.painting import Layer
from edge.simulator.people import Person

LEAD_IN_M = 2.0  # of bare row before the first tree, in which the operator arms
_SKY = np.array([(235, 205, 165), (232, 226, 216)])
_SWAYING_HEIGHT_M = 2.0
_Area = tuple[slice, slice]


@dataclass(frozen=True)
class Moment:
    """What moves the scene, besides the travel."""

    further_m: float = 0
    """The camera is this much further from everything than the scene was made for."""
    wind_m: float = 0
    time_s: float = 0


_STILL = Moment()


@dataclass(frozen=True, eq=False)
class Scene:
    """Ahead is to the right in every layer."""

    length_m: float
    backdrop: Sequence[Layer]
    row: Sequence[Layer]
    """What belongs to this row, furthest first."""
    fruit_count: int
    people: Sequence[Person] = ()

    def picture(self, view: View, along_m: float, moment: Moment = _STILL) -> Image:
        heights = np.linspace(0, 1, view.height_px)[:, None]
        sky = (_SKY[0] * (1 - heights) + _SKY[1] * heights).astype(np.uint8)
        picture: Image = cv2.resize(sky[:, None], (view.width_px, view.height_px), interpolation=cv2.INTER_NEAREST)
        for layer, area, warp in self._projections(view, along_m, moment):
            patch = _warped(layer.picture, warp, picture[area], cv2.INTER_LINEAR)
            clear = cv2.cvtColor(cv2.bitwise_not(cv2.extractChannel(patch, 3)), cv2.COLOR_GRAY2BGR)
            behind = cv2.multiply(picture[area], clear, scale=1 / 255)
            picture[area] = cv2.add(behind, cv2.cvtColor(patch, cv2.COLOR_BGRA2BGR))
        return picture if view.ahead > 0 else cv2.flip(picture, 1)

    def labels(self, view: View, along_m: float) -> Array:
        """As a person would label the picture: leaves are foliage in whatever row."""
        labels = np.zeros((view.height_px, view.width_px), np.uint8)
        for layer, area, warp in self._projections(view, along_m, _STILL):
            solid = _warped(layer.picture, warp, labels[area], cv2.INTER_NEAREST)[..., 3] > 127
            labels[area][solid] = _warped(layer.labels, warp, labels[area], cv2.INTER_NEAREST)[solid]
        return labels if view.ahead > 0 else cv2.flip(labels, 1)

    def elevation(self, top_m: float, pixel_m: float) -> tuple[Image, Array]:
        """This row alone, seen from infinitely far, from 0 to its end and from the ground to `top_m`."""
        width, height = round(self.length_m / pixel_m), round(top_m / pixel_m)
        view = View(width, height, 1e6 / pixel_m, 1, height * pixel_m / 2, 1e6)
        alone = Scene(self.length_m, [], [replace(layer, range_m=1e6) for layer in self.row], 0)
        return alone.picture(view, width * pixel_m / 2), alone.labels(view, width * pixel_m / 2)

    def _layers(self, time_s: float) -> list[Layer]:
        """In the order of painting. A person is hidden by whatever is nearer."""
        layers = [*self.backdrop, *self.row]
        for person in self.people:
            further = [place for place, layer in enumerate(layers) if layer.range_m >= person.range_m]
            layers.insert(max(further, default=-1) + 1, person.layer(time_s))
        return layers

    def _projections(self, view: View, along_m: float, moment: Moment) -> Iterator[tuple[Layer, _Area, Array]]:
        """Each layer in sight, the part of the picture that it covers, and the map from there to its pixels.

        The picture is drawn with ahead to the right, and mirrored afterwards if the camera looks to the right.
        """
        turn = rotation(*map(math.radians, (view.tilt_deg, view.yaw_deg, view.roll_deg)))
        lens = np.array([[1, 0, 0.5 - view.width_px / 2], [0, -1, view.height_px / 2 - 0.5], [0, 0, view.focal_px]])
        pixel_to_ray = turn @ lens / view.focal_px
        corners = np.array([(x, y, 1) for x in (0, view.width_px) for y in (0, view.height_px)]) @ pixel_to_ray.T
        furthest_slope = np.abs(corners[:, 0] / np.maximum(corners[:, 2], 0.05)).max()
        for layer in self._layers(moment.time_s):
            range_m = layer.range_m + moment.further_m
            left_m, reach_m = layer.left_m - along_m, furthest_slope * range_m + 0.1
            if left_m > reach_m or left_m + layer.labels.shape[1] * layer.pixel_m < -reach_m:
                continue
            sway = layer.sway * moment.wind_m * math.sin(layer.sway_rad_s * moment.time_s) / _SWAYING_HEIGHT_M
            ray_to_metres = np.array([[range_m, 0, 0], [0, range_m, view.camera_height_m], [0, 0, 1]])
            metres_to_layer = np.array([[1, -sway, -left_m], [0, -1, layer.top_m], [0, 0, layer.pixel_m]])
            metres_to_layer[:2, 2] -= layer.pixel_m / 2
            warp = metres_to_layer @ ray_to_metres @ pixel_to_ray
            area = _area_of(layer, warp, view)
            if area:
                from_corner = np.array([[1, 0, area[1].start], [0, 1, area[0].start], [0, 0, 1]])
                yield layer, area, warp @ from_corner


def _area_of(layer: Layer, warp: Array, view: View) -> _Area | None:
    """The box around a layer's corners. If one is behind the camera, that is the whole picture."""
    height, width = layer.labels.shape
    corners = np.array([(x, y, 1) for x in (-1, width) for y in (-1, height)]) @ np.linalg.inv(warp).T
    if corners[:, 2].min() <= 0:
        return np.s_[0 : view.height_px, 0 : view.width_px]
    points = corners[:, :2] / corners[:, 2:]
    x0, y0 = np.maximum(np.floor(points.min(axis=0)), 0).astype(int).tolist()
    x1, y1 = np.minimum(np.ceil(points.max(axis=0)) + 1, (view.width_px, view.height_px)).astype(int).tolist()
    return np.s_[y0:y1, x0:x1] if x0 < x1 and y0 < y1 else None


def _warped(source: Array, warp: Array, like: Array, interpolation: int) -> Array:
    size, flags = like.shape[1::-1], interpolation | cv2.WARP_INVERSE_MAP
    if warp[2, 0] == warp[2, 1] == 0:  # a level camera, which is quicker to draw
        return cv2.warpAffine(source, warp[:2] / warp[2, 2], size, flags=flags)
    return cv2.warpPerspective(source, warp, size, flags=flags)
