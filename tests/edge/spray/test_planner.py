import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.evidence import Strip
from edge.simulator.drive import demo_rig
from edge.spray import limits, spans
from edge.spray.clearance.keep_clear import DryGround
from edge.spray.fitting import fitted
from edge.spray.lane import Lane
from firmware_bridge.messages import MAX_WINDOWS
from firmware_bridge.session import Stripe


def lane_over(covers, unseen=(), doubts=None, **spray):
    """After a strip of ten 5 mm columns for each ten covers."""
    lane = Lane(demo_rig("canopy", spray=spray), 0)
    shares = np.rint(np.array([covers, doubts or [0] * len(covers)]) * 255).astype(np.uint8).reshape(2, -1, 10, 1)
    for number, (cover, doubt) in enumerate(zip(*shares, strict=True)):
        if number not in unseen:
            start_m = number * 0.05
            lane.add_strip(Strip(start_m, start_m + 0.05, start_m, 0.005, cover, doubt), 0, 0)
    return lane


def test_a_tree_gets_its_margins_and_its_thin_fringe_but_thin_stuff_alone_nothing():
    covers = [0] * 40 + [0.05] * 10 + [0.6] * 60 + [0.05] * 10 + [0] * 40 + [0.1] * 40 + [0] * 20
    assert lane_over(covers).verdicts(1, (), DryGround()).windows == [pytest.approx((0.15, 0.65))]


@pytest.mark.parametrize(("cover", "dose"), [(0.2, 0.3), (0.6, 0.6), (1, 1)])
def test_the_dose_follows_the_density_down_to_the_least(cover, dose):
    assert lane_over([cover] * 100).dose(0.25) == pytest.approx(dose)


def test_what_the_model_leaves_out_amid_canopy_counts_towards_the_dose():
    assert lane_over([0.4] * 100, doubts=[0.4] * 100).dose(0.25) == pytest.approx(0.8)


def test_cover_that_hovers_at_the_threshold_does_not_chatter():
    chance = random.Random(0)
    covers = [0.15 + chance.uniform(-0.1, 0.1) for _ in range(2000)]
    assert len(lane_over(covers, margin_m=0.0).verdicts(0.2, (), DryGround()).windows) == 1


@pytest.mark.parametrize(("columns", "doubtful"), [(20, []), (80, [(0.1, 0.5)])], ids=["a post", "a hedge"])
def test_something_near_is_doubtful_only_if_it_lasts(columns, doubtful):
    doubts = ([0] * 20 + [0.8] * columns + [0] * 200)[:200]
    assert lane_over([0] * 200, doubts=doubts).verdicts(1, (), DryGround()).doubtful == [
        pytest.approx(span) for span in doubtful
    ]


@pytest.mark.parametrize("correction_m", [0.03, -0.03])
def test_strips_that_join_leave_no_crack_when_the_odometer_is_corrected(correction_m):
    lane, full = lane_over([1] * 20), np.full((10, 1), 255, np.uint8)
    lane.add_strip(Strip(0.1, 0.15, 0.1, 0.005, full, 0 * full, follows=True), 0, correction_m)
    assert lane.verdicts(1, (), DryGround()).windows == [pytest.approx((0, 0.15 + correction_m))]


@given(
    st.lists(st.tuples(st.sampled_from([0, 0, 0.05, 0.9]), st.integers(1, 30)), min_size=5, max_size=30),
    st.floats(0.2, 3),
    st.sets(st.integers(0, 40), max_size=3),
    st.sampled_from([0.0, 0.05]),
)
def test_windows_keep_the_least_times_and_stay_on_seen_ground(runs, speed_m_s, unseen, margin_m):
    covers = ([cover for cover, length in runs for _ in range(length)] + [0] * 900)[:900]
    windows = lane_over(covers, unseen, margin_m=margin_m).verdicts(speed_m_s, (), DryGround()).windows
    blind = spans.merged((number * 0.05, number * 0.05 + 0.05) for number in unseen)
    assert spans.length_m(spans.shared(windows, blind)) < 1e-6
    assert all(end - start >= 0.02 * speed_m_s - 1e-5 for start, end in windows)
    if not unseen:
        assert len(spans.merged(windows, 0.02 * speed_m_s - 1e-5)) == len(windows)
        dense = [at * 0.005 + 0.0125 for at in range(20, 880) if min(covers[at : at + 5]) > 0.5]
        assert all(any(start <= at_m <= end for start, end in windows) for at_m in dense)


@pytest.mark.parametrize(("height_m", "nozzles"), [(0.8, [0, 1]), (0.95, [1]), (0.3, [])])
def test_a_fruit_on_a_boundary_is_sprayed_by_both_nozzles(height_m, nozzles):
    lanes = [Lane(demo_rig("fruit"), number) for number in range(4)]
    for lane in lanes:
        lane.add_seen((0, 2), is_hurried=False)
        lane.set_fruit(np.array([[1, height_m, 1.5, 0.08, 0.08, 1, 1]]))
    windows = [(lane.number, *window) for lane in lanes for window in lane.verdicts(1, (), DryGround()).windows]
    assert windows == [pytest.approx((number, 0.91, 1.09)) for number in nozzles]


@given(st.randoms(use_true_random=False), st.integers(1, 16), st.floats(0, 3))
def test_a_plan_of_too_many_windows_loses_none_that_is_due(chance, nozzles, due_before_m):
    stripes = []
    for nozzle in range(nozzles):
        edges_m = np.cumsum([chance.uniform(0.02, 0.3) for _ in range(2 * chance.randint(0, 12))]).tolist()
        stripes += [Stripe(nozzle, *span) for span in zip(edges_m[::2], edges_m[1::2], strict=True)]
    plan = fitted(stripes, due_before_m, [[]] * nozzles)
    assert len(plan) == min(len(stripes), MAX_WINDOWS)
    assert [stripe.start_m for stripe in plan] == sorted(stripe.start_m for stripe in plan)
    for due in (stripe for stripe in stripes if stripe.start_m < due_before_m):
        assert any(s.nozzle == due.nozzle and s.start_m <= due.start_m and due.end_m <= s.end_m for s in plan)


def test_a_plan_of_too_many_windows_never_bridges_ground_that_is_barred():
    stripes = [Stripe(0, start_m, start_m + 0.5) for start_m in range(40)]
    stripes[3] = Stripe(0, 3, 3.9)  # which leaves the narrowest gap
    plan = fitted(stripes, 99, [[(3.9, 4)]])
    assert len(plan) == MAX_WINDOWS and not any(stripe.start_m < 3.95 < stripe.end_m for stripe in plan)


@pytest.mark.parametrize(("fan_m", "least_dose", "least_m_s"), [(0.4, 0.3, 0), (0.2, 0.6, 0), (0.05, 1, 3)])
def test_a_narrow_fan_raises_the_least_dose_and_then_the_least_speed(fan_m, least_dose, least_m_s):
    rig = demo_rig("canopy", nozzle=[{"bottom_m": 0.5, "top_m": 1, "offset_m": 1, "fan_m": fan_m}])
    assert (limits.least_dose(rig, rig.nozzle[0]), limits.least_speed_m_s(rig)) == pytest.approx(
        (least_dose, least_m_s)
    )
