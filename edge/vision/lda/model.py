"""The whole method, for a photo and for a stream."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge.arrays import Array, Image
from edge.vision.classes import FOLIAGE, FRUIT
from edge.vision.forest.votes import ALL_VOTES, labelling
from edge.vision.lda import documents
from edge.vision.lda.features import close_features, distant_features
from edge.vision.lda.level import Topics, fit_level
from edge.vision.lda.quickshift import quick_shift
from edge.vision.lda.seeds import cues
from edge.vision.lda.shapes import as_fruit
from edge.vision.lda.shot import CLOSE_ABOVE, closeness
from edge.vision.model import Labelling, Model, Stream
from edge.vision.scaling import size_of

_GRID_INTERVAL_PX = 25
_BLOCK_PX = 32
_LEAST_SIDE_PX = 32
_FRUIT_THRESHOLD = 0.22  # low, because the rim of a fruit shares its words with what lies behind
_GAP_PX = 15  # a glint, a calyx or a twig, in a close shot; from afar it would join separate fruit
_STREAM_SCALES = {4: 4, 2: 2}
_SHOT_LOYALTY = 0.05
_STEADINESS = 0.6  # of the last frame's result, where the picture has not changed
_CHANGED = 16  # grey levels


@dataclass(frozen=True)
class Stages:
    """Each can be turned off, to see what it adds."""

    sweeps_by_scale: tuple[tuple[int, int], ...] = ((4, 12), (2, 4), (1, 2))
    adaptive: bool = True
    seeded: bool = True


SAI_LDA = Stages()


def _shrunk(picture: Array, scale: int) -> Array:
    size = max(1, picture.shape[1] // scale), max(1, picture.shape[0] // scale)
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA) if scale > 1 else picture


def _padded(frame: Image) -> Image:
    """To whole blocks of four, at which shrinking is quick and exact, and enough of them for three wavelet levels."""
    down, across = (max(-side % 4, _LEAST_SIDE_PX - side) for side in frame.shape[:2])
    return cv2.copyMakeBorder(frame, 0, down, 0, across, cv2.BORDER_REPLICATE)


class SaiLda(Model):
    classes = (FRUIT, FOLIAGE)
    working_pixels = 300 * 200

    def __init__(self, stages: Stages = SAI_LDA) -> None:
        self._stages = stages

    def label(self, frame: Image) -> Labelling:
        return labelling(self.votes(frame), self.classes, _FRUIT_THRESHOLD)

    def votes(self, frame: Image) -> Array:
        """Planes for fruit and foliage."""
        padded = _padded(frame)
        close = not self._stages.adaptive or closeness(_shrunk(padded, 4)) > CLOSE_ABOVE
        return _vote_planes(_climb(padded, close, self._stages, None), 1, frame, close)

    def stream(self) -> Stream:
        return _LdaStream() if self._stages == SAI_LDA else self


def sa_lda() -> Model:
    """Without the pyramid."""
    return SaiLda(Stages(((1, 12),)))


def plain_lda() -> Model:
    """Three unseeded topics on the filter bank's words, with a plain grid for documents."""
    return SaiLda(Stages(((1, 30),), adaptive=False, seeded=False))


def _climb(frame: Image, close: bool, stages: Stages, carried: dict[int, Topics] | None) -> Array:
    """From the coarsest level up, where each result gives the next level its documents."""
    frame_cues = cues(frame)
    shares = None
    for scale, sweeps in stages.sweeps_by_scale:
        picture = _shrunk(frame, scale)
        if shares is not None:
            homes = documents.from_result(
                cv2.resize(shares, size_of(picture)).argmax(axis=2).astype(np.int32), _BLOCK_PX // scale
            )
        elif not stages.adaptive:
            homes = documents.grid(picture.shape[:2], 2 * _GRID_INTERVAL_PX // scale)
        elif close and carried is None:
            homes = quick_shift(picture)[None]
        else:
            homes = documents.overlapping_grid(picture.shape[:2], _GRID_INTERVAL_PX // scale)
        features = close_features(picture) if close else distant_features(picture)
        level_cues = np.stack([_shrunk(plane, scale) for plane in frame_cues])
        shares, topics = fit_level(
            features, level_cues, homes, sweeps, stages.seeded, carried.get(scale) if carried else None
        )
        if carried is not None:
            carried[scale] = topics
    assert shares is not None
    return shares


def _vote_planes(shares: Array, scale: int, frame: Image, close: bool) -> Array:
    smoothing = 5 if scale == 1 else 3
    votes = cv2.blur(cv2.convertScaleAbs(shares, alpha=ALL_VOTES), (smoothing, smoothing))
    fruit, foliage = (cv2.extractChannel(votes, class_id) for class_id in SaiLda.classes)
    fruit = as_fruit(fruit, _FRUIT_THRESHOLD, _GAP_PX // scale if close else 1)
    planes = fruit, cv2.min(foliage, cv2.bitwise_not(fruit))
    return np.stack(
        [cv2.resize(plane, None, fx=scale, fy=scale)[: frame.shape[0], : frame.shape[1]] for plane in planes]
    )


class _LdaStream(Model):
    """Every frame costs the same: one step of k-means and a few sweeps, on the two coarser levels."""

    classes, working_pixels = SaiLda.classes, SaiLda.working_pixels

    def __init__(self) -> None:
        self._stages = Stages(tuple(_STREAM_SCALES.items()))
        self._close = False
        self._carried: dict[int, Topics] = {}
        self._last: tuple[Array, Array] | None = None

    def label(self, frame: Image) -> Labelling:
        padded = _padded(frame)
        close = closeness(_shrunk(padded, 4)) > CLOSE_ABOVE + (-_SHOT_LOYALTY if self._close else _SHOT_LOYALTY)
        if close != self._close:  # the other branch has other features
            self._close, self._carried = close, {}
        shares = _climb(padded, close, self._stages, self._carried)
        small = _shrunk(padded, 2)
        if self._last and self._last[0].shape == small.shape:
            change = cv2.blur(cv2.cvtColor(cv2.absdiff(small, self._last[0]), cv2.COLOR_BGR2GRAY), (3, 3))
            keep = _STEADINESS * np.maximum(1 - change / np.float32(_CHANGED), 0)
            shares = cv2.blendLinear(self._last[1], shares, keep, 1 - keep)
        self._last = small, shares
        return labelling(_vote_planes(shares, 2, frame, close), self.classes, _FRUIT_THRESHOLD)
