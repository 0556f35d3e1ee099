"""A quick forest of the strokes so far: the first of the two that a full fit grows."""

from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
from sklearn.metrics import pairwise_distances_argmin_min

from calibration.forest.backbone import backbone, pixel_rows
from calibration.forest.mixed_forest import MixedForest
from calibration.forest.sampling import sample_pixels
from calibration.page.album import Album
from edge.arrays import Array, Image
from edge.errors import OrchardError
from edge.vision.classes import PLANT_CLASSES, UNLABELLED
from edge.vision.forest.context_features import Maps, feature_maps
from edge.vision.forest.context_forest import context_votes
from edge.vision.forest.votes import ALL_VOTES, decide
from edge.vision.model_file import start_session
from edge.vision.scaling import DECODED_PIXELS, resize_labels, size_of, to_working_size, warm_up_frame

_LATEST_PHOTOS = 24
_ROWS, _ROWS_A_PHOTO = 2400, 1200
_SURE = 0.67
_MOST_CANDIDATES, _PROBES, _LEAST_DOUBT = 40, 200, 0.1


@dataclass(frozen=True, eq=False)
class Seen:
    frame: Image
    """At the working size."""
    size: tuple[int, int]
    maps: Maps


def _labels_and_doubt(forest: MixedForest, seen: Seen) -> tuple[Array, Array]:
    votes = context_votes(seen.maps, seen.frame.shape, forest.mixtures, forest.wary_chances, PLANT_CLASSES)
    best = np.maximum(votes.max(axis=0), ALL_VOTES - votes.sum(axis=0, dtype=np.int16))
    return decide(votes, PLANT_CLASSES, 0.5), best < _SURE * ALL_VOTES


class Sketch:
    def __init__(self, album: Album) -> None:
        self._album, self._backbone = album, start_session(backbone(), threads=1)
        self.seen = lru_cache(maxsize=4)(self._see)
        self._sample = lru_cache(maxsize=2 * _LATEST_PHOTOS)(self._take_sample)
        self._forest = lru_cache(maxsize=1)(self._grow)
        self._warm_up()

    def guess(self, stem: str) -> tuple[Array, Array] | None:
        """Labels, and where it is unsure. None until two classes have been painted."""
        if (forest := self._current()) is None:
            return None
        return _labels_and_doubt(forest, self.seen(stem))

    def most_puzzling(self, besides: str) -> str | None:
        """Of the photos without strokes, or if there are none, of all."""
        others = [stem for stem in self._album.names if stem != besides]
        others = [stem for stem in others if not self._album.revision(stem)] or others
        forest = self._current()
        return max(others[:: len(others) // _MOST_CANDIDATES + 1], key=partial(self._doubt, forest), default=None)

    def _doubt(self, forest: MixedForest | None, stem: str) -> float:
        """A forest can be sure of what it has never seen, so the distance from all that was painted counts too."""
        try:
            seen = self.seen(stem)
        except OrchardError:  # a broken photo is named when it is opened
            return -1
        if forest is None:
            return 0
        _, unsure = _labels_and_doubt(forest, seen)
        at = np.random.default_rng(0).choice(unsure.size, _PROBES)
        probes, spread = forest.mixed(pixel_rows(seen.maps, seen.frame.shape, at, 1)), forest.rows.std(axis=0) + 1e-3
        strangeness = pairwise_distances_argmin_min(probes / spread, forest.rows / spread)[1].mean()
        return float(strangeness * (unsure.mean() + _LEAST_DOUBT))

    def _current(self) -> MixedForest | None:
        revisions = [(revision, one) for one in self._album.names if (revision := self._album.revision(one))]
        return self._forest(tuple(sorted(revisions)[-_LATEST_PHOTOS:]))

    def _warm_up(self) -> None:
        """Or the first stroke would wait for Numba."""
        frame = to_working_size(warm_up_frame())
        seen, at = Seen(frame, size_of(frame), feature_maps(frame, self._backbone)), np.arange(8)
        _labels_and_doubt(MixedForest.of_strokes(pixel_rows(seen.maps, frame.shape, at, 1), at % 2), seen)

    def _see(self, stem: str) -> Seen:
        frame, size = self._album.photo(stem, DECODED_PIXELS)
        frame = np.ascontiguousarray(to_working_size(frame))
        return Seen(frame, size, feature_maps(frame, self._backbone))

    def _take_sample(self, _revision: object, stem: str) -> tuple[Array, Array] | None:
        try:
            seen = self.seen(stem)
            mask = resize_labels(self._album.mask(stem, seen.size), size_of(seen.frame))
        except OrchardError:  # likewise
            return None
        if (mask == UNLABELLED).all():
            return None
        random = np.random.default_rng(0)
        at = random.permutation(sample_pixels(mask, _ROWS_A_PHOTO, random))
        return pixel_rows(seen.maps, mask.shape, at, photo_count=1), mask.ravel()[at]

    def _grow(self, revisions: tuple[tuple[object, str], ...]) -> MixedForest | None:
        """The photo that was painted last gets half of the say, so that each stroke shows."""
        samples = [sample for revision in revisions if (sample := self._sample(*revision))]
        if not samples:
            return None
        each = (_ROWS - _ROWS_A_PHOTO) // max(1, len(samples) - 1)
        samples = [*((rows[:each], labels[:each]) for rows, labels in samples[:-1]), samples[-1]]
        rows, labels = (np.concatenate(part) for part in zip(*samples, strict=True))
        return MixedForest.of_strokes(rows, labels) if len(np.unique(labels)) > 1 else None
