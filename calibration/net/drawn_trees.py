"""Drawn wood and outlines of crowns, since the open photos show no leafless tree and few whole ones."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from calibration.net.lighting import clouds
from edge.arrays import Array, Image

_OVERSAMPLING = 2
_THINNEST_TRUNK_PX = 2.2  # thinner wood is a twig, which is "other"
_THINNEST_TWIG_PX = 0.55


class Wood(NamedTuple):
    cover: Array
    """How much of each pixel is wood, in 255ths."""
    trunk: Array
    """The same, for the nearest tree's trunk and limbs alone."""
    shading: Array
    """Its brightness, where 128 is that of its bark."""
    ground: Array
    """255 below the horizon."""


def leafless_trees(random: Generator, side: int) -> Wood:
    """One near tree, before a row of thin ones that may be so many as to make a haze."""
    large = side * _OVERSAMPLING
    cover, trunk, ground = np.zeros((3, large, large), np.uint8)
    drawing = Wood(cover, trunk, np.full_like(cover, 128), ground)
    horizon = random.uniform(0.35, 1.0) * large
    ground[round(horizon - 0.08 * large) :] = 255
    for _ in range(random.choice((0, 4, 12, 30))):
        foot = np.array([random.uniform(0, large), horizon + random.uniform(-0.1, 0.1) * large])
        _grow(drawing, random, foot, 0, random.uniform(0.1, 0.22) * large, random.uniform(2, 4.3))
    for _ in range(random.choice((0, 1, 2))):  # further rows, as shifted copies
        shift = round(random.uniform(-0.05, 0.15) * large), random.integers(large)
        np.maximum(cover, np.roll(cover, shift, axis=(0, 1)), out=cover)
    foot = np.array([random.uniform(0.2, 0.8), random.uniform(0.85, 1.2)]) * large
    _grow(drawing, random, foot, 0, random.uniform(0.25, 0.55) * large, random.uniform(8, 34))
    return Wood(*(cv2.resize(plane, (side, side), interpolation=cv2.INTER_AREA) for plane in drawing))


def _grow(drawing: Wood, random: Generator, start: Array, lean: float, length: float, width: float) -> None:
    """A branch in three crooked pieces, then those that fork from it. `lean` is from the vertical, in radians."""
    joints = [start]
    for _ in range(3):
        lean = 0.92 * lean + random.normal(0, 0.13)
        joints.append(joints[-1] + length / 3 * np.array([math.sin(lean), -math.cos(lean)]))
    line = np.array(joints, np.int32)
    thickness = round(width)
    cv2.polylines(drawing.cover, [line], False, (255,), thickness)
    brightness = random.uniform(95, 150)
    cv2.polylines(drawing.shading, [line], False, (brightness,), thickness + 2)
    if width >= _THINNEST_TRUNK_PX * _OVERSAMPLING:
        cv2.polylines(drawing.trunk, [line], False, (255,), thickness)
        lit_side = line + np.array([thickness // 4, 0], np.int32)
        cv2.polylines(drawing.shading, [lit_side], False, (brightness * 1.35,), thickness // 2)
    if width > _THINNEST_TWIG_PX * _OVERSAMPLING:
        _grow(drawing, random, joints[3], lean + random.normal(0, 0.2), 0.8 * length, 0.7 * width)
        for joint in joints[int(random.integers(2, 4)) :]:
            fork = random.choice((-1, 1)) * random.uniform(0.4, 1.2)
            _grow(drawing, random, joint, lean + fork, random.uniform(0.5, 0.9) * length, 0.5 * width)


def bark(shading: Array, random: Generator) -> Image:
    """Grey to red-brown, dark to pale, and mottled."""
    side = len(shading)
    warmth = random.uniform(-0.03, 0.28)
    colour = random.uniform(30, 165) * np.array([1 - warmth, 1 - 0.2 * warmth, 1 + warmth])
    mottling = 1 + 0.15 * clouds(random, side // 3, side) + 0.15 * clouds(random, 12, side)
    grey = cv2.convertScaleAbs(shading * mottling)
    return cv2.transform(cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), np.diag(colour / 128))


def winter_ground(random: Generator, side: int) -> Image:
    """Soil, dead grass and prunings, which perspective flattens into streaks."""
    colour = random.uniform(25, 100) * np.array([random.uniform(0.45, 0.9), 1, random.uniform(0.95, 1.4)])
    flattened = random.standard_normal((side // 3, side // random.integers(4, 16)), np.float32)
    streaks = cv2.resize(flattened, (side, side))
    texture = streaks + clouds(random, side // 2, side) + 0.7 * clouds(random, 8, side)
    light = np.exp(random.uniform(0.08, 0.3) * texture)
    lit: Array = colour * light[..., None]
    return cv2.convertScaleAbs(lit)


def crown(random: Generator, side: int) -> Array:
    """A ragged oval with a few holes, in 255ths."""
    y, x = np.ogrid[:side, :side]
    centre_x, centre_y = random.uniform((0.2, 0.1), (0.8, 0.65)) * side
    half_width, half_height = random.uniform(0.3, 0.85, 2) * side
    radius = np.hypot((x - centre_x) / half_width, (y - centre_y) / half_height).astype(np.float32)
    clump_px = int(random.integers(3, 7))
    raggedness = 0.15 * clouds(random, 9, side) + random.uniform(0.08, 0.4) * clouds(random, side // clump_px, side)
    share: Array = 128 + 1200 * (1 - radius + raggedness)
    return share.clip(0, 255).astype(np.uint8)
