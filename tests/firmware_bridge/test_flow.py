"""The host's time of flow, against the valve's pin."""

import pytest

from firmware_bridge.session import Stripe
from tests.support.controllers import AvrController, ControllerWithoutFlow, Twins
from tests.support.sprayer import Sprayer

TREES = [Stripe(0, 0.7 * tree + 0.6, 0.7 * tree + 1.0 + 0.013 * tree, 0.4 + 0.04 * tree) for tree in range(14)]


def true_flow_s(sprayer):
    opening_ms, closing_ms = sprayer.hello.lags_ms[0]
    return sum(off - on + closing_ms - opening_ms for on, off in sprayer.pulses()) / 1000


def past_trees(controller, full_duty_speed_mm_s, lags_ms=(40, 40)):
    sprayer = Sprayer(controller, full_duty_speed_mm_s=full_duty_speed_mm_s, lags_ms=(lags_ms, lags_ms))
    sprayer.stripes, sprayer.speed_m_s = TREES, 1.5
    return sprayer.start().run(7500)


@pytest.mark.parametrize("lags_ms", [(40, 40), (40, 30), (25, 40)])
@pytest.mark.parametrize("full_duty_speed_mm_s", [0, 3000])
def test_the_controller_counts_the_flow_to_the_millisecond(full_duty_speed_mm_s, lags_ms):
    sprayer = past_trees(Twins, full_duty_speed_mm_s, lags_ms)
    times = sprayer.session.flow.times
    assert times.is_measured and times.seconds == pytest.approx((true_flow_s(sprayer), 0), abs=1e-6)


@pytest.mark.slow
def test_the_avr_binary_counts_the_flow():
    sprayer = Sprayer(AvrController, full_duty_speed_mm_s=2000).start().run(600)
    sprayer.pause = True
    assert sprayer.run(200).session.flow.times.seconds[0] == pytest.approx(true_flow_s(sprayer), rel=0.03)


@pytest.mark.parametrize("full_duty_speed_mm_s", [0, 2000, 3000, 6000])
def test_with_earlier_firmware_the_flow_is_estimated_and_said_to_be(full_duty_speed_mm_s):
    sprayer = past_trees(ControllerWithoutFlow, full_duty_speed_mm_s)
    times = sprayer.session.flow.times
    assert not times.is_measured and times.seconds[0] == pytest.approx(true_flow_s(sprayer), rel=0.03)


def test_a_stop_amid_a_window_counts_the_flow_up_to_it_and_no_further():
    sprayer = Sprayer(Twins).start().run(333)
    sprayer.stop.press()
    assert sprayer.run(600).session.flow.times.seconds[0] == pytest.approx(true_flow_s(sprayer), abs=0.002)


def test_a_reboot_of_the_controller_neither_adds_flow_nor_takes_any_away():
    sprayer = Sprayer(Twins).start().run(500)
    sprayer.pause = True
    sprayer.run(200).reboot_controller()
    assert sprayer.run(600).session.flow.times.seconds[0] == pytest.approx(true_flow_s(sprayer), abs=0.002)
