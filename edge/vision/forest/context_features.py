"""What is known about a pixel: a network's inner layers, and colour and texture at several scales."""

from typing import Any

import cv2
import numpy as np

from edge.arrays import Array, Image, kernel
from edge.vision.network import ALIGNMENT_PX, input_for

Maps = tuple[tuple[Array, int], ...]
"""Feature maps, height × width × channel in float32, each with its stride in pixels."""

_CHANNELS = ("brightness", "redness", "yellowness", "grain")
SCENE_FEATURES = (*(f"{c} {where}" for where in ("against the frame", "above", "level") for c in _CHANNELS), "height")


def feature_maps(frame: Image, backbone: Any) -> Maps:
    """`backbone` is an onnxruntime session that gives channels-last maps."""
    below, beside = (-side % ALIGNMENT_PX for side in frame.shape[:2])
    padded = cv2.copyMakeBorder(frame, 0, below, 0, beside, cv2.BORDER_REPLICATE)
    layers = backbone.run(None, {"frame": input_for(backbone, padded)})
    inner = [(layer[0], len(padded) // layer.shape[1]) for layer in layers]

    fine = _colour_and_grain(padded.reshape(len(padded), -1))
    middle = _halved(_halved(fine))
    near = cv2.blur(middle, (3, 3))
    surroundings = _surroundings(_halved(near), len(frame))
    return (*inner, (fine, 2), (np.dstack([middle, near]), 8), (surroundings, 16))


def _surroundings(coarse: Array, height_px: int) -> Array:
    """The wider area, how it differs from the frame, all that lies above and level with it, and its height."""
    wide = cv2.blur(coarse, (5, 5))
    row_counts = np.arange(1, len(coarse) + 1, dtype=np.float32)[:, None, None]
    row_means = cv2.reduce(coarse, 1, cv2.REDUCE_AVG)
    layer = np.empty((*coarse.shape[:2], len(_CHANNELS) + len(SCENE_FEATURES)), np.float32)
    layer[..., 0:4] = wide
    layer[..., 4:8] = coarse - row_means.mean(axis=0)
    layer[..., 8:12] = wide.cumsum(axis=0) / row_counts
    layer[..., 12:16] = row_means
    layer[..., 16:] = (row_counts - 0.5) * (16 / height_px)
    return layer


def _halved(layer: Array) -> Array:
    return cv2.resize(layer, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def channel_count(maps: Maps) -> int:
    return sum(layer.shape[2] for layer, _ in maps)


def rows_at(maps: Maps, x: Array, y: Array, spare_columns: int = 0) -> Array:
    """A row for each point, in pixels from the frame's corner, with every map's channels there."""
    rows = np.empty((len(x), channel_count(maps) + spare_columns), np.float32)
    column = 0
    for layer, stride in maps:
        _interpolate(layer, np.float32(1 / stride), x, y, rows, column)
        column += layer.shape[2]
    return rows


@kernel
def _colour_and_grain(lines: Array) -> Array:
    """For each 2×2 block: brightness, two hues that shade leaves alone, and how much its pixels differ."""
    height, width = len(lines) // 2, lines.shape[1] // 6
    out = np.empty((height, width, len(_CHANNELS)), np.float32)
    dark = np.float32(0.3 * 255)  # added to the total, so that noise in the dark has no hue
    for y in range(height):
        upper, lower, line = lines[2 * y], lines[2 * y + 1], out[y].reshape(-1)
        for x in range(width):
            at = 6 * x
            blue = np.float32(np.int32(upper[at] + upper[at + 3] + lower[at] + lower[at + 3]))
            green = np.float32(np.int32(upper[at + 1] + upper[at + 4] + lower[at + 1] + lower[at + 4]))
            red = np.float32(np.int32(upper[at + 2] + upper[at + 5] + lower[at + 2] + lower[at + 5]))
            falling = abs(np.float32(upper[at + 1]) - np.float32(lower[at + 4]))
            rising = abs(np.float32(upper[at + 4]) - np.float32(lower[at + 1]))
            total = blue + green + red + dark
            line[4 * x] = total * np.float32(1 / 255)
            line[4 * x + 1] = (red - green) / total
            line[4 * x + 2] = (red + green - blue - blue) / total
            line[4 * x + 3] = (falling + rising) / total
    return out


@kernel
def _interpolate(layer: Array, scale: np.float32, xs: Array, ys: Array, rows: Array, column: int) -> None:
    height, width, channels = layer.shape
    half, zero = np.float32(0.5), np.float32(0)
    for point in range(xs.size):
        x = min(max(xs[point] * scale - half, zero), np.float32(width - 1))
        y = min(max(ys[point] * scale - half, zero), np.float32(height - 1))
        left, top = np.uint64(x), np.uint64(y)
        right, bottom = min(left + np.uint64(1), np.uint64(width - 1)), min(top + np.uint64(1), np.uint64(height - 1))
        across, down = x - np.float32(left), y - np.float32(top)
        for channel in range(channels):
            top_left, top_right = layer[top, left, channel], layer[top, right, channel]
            bottom_left, bottom_right = layer[bottom, left, channel], layer[bottom, right, channel]
            upper = top_left + across * (top_right - top_left)
            lower = bottom_left + across * (bottom_right - bottom_left)
            rows[point, np.uint64(column + channel)] = upper + down * (lower - upper)
