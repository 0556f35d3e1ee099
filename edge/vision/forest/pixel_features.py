"""The quantised colour and texture features of a pixel forest, for training and inference alike.

All of a pixel's features are packed in one integer, its code. Training unpacks codes into rows for the forest;
inference looks them up in a table.
"""

import math
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field, model_validator

from edge.arrays import Array, Image, kernel
from edge.vision.forest.colour import CHANNELS, colour_channels
from edge.vision.forest.texture import MAX_WINDOW, MEASURES, Measure, texture
from edge.vision.model_file import Record

MAX_TEXTURE_CODES = 256
_COLOUR_BITS = 6  # of each of blue, green and red: the rest is camera noise
_DROPPED_BITS = 8 - _COLOUR_BITS
_Offset = Annotated[int, Field(ge=-19, le=19)]


class Glcm(Record):
    measure: Measure
    offset: tuple[_Offset, _Offset]
    window: Annotated[int, Field(ge=3, le=MAX_WINDOW)]


class Feature(Record):
    """A colour channel or a texture measure, cut into `levels` equal steps from `low` to `high`."""

    name: str
    low: float
    high: float
    levels: Annotated[int, Field(ge=2, le=256)]
    glcm: Glcm | None = None

    @model_validator(mode="after")
    def _is_known(self) -> "Feature":
        if self.name not in (MEASURES if self.glcm else CHANNELS) or self.high <= self.low:
            raise ValueError(f"unknown feature or empty range: {self.name}")
        return self

    def add_digit(self, codes: Array, values: Array) -> None:
        scale = self.levels / (self.high - self.low)
        _add_digit(codes.reshape(-1), values.reshape(-1), np.float32(self.low), np.float32(scale), self.levels)

    def value_at(self, level: Array) -> Array:
        return self.low + (level + 0.5) * (self.high - self.low) / self.levels


class PixelCoder:
    def __init__(self, features: Sequence[Feature]) -> None:
        self.features = tuple(features)
        self._colours = [feature for feature in features if not feature.glcm]
        self._textures = [(feature, feature.glcm) for feature in features if feature.glcm]

        steps = (np.arange(1 << _COLOUR_BITS, dtype=np.uint8) << _DROPPED_BITS) + (1 << _DROPPED_BITS - 1)
        cube = np.stack(np.meshgrid(steps, steps, steps, indexing="ij"), axis=-1).reshape(len(steps), -1, 3)
        channels = colour_channels(cube, [feature.name for feature in self._colours])
        # Colours that no feature tells apart share a cell.
        cells = np.zeros(cube.size // 3, np.uint32)
        self._cell_levels = np.zeros((1, 0), np.intp)
        for place, feature in enumerate(self._colours):
            feature.add_digit(cells, channels[..., place])
            taken = np.bincount(cells) > 0
            cells = (np.cumsum(taken, dtype=np.uint32) - np.uint32(1))[cells]
            earlier, level = np.divmod(np.flatnonzero(taken), feature.levels)
            self._cell_levels = np.column_stack([self._cell_levels[earlier], level])
        self._cell_of_colour = cells
        self.code_count = len(self._cell_levels) * math.prod(feature.levels for feature, _ in self._textures)

    def codes(self, frame: Image) -> Array:
        """A uint32 code for each pixel."""
        codes = _colour_cells(frame.reshape(-1), self._cell_of_colour).reshape(frame.shape[:2])
        for feature, glcm in self._textures:
            feature.add_digit(codes, texture(frame, glcm.measure, glcm.offset, glcm.window))
        return codes

    def rows(self, codes: Array) -> Array:
        """The forest's input for each code: a float32 column for each feature, in its own units."""
        levels = {}
        for feature, _ in reversed(self._textures):
            codes, levels[feature] = np.divmod(codes, feature.levels)
        levels.update(zip(self._colours, self._cell_levels[codes].T, strict=True))
        return np.column_stack([feature.value_at(levels[feature]) for feature in self.features]).astype(np.float32)


@kernel
def _colour_cells(pixels: Array, cell_of_colour: Array) -> Array:
    cells = np.empty(pixels.size // 3, np.uint32)
    for at in range(cells.size):  # apart from the look-up, so that this loop vectorises
        blue, green, red = pixels[3 * at], pixels[3 * at + 1], pixels[3 * at + 2]
        cells[at] = (
            (blue >> _DROPPED_BITS) << 2 * _COLOUR_BITS
            | (green >> _DROPPED_BITS) << _COLOUR_BITS
            | red >> _DROPPED_BITS
        )
    for at in range(cells.size):
        cells[at] = cell_of_colour[cells[at]]
    return cells


@kernel
def _add_digit(codes: Array, values: Array, low: np.float32, scale: np.float32, levels: int) -> None:
    top = np.float32(levels - 1)
    for at in range(codes.size):
        level = min(max((values[at] - low) * scale, np.float32(0)), top)
        codes[at] = np.uint32(codes[at] * np.uint32(levels) + np.int32(level))
