"""A row to drive past, what the camera sees of it, and what is truly there."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from edge.arrays import Array, Image
from edge.rig.view import View
from edge.simulator.painting import Layer, paint_apple, paint_grass, paint_tree
from edge.vision.classes import FRUIT, OTHER, UNLABELLED
from edge.vision.scaling import resize_labels

LEAD_IN_M = 2.0  # of bare row before the first tree, in which the operator arms
_FAR_ROW_M = 3.0  # behind this one
_SKY = np.array([(235, 205, 165), (232, 226, 216)])
_BLUR_RAD = 0.0012  # about a third of a pixel
_BEYOND_M = 8.0  # the other rows go on past both ends


@dataclass(frozen=True, eq=False)
class Scene:
    """Ahead is to the right in every layer."""

    length_m: float
    backdrop: Sequence[Layer]
    row: Sequence[Layer]
    """What belongs to this row, furthest first."""
    fruit_count: int

    def picture(self, view: View, along_m: float) -> Image:
        heights = np.linspace(0, 1, view.height_px)[:, None]
        sky = (_SKY[0] * (1 - heights) + _SKY[1] * heights).astype(np.uint8)
        picture: Image = cv2.resize(sky[:, None], (view.width_px, view.height_px), interpolation=cv2.INTER_NEAREST)
        for layer, area, warp in self._projections(view, along_m):
            size = picture[area].shape[1::-1]
            patch = cv2.warpAffine(layer.picture, warp, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
            clear = cv2.cvtColor(cv2.bitwise_not(patch[..., 3]), cv2.COLOR_GRAY2BGR)
            behind = cv2.multiply(picture[area], clear, scale=1 / 255)
            picture[area] = cv2.add(behind, cv2.cvtColor(patch, cv2.COLOR_BGRA2BGR))
        return picture if view.ahead > 0 else cv2.flip(picture, 1)

    def labels(self, view: View, along_m: float) -> Array:
        """As a person would label the picture: leaves are foliage in whatever row."""
        labels = np.zeros((view.height_px, view.width_px), np.uint8)
        for layer, area, warp in self._projections(view, along_m):
            size, flags = labels[area].shape[::-1], cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
            solid = cv2.warpAffine(layer.picture, warp, size, flags=flags)[..., 3] > 127
            labels[area][solid] = cv2.warpAffine(layer.labels, warp, size, flags=flags)[solid]
        return labels if view.ahead > 0 else cv2.flip(labels, 1)

    def elevation(self, top_m: float, pixel_m: float) -> tuple[Image, Array]:
        """This row alone, seen from infinitely far, from 0 to its end and from the ground to `top_m`."""
        width, height = round(self.length_m / pixel_m), round(top_m / pixel_m)
        view = View(width, height, 1e6 / pixel_m, 1, height * pixel_m / 2, 1e6)
        alone = Scene(self.length_m, [], [replace(layer, range_m=1e6) for layer in self.row], 0)
        return alone.picture(view, width * pixel_m / 2), alone.labels(view, width * pixel_m / 2)

    def _projections(self, view: View, along_m: float) -> Iterator[tuple[Layer, tuple[slice, slice], Array]]:
        """Each layer in sight, the part of the picture that it covers, and the map from there to its pixels."""
        for layer in (*self.backdrop, *self.row):
            per_m = view.focal_px / layer.range_m
            left = view.width_px / 2 + (layer.left_m - along_m) * per_m
            step = 1 / (per_m * layer.pixel_m)
            x0, x1 = max(0, math.floor(left)), min(view.width_px, math.ceil(left + layer.labels.shape[1] / step))
            if x0 < x1:
                top = view.height_px / 2 - (layer.top_m - view.camera_height_m) * per_m
                y0, y1 = max(0, math.floor(top)), min(view.height_px, math.ceil(top + layer.labels.shape[0] / step))
                warp = np.array([[step, 0, (x0 + 0.5 - left) * step - 0.5], [0, step, (y0 + 0.5 - top) * step - 0.5]])
                if y0 < y1:
                    yield layer, np.s_[y0:y1, x0:x1], warp


def rendered_row(distance_m: float, length_m: float = 20, seed: int = 0) -> Scene:
    """Trees of uneven size with gaps between them, apples at several ranges, grass, and the next row behind."""
    random = np.random.default_rng(seed)
    far_m, long_m = distance_m + _FAR_ROW_M, length_m + 2 * _BEYOND_M
    far = Layer.blank(far_m, -_BEYOND_M, 2.6, (long_m, 5), 0.0075)
    far_apples = []
    for along_m in np.arange(-_BEYOND_M, length_m + _BEYOND_M, 1.9):
        paint_tree(far, along_m, random.uniform(0.5, 0.75), random.uniform(1.6, 2.3), random)
        far_apples.append(
            paint_apple((along_m + random.uniform(-0.3, 0.3), random.uniform(0.8, 1.4)), far_m, 0.04, random)
        )
    paint_grass(far, 0.4, random)
    grass = Layer.blank(distance_m + 0.1, -_BEYOND_M, 0.45, (long_m, 0.9), 0.004)
    paint_grass(grass, 0.42, random)

    trees = Layer.blank(distance_m, 0, 2.1, (length_m, 2.1), 0.0025)
    apples: list[Layer] = []
    edge_m = LEAD_IN_M
    while edge_m + 2 * (half_width_m := random.uniform(0.35, 0.7)) < length_m - 0.3:
        top_m = random.uniform(1.25, 2.0)
        paint_tree(trees, edge_m + half_width_m, half_width_m, top_m, random)
        apples += _hang_apples(edge_m + half_width_m, half_width_m, min(top_m, 1.7), distance_m, random)
        edge_m += 2 * half_width_m + random.uniform(0.35, 1.0)
    for layer in (far, grass, trees):
        layer.roughen(random)
        layer.soften(_BLUR_RAD * layer.range_m)
    return Scene(length_m, [far, *far_apples, grass], [trees, *sorted(apples, key=lambda a: -a.range_m)], len(apples))


def _hang_apples(
    along_m: float, half_width_m: float, top_m: float, distance_m: float, random: np.random.Generator
) -> list[Layer]:
    apples: list[Layer] = []
    spots: list[Array] = []
    for _ in range(round(14 * half_width_m)):
        spot = random.uniform((along_m - 0.65 * half_width_m, 0.72), (along_m + 0.65 * half_width_m, top_m - 0.17))
        if all(math.dist(spot, other) > 0.22 for other in spots):
            spots.append(spot)
            range_m, radius_m = distance_m - random.uniform(0, 0.2), random.uniform(0.034, 0.045)
            apples.append(paint_apple((spot[0], spot[1]), range_m, radius_m, random))
            if random.random() < 0.2:  # a second one that touches it
                twin = spot[0] + 1.9 * radius_m, spot[1] + random.uniform(-0.02, 0.02)
                apples.append(paint_apple(twin, range_m, radius_m, random))
    return apples


def photo_row(photos: Sequence[tuple[Image, Array, int | None]], view: View) -> Scene:
    """Photos side by side, each filling the camera's height. With each come its mask and, if known, its fruit count."""
    layers, fruit_count, left_m = [], 0, LEAD_IN_M
    for frame, mask, count in photos:
        size = round(frame.shape[1] * view.height_px / frame.shape[0]), view.height_px
        labels = resize_labels(np.where(mask == UNLABELLED, OTHER, mask).astype(np.uint8), size)
        picture = cv2.cvtColor(cv2.resize(frame, size, interpolation=cv2.INTER_AREA), cv2.COLOR_BGR2BGRA)
        layers.append((picture, labels))
        fruit_count += cv2.connectedComponents((labels == FRUIT).view(np.uint8))[0] - 1 if count is None else count
    picture, labels = (np.hstack(parts) for parts in zip(*layers, strict=True))
    top_m = view.height_m(0, view.distance_m)
    pieces = [  # warpAffine takes at most 32,767 columns
        Layer(
            view.distance_m,
            left_m + x * view.pixel_m,
            top_m,
            view.pixel_m,
            picture[:, x:][:, :16_001],
            labels[:, x:][:, :16_001],
        )
        for x in range(0, labels.shape[1], 16_000)
    ]
    return Scene(left_m + labels.shape[1] * view.pixel_m + 0.3, [], pieces, fruit_count)
