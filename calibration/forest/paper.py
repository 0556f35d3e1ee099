"""The apple paper's steps before its forest: choosing features, and comparing classifiers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from calibration.forest.pixel_recipe import PixelRecipe
from calibration.forest.selection import PAPER_FEATURES, select_features
from calibration.labels.photos import TrainingPhoto
from edge.vision.classes import ClassTable


@dataclass(frozen=True)
class PaperSteps:
    recipe: PixelRecipe
    feature_names: list[str]
    tables: dict[str, Any]
    """To print, by name."""


def follow_paper(
    photos: Sequence[TrainingPhoto],
    table: ClassTable,
    select: bool,
    compare: bool,
    pca_components: int | None,
    balanced_pixels: int | None,
) -> PaperSteps:
    tables: dict[str, Any] = {}
    chosen = PAPER_FEATURES
    if select:
        verdicts = select_features(photos)
        chosen = {verdict.name: verdict.glcm for verdict in verdicts if not verdict.dropped_because}
        tables["selection"] = {verdict.name: verdict.row() for verdict in verdicts}
    recipe = PixelRecipe(photos, chosen, pca_components, balanced_pixels, table=table)
    if compare:
        from calibration.forest.comparison import compare_classifiers  # its ten imports would slow every fit

        tables["comparison"] = compare_classifiers(recipe, len(photos), balanced_pixels)
    return PaperSteps(recipe, list(chosen), tables)
