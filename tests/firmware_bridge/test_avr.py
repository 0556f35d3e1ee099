"""What only the real binary can show."""

import subprocess

import pytest

from firmware_bridge.messages import Notice, Result, Shut, Target
from firmware_bridge.session import Stripe
from tests.support.controllers import AvrController, avr_binary
from tests.support.sprayer import Sprayer


@pytest.mark.parametrize("interrupts_on", [True, False])
def test_the_watchdog_shuts_the_valves_of_a_hung_controller(interrupts_on):
    sprayer = Sprayer(AvrController).start()
    sprayer.controller.hang(interrupts_on)
    assert sprayer.ms_until_shut(700) <= 35
    assert sprayer.session.status.notices == Notice.WATCHDOG_RESET
    assert sprayer.shut == Shut.ARM_NOT_CYCLED
    assert sprayer.cycle_arm().opens_within(10)


def test_at_full_load_it_loses_nothing_and_leaves_a_quarter_of_the_ram_free():
    sprayer = Sprayer(AvrController, lags_ms=((40, 30),) * 12, full_duty_speed_mm_s=4000, tick_um=500)
    sprayer.speed_m_s = 3
    sprayer.stripes = [Stripe(n % 12, 2 * (n // 12), 2 * (n // 12) + 1.8, 0.7) for n in range(32)]
    sprayer.start()
    targets = (Target(1, (1, 2, 3, 4), 50),) * 6
    for frame in range(40):
        sprayer.send(sprayer.session.encode_result(Result(frame, 0, (400, 300), (0, 0, 0, 0), 6, targets)))
        sprayer.run(33)
    status = sprayer.run(60).session.status
    assert (status.damaged, status.lost, status.refused, status.last_frame) == (0, 0, 0, 39)
    assert status.odometer_mm == pytest.approx(sprayer.position_m * 1000, abs=120)
    assert all(len(sprayer.pulses(nozzle)) > 8 for nozzle in range(12))

    _, data, bss = subprocess.check_output(["avr-size", avr_binary()], text=True).splitlines()[1].split()[:3]
    interrupt_frame = 32
    assert int(data) + int(bss) + sprayer.controller.stack_bytes + interrupt_frame <= 0.75 * 2048
