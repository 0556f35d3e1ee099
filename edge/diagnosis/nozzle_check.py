"""Pulses each nozzle in turn. It is an ordinary bench run, so every safety rule applies to it."""

import time
from collections.abc import Callable

from edge.errors import OrchardError
from edge.faults import shut_in_words
from edge.rig.settings import Rig, Speed
from edge.service.parts import open_link
from edge.spray.limits import PLAN_LIFETIME_NS
from firmware_bridge.link import PATIENCE_S, Link
from firmware_bridge.messages import Shut
from firmware_bridge.session import SprayPlan, Stripe

_BENCH_SPEED = Speed(source="fixed", fixed_m_s=1.0)  # a metre is then a second
_ARMING_PATIENCE_S = 60
_LEAD_S = 0.6
_RENEWAL_S = 0.03


def pulse_nozzles(rig: Rig, armed: bool, pulse_s: float, say: Callable[[str], None]) -> list[int]:
    """The numbers of the nozzles that the controller reported open."""
    if not rig.nozzle or rig.link.port is None or rig.link.dialect != "binary":
        raise OrchardError('the test needs link.port, dialect = "binary" and a [[nozzle]] or more in the rig file')
    opened = []
    with open_link(rig.model_copy(update={"mode": "fruit", "speed": _BENCH_SPEED}), armed) as link:
        assert link
        _await_arming(link, armed, say)
        for nozzle in range(len(rig.nozzle) if armed else 0):
            say(f"nozzle {nozzle + 1}")
            if _pulse(link, nozzle, pulse_s):
                opened.append(nozzle + 1)
    return opened


def _holding_shut(link: Link) -> int:
    status = link.status
    return status.shut & ~Shut.PLAN_EXPIRED.value if status else Shut.NO_LINK.value


def _await_arming(link: Link, armed: bool, say: Callable[[str], None]) -> None:
    start, said = time.monotonic(), ""
    while shut := _holding_shut(link):
        waited_s = time.monotonic() - start
        if link.problem and waited_s > PATIENCE_S:
            raise OrchardError(link.problem)
        if not link.problem and not armed:
            return
        if waited_s > _ARMING_PATIENCE_S:
            raise OrchardError(f"the valves stayed shut: {shut_in_words(shut)}")
        if not link.problem and said != shut_in_words(shut) and not shut & Shut.NO_SPEED:
            said = shut_in_words(shut)
            say(f"waiting: {said}")
        time.sleep(_RENEWAL_S)


def _pulse(link: Link, nozzle: int, pulse_s: float) -> bool:
    stripe, opened = None, False
    end = time.monotonic() + _LEAD_S + pulse_s + 0.1
    while time.monotonic() < end:
        travel = link.travel_at(link.clock())
        shut = _holding_shut(link)
        if shut or travel is None:
            raise OrchardError(f"the test was stopped: {shut_in_words(shut or Shut.NO_LINK)}")
        stripe = stripe or Stripe(nozzle, travel.odometer_m + _LEAD_S, travel.odometer_m + _LEAD_S + pulse_s)
        link.send_plan(SprayPlan(travel.stretch, travel.odometer_m, (stripe,), link.clock() + PLAN_LIFETIME_NS))
        time.sleep(_RENEWAL_S)
        status = link.status
        opened |= bool(status and status.spraying >> nozzle & 1)
    return opened
