"""People who stand or walk beside the row, and a stand-in for the model that would find real ones."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from edge.arrays import Array, Image
from edge.simulator.painting import Layer
from edge.vision.classes import BUILT_IN, Role
from edge.vision.model import Labelling, Model

WITH_PERSON = BUILT_IN.with_class("person", Role.AVOID)
(PERSON,) = WITH_PERSON.ids_with(Role.AVOID)
_OVERALLS, _SKIN = (160, 45, 140), (130, 160, 205)
_LEAST_VIOLET = 45
_LEAST_WIDTH_SHARE = 0.025  # of the picture. A real model does not notice a sliver either
_STEP_M = 0.7
_POSES = 4
_TIME_STEP_S = 0.01


@dataclass(frozen=True, eq=False)
class Person:
    start_m: float
    """Where their middle is along the row when the drive begins."""
    range_m: float
    """From the camera's way."""
    speed_m_s: float = 0
    """Positive in the machine's direction."""
    walks_s: tuple[float, float] = (0, math.inf)
    """From when until when. Before and after, they stand."""
    width_m: float = 0.5
    height_m: float = 1.75

    def along_m(self, times_s: Array | float) -> Array:
        walked_s = np.clip(times_s, *self.walks_s) - self.walks_s[0]
        return np.asarray(self.start_m + self.speed_m_s * walked_s)

    def layer(self, time_s: float) -> Layer:
        along_m = float(self.along_m(time_s))
        pose = int(_POSES * abs(along_m - self.start_m) / _STEP_M) % _POSES
        figure = self._figures[pose]
        return replace(figure, left_m=figure.left_m + along_m)

    @cached_property
    def _figures(self) -> list[Layer]:
        """Through one step, about their middle."""
        return [self._figure(stride=abs(math.cos(math.pi * pose / _POSES))) for pose in range(_POSES)]

    def _figure(self, stride: float) -> Layer:
        """Arms and legs swing out to the whole width at a stride of 1."""
        layer = Layer.blank(self.range_m, -self.width_m / 2, self.height_m, (self.width_m, self.height_m), 0.004)

        def paint(colour: Sequence[float], *corners: tuple[float, float]) -> None:
            layer.fill(np.array(corners) * (self.width_m / 2, self.height_m), np.array(colour), PERSON)

        hand, foot = 0.8 + 0.2 * stride, 0.45 + 0.55 * stride
        for side in (-1, 1):
            paint(_OVERALLS, (0, 0.52), (side * 0.6, 0.52), (side * foot, 0), (side * (foot - 0.45), 0))
            paint(_OVERALLS, (side * 0.4, 0.8), (side * 0.75, 0.83), (side * hand, 0.46), (side * (hand - 0.25), 0.46))
        paint(_OVERALLS, (-0.65, 0.84), (0.65, 0.84), (0.6, 0.5), (-0.6, 0.5))
        paint(_SKIN, (-0.18, 0.84), (0.18, 0.84), (0.34, 0.9), (0.34, 0.96), (-0.34, 0.96), (-0.34, 0.9))
        paint(_OVERALLS, (-0.38, 0.96), (0.38, 0.96), (0.24, 1), (-0.24, 1))
        layer.roughen(np.random.default_rng(0))
        layer.soften(0.002)
        return layer


def person_met_at(along_m: float, machine_m_s: Callable[[float], float], range_m: float, speed_m_s: float) -> Person:
    """One who is abreast of the camera at that place. One who is faster than the machine overtakes it there."""
    time_s = driven_m = 0.0
    while driven_m < along_m:
        driven_m += machine_m_s(time_s) * _TIME_STEP_S
        time_s += _TIME_STEP_S
    return Person(along_m - speed_m_s * time_s, range_m, speed_m_s)


class OverallsFinder(Model):
    """Finds drawn people by their violet overalls. It says nothing of how well any model finds real ones."""

    classes = (PERSON,)
    class_table = WITH_PERSON

    def label(self, frame: Image) -> Labelling:
        blue, green, red = cv2.split(frame)
        is_violet = cv2.subtract(cv2.min(blue, red), green) >= _LEAST_VIOLET
        is_noticed = is_violet.any(axis=0).mean() >= _LEAST_WIDTH_SHARE
        labels = is_violet.view(np.uint8) * np.uint8(PERSON * is_noticed)
        return labels, lambda: np.empty((0, 6))
