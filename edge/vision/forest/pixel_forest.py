"""The apple paper's per-pixel Random Forest, run as a table of onnxruntime's own answers."""

import math
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, model_validator

from edge.arrays import Array, Image, kernel
from edge.vision.forest.pixel_features import MAX_TEXTURE_CODES, Feature, PixelCoder
from edge.vision.forest.votes import labelling, smoothed, votes_from
from edge.vision.model import Labelling, Model
from edge.vision.model_file import Description, ModelFile

_FILLED_AT_LOAD = 150_000  # entries; a larger table fills as frames bring new codes


class PixelForestDescription(Description):
    kind: Literal["pixel-forest"] = "pixel-forest"
    features: tuple[Feature, ...] = Field(min_length=1, max_length=27)
    smoothing_px: Annotated[int, Field(ge=1, le=63)]

    @model_validator(mode="after")
    def _fits_a_table(self) -> "PixelForestDescription":
        if math.prod(feature.levels for feature in self.features if feature.glcm) > MAX_TEXTURE_CODES:
            raise ValueError("too many texture levels")
        if self.reference.input.shape[1:] != (len(self.features),):
            raise ValueError("the forest takes other features than those listed")
        probabilities = self.reference.outputs.get("probabilities")
        if probabilities is None or probabilities.shape[1:] != (len(self.class_table),):
            raise ValueError("the forest gives other classes than those listed")
        return self


class PixelForest(Model):
    def __init__(self, file: ModelFile) -> None:
        self.description = file.describe(PixelForestDescription)
        self.classes = self.description.class_ids
        self.coder = PixelCoder(self.description.features)
        self._session = file.session
        self._table = np.zeros((len(self.classes), self.coder.code_count), np.uint8)
        self._known = np.zeros(self.coder.code_count, bool)
        self._complete = self.coder.code_count <= _FILLED_AT_LOAD
        if self._complete:
            self._fill(np.arange(self.coder.code_count))

    def pixel_votes(self, frame: Image) -> Array:
        """The forest's verdict on each pixel by itself, before smoothing."""
        codes = self.coder.codes(frame).reshape(-1)
        if not self._complete:
            self._fill(np.unique(codes[~self._known.take(codes)]))
        return _look_up(self._table, codes).reshape(-1, *frame.shape[:2])

    def label(self, frame: Image) -> Labelling:
        votes = smoothed(self.pixel_votes(frame), self.description.smoothing_px)
        return labelling(votes, self.classes, self.description.threshold, self.class_table)

    def _fill(self, codes: Array) -> None:
        if len(codes):
            winners, probabilities = self._session.run(None, {"features": self.coder.rows(codes)})
            self._table[:, codes] = votes_from(probabilities, winners)[:, self.classes].T
            self._known[codes] = True


@kernel
def _look_up(table: Array, codes: Array) -> Array:
    planes = np.empty((len(table), codes.size), np.uint8)
    for plane in range(len(table)):
        votes, out = table[plane], planes[plane]
        for at in range(codes.size):
            out[at] = votes[codes[at]]
    return planes
