"""All training photos as one large picture, so that any crop of it is also a mosaic."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from scipy.ndimage import center_of_mass
from scipy.spatial.distance import cdist

from calibration.labels.folder import LabelledFolder
from calibration.labels.photos import LabelledPhoto
from edge.arrays import Array, Image
from edge.rig.view import View
from edge.simulator.scene import LEAD_IN_M, rendered_row
from edge.vision.classes import FRUIT

_TIGHTENING = 0.8  # of a loose box's sides
_RENDERED_SEED = 2_000_003  # a row that no demo drives past


@dataclass(frozen=True, eq=False)
class Tile:
    frame: Image
    mask: Array
    instances: Array
    """Each fruit's pixels numbered from 1. Its extent is the fruit's box."""
    exact: bool
    """False where the mask was guessed from boxes."""


@dataclass(frozen=True, eq=False)
class Atlas:
    picture: Image
    mask: Array
    exact: Array
    instances: Array
    centres: Array
    """Of each fruit: x and y."""


def tile_of(photo: LabelledPhoto, folder: Path) -> Tile:
    if photo.mask is None:
        return _from_boxes(photo)
    instances = cv2.imread(str((folder / "instances" / photo.name).with_suffix(".png")), cv2.IMREAD_UNCHANGED)
    return Tile(photo.frame, (photo.mask == FRUIT).view(np.uint8), np.asarray(instances), exact=True)


def _from_boxes(photo: LabelledPhoto) -> Tile:
    """Boxes are weak labels. A pixel in one is fruit if it is near the middle, or has the middle's colour."""
    height, width = photo.frame.shape[:2]
    mask, instances = np.zeros((2, height, width), np.uint8)
    boxes = sorted([] if photo.boxes is None else photo.boxes.tolist(), key=lambda b: (b[0] - b[2]) * (b[3] - b[1]))
    y, x = np.indices((height, width)) + 0.5
    radii = [
        np.hypot((2 * x - x0 - x1) / max(x1 - x0, 1), (2 * y - y0 - y1) / max(y1 - y0, 1)) for x0, y0, x1, y1 in boxes
    ]
    colours = cv2.cvtColor(photo.frame, cv2.COLOR_BGR2Lab).astype(np.float32) * (0.25, 1, 1)
    outside_all = np.min(radii, axis=0, initial=np.inf) > 1
    for number, radius in enumerate(radii, 1):
        instances[radius < _TIGHTENING] = number
        inside = radius < 1
        middle, outside = colours[radius < 0.55][::2], colours[outside_all & (radius < 1.6)][::4]
        if len(middle) and len(outside):
            like_middle, like_outside = (
                np.exp(-cdist(colours[inside], sample, "sqeuclidean") / 24).mean(axis=1) + 1e-4
                for sample in (middle, outside)
            )
            odds = np.full((height, width), -2, np.float32)
            odds[inside] = np.log(like_middle / like_outside).clip(-3, 3) + 4 * (0.6 - radius[inside])
            mask |= cv2.GaussianBlur(odds, (0, 0), 1.2) > 0
    return Tile(photo.frame, mask, instances, exact=False)


def rendered_tiles(count: int = 12) -> Iterator[Tile]:
    """A few frames of the simulator, for plain skies, bare ground and exact outlines."""
    scene = rendered_row(1.5, seed=_RENDERED_SEED)
    for place, along_m in enumerate(np.linspace(LEAD_IN_M, scene.length_m - 1, count).tolist()):
        view = View(400, 300, 300 + 250 * (place % 3), 1, 1.05, 1.5)
        mask = scene.labels(view, along_m) == FRUIT
        instances = np.zeros(mask.shape, np.uint8)
        for number, apple in enumerate(scene.row[1:], 1):
            instances[mask & (replace(scene, backdrop=[], row=[apple]).labels(view, along_m) == FRUIT)] = number
        yield Tile(scene.picture(view, along_m), mask.view(np.uint8), instances, exact=True)


def split_folder(folder: Path, hold_out: float) -> tuple[list[Tile], list[LabelledPhoto]]:
    """Tiles to learn from, and the last `hold_out` of the photos to validate on."""
    photos = list(LabelledFolder(folder))
    kept = len(photos) - round(hold_out * len(photos))
    return [tile_of(photo, folder) for photo in photos[:kept]], photos[kept:]


def assemble(tiles: Sequence[Tile]) -> Atlas:
    """Tiles share one width. They are stacked in columns, and repeated to fill the short ones."""
    order = np.random.default_rng(0).permutation(len(tiles)).tolist()
    column_count = math.ceil(math.sqrt(len(tiles)))
    stacks = [[tiles[index] for index in order[column::column_count]] for column in range(column_count)]
    height = max(sum(len(tile.mask) for tile in stack) for stack in stacks)
    columns, fruit = [], 0
    for stack in stacks:
        layers, top = [], 0
        for tile in stack + stack:
            numbers = np.unique(np.append(tile.instances, 0), return_inverse=True)[1][:-1].reshape(tile.mask.shape)
            layers.append(
                (
                    tile.frame,
                    tile.mask,
                    np.full(tile.mask.shape, tile.exact),
                    np.where(numbers, numbers + fruit, 0).astype(np.int32),
                )
            )
            fruit += numbers.max()
            if (top := top + len(tile.mask)) >= height:
                break
        columns.append([np.concatenate(layer)[:height] for layer in zip(*layers, strict=True)])
    picture, mask, exact, instances = (np.concatenate(layer, axis=1) for layer in zip(*columns, strict=True))
    centres = center_of_mass(instances > 0, instances, np.unique(instances)[1:])
    return Atlas(picture, mask, exact, instances, np.array(centres)[:, ::-1].copy())
