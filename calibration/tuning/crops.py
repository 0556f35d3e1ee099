"""Square pieces of the photos, at other sizes and in other light, so that a few photos stand for many."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from edge.arrays import Array, Image
from edge.vision.classes import UNLABELLED
from edge.vision.scaling import size_of

_SIDE_PX = 192
_AIMED_SHARE = 0.5
_AIM_WITHIN_PX = 75
# How far crops differ from their photo, in natural logarithms.
_MOST_ZOOM = 0.3
_STRETCH_SPREAD = 0.05
_EXPOSURE_SPREAD = 0.2
_CAST_SPREAD = 0.05
_SATURATION_SPREAD = 0.15
_GAMMA_SPREAD = 0.12
_PLACES_A_CLASS = 64
_LEAST_BOX_PX = 3


@dataclass(frozen=True, eq=False)
class Example:
    """A photo, or a piece of one. Classes are numbered as the network has them, from 0 for "other"."""

    frame: Image
    classes: Array
    """Of each pixel, or 255 if nothing is known of it."""
    sureness: Array
    """The chance, in 255ths, that the pixel is of that class. If it is not, it is of a class that has no boxes."""
    fruit_boxes: Array


@dataclass(frozen=True, eq=False)
class Batch:
    """The parts of several crops, stacked. Classes and sureness are at half the size, as the network's mask is."""

    frames: Array
    classes: Array
    sureness: Array
    fruit_boxes: list[Array]


class Cropper:
    def __init__(self, examples: Sequence[Example]) -> None:
        self._examples = examples
        self._places: dict[int, list[tuple[Example, Array]]] = {}
        """For each class but "other": the photos that have it, each with some of its pixels."""
        for example in examples:
            likely = np.where(example.sureness > 127, example.classes, UNLABELLED)
            for number in set(np.unique(likely).tolist()) - {0, UNLABELLED}:
                places = np.argwhere(likely == number)[:, ::-1]
                some = places[:: -(-len(places) // _PLACES_A_CLASS)].copy()
                self._places.setdefault(number, []).append((example, some))

    def batch(self, count: int, random: np.random.Generator) -> Batch:
        crops = [self._crop(random) for _ in range(count)]
        return Batch(
            frames=np.stack([crop.frame for crop in crops]),
            classes=np.stack([crop.classes for crop in crops]),
            sureness=np.stack([crop.sureness for crop in crops]),
            fruit_boxes=[crop.fruit_boxes for crop in crops],
        )

    def _crop(self, random: np.random.Generator) -> Example:
        side = _SIDE_PX
        example, centre = self._place(random)
        zoom = np.exp(random.uniform(-_MOST_ZOOM, _MOST_ZOOM) + random.normal(0, _STRETCH_SPREAD, 2))
        # It keeps inside the photo, where that is large enough.
        size, reach = np.array(size_of(example.frame)), side / 2 / zoom
        centre = np.clip(centre, np.minimum(reach, size / 2), np.maximum(size - reach, size / 2))
        zoom[0] *= random.choice([-1, 1])  # mirrored every second time
        shift = side / 2 - zoom * centre

        frame = _moved(example.frame, zoom, shift, side, cv2.INTER_LINEAR, 0)
        classes = _moved(example.classes, zoom / 2, shift / 2, side // 2, cv2.INTER_NEAREST, UNLABELLED)
        sureness = _moved(example.sureness, zoom / 2, shift / 2, side // 2, cv2.INTER_NEAREST, 0)
        corners = (example.fruit_boxes.reshape(-1, 2, 2) * zoom + shift).clip(0, side)
        boxes = np.hstack([corners.min(axis=1), corners.max(axis=1)])
        in_view = (boxes[:, 2:] - boxes[:, :2]).min(axis=1) >= _LEAST_BOX_PX
        return Example(_relit(frame, random), classes, sureness, boxes[in_view])

    def _place(self, random: np.random.Generator) -> tuple[Example, Array]:
        """Some crops are aimed near a class, each class as often, so that a rare one is learnt too."""
        if self._places and random.random() < _AIMED_SHARE:
            photos = self._places[random.choice(list(self._places))]
            example, places = photos[random.integers(len(photos))]
            return example, random.choice(places) + random.uniform(-_AIM_WITHIN_PX, _AIM_WITHIN_PX, 2)
        example = self._examples[int(random.integers(len(self._examples)))]
        return example, random.random(2) * size_of(example.frame)


def _moved(picture: Array, zoom: Array, shift: Array, side: int, interpolation: int, outside: int) -> Array:
    between_pixel_centres = shift + (zoom - 1) / 2
    matrix = np.column_stack([np.diag(zoom), between_pixel_centres])
    return cv2.warpAffine(picture, matrix, (side, side), flags=interpolation, borderValue=(outside,))


def _relit(frame: Image, random: np.random.Generator) -> Image:
    saturation = np.exp(random.normal(0, _SATURATION_SPREAD))
    gains = np.exp(random.normal(0, _EXPOSURE_SPREAD) + random.normal(0, _CAST_SPREAD, 3))
    mixing = gains[:, None] * (saturation * np.eye(3) + (1 - saturation) / 3)
    curve = 255 * np.linspace(0, 1, 256) ** np.exp(random.normal(0, _GAMMA_SPREAD))
    return cv2.LUT(cv2.transform(frame, mixing), curve.round().astype(np.uint8))
