"""The simulator's canopy model: a forest fitted on the spot, on pictures other than those it is driven past."""

from collections.abc import Sequence

import numpy as np

from calibration.fitting.fit import calibrate
from calibration.forest.pixel_recipe import PixelRecipe
from calibration.labels.photos import TrainingPhoto
from edge.rig.view import View
from edge.simulator.drawn_row import rendered_row
from edge.simulator.scene import LEAD_IN_M
from edge.vision.model import Model

_OTHER_ROW_SEED = 1_000_003


def rendered_forest(view: View, seed: int) -> Model:
    scene = rendered_row(view.distance_m, length_m=6, seed=_OTHER_ROW_SEED + seed)
    places = np.linspace(LEAD_IN_M, scene.length_m - 1, 4).tolist()
    return _fitted([TrainingPhoto("rendered", scene.picture(view, at), scene.labels(view, at)) for at in places], 1)


def photo_forest(photos: Sequence[TrainingPhoto]) -> Model:
    return _fitted(photos, 7)


def _fitted(photos: Sequence[TrainingPhoto], smoothing_px: int) -> Model:
    return calibrate(PixelRecipe(photos, dict.fromkeys(("L", "A", "B.1")), smoothing_px=smoothing_px), photos, {}).model
