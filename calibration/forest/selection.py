"""The apple paper's feature selection: chi-square tests, a search over GLCM offsets, and pruning by correlation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.feature_selection import chi2
from sklearn.preprocessing import minmax_scale

from calibration.fitting.sampling import balanced, sample_pixels
from calibration.labels.photos import TrainingPhoto
from edge.arrays import Array
from edge.errors import OrchardError
from edge.vision.forest.colour import CHANNELS, colour_channels
from edge.vision.forest.pixel_features import Glcm
from edge.vision.forest.texture import MEASURES, Measure, grey_levels, measure_pairs, offset_of

WINDOW = 5
PAPER_FEATURES: dict[str, Glcm | None] = {
    "B.1": None,
    "S": None,
    "Y.1": None,
    "energy": Glcm(measure="energy", offset=offset_of(2, 30), window=WINDOW),
}
SIGNIFICANCE = 0.05
REDUNDANT_CORRELATION = 0.8
_MAX_DISTANCE = 19
_PIXELS = 3000
_REACH = _MAX_DISTANCE + WINDOW // 2


@dataclass(frozen=True)
class Verdict:
    name: str
    glcm: Glcm | None
    chi_square: float
    p_value: float
    dropped_because: str | None

    def row(self) -> dict[str, object]:
        return {
            "chi_square": round(self.chi_square, 1),
            "p_value": float(f"{self.p_value:.2g}"),
            "offset": self.glcm.offset if self.glcm else None,
            "verdict": self.dropped_because or "kept",
        }


def select_features(photos: Sequence[TrainingPhoto]) -> list[Verdict]:
    """A verdict on each of the 27 candidates, the strongest first."""
    random = np.random.default_rng(0)
    colours, patches, classes = [], [], []
    for photo in photos:
        at = np.unravel_index(sample_pixels(photo.mask, 8 * _PIXELS // len(photos), random), photo.mask.shape)
        if len(at[0]):
            colours.append(colour_channels(photo.frame[at][None])[0])
            patches.append(sliding_window_view(grey_levels(photo.frame, _REACH), (2 * _REACH + 1,) * 2)[at])
            classes.append(photo.mask[at])
    even = balanced(np.concatenate(classes), _PIXELS, random)
    labels, surroundings = np.concatenate(classes)[even], np.concatenate(patches)[even]

    textures = [_best_offset(surroundings, labels, measure) for measure in MEASURES]
    candidates = dict.fromkeys(CHANNELS) | {glcm.measure: glcm for glcm, _ in textures}
    return judge(candidates, np.column_stack([np.concatenate(colours)[even], *(v for _, v in textures)]), labels)


def judge(candidates: dict[str, Glcm | None], values: Array, labels: Array) -> list[Verdict]:
    """Keep each significant column of `values` that no stronger kept one repeats."""
    statistics, p_values = _chi_square(values, labels)
    with np.errstate(invalid="ignore", divide="ignore"):
        correlation = np.abs(np.corrcoef(values.T))
    names = list(candidates)
    kept: list[int] = []
    verdicts = []
    # By the statistic, since the strongest p-values all underflow to zero.
    for column in np.argsort(-statistics, kind="stable"):
        twins = [other for other in kept if correlation[column, other] >= REDUNDANT_CORRELATION]
        reason = None
        if p_values[column] >= SIGNIFICANCE:
            reason = "not significant"
        elif twins:
            reason = f"repeats {names[twins[0]]}"
        else:
            kept.append(column)
        name = names[column]
        verdicts.append(Verdict(name, candidates[name], float(statistics[column]), float(p_values[column]), reason))
    if not kept:
        raise OrchardError("no feature tells the classes apart; label more pixels, and check that the masks fit")
    return verdicts


def _chi_square(values: Array, labels: Array) -> tuple[Array, Array]:
    statistics, p_values = chi2(np.clip(minmax_scale(values), 0, 1), labels)
    return np.nan_to_num(statistics), np.nan_to_num(p_values, nan=1)


def _best_offset(surroundings: Array, labels: Array, measure: Measure) -> tuple[Glcm, Array]:
    """Try every distance up to 19 at every tenth degree. Many of those round to the same offset."""
    offsets = sorted({offset_of(d, angle) for d in range(_MAX_DISTANCE + 1) for angle in range(0, 360, 10)})

    def windows(down: int, right: int) -> Array:
        """Every sample's window, side by side in one strip."""
        patches = surroundings[:, _MAX_DISTANCE + down :, _MAX_DISTANCE + right :][:, :WINDOW, :WINDOW]
        return np.ascontiguousarray(patches.transpose(1, 0, 2)).reshape(WINDOW, -1)

    first = windows(0, 0)
    values = np.column_stack([measure_pairs(first, windows(*o), measure, WINDOW)[0, ::WINDOW].copy() for o in offsets])
    best = int(_chi_square(values, labels)[0].argmax())
    return Glcm(measure=measure, offset=offsets[best], window=WINDOW), values[:, best]
