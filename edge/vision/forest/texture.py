"""The six measures of the grey-level co-occurrence matrix (GLCM), for every pixel.

A pixel's matrix counts the ordered pairs that start in the square window around it. No matrix is ever built:
four measures are window means, and the other two follow from how many of the window's pairs are equal.
"""

import math
from typing import Literal, get_args

import cv2
import numpy as np

from edge.arrays import Array, Image, kernel

Measure = Literal["contrast", "dissimilarity", "homogeneity", "ASM", "energy", "correlation"]
MEASURES: tuple[Measure, ...] = get_args(Measure)
GREY_LEVELS = 16  # so that a pair of levels fits one byte
MAX_WINDOW = 11  # so that one pixel's count of equal neighbours fits one byte
_BLOCK = 2048  # pixels at a time: long enough for vector loops, short enough for the first-level cache
_LANES = 128  # more than a window, and a whole number of vector steps


def offset_of(distance: int, angle_deg: float) -> tuple[int, int]:
    """Rows down and columns right from a pair's first pixel to its second."""
    angle = math.radians(angle_deg)
    down, right = (math.copysign(int(abs(distance * part) + 0.5), part) for part in (math.sin(angle), math.cos(angle)))
    return int(down), int(right)


def grey_levels(frame: Image, border: int) -> Array:
    """The frame in `GREY_LEVELS` greys, mirrored outwards by `border` pixels."""
    grey = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY) // np.uint8(256 // GREY_LEVELS)
    return cv2.copyMakeBorder(grey, border, border, border, border, cv2.BORDER_REFLECT_101)


def texture(frame: Image, measure: Measure, offset: tuple[int, int], window: int) -> Array:
    """One measure for every pixel of the frame, float32."""
    down, right = offset
    reach = max(abs(down), abs(right))
    grey = grey_levels(frame, window // 2 + reach)
    height, width = frame.shape[0] + window - 1, frame.shape[1] + window - 1
    first = grey[reach:, reach:][:height, :width]
    second = grey[reach + down :, reach + right :][:height, :width]
    return measure_pairs(first, second, measure, window)


def measure_pairs(first: Array, second: Array, measure: Measure, window: int) -> Array:
    """The measure for each whole window over two pictures: the pairs' first and second grey levels."""
    if measure in ("ASM", "energy"):
        energy = _energy(first, second, (0,) * window)
        return energy if measure == "energy" else energy * energy

    def total(values: Array) -> Array:
        sums = cv2.boxFilter(values, cv2.CV_32F, (window, window), anchor=(0, 0), normalize=False)
        return sums[: first.shape[0] - window + 1, : first.shape[1] - window + 1]

    pairs = window * window
    if measure == "correlation":
        # Whole-number sums keep float32 exact, so a flat window is known for certain.
        sum_a, sum_b = total(first), total(second)
        covariance = pairs * total(first * second) - sum_a * sum_b
        spread = (pairs * total(first * first) - sum_a * sum_a) * (pairs * total(second * second) - sum_b * sum_b)
        correlation: Array = np.divide(covariance, np.sqrt(spread), out=np.ones_like(spread), where=spread > 0)
        return correlation
    gap = np.arange(256, dtype=np.float32)
    weight = {"contrast": gap * gap, "dissimilarity": gap, "homogeneity": 1 / (1 + gap * gap)}[measure]
    return total(cv2.LUT(cv2.absdiff(first, second), weight)) / np.float32(pairs)


@kernel
def _energy(first: Array, second: Array, window_sized: tuple[int, ...]) -> Array:
    """The sum of squared counts is the number of equal couples of pairs, which vector compares count quickly.

    Moving a window down a row gains the couples of its new last row and loses those of its old first row.
    The window's size comes as a tuple's length, which the compiler knows, so that it unrolls the inner loop.
    """
    window = len(window_sized)
    height, width = first.shape
    margin = window * width + window
    codes = np.zeros(margin + height * width + _BLOCK + 4 * _LANES, np.uint8)
    for row in range(height):
        line, firsts, seconds = codes[margin + row * width :], first[row], second[row]
        for x in range(width):
            line[x] = firsts[x] * GREY_LEVELS + seconds[x]
    change = np.zeros(height * width + _BLOCK, np.uint16)
    for start in range(0, height * width, _BLOCK):
        _count_couples(codes, margin + start, -width, window_sized, 1, change[start : start + _BLOCK])
        _count_couples(codes, margin + start - window * width, width, window_sized, -1, change[start : start + _BLOCK])

    pairs = window * window
    couples = np.full(width, pairs * (pairs - 1) // 2, np.uint16)  # the window starts on the margin, which is flat
    energy = np.empty((height - window + 1, width - window + 1), np.float32)
    for row in range(height):
        step = change[row * width :]
        for x in range(width):
            couples[x] += step[x]
        if row >= window - 1:
            out = energy[row - window + 1]
            for x in range(out.size):
                out[x] = np.sqrt(np.float32(2) * np.float32(couples[x]) + np.float32(pairs)) / np.float32(pairs)
    return energy


@kernel
def _count_couples(codes: Array, start: int, stride: int, window_sized: tuple[int, ...], sign: int, out: Array) -> None:
    """Add to `out`, for each window that has a corner at `start` or after, the equal couples of that corner's row."""
    window = len(window_sized)
    equal = np.zeros(_BLOCK + _LANES, np.uint8)  # for each pixel, its equals in the columns up to `shift`
    own = codes[start:]
    for shift in range(1 - window, window):
        beside = np.uint8(shift > 0)  # couples within the row count once
        for x in range(_BLOCK + _LANES):
            at = np.uint64(start + shift + x)  # unsigned indices spare the check for negative ones
            count = np.uint8(equal[x] + (beside & np.uint8(codes[at] == own[x])))
            for row in range(1, window):
                count = np.uint8(count + np.uint8(codes[at + np.uint64(row * stride)] == own[x]))
            equal[x] = count
        # A window's column i reaches from shift -i to shift window-1-i: the difference of two running counts.
        column, factor = (window - 1 - shift, sign) if shift >= 0 else (-shift - 1, -sign)
        counts = equal[column:]
        for x in range(_BLOCK):
            out[x] += np.uint16(factor) * counts[x]
