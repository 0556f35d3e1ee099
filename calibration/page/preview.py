"""A quick guess from the strokes so far: the same one that a full fit starts from."""

from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
from scipy.spatial.distance import cdist

from calibration.fitting.sampling import sample_pixels
from calibration.page.painted_folder import PaintedFolder
from calibration.tuning.stroke_classifier import StrokeClassifier
from calibration.tuning.stroke_features import StrokeFeatures, pixel_rows
from edge.arrays import Array, Image
from edge.errors import OrchardError
from edge.vision.classes import BUILT_IN, UNLABELLED
from edge.vision.forest.context_features import Maps
from edge.vision.scaling import DECODED_PIXELS, resize_labels, size_of, to_working_size, warm_up_frame

_LATEST_PHOTOS = 24
_ROWS = 2400  # of pixels to learn from
_ROWS_A_PHOTO = 1200
_SURE = 0.67
_MOST_CANDIDATES = 40  # photos, for the next one to paint
_PROBES = 200  # pixels of each candidate
_LEAST_DOUBT = 0.1


@dataclass(frozen=True, eq=False)
class PhotoFeatures:
    frame: Image
    """At the working size."""
    size: tuple[int, int]
    maps: Maps


def _labels_and_doubt(classifier: StrokeClassifier, features: PhotoFeatures) -> tuple[Array, Array]:
    labels, chances = classifier.guess(features.maps, size_of(features.frame))
    return labels, chances < _SURE


class Preview:
    def __init__(self, painted: PaintedFolder) -> None:
        self._painted = painted
        self._stroke_features = StrokeFeatures()
        self._features = lru_cache(maxsize=4)(self._compute_features)
        self._sample = lru_cache(maxsize=2 * _LATEST_PHOTOS)(self._take_sample)
        self._classifier = lru_cache(maxsize=1)(self._fit)
        self._warm_up()

    def features(self, stem: str) -> PhotoFeatures:
        return self._features(self._painted.photo_version(stem), stem)

    def guess(self, stem: str) -> tuple[Array, Array] | None:
        """Labels, and where it is unsure. None until two classes have been painted."""
        classifier = self._current()
        if classifier is None:
            return None
        return _labels_and_doubt(classifier, self.features(stem))

    def most_uncertain(self, besides: str) -> str | None:
        """Of the photos without strokes, or if there are none, of all."""
        others = [stem for stem in self._painted.names if stem != besides]
        unpainted = [stem for stem in others if not self._painted.revision(stem)]
        candidates = unpainted or others
        stride = len(candidates) // _MOST_CANDIDATES + 1
        doubt = partial(self._doubt, self._current())
        return max(candidates[::stride], key=doubt, default=None)

    def _doubt(self, classifier: StrokeClassifier | None, stem: str) -> float:
        """A classifier can be sure of what it has never seen, so the distance from all that was painted counts too."""
        try:
            features = self.features(stem)
        except OrchardError:  # a broken photo is named when it is opened
            return -1
        if classifier is None:
            return 0
        _, unsure = _labels_and_doubt(classifier, features)
        pixels = np.random.default_rng(0).choice(unsure.size, _PROBES)
        probes = pixel_rows(features.maps, features.frame.shape, pixels)
        spread = classifier.rows.std(axis=0) + 1e-3
        distances = cdist(probes / spread, classifier.rows / spread).min(axis=1)
        return float(distances.mean() * (unsure.mean() + _LEAST_DOUBT))

    def _current(self) -> StrokeClassifier | None:
        revisions = [(self._painted.revision(stem), stem) for stem in self._painted.painted_stems]
        latest = sorted(revisions)[-_LATEST_PHOTOS:]
        return self._classifier(tuple(latest))

    def _warm_up(self) -> None:
        """Or the first stroke would wait for Numba."""
        frame = to_working_size(warm_up_frame())
        features = PhotoFeatures(frame, size_of(frame), self._stroke_features.maps(frame))
        pixels = np.arange(8)
        rows = pixel_rows(features.maps, frame.shape, pixels)
        _labels_and_doubt(StrokeClassifier.of(rows, pixels % 2, BUILT_IN), features)

    def _compute_features(self, _version: int, stem: str) -> PhotoFeatures:
        frame, size = self._painted.photo(stem, DECODED_PIXELS)
        frame = np.ascontiguousarray(to_working_size(frame))
        return PhotoFeatures(frame, size, self._stroke_features.maps(frame))

    def _take_sample(self, _revision: object, stem: str) -> tuple[Array, Array] | None:
        """Rows and labels of some painted pixels. The revision is only the cache's key."""
        try:
            features = self.features(stem)
            mask = resize_labels(self._painted.mask(stem, features.size), size_of(features.frame))
        except OrchardError:  # a broken photo is named when it is opened
            return None
        if (mask == UNLABELLED).all():
            return None
        random = np.random.default_rng(0)
        pixels = random.permutation(sample_pixels(mask, _ROWS_A_PHOTO, random))
        return pixel_rows(features.maps, mask.shape, pixels), mask.ravel()[pixels]

    def _fit(self, revisions: tuple[tuple[object, str], ...]) -> StrokeClassifier | None:
        """The photo that was painted last gets half of the say, so that each stroke shows."""
        taken = [self._sample(revision, stem) for revision, stem in revisions]
        samples = [sample for sample in taken if sample]
        if not samples:
            return None
        *earlier, latest = samples
        rows_each = (_ROWS - _ROWS_A_PHOTO) // max(1, len(earlier))
        samples = [(rows[:rows_each], labels[:rows_each]) for rows, labels in earlier]
        samples.append(latest)
        rows = np.concatenate([rows for rows, _ in samples])
        labels = np.concatenate([labels for _, labels in samples])
        if len(np.unique(labels)) < 2:
            return None
        return StrokeClassifier.of(rows, labels, self._painted.class_table)
