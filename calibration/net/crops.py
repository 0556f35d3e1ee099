"""Random crops of the atlas, at any scale and angle, with recoloured and pasted fruit, and their targets."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from calibration.net.atlas import Atlas
from calibration.net.lighting import add_clutter, clouds, recoloured, relit
from calibration.net.teacher import HINT_STRIDE
from edge.arrays import Array, Image, kernel

SIDE = 224
CELL = 8
_LEAST_SURENESS = 0.35  # the sets with boxes leave many small fruit unlabelled, so their background counts for less


class Example(NamedTuple):
    picture: Image
    mask: Array
    """At stride 2, in 255ths."""
    sureness: Array
    """This and the rest are for each cell."""
    boxes: Array
    """Centreness, weight, and the reach to the left, top, right and bottom of the cell's fruit."""
    hints: Array


class _Crop(NamedTuple):
    picture: Image
    mask: Array
    instances: Array
    exact: Array
    hints: Array


class Cropper:
    def __init__(self, atlas: Atlas, hints: Array) -> None:
        self._atlas, self._hints = atlas, hints
        self._halved = cv2.resize(atlas.picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        self._mask, self._instances = atlas.mask * np.uint8(255), atlas.instances.astype(np.uint16)
        self._fruit_count = int(atlas.instances.max())

    def example(self, random: Generator, harshness: float) -> Example:
        """`harshness`, from 0 to 1, is how often the picture is changed beyond a crop."""
        picture, mask, instances, exact, hints = self._cut(
            random, by_a_fruit=random.random() < 0.4, harshness=harshness
        )
        if random.random() < 0.3 * harshness:  # more fruit in front, with some leaf-like holes
            front = self._cut(random, by_a_fruit=True, harshness=harshness)
            pasted = front.mask * (clouds(random, 18, SIDE) > random.uniform(-2.5, -0.7))
            share = pasted.astype(np.float32) / 255
            picture, mask = cv2.blendLinear(front.picture, picture, share, 1 - share), np.maximum(mask, pasted)
            solid = (pasted > 127) & (front.instances > 0)
            instances[solid] = front.instances[solid] + self._fruit_count
            hints = np.where(_at_cells(solid)[..., None], front.hints, hints)
        if random.random() < 0.2 * harshness:
            hidden = add_clutter(picture, mask, random)
            mask[hidden] = instances[hidden] = 0
            hints[_at_cells(hidden)] = 0
        boxes = _box_targets(instances, 2 * self._fruit_count + 1)
        sureness = np.where(exact | (boxes[1] > 0), 1, _LEAST_SURENESS).astype(np.float32)
        halved = cv2.resize(mask, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        return Example(relit(picture, mask, random, harshness), halved, sureness, boxes, hints)

    def _cut(self, random: Generator, by_a_fruit: bool, harshness: float) -> _Crop:
        zooms = (0.33, 3.6) if random.random() < 0.25 + 0.2 * harshness else (0.65, 1.3)
        zoom = math.exp(random.uniform(*np.log(zooms)))
        turn = random.uniform(-math.pi, math.pi) * (1 if random.random() < 0.25 * harshness else 0.06)
        stretch = math.exp(random.uniform(-0.12, 0.12))
        spin = np.array([[math.cos(turn), -math.sin(turn)], [math.sin(turn), math.cos(turn)]])
        linear = spin * (stretch * random.choice((-1, 1)), 1 / stretch) / zoom
        centre = random.uniform(0.015, 0.985, 2) * self._mask.shape[::-1]
        if by_a_fruit:
            centre = random.choice(self._atlas.centres) + random.uniform(-0.45, 0.45, 2) * SIDE / zoom
        origin = centre - linear @ (SIDE / 2, SIDE / 2)

        def warped(layer: Array, how: int, shrink: int = 1) -> Array:
            matrix = np.column_stack([linear, origin + 0.5 - shrink / 2]) / shrink
            return cv2.warpAffine(layer, matrix, (SIDE, SIDE), flags=how | cv2.WARP_INVERSE_MAP)

        picture = (
            warped(self._halved, cv2.INTER_LINEAR, 2) if zoom < 0.55 else warped(self._atlas.picture, cv2.INTER_LINEAR)
        )
        mask = warped(self._mask, cv2.INTER_LINEAR)
        if random.random() < 0.25 * harshness:
            picture = recoloured(picture, mask, random)
        cells = (np.indices((SIDE // CELL,) * 2)[::-1].transpose(1, 2, 0) + 0.5) * CELL @ linear.T + origin
        x, y = cells.clip(0, np.subtract(self._mask.shape[::-1], 1)).astype(int).transpose(2, 0, 1)
        hints = self._hints[y // HINT_STRIDE, x // HINT_STRIDE]
        return _Crop(picture, mask, warped(self._instances, cv2.INTER_NEAREST), self._atlas.exact[y, x], hints)


def _at_cells(layer: Array) -> Array:
    return layer[CELL // 2 :: CELL, CELL // 2 :: CELL]


@kernel
def _box_targets(instances: Array, id_count: int) -> Array:
    """Each fruit's most central cell has centreness 1, and its cells' weights add up to 1."""
    cells = SIDE // CELL
    extents = np.full((id_count, 4), -99.0, np.float32)
    owners = np.zeros((cells, cells), np.int64)
    for y in range(SIDE):
        for x in range(SIDE):
            fruit = np.int64(instances[y, x])
            if fruit:
                for edge, reach in enumerate((-x, -y, x + 1, y + 1)):
                    extents[fruit, edge] = max(extents[fruit, edge], reach / CELL)
                if not owners[y // CELL, x // CELL] or y % CELL == x % CELL == CELL // 2:
                    owners[y // CELL, x // CELL] = fruit
    targets = np.ones((6, cells, cells), np.float32)
    targets[:2] = 0
    peaks, totals = np.full(id_count, 1e-9), np.full(id_count, 1e-9)
    for y, x in np.ndindex(cells, cells):
        fruit = np.int64(owners[y, x])
        left, top, right, bottom = extents[fruit] + np.array([x + 0.5, y + 0.5, -x - 0.5, -y - 0.5])
        if fruit and min(left + right, top + bottom) > 0.4:
            off_centre = ((left - right) / max(left + right, 1)) ** 2 + ((top - bottom) / max(top + bottom, 1)) ** 2
            closeness = math.exp(-2.5 * off_centre)
            targets[:, y, x] = np.array(
                [closeness, closeness, max(left, 0.05), max(top, 0.05), max(right, 0.05), max(bottom, 0.05)]
            )
            peaks[fruit], totals[fruit] = max(peaks[fruit], closeness), totals[fruit] + closeness
    for y, x in np.ndindex(cells, cells):
        targets[0, y, x] /= peaks[owners[y, x]]
        targets[1, y, x] /= totals[owners[y, x]]
    return targets
