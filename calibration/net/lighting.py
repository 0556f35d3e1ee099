"""Other varieties, other light and other cameras."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from edge.arrays import Array, Image

_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)[:, None, None]
_GRAIN = np.random.default_rng(0).normal(128, 20, (512, 512, 3)).clip(0, 255).astype(np.uint8)
_TO_GREY = np.full((3, 3), 1 / 3)
_QUARTER_TURN_OF_HUE = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / math.sqrt(3)
# BGR, in the order of ripening: green, yellow, orange, red, dark red, purple and the blue of a plum.
_FRUIT_COLOURS = np.array(
    [
        (0.4, 1.0, 0.75),
        (0.6, 1.05, 1.05),
        (0.25, 1.0, 1.25),
        (0.15, 0.65, 1.4),
        (0.65, 0.7, 1.3),
        (0.3, 0.25, 1.2),
        (0.2, 0.15, 0.6),
        (0.35, 0.2, 0.4),
        (0.55, 0.35, 0.35),
    ]
)


def clouds(random: Generator, cells: int, side: int) -> Array:
    """Smooth noise, mostly between -2 and 2."""
    return cv2.resize(random.standard_normal((cells, cells), np.float32), (side, side))


def blended(front: Array, back: Array, share: Array) -> Array:
    """`share` is the front's, in 255ths."""
    weight = share * np.float32(1 / 255)
    return cv2.blendLinear(front, back, weight, 1 - weight)


def hue_turned(picture: Image, angle: float, saturation: float = 1) -> Image:
    turn = math.cos(angle) * (np.eye(3) - _TO_GREY) + math.sin(angle) * _QUARTER_TURN_OF_HUE
    return cv2.transform(picture, _TO_GREY + saturation * turn)


def recoloured_fruit(picture: Image, fruit: Array, random: Generator) -> Image:
    """The fruit keep their shading, and take the colour of another variety, in whole or as a blush."""
    ripeness = random.uniform(0, len(_FRUIT_COLOURS) - 1)
    earlier, later = _FRUIT_COLOURS[int(ripeness) : int(ripeness) + 2]
    colour = (earlier + ripeness % 1 * (later - earlier)) * random.uniform(0.7, 1.15)
    tinted = cv2.transform(picture, np.outer(colour, [1 / 3] * 3))
    blush = (random.uniform(0.6, 1.4) + 0.3 * clouds(random, 12, len(picture))).clip(0, 1)
    return blended(tinted, picture, fruit * blush)


def recoloured_leaves(picture: Image, foliage: Array, random: Generator) -> Image:
    """From the yellow of autumn to blue-green, and from grey to lush."""
    leaves = hue_turned(picture, random.uniform(-0.7, 0.7), random.uniform(0.4, 1.3))
    return blended(cv2.convertScaleAbs(leaves, alpha=random.uniform(0.6, 1.2)), picture, foliage)


def as_a_distant_crown(leaves: Image, random: Generator) -> Image:
    """Shrinking smooths a photo, but a real crown is crisp, with lit clumps above dark hollows."""
    side = len(leaves)
    if random.random() < 0.7:
        leaves = _in_one_green(leaves, random)
    sharpness = random.uniform(-0.3, 1.2)
    crisp = cv2.addWeighted(leaves, 1 + sharpness, cv2.blur(leaves, (7, 7)), -sharpness, 0)
    clumps = clouds(random, int(random.integers(12, 40)), side) + 0.7 * clouds(random, 5, side)
    light = random.uniform(0.4, 1.0) * np.exp(random.uniform(0.05, 0.5) * clumps)
    return cv2.convertScaleAbs(crisp * light[..., None])


def _in_one_green(leaves: Image, random: Generator) -> Image:
    """The fine texture of many photos, in the colour of one tree. Sunlit leaves are yellower than shaded ones."""
    brightness = np.log(cv2.cvtColor(leaves, cv2.COLOR_BGR2GRAY) + np.float32(12))
    texture = random.uniform(0.35, 1.1) * (brightness - cv2.blur(brightness, (13, 13)))
    green = random.uniform(80, 170) * np.array([random.uniform(0.35, 0.9), 1, random.uniform(0.6, 1)], np.float32)
    contrasts = np.array([random.uniform(0.6, 1), 1, random.uniform(1, 1.25)], np.float32)
    coloured: Array = green * np.exp(texture[..., None] * contrasts)
    return cv2.convertScaleAbs(coloured)


def relit(picture: Image, fruit: Array, random: Generator, harshness: float) -> Image:
    """`harshness`, from 0 to 1, is how often the picture is changed much."""
    if random.random() < 0.35 * harshness:
        picture = _lit_unevenly(picture, fruit, random)
    strength = random.uniform(0.5, 1.5) if random.random() < 0.55 * harshness else random.uniform(0, 0.5)
    saturation = math.exp(strength * random.uniform(-0.9, 0.45))
    picture = hue_turned(picture, strength * random.uniform(-0.15, 0.15), saturation)
    picture = cv2.LUT(picture, _tone_curves(random, strength))
    return _through_a_camera(picture, random, harshness)


def _lit_unevenly(picture: Image, fruit: Array, random: Generator) -> Image:
    side = len(picture)
    kind = random.random()
    if kind < 0.25:  # at night a lamp lights the fruit and some leaves near them, and the rest is dark
        near = cv2.resize(fruit, (24, 24), interpolation=cv2.INTER_AREA) / 255
        light = random.uniform(0.45, 1.3) / (1 + np.exp(-2.5 * clouds(random, 7, 24) - 5 * near - 0.7)) + 0.08
    elif kind < 0.6:  # patches of sun in deep shade
        sun = 1 / (1 + np.exp(-6 * (clouds(random, int(random.integers(5, 20)), 64) - 0.3)))
        light = random.uniform(0.3, 0.7) + random.uniform(0.4, 1.1) * sun
    else:
        light = np.exp(0.4 * clouds(random, 4, 16))
    percent = cv2.resize((100 * light).clip(0, 255).astype(np.uint8), (side, side))
    return cv2.multiply(picture, cv2.cvtColor(percent, cv2.COLOR_GRAY2BGR), scale=0.01)


def _tone_curves(random: Generator, strength: float) -> Array:
    """A look-up table for exposure, white balance, contrast and the veil of glare or haze."""
    coolness = random.uniform(-0.25, 0.35) * np.array([1, 0, -1])
    gain = np.exp(strength * (random.uniform(-0.5, 0.4) + coolness + random.uniform(-0.12, 0.12, 3)))
    gamma = np.exp(strength * (random.uniform(-0.45, 0.5) + random.uniform(-0.08, 0.08, 3)))
    curves = _LEVELS**gamma * gain
    if random.random() < 0.3:  # a sensor of little range, which crushes shade and burns out the rest
        steepness = 1 + strength * random.uniform(0.3, 1.3)
        curves = (curves / random.uniform(0.55, 1)) ** steepness + 0.04
    if random.random() < 0.3:
        veil = strength * random.uniform(0, 0.16) * np.exp(coolness + random.uniform(-0.2, 0.2, 3))
        curves = veil + (1 - veil) * curves
    table: Array = (255 * curves).clip(0, 255).astype(np.uint8)
    return table


def _through_a_camera(picture: Image, random: Generator, harshness: float) -> Image:
    """Blur or sharpening, then grain, and sometimes a poor JPEG."""
    side = len(picture)
    if random.random() < 0.45 * harshness:
        blurred = cv2.filter2D(picture, -1, _blur_kernel(random))
        picture = blurred if random.random() < 0.6 else cv2.addWeighted(picture, 1.8, blurred, -0.8, 0)
    noise = 0.5 * random.random() ** 3 * harshness
    top, left = random.integers(len(_GRAIN) - side, size=2)
    picture = cv2.addWeighted(picture, 1, _GRAIN[top : top + side, left : left + side], noise, -128 * noise)
    if random.random() < 0.15 * harshness:
        jpeg = cv2.imencode(".jpg", picture, (cv2.IMWRITE_JPEG_QUALITY, int(random.integers(25, 80))))[1]
        picture = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
    return picture


def _blur_kernel(random: Generator) -> Array:
    """A streak for motion, or a disc for focus."""
    y, x = np.indices((7, 7)) - 3
    turn, long = random.uniform(0, math.pi), random.uniform(0.5, 2.5)
    short = 0.4 if random.random() < 0.4 else 0.7 * long
    along = x * math.cos(turn) + y * math.sin(turn)
    across = y * math.cos(turn) - x * math.sin(turn)
    weights: Array = np.exp(-((along / long) ** 2 + (across / short) ** 2) / 2)
    weights /= weights.sum()
    return weights
