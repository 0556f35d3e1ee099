"""Whole drives on simulated time: real model, real loop, a pty and a controller."""

import math
from itertools import pairwise

import numpy as np
import pytest

from edge import OrchardError
from edge.simulator.drive import Conditions, demo_rig, drive, wavering
from edge.simulator.scoring import spray_scores, true_targets
from edge.spray import spans
from tests.support.controllers import AvrController

CAMERA = demo_rig("canopy").camera.model_dump()


@pytest.fixture
def canopy(canopy_model, scene):
    def run(conditions, **changes):
        rig, faults = demo_rig("canopy", **changes), {}
        robot, machine = drive(
            rig, canopy_model, scene, conditions, on_fault=lambda kind, text: text and faults.update({kind: text})
        )
        return spray_scores(rig, scene, machine) | robot.summary() | {"faults": faults, "machine": machine, "rig": rig}

    return run


def assert_on_target(scores):
    assert scores["edges"] >= 10 and scores["edge_error_p99_mm"] <= 15
    assert scores["target_sprayed"] >= 0.99 and scores["gaps_spared"] >= 0.97


@pytest.mark.parametrize("speed_m_s", [0.5, 3])
def test_canopy_edges_land_in_place_past_grass_and_a_far_row(canopy, speed_m_s):
    scores = canopy(Conditions(wavering(speed_m_s)))
    assert_on_target(scores)
    assert scores["frames_dropped"] > 0 and scores["results_skipped"] == 0
    truly_m = np.mean([spans.length_m(scores["machine"].sprayed(nozzle)) for nozzle in range(4)])
    assert (scores["planned_m"], scores["sprayed_m"]) == pytest.approx((truly_m, truly_m), rel=0.03)


@pytest.mark.parametrize("speed_m_s", [0.5, 3])
def test_fruit_are_counted_and_spot_sprayed(apple, scene, speed_m_s):
    rig = demo_rig("fruit")
    robot, machine = drive(rig, apple, scene, Conditions(wavering(speed_m_s)))
    assert_on_target(spray_scores(rig, scene, machine))
    assert robot.summary()["fruit_counted"] == pytest.approx(scene.fruit_count, rel=0.05)


@pytest.mark.slow
def test_the_avr_binary_sprays_the_row_for_the_real_loop(canopy):
    scores = canopy(Conditions(wavering(2), controller=AvrController()), spray={"pwm": False})
    assert_on_target(scores)


@pytest.mark.slow
def test_a_camera_delay_that_the_rig_omits_shows_in_the_score(canopy):
    assert canopy(Conditions(wavering(2)), camera=CAMERA | {"delay_s": 0})["edge_error_median_mm"] > 100


@pytest.mark.slow
def test_speed_halving_between_camera_and_nozzle_moves_no_edge(canopy):
    assert_on_target(canopy(Conditions(lambda time_s: float(np.interp(time_s, (1.1, 1.7), (2, 1))))))


@pytest.mark.parametrize(("side", "rotation_deg"), [("right", 0), ("left", 90), ("right", 180), ("right", 270)])
@pytest.mark.slow
def test_any_side_and_mounting(canopy, side, rotation_deg):
    turned = {"width_px": 300, "height_px": 400, "field_of_view_deg": 52.8} if rotation_deg % 180 else {}
    assert_on_target(
        canopy(Conditions(wavering(3)), camera=CAMERA | turned | {"side": side, "rotation_deg": rotation_deg})
    )


@pytest.mark.parametrize(
    "heights_m", [(0.5, 0.9, 1.7), (0.5, 0.75, 0.9, 1.2, 1.3, 1.7), (0.5, 0.7, 0.8, 0.95, 1.05, 1.1, 1.2, 1.35, 1.7)]
)
@pytest.mark.slow
def test_unevenly_spaced_nozzles(canopy, heights_m):
    nozzles = [
        {
            "bottom_m": bottom,
            "top_m": top,
            "offset_m": 1.1 + 0.2 * (n % 3),
            "open_lag_s": 0.02 + 0.01 * n,
            "close_lag_s": 0.03 + 0.008 * n,
        }
        for n, (bottom, top) in enumerate(pairwise(heights_m))
    ]
    scores = canopy(Conditions(wavering(2)), nozzle=nozzles, spray={"pwm": False})
    assert scores["edge_error_median_mm"] < 5 and scores["target_sprayed"] >= 0.99 and scores["gaps_spared"] >= 0.97


@pytest.mark.slow
def test_speed_from_the_robot(canopy):
    scores = canopy(Conditions(wavering(2)), speed={"source": "robot"})
    assert scores["edge_error_median_mm"] < 8 and scores["target_sprayed"] >= 0.99 and scores["gaps_spared"] >= 0.97


@pytest.mark.slow
def test_a_nozzle_too_near_the_camera_is_named_with_a_top_speed_that_works(canopy):
    nozzles = [nozzle.model_dump() | {"offset_m": 0.5} for nozzle in demo_rig("canopy").nozzle]
    hurried = canopy(Conditions(lambda time_s: 3), nozzle=nozzles)
    top_m_s = float(hurried["faults"]["too fast"].split()[-2])
    assert 1.5 < top_m_s < 2.2 and hurried["missed_m"] > 2
    usable = canopy(Conditions(lambda time_s: top_m_s - 0.1, drop_rate=0), nozzle=nozzles)
    assert_on_target(usable)


@pytest.mark.slow
def test_forward_back_and_forward_doses_each_tree_once(canopy, scene):
    scores = canopy(Conditions(lambda time_s: float(np.interp(time_s, (2.4, 2.8, 3.8, 4.2), (1.5, -1, -1, 1.5)))))
    for nozzle in range(4):
        pulses = [pulse for window in scores["machine"].pulses(nozzle) for pulse in window]
        assert spans.length_m(spans.merged(pulses)) == pytest.approx(
            sum(abs(end - start) for start, end in pulses), abs=0.005
        )
    assert scores["target_sprayed"] > 0.97 and scores["fruit_counted"] == pytest.approx(scene.fruit_count, abs=1)


@pytest.mark.slow
def test_parked_beside_a_tree_sprays_nothing(canopy):
    scores = canopy(Conditions(lambda time_s: 0 if 2.5 < time_s < 4.5 else 1.5))
    pulses_ms = [pulse for flow in scores["machine"].flows for window in flow.windows for pulse in window]
    assert any(2400 < off <= 2530 for _, off in pulses_ms) and not any(
        off > 2530 and on < 4500 for on, off in pulses_ms
    )
    assert scores["target_sprayed"] > 0.95


@pytest.mark.parametrize("mode", ["canopy", "fruit", "all"])
@pytest.mark.parametrize(
    "spoilt",
    [lambda image: None, lambda image: image // 16, lambda image: image | 240],
    ids=["dropped", "dark", "blinded"],
)
@pytest.mark.slow
def test_unseen_ground_is_not_sprayed_and_is_reported(canopy_model, scene, mode, spoilt):
    rig = demo_rig(mode)
    conditions = Conditions(lambda time_s: 3, spoil=lambda time_s, image: spoilt(image) if 1 < time_s < 2 else image)
    robot, machine = drive(rig, canopy_model, scene, conditions)
    unseen = [(3.52, 5.48)]
    assert spans.shared(true_targets(demo_rig("canopy"), scene)[1].targets, unseen)
    assert any(machine.sprayed(nozzle) for nozzle in range(4))
    assert not any(spans.shared(machine.sprayed(nozzle), unseen) for nozzle in range(4))
    assert 2 < robot.summary()["missed_m"] < 4.5


@pytest.mark.slow
def test_all_mode_sprays_gaps_too_but_not_a_paused_headland(canopy_model, scene):
    _, machine = drive(
        demo_rig("all"), canopy_model, scene, Conditions(lambda time_s: 2, paused=lambda time_s: 2 < time_s < 3)
    )
    before, after = machine.sprayed(0)
    assert before[0] < 0.1 and before[1] == pytest.approx(2.88, abs=0.2) and after[0] > 5.4 and after[1] > 7.9


@pytest.mark.slow
def test_a_dry_run_plans_but_opens_nothing(canopy):
    scores = canopy(Conditions(wavering(3), armed=False))
    assert scores["planned_m"] > 1 and scores["sprayed_m"] == scores["target_sprayed"] == 0


@pytest.mark.slow
def test_an_encoder_that_drops_out_does_not_shift_the_spray_onto_other_ground(canopy):
    scores = canopy(Conditions(lambda time_s: 1.5, encoder_works=lambda time_s: not 1.9 < time_s < 2.4))
    assert "odometer" in scores["faults"] and scores["gaps_spared"] > 0.97 and scores["target_sprayed"] > 0.4


def test_canopy_mode_refuses_a_model_without_foliage(apple, scene):
    with pytest.raises(OrchardError, match="finds foliage"):
        drive(demo_rig("canopy"), apple, scene, Conditions(math.cos))
