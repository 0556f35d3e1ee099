"""A Random Forest on context features, asked on a coarse grid and then more finely only where it is in doubt.

The first release calibrated these, and users still have them.
"""

from collections.abc import Callable
from typing import Literal

import cv2
import numpy as np
from pydantic import Base64Bytes, Field

from edge.arrays import Array, Image, kernel, loose_kernel
from edge.vision.forest.context_features import Maps, channel_count, feature_maps, rows_at
from edge.vision.forest.trees import checked_trees
from edge.vision.forest.votes import ALL_VOTES, labelling
from edge.vision.model import Labelling, Model
from edge.vision.model_file import Description, ModelFile, Reference, Tensor, start_session
from edge.vision.network import fastest_session
from edge.vision.providers import provider_of

_COARSEST = 8
_DOUBT_BY_STRIDE = {4: 0.8, 2: 0.62}  # asked again where no class has this much of the vote
_MOST_DOUBTFUL = 2500  # at each stride, which bounds the time on a hard frame


class ContextForestDescription(Description):
    kind: Literal["context-forest"] = "context-forest"
    features: tuple[str, ...] = Field(min_length=1)
    mixtures: Tensor
    """The last features are these weighted sums of the others."""
    backbone: Base64Bytes
    """The network whose inner layers are features, as an ONNX file, so that this model needs no other."""
    backbone_reference: Reference


def context_votes(
    maps: Maps, shape: tuple[int, ...], mixtures: Array, forest: Callable[[Array], Array], classes: tuple[int, ...]
) -> Array:
    """Vote planes for a frame of that shape."""

    def ask(y: Array, x: Array, stride: int) -> Array:
        across, down = ((axis.astype(np.float32) + np.float32(0.5)) * np.float32(stride) for axis in (x, y))
        rows = rows_at(maps, across, down, spare_columns=mixtures.shape[1])
        _mix(rows, np.ascontiguousarray(mixtures.T))
        return forest(rows)

    y, x = np.indices([-(-side // _COARSEST) for side in shape[:2]])
    grid = ask(y.ravel(), x.ravel(), _COARSEST).reshape(*y.shape, -1)
    for stride, enough in _DOUBT_BY_STRIDE.items():
        grid = cv2.resize(grid, None, fx=2, fy=2, interpolation=cv2.INTER_LINEAR)
        cells = grid.reshape(-1, grid.shape[2])
        doubtful = _doubtful(cells, enough)
        # Some of the old estimate stays: it speaks for the neighbours, and so smooths.
        cells[doubtful] = 0.4 * cells[doubtful] + 0.6 * ask(*np.divmod(doubtful, grid.shape[1]), stride)
    planes = np.empty((len(classes), *shape[:2]), np.uint8)
    for plane, class_id in zip(planes, classes, strict=True):
        votes = cv2.convertScaleAbs(cv2.extractChannel(grid, class_id), alpha=ALL_VOTES)
        plane[:] = cv2.resize(votes, None, fx=2, fy=2, interpolation=cv2.INTER_LINEAR)[: shape[0], : shape[1]]
    return planes


@loose_kernel
def _mix(rows: Array, weights: Array) -> None:
    """Fills the last columns of each row with weighted sums of the others."""
    count, plain = weights.shape
    for point in range(len(rows)):
        for mixture in range(count):
            total = np.float32(0)
            for channel in range(plain):
                total += rows[point, channel] * weights[mixture, channel]
            rows[point, plain + mixture] = total


@kernel
def _doubtful(cells: Array, enough: float) -> Array:
    best = np.empty(len(cells), np.float32)
    for at in range(len(cells)):
        best[at] = max(max(cells[at, 0], cells[at, 1]), max(cells[at, 2], cells[at, 3]))
    doubtful = np.flatnonzero(best < enough)
    while len(doubtful) > _MOST_DOUBTFUL:
        enough -= 0.02
        doubtful = doubtful[best[doubtful] < enough]
    return doubtful


class ContextForest(Model):
    def __init__(self, file: ModelFile) -> None:
        self.description = description = file.describe(ContextForestDescription)
        self.classes = description.class_ids
        self._mixtures = description.mixtures.array()
        reference = description.reference
        try:
            on_cpu = start_session(description.backbone, file.threads)
            maps = feature_maps(np.zeros((1, 1, 3), np.uint8), on_cpu)
            widths = {sum(self._mixtures.shape), len(description.features), reference.input.shape[1]}
            sound = len(widths) == 1 and len(self._mixtures) == channel_count(maps)
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise file.failed_check() from error
        if not sound:
            raise file.failed_check()
        self.trees = checked_trees(file, reference)
        file.check(on_cpu, description.backbone_reference)
        self._backbone = fastest_session(file, description.backbone, description.backbone_reference, on_cpu)

    @property
    def provider(self) -> str:
        return provider_of(self._backbone)

    def label(self, frame: Image) -> Labelling:
        maps = feature_maps(frame, self._backbone)
        votes = context_votes(maps, frame.shape, self._mixtures, self.trees.probabilities, self.classes)
        return labelling(votes, self.classes, self.description.threshold)
