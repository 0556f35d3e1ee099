"""A camera carried past a scene, as for `orchard count`."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from edge.arrays import Array, Image
from edge.rig.view import View
from edge.simulator.ground import Ground, Ride
from edge.simulator.painting import Layer
from edge.simulator.scene import Moment, Scene
from edge.vision.classes import FRUIT
from edge.vision.scaling import size_of

IN_THE_HAND = Ground(bumps_deg=1.5, mast_m=1.0, light=0.15, exposure_s=0.004)


def photos_at_depths(photos: Sequence[Image], view: View, depths: Sequence[float], fruit_count: int = 0) -> Scene:
    """Photos in a line at eye level, from 0 on. They take turns at `depths`, as shares of the view's distance.

    Behind them is a blurred wall, three times as far off. All are of one size in metres, and none hides another
    from a camera that is abreast of it.
    """
    pixel_m = 0.98 * view.height_px * view.pixel_m / photos[0].shape[0]
    layers, left_m = [], 0.0
    for number, photo in enumerate(photos):
        width, height = size_of(photo)
        range_m = view.distance_m * depths[number % len(depths)]
        top_m = view.camera_height_m + height / 2 * pixel_m
        picture = cv2.cvtColor(photo, cv2.COLOR_BGR2BGRA)
        layers.append(Layer(range_m, left_m, top_m, pixel_m, picture, np.zeros((height, width), np.uint8)))
        left_m += width * pixel_m
    return Scene(left_m, [_wall(view, left_m)], sorted(layers, key=lambda layer: -layer.range_m), fruit_count)


def _wall(view: View, length_m: float) -> Layer:
    range_m = 3 * view.distance_m
    wall = Layer.blank(
        range_m, -2 * range_m, view.camera_height_m + range_m, (length_m + 4 * range_m, 2 * range_m), 0.02
    )
    height, width = wall.labels.shape
    shade = np.random.default_rng(0).uniform(0.4, 1.3, (height // 4, width // 4)).astype(np.float32)
    wall.picture[..., :3] = cv2.resize(shade, (width, height))[..., None] * (110, 140, 115)
    wall.picture[..., 3] = 255
    return wall


def walk_m(turning_points_m: Sequence[float], speed_m_s: float, fps: float) -> Array:
    """The camera's place at each frame, as it goes from each of those places to the next."""
    way_m = np.concatenate([[0], np.cumsum(np.abs(np.diff(turning_points_m)))])
    return np.interp(np.arange(0, way_m[-1], speed_m_s / fps), way_m, turning_points_m)


def shots(view: View, places_m: Array, fps: float, ground: Ground, seed: int = 0) -> Iterator[tuple[View, float]]:
    """How the camera truly stands at each frame, and where."""
    ride = Ride(ground, seed)
    for number, along_m in enumerate(places_m.tolist()):
        yield ride.true_view(view, number / fps, along_m, speed_m_s=1), along_m


def film(scene: Scene, view: View, places_m: Array, fps: float, ground: Ground, seed: int = 0) -> Iterator[Image]:
    ride = Ride(ground, seed)
    speeds_m_s = np.gradient(places_m) * fps
    for number, (true_view, along_m) in enumerate(shots(view, places_m, fps, ground, seed)):
        moment = Moment(true_view.distance_m - view.distance_m, ground.wind_m, number / fps)
        yield ride.exposed(scene.picture(true_view, along_m, moment), true_view, number / fps, speeds_m_s[number])


def apples_in(scene: Scene) -> Array:
    """A row for each drawn apple: its place along the row, its height and its diameter."""
    apples = []
    for layer in scene.row:
        if (layer.labels == FRUIT).any():
            reach_m = layer.labels.shape[1] * layer.pixel_m / 2
            _, _, width, height = cv2.boundingRect((layer.labels == FRUIT).view(np.uint8))
            apples.append((layer.left_m + reach_m, layer.top_m - reach_m, max(width, height) * layer.pixel_m))
    return np.array(apples)
