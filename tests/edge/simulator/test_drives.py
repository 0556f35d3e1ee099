"""Whole drives on calm ground, on simulated time: real model, real loop, a pty and a controller."""

import math
from itertools import pairwise

import numpy as np
import pytest

from edge import OrchardError
from edge.simulator.conditions import Conditions, wavering
from edge.simulator.drive import demo_rig, drive
from edge.simulator.scoring import spray_scores, true_targets
from edge.spray import spans
from tests.support.controllers import AvrController
from tests.support.drives import assert_every_metre_is_booked, assert_on_target, faults_of, mean_metres, speeds

CAMERA = demo_rig("canopy").cameras[0].model_dump()


@pytest.fixture(scope="module", params=[pytest.param(0.5, marks=pytest.mark.slow), 3])
def calm(request, canopy_model, scene):
    return drive(demo_rig("canopy"), canopy_model, scene, Conditions(wavering(request.param)))


def test_canopy_edges_land_in_place_past_grass_and_a_far_row(calm):
    assert_on_target(calm)


def test_the_canopy_gets_the_dose_that_its_density_calls_for(calm):
    assert spray_scores(calm).target_dosed_right >= 0.93


def test_dropped_frames_cost_no_result_and_raise_no_fault(calm):
    assert calm.summary.totals.frames_dropped > 0 and calm.summary.outputs["results_skipped"] == 0
    assert set(calm.summary.faults) <= {"shut", "link"}


def test_the_summary_has_the_metres_that_were_truly_sprayed(calm):
    truly_m = np.mean([spans.length_m(calm.machine.sprayed(nozzle)) for nozzle in range(4)])
    spray = calm.summary.totals.spray
    assert (spray.planned_m, spray.sprayed_m, mean_metres(calm, "sprayed")) == pytest.approx([truly_m] * 3, rel=0.03)


def test_the_litres_are_the_true_volume(calm):
    assert calm.summary.totals.spray.litres == pytest.approx(calm.machine.litres(), rel=0.01)


def test_each_nozzles_metres_add_up_to_the_drive(calm):
    assert_every_metre_is_booked(calm)


@pytest.mark.parametrize("speed_m_s", [pytest.param(0.5, marks=pytest.mark.slow), 3])
def test_fruit_are_counted_and_spot_sprayed(apple, scene, speed_m_s):
    done = drive(demo_rig("fruit"), apple, scene, Conditions(wavering(speed_m_s)))
    assert_on_target(done)
    assert done.summary.totals.fruit_counted == pytest.approx(scene.fruit_count, rel=0.05)


@pytest.mark.slow
def test_the_avr_binary_sprays_the_row_for_the_real_loop(canopy):
    assert_on_target(canopy(Conditions(wavering(2), controller=AvrController()), spray={"pwm": False}))


@pytest.mark.slow
def test_a_camera_delay_that_the_rig_omits_shows_in_the_score(canopy):
    assert spray_scores(canopy(Conditions(wavering(2)), camera=CAMERA | {"delay_s": 0})).edge_error_median_mm > 100


@pytest.mark.slow
def test_speed_halving_between_camera_and_nozzle_moves_no_edge(canopy):
    assert_on_target(canopy(Conditions(speeds((1.1, 2), (1.7, 1)))))


@pytest.mark.parametrize(("side", "rotation_deg"), [("right", 0), ("left", 90), ("right", 180), ("right", 270)])
@pytest.mark.slow
def test_any_side_and_mounting(canopy, side, rotation_deg):
    turned = {"width_px": 300, "height_px": 400, "field_of_view_deg": 52.8} if rotation_deg % 180 else {}
    camera = CAMERA | turned | {"side": side, "rotation_deg": rotation_deg}
    assert_on_target(canopy(Conditions(wavering(3)), camera=camera))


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
    scores = spray_scores(canopy(Conditions(wavering(2)), nozzle=nozzles, spray={"pwm": False}))
    assert scores.edge_error_median_mm < 5 and scores.target_sprayed >= 0.99 and scores.gaps_spared >= 0.97


@pytest.mark.slow
def test_speed_from_the_robot(canopy):
    scores = spray_scores(canopy(Conditions(wavering(2)), speed={"source": "robot"}))
    assert scores.edge_error_median_mm < 8 and scores.target_sprayed >= 0.99 and scores.gaps_spared >= 0.97


@pytest.mark.slow
def test_a_nozzle_too_near_the_camera_is_named_with_a_top_speed_that_works(canopy):
    nozzles = [nozzle.model_dump() | {"offset_m": 0.5} for nozzle in demo_rig("canopy").nozzle]
    hurried = canopy(Conditions(lambda time_s: 3), nozzle=nozzles)
    top_m_s = float(faults_of(hurried, "too fast")[0].remedy.split()[-2])
    assert 1.5 < top_m_s < 2.2 and mean_metres(hurried, "too fast") > 2
    assert_on_target(canopy(Conditions(lambda time_s: top_m_s - 0.1, drop_rate=0), nozzle=nozzles))


@pytest.mark.slow
def test_parked_beside_a_tree_sprays_nothing(canopy):
    done = canopy(Conditions(lambda time_s: 0 if 2.5 < time_s < 4.5 else 1.5))
    pulses_ms = [pulse for flow in done.machine.flows for window in flow.windows for pulse in window]
    assert any(2400 < off <= 2530 for _, off in pulses_ms)
    assert not any(off > 2530 and on < 4500 for on, off in pulses_ms)
    assert spray_scores(done).target_sprayed > 0.95


@pytest.mark.parametrize("mode", ["canopy", "fruit", "all"])
@pytest.mark.parametrize(
    "spoilt",
    [lambda image: None, lambda image: image // 16, lambda image: image | 240],
    ids=["dropped", "dark", "blinded"],
)
@pytest.mark.slow
def test_unseen_ground_is_not_sprayed_and_is_reported(canopy_model, scene, mode, spoilt):
    conditions = Conditions(lambda time_s: 3, spoil=lambda time_s, image: spoilt(image) if 1 < time_s < 2 else image)
    done = drive(demo_rig(mode), canopy_model, scene, conditions)
    unseen = [(3.52, 5.48)]
    assert spans.shared(true_targets(demo_rig("canopy"), scene)[1].targets, unseen)
    assert any(done.machine.sprayed(nozzle) for nozzle in range(4))
    assert not any(spans.shared(done.machine.sprayed(nozzle), unseen) for nozzle in range(4))
    assert 2 < mean_metres(done, "not seen") <= done.summary.totals.spray.missed_m < 4.5


@pytest.mark.slow
def test_all_mode_sprays_gaps_too_but_not_a_paused_headland(canopy_model, scene):
    conditions = Conditions(lambda time_s: 2, paused=lambda time_s: 2 < time_s < 3)
    done = drive(demo_rig("all"), canopy_model, scene, conditions)
    before, after = done.machine.sprayed(0)
    assert before[0] < 0.1 and before[1] == pytest.approx(2.88, abs=0.2) and after[0] > 5.4 and after[1] > 7.9
    assert mean_metres(done, "paused") == pytest.approx(2, abs=0.15) and mean_metres(done, "no target") == 0


@pytest.mark.slow
def test_a_dry_run_opens_nothing_and_reports_what_it_would_have_sprayed(canopy):
    dry, wet = (canopy(Conditions(wavering(3), armed=armed)) for armed in (False, True))
    spray = dry.summary.totals.spray
    assert spray.sprayed_m == mean_metres(dry, "sprayed") == spray_scores(dry).target_sprayed == 0
    assert spray.planned_m == pytest.approx(wet.summary.totals.spray.sprayed_m, rel=0.03)


@pytest.mark.slow
def test_ground_passed_with_the_arm_switch_off_is_no_saving(canopy):
    done = canopy(Conditions(wavering(3), arm_switch=lambda time_s: False))
    assert done.summary.totals.spray.share_saved == 0
    assert mean_metres(done, "disarmed") == pytest.approx(done.summary.totals.spray.travelled_m, abs=0.01)


def test_canopy_mode_refuses_a_model_without_foliage(apple, scene):
    with pytest.raises(OrchardError, match="finds foliage"):
        drive(demo_rig("canopy"), apple, scene, Conditions(math.cos))
