"""Other varieties, other light and other cameras."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from edge.arrays import Array, Image

_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)[:, None, None]
_GRAIN = np.random.default_rng(0).normal(128, 20, (512, 512, 3)).clip(0, 255).astype(np.uint8)


def clouds(random: Generator, cells: int, side: int) -> Array:
    """Smooth noise, mostly between -2 and 2."""
    return cv2.resize(random.standard_normal((cells, cells), np.float32), (side, side))


def recoloured(picture: Image, mask: Array, random: Generator) -> Image:
    """The fruit keep their shading, and turn anything from deep red to green."""
    green = random.random()
    hue = np.array([0.25 + 0.1 * green, 0.2 + 1.3 * min(green, 0.6), 1 - 0.9 * max(green - 0.6, 0)])
    tint = (1 + (hue / hue.mean() - 1) * random.uniform(0.4, 1.1)) * random.uniform(0.6, 1.05)
    share = mask * np.float32(random.uniform(0.6, 1) / 255)
    return cv2.blendLinear(cv2.transform(picture, np.outer(tint, [1 / 3] * 3)), picture, share, 1 - share)


def add_clutter(picture: Image, mask: Array, random: Generator) -> Array:
    """A plain background or a straight-edged thing, as neither smooth nor red means fruit. Returns what it hides."""
    side = len(picture)
    if random.random() < 0.3:
        hidden: Array = ((clouds(random, 5, side) > 0) & (mask < 128)).view(np.uint8)
        colour = random.uniform(0, 255) + random.uniform(-70, 70, 3)
    else:
        size = random.uniform(0.2, 2) * side, math.exp(random.uniform(-4.5, 0)) * side
        corners = cv2.boxPoints((random.uniform(0, side, 2).tolist(), size, random.uniform(0, 180)))
        hidden = cv2.fillConvexPoly(np.zeros_like(mask), corners.astype(np.int32), (1,))
        colour = random.uniform(0, 255, 3)
    plain = (colour * (1 + 0.08 * random.standard_normal((5, 5, 1)))).clip(0, 255).astype(np.uint8)
    cv2.copyTo(cv2.resize(plain, (side, side)), hidden, picture)
    return hidden.view(bool)


def relit(picture: Image, mask: Array, random: Generator, harshness: float) -> Image:
    side, strength = len(picture), random.random() * (0.4 + 0.6 * harshness)
    saturation = math.exp(strength * random.uniform(-0.6, 0.6))
    picture = cv2.transform(picture, saturation * np.eye(3) + (1 - saturation) / 3)
    gain = np.exp(strength * (random.uniform(-0.7, 0.4) + random.uniform(-0.22, 0.22, 3)))
    curve = _LEVELS ** math.exp(strength * random.uniform(-0.5, 0.6)) * gain
    haze = random.uniform(0, 0.25) * (random.random() < 0.1 * harshness)
    picture = cv2.LUT(picture, (255 * (haze + (1 - haze) * curve)).clip(0, 255).astype(np.uint8))

    if (luck := random.random()) < 0.35 * harshness:
        light = np.exp(0.3 * clouds(random, 4, 16))
        if luck < 0.1 * harshness:  # at night a lamp lights the fruit and some leaves near them, and the rest is dark
            near = cv2.resize(mask, (16, 16), interpolation=cv2.INTER_AREA) / 255
            light = random.uniform(0.45, 1.2) / (1 + np.exp(-2.5 * clouds(random, 9, 16) - 8 * near)) + 0.03
        field = cv2.resize((100 * light).clip(0, 255).astype(np.uint8), (side, side))
        picture = cv2.multiply(picture, cv2.cvtColor(field, cv2.COLOR_GRAY2BGR), scale=0.01)
    if (luck := random.random()) < 0.35 * harshness:  # blur, or a camera's sharpening
        blurred = cv2.filter2D(picture, -1, _blur_kernel(random))
        picture = blurred if luck < 0.22 * harshness else cv2.addWeighted(picture, 1.6, blurred, -0.6, 0)
    noise = 0.5 * random.random() ** 3 * harshness
    grain = _GRAIN[random.integers(len(_GRAIN) - side) :, random.integers(len(_GRAIN) - side) :][:side, :side]
    return cv2.addWeighted(picture, 1, grain, noise, -128 * noise)


def _blur_kernel(random: Generator) -> Array:
    """A streak for motion, or a disc for focus."""
    y, x = np.indices((7, 7)) - 3
    turn, long = random.uniform(0, math.pi), random.uniform(0.5, 2.5)
    short = 0.4 if random.random() < 0.5 else 0.6 * long
    along, across = x * math.cos(turn) + y * math.sin(turn), y * math.cos(turn) - x * math.sin(turn)
    weights: Array = np.exp(-((along / long) ** 2 + (across / short) ** 2) / 2)
    weights /= weights.sum()
    return weights
