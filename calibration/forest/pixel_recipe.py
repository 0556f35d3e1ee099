"""The apple paper's recipe: colour and texture of single pixels, min-max scaling, optional PCA, and a forest."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler
from tqdm import tqdm

from calibration.fitting.fit import Trained
from calibration.fitting.photos import classes_in
from calibration.fitting.sampling import balanced, sample_pixels
from calibration.fitting.validation import Found, runs_of
from calibration.forest.export import fit_all_classes, forest_graph, forest_reference
from calibration.forest.threshold import DEFAULT_THRESHOLD, HeldOutVotes
from calibration.labels.photos import TrainingPhoto
from calibration.model_writing import model_bytes
from edge.arrays import Array
from edge.errors import OrchardError
from edge.vision.classes import BUILT_IN, OTHER, ClassTable
from edge.vision.forest.colour import colour_channels
from edge.vision.forest.pixel_features import MAX_TEXTURE_CODES, Feature, Glcm, PixelCoder
from edge.vision.forest.pixel_forest import PixelForestDescription
from edge.vision.forest.texture import texture
from edge.vision.forest.votes import labelling, smoothed, votes_from

_PIXELS = 150_000
_COLOUR_LEVELS = 40
_TEXTURE_LEVELS = 4
_PHOTOS_FOR_RANGES = 24
_OUTLIERS = 0.001  # left outside each end of a feature's range, so that its steps are spent where the pixels are


class PixelRecipe:
    software: tuple[str, ...] = ("scikit-learn", "skl2onnx")

    def __init__(
        self,
        photos: Sequence[TrainingPhoto],
        chosen: Mapping[str, Glcm | None],
        pca_components: int | None = None,
        balanced_pixels: int | None = None,
        smoothing_px: int = 13,
        table: ClassTable = BUILT_IN,
    ) -> None:
        if pca_components and pca_components > len(chosen):
            raise OrchardError(f"PCA cannot make {pca_components} components of {len(chosen)} features; ask for fewer")
        self._photos, self._pca_components, self._balanced_pixels = photos, pca_components, balanced_pixels
        self._smoothing_px, self._table = smoothing_px, table
        self._coder = PixelCoder(_with_ranges(chosen, photos[:: -(-len(photos) // _PHOTOS_FOR_RANGES)]))
        random = np.random.default_rng(0)
        self._samples = []
        for photo in photos:
            at = sample_pixels(photo.mask, _PIXELS // len(photos), random)
            self._samples.append((self._coder.rows(self._coder.codes(photo.frame).ravel()[at]), photo.mask.ravel()[at]))

    def samples(self, photos: Sequence[int]) -> tuple[Array, Array]:
        rows, labels = zip(*(self._samples[photo] for photo in photos), strict=True)
        return np.concatenate(rows), np.concatenate(labels)

    def scaling_steps(self) -> list[tuple[str, Any]]:
        pca = [("pca", PCA(self._pca_components, svd_solver="full"))] if self._pca_components else []
        return [("scaling", MinMaxScaler()), *pca]

    def train(self, test_photos: Sequence[int]) -> Trained:
        """Every photo is held out in turn, so `test_photos` are among them."""
        everything = range(len(self._photos))
        classes = [class_id for class_id in classes_in(self._photos) if class_id != OTHER]
        if len(everything) == 1:
            return Trained({}, DEFAULT_THRESHOLD, partial(self._export, self._fit(everything)))
        votes: list[Array] = []
        folds = runs_of(everything, len(everything) if len(everything) <= 5 else 3)
        for fold in tqdm(folds, desc="fitting", unit="forest", disable=None, leave=False):
            trial = self._fit([photo for photo in everything if photo not in fold])
            votes += (self._votes(trial, photo, classes) for photo in fold)

        masks = [photo.mask for photo in self._photos]
        threshold = HeldOutVotes(votes, masks, classes, self._table).threshold()
        held_out = {}
        for photo, planes in enumerate(votes):
            labels, find_fruit = labelling(planes, classes, threshold, self._table)
            has_boxes = self._photos[photo].boxes is not None
            held_out[photo] = Found.from_rows(labels, find_fruit() if has_boxes else np.zeros((0, 7)))
        return Trained(held_out, threshold, partial(self._export, self._fit(everything)))

    def _fit(self, photos: Sequence[int]) -> Pipeline:
        rows, labels = self.samples(photos)
        if self._balanced_pixels:
            even = balanced(labels, self._balanced_pixels, np.random.default_rng(0))
            rows, labels = rows[even], labels[even]
        # Deep trees that weigh four features at a split: redness is only a thin slice through B.1, S and Y.1.
        forest = RandomForestClassifier(
            16, max_depth=20, min_samples_leaf=max(1, len(labels) // 3000), n_jobs=-1, random_state=0
        )
        forest.max_features = min(4, self._pca_components or rows.shape[1])
        return fit_all_classes(Pipeline([*self.scaling_steps(), ("forest", forest)]), rows, labels, len(self._table))

    def _votes(self, fitted: Pipeline, photo: int, classes: Sequence[int]) -> Array:
        codes = self._coder.codes(self._photos[photo].frame)
        present = np.flatnonzero(np.bincount(codes.ravel()))
        probabilities = fitted.predict_proba(self._coder.rows(present))
        table = np.zeros((len(classes), present[-1] + 1), np.uint8)
        table[:, present] = votes_from(probabilities, probabilities.argmax(axis=1))[:, classes].T
        return smoothed(table.take(codes, axis=1), self._smoothing_px)

    def _export(self, fitted: Pipeline, **described: Any) -> bytes:
        description = PixelForestDescription(
            features=self._coder.features,
            smoothing_px=self._smoothing_px,
            reference=forest_reference(fitted, self.samples(range(len(self._photos)))[0]),
            **described,
        )
        return model_bytes(forest_graph(fitted), description)


def _with_ranges(chosen: Mapping[str, Glcm | None], photos: Sequence[TrainingPhoto]) -> list[Feature]:
    texture_count = max(1, sum(glcm is not None for glcm in chosen.values()))
    texture_levels = min(_TEXTURE_LEVELS, int(MAX_TEXTURE_CODES ** (1 / texture_count)))
    features = []
    for name, glcm in chosen.items():
        pictures = (
            texture(photo.frame, glcm.measure, glcm.offset, glcm.window)
            if glcm
            else colour_channels(photo.frame, [name])
            for photo in photos
        )
        values = np.concatenate([picture.ravel()[::7] for picture in pictures])
        low, high = np.quantile(values, [_OUTLIERS, 1 - _OUTLIERS]).tolist()
        levels = texture_levels if glcm else _COLOUR_LEVELS
        features.append(Feature(name=name, low=low, high=high if high > low else low + 1, levels=levels, glcm=glcm))
    return features
