from dataclasses import replace

import numpy as np
import pytest

import edge
from edge.simulator.conditions import Conditions
from edge.simulator.drive import demo_rig, drive
from edge.simulator.painting import Layer
from edge.vision.classes import FRUIT
from tests.support.exports import RED, patch_finder

PLACES_M = 3.0, 5.5  # so far apart that only one is in view


@pytest.mark.slow
def test_a_model_with_boxes_only_counts_and_spot_sprays(scene, tmp_path):
    fruit = Layer.blank(1.45, 0, 2, (scene.length_m, 2), 0.005)
    for along_m in PLACES_M:
        fruit.fill(np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * 0.05 + (along_m, 0.95), RED, FRUIT)
    model = edge.load(patch_finder(tmp_path / "best.onnx", ["apple"], size=(256, 256)))
    done = drive(demo_rig("fruit"), model, replace(scene, row=[scene.row[0], fruit]), Conditions(lambda time_s: 2))
    assert done.summary.totals.fruit_counted == 2
    assert [bool(done.machine.sprayed(nozzle)) for nozzle in range(4)] == [False, True, False, False]
    assert [np.mean(span) for span in done.machine.sprayed(1)] == pytest.approx(PLACES_M, abs=0.03)
