"""Training examples: crops of the atlases at any scale and angle, with other things pasted in front."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from calibration.net.atlas import FOLIAGE_PLANE, FRUIT_PLANE, HINT_STRIDE, SURENESS_PLANE, TRUNK_PLANE, Atlas
from calibration.net.drawn_trees import bark, crown, leafless_trees, winter_ground
from calibration.net.lighting import (
    as_a_distant_crown,
    blended,
    clouds,
    hue_turned,
    recoloured_fruit,
    recoloured_leaves,
    relit,
)
from calibration.net.photo_sets import EVERYDAY, RENDERED, VINES, PhotoSet
from calibration.net.targets import CELL, box_targets
from edge.arrays import Array, Image

_DRAWN_TREES = 150
_USUAL_ZOOMS, _EXTREME_ZOOMS, _DISTANT_ZOOMS = (0.7, 1.45), (0.35, 3.2), (0.12, 0.5)
_CLOSE_ZOOMS = (2.0, 5.0)
_AT_CELLS = np.s_[CELL // 2 :: CELL, CELL // 2 :: CELL]

_Subject = Literal["fruit", "clearing", "anything"]
_SUBJECTS: tuple[_Subject, ...] = ("fruit",) * 6 + ("anything",) * 3 + ("clearing",)


class Example(NamedTuple):
    picture: Image
    planes: Array
    """Those of a tile, at stride 2."""
    boxes: Array
    """See `box_targets`."""
    hints: Array
    """For each cell. All zeros where the teacher has not seen what is there."""


@dataclass
class _Crop:
    picture: Image
    planes: Array
    instances: Array
    hints: Array

    @classmethod
    def of_other(cls, picture: Image, like: "_Crop") -> "_Crop":
        """A picture that shows no plant."""
        planes = np.zeros_like(like.planes)
        planes[..., SURENESS_PLANE] = 255
        return cls(picture, planes, np.zeros_like(like.instances), np.zeros_like(like.hints))

    def plane(self, index: int) -> Array:
        return cv2.extractChannel(self.planes, index)

    def paste(self, front: "_Crop", share: Array) -> None:
        """`share` is how much of each pixel the front hides, in 255ths."""
        self.picture = blended(front.picture, self.picture, share)
        self.planes = blended(front.planes, self.planes, share)
        hidden = share > 127
        renumbered = (front.instances + self.instances.max()) * (front.instances > 0)
        self.instances = np.where(hidden, renumbered, self.instances)
        self.hints = np.where(hidden[_AT_CELLS][..., None], front.hints, self.hints)


class Cropper:
    def __init__(self, atlases: Mapping[PhotoSet, Atlas], people: Sequence[Image], side: int) -> None:
        """`people` are BGRA photos in which all but the people is clear. `side` is that of a crop."""
        self._atlases, self._people, self.side = atlases, people, side
        self._cell_centres = (np.dstack(np.meshgrid(*[np.arange(side // CELL)] * 2)) + 0.5) * CELL
        self._orchards = [photos for photos in atlases if photos not in (EVERYDAY, RENDERED, VINES)]
        self._backdrops = [photos for photos, atlas in atlases.items() if len(atlas.clearings)]
        random = np.random.default_rng(0)
        self._wood = [leafless_trees(random, side) for _ in range(_DRAWN_TREES if self._backdrops else 0)]

    def with_side(self, side: int) -> "Cropper":
        return Cropper(self._atlases, self._people, side)

    def example(self, random: Generator, harshness: float) -> Example:
        """`harshness`, from 0 to 1, is how often the picture is changed beyond a crop."""
        if self._backdrops and random.random() < 0.17:
            crop = self._whole_tree(random)
        else:
            subject = _SUBJECTS[random.integers(len(_SUBJECTS))]
            crop = self._scene(random, list(self._atlases), harshness, subject)
        if random.random() < 0.22 * harshness:
            self._paste_fruit(crop, random, harshness)
        if self._people and random.random() < 0.08:
            self._paste_person(crop, random)
        if random.random() < 0.12 * harshness:
            _paste_plain_thing(crop, random)
        picture = relit(crop.picture, crop.plane(FRUIT_PLANE), random, harshness)
        planes = cv2.resize(crop.planes, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        return Example(picture, planes, box_targets(crop.instances), crop.hints)

    def _scene(self, random: Generator, sets: Sequence[PhotoSet], harshness: float, subject: _Subject) -> _Crop:
        zooms = _EXTREME_ZOOMS if random.random() < 0.3 * harshness else _USUAL_ZOOMS
        if subject == "fruit" and random.random() < 0.2:
            zooms = _CLOSE_ZOOMS
        crop = self._cut(random, sets, zooms, subject)
        if random.random() < 0.25 * harshness:
            crop.picture = recoloured_fruit(crop.picture, crop.plane(FRUIT_PLANE), random)
        if random.random() < 0.2 * harshness:
            leaves = cv2.subtract(crop.plane(FOLIAGE_PLANE), crop.plane(FRUIT_PLANE))
            crop.picture = recoloured_leaves(crop.picture, leaves, random)
        return crop

    def _whole_tree(self, random: Generator) -> _Crop:
        """Drawn wood before a backdrop. Most trees get a crown, cut from real foliage seen from afar."""
        crop = self._cut(random, self._backdrops, _USUAL_ZOOMS, "clearing")
        wood = self._wood[random.integers(len(self._wood))]
        trees = _Crop.of_other(bark(wood.shading, random), like=crop)
        trees.planes[..., TRUNK_PLANE] = wood.trunk
        in_leaf = random.random() < 0.62
        if random.random() < (0.2 if in_leaf else 0.7):
            crop.paste(_Crop.of_other(winter_ground(random, self.side), like=crop), wood.ground)
        crop.paste(trees, wood.trunk if in_leaf else wood.cover)
        if in_leaf:
            leaves = self._cut(random, self._orchards, _DISTANT_ZOOMS, "anything")
            leaves.picture = recoloured_leaves(leaves.picture, leaves.plane(FOLIAGE_PLANE), random)
            # From so far its fruit cannot be seen, and the teacher saw it from close.
            leaves.planes[..., FRUIT_PLANE] = leaves.instances[:] = leaves.hints[:] = 0
            leaves.planes[..., SURENESS_PLANE] //= 4
            leaves.picture = as_a_distant_crown(leaves.picture, random)
            leafy = cv2.convertScaleAbs(leaves.plane(FOLIAGE_PLANE), alpha=2)
            share = cv2.min(crown(random, self.side), leafy)
            crop.paste(leaves, share)
            # A crown is sprayed with its gaps and its fringe.
            widened = cv2.dilate(share, np.ones((11, 11), np.uint8))
            whole_crown = cv2.erode(widened, np.ones((7, 7), np.uint8))
            crop.planes[whole_crown > 127, FOLIAGE_PLANE : TRUNK_PLANE + 1] = 255, 0
        return crop

    def _paste_fruit(self, crop: _Crop, random: Generator, harshness: float) -> None:
        """Those whose outline is sure, with some leaf-like holes."""
        front = self._scene(random, self._orchards, harshness, "fruit")
        outlined = front.plane(SURENESS_PLANE) > 200
        unhidden = clouds(random, 16, self.side) > random.uniform(-2.5, -0.6)
        crop.paste(front, front.plane(FRUIT_PLANE) * (outlined & unhidden))

    def _paste_person(self, crop: _Crop, random: Generator) -> None:
        """Half of them in clothes of any colour, green included."""
        photo = self._people[int(random.integers(len(self._people)))]
        zoom = math.exp(random.uniform(-1, 0.3))
        linear = np.diag([zoom * random.choice((-1, 1)), zoom])
        shift = random.uniform(0.2, 0.8, 2) * self.side - linear @ np.array(photo.shape[1::-1]) / 2
        person = cv2.warpAffine(photo, np.column_stack([linear, shift]), (self.side, self.side))
        picture = cv2.cvtColor(person, cv2.COLOR_BGRA2BGR)
        if random.random() < 0.5:
            picture = hue_turned(picture, random.uniform(-math.pi, math.pi))
        crop.paste(_Crop.of_other(picture, like=crop), person[..., 3])

    def _cut(self, random: Generator, sets: Sequence[PhotoSet], zooms: tuple[float, float], subject: _Subject) -> _Crop:
        weights = np.array([photos.weight for photos in sets])
        photos = sets[random.choice(len(sets), p=weights / weights.sum())]
        atlas = self._atlases[photos]
        zoom = photos.zoom * math.exp(random.uniform(*np.log(zooms)))
        linear = _turn_and_stretch(random) / zoom
        centre = random.uniform(0, 1, 2) * atlas.instances.shape[::-1]
        if subject == "fruit" and len(atlas.fruit_centres):
            centre = random.choice(atlas.fruit_centres) + random.uniform(-0.45, 0.45, 2) * self.side / zoom
        elif subject == "clearing" and len(atlas.clearings):
            centre = random.choice(atlas.clearings)
        origin = centre - linear @ (self.side / 2, self.side / 2)

        def warped(layer: Array, interpolation: int = cv2.INTER_LINEAR, shrunk_by: int = 1) -> Array:
            matrix = np.column_stack([linear, origin + 0.5 - shrunk_by / 2]) / shrunk_by
            flags = interpolation | cv2.WARP_INVERSE_MAP
            return cv2.warpAffine(layer, matrix, (self.side, self.side), flags=flags, borderMode=cv2.BORDER_WRAP)

        level = int(zoom < 0.55) + int(zoom < 0.28)
        picture = warped(atlas.pyramid[level], shrunk_by=2**level)
        hint_places = ((self._cell_centres @ linear.T + origin) // HINT_STRIDE).astype(int)
        rows, columns = atlas.hints.shape[:2]
        hints = atlas.hints[hint_places[..., 1] % rows, hint_places[..., 0] % columns]
        return _Crop(picture, warped(atlas.planes), warped(atlas.instances, cv2.INTER_NEAREST), hints)


def _turn_and_stretch(random: Generator) -> Array:
    """Mostly upright. Half are mirrored."""
    turn = random.uniform(-math.pi, math.pi) * (1 if random.random() < 0.15 else 0.06)
    rotation = np.array([[math.cos(turn), -math.sin(turn)], [math.sin(turn), math.cos(turn)]])
    stretch = math.exp(random.uniform(-0.12, 0.12))
    linear: Array = rotation * (stretch * random.choice((-1, 1)), 1 / stretch)
    return linear


def _paste_plain_thing(crop: _Crop, random: Generator) -> None:
    """A plain background or a straight-edged thing, as neither smooth nor red means fruit, nor green foliage."""
    side = len(crop.picture)
    if random.random() < 0.3:
        hidden = (clouds(random, 5, side) > 0) & (crop.plane(FRUIT_PLANE) < 128)
        share: Array = hidden.view(np.uint8) * np.uint8(255)
        colour = random.uniform(0, 255) + random.uniform(-70, 70, 3)
    else:
        size = random.uniform(0.2, 2) * side, math.exp(random.uniform(-4.5, 0)) * side
        corners = cv2.boxPoints((random.uniform(0, side, 2).tolist(), size, random.uniform(0, 180)))
        share = cv2.fillConvexPoly(np.zeros((side, side), np.uint8), corners.astype(np.int32), (255,))
        colour = random.uniform(0, 255, 3)
    shaded = (colour * (1 + 0.08 * random.standard_normal((5, 5, 1)))).clip(0, 255).astype(np.uint8)
    crop.paste(_Crop.of_other(cv2.resize(shaded, (side, side)), like=crop), share)
