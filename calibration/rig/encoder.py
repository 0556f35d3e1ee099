"""Encoder ticks a metre, from driving a measured distance."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from calibration.rig.measurement import Measurement
from edge.errors import OrchardError
from edge.rig.file import read_rig
from edge.rig.settings import Speed
from edge.service.control import taking_over_devices
from edge.service.parts import open_link
from firmware_bridge.link import PATIENCE_S, Link
from firmware_bridge.messages import Status
from firmware_bridge.packets import wrapped
from firmware_bridge.session import Session

_A_TICK_A_MM = Speed(source="encoder", ticks_per_m=1000)
DRIVE_RANGE_M = 5, 1000


@contextmanager
def counting_ticks(rig_file: Path) -> Iterator[Callable[[], int]]:
    """Gives a way to read the ticks since the start. The controller is told of no nozzle, so none can open."""
    rig = read_rig(rig_file)
    if rig.link.port is None or rig.link.dialect != "binary":
        raise OrchardError("the controller counts the ticks, and none is set; choose its port in the first step")
    counter = rig.model_copy(update={"mode": "targets", "speed": _A_TICK_A_MM})
    with taking_over_devices(rig_file), open_link(counter, armed=False) as link:
        assert link and link.session
        session = link.session
        start = _first_status(link, session)
        handshakes = session.handshakes

        def ticks() -> int:
            status = session.status
            if status is None or session.handshakes != handshakes:
                raise OrchardError("the link to the controller broke on the way; check its cable, and start again")
            return wrapped(status.odometer_mm - start.odometer_mm, 32)

        yield ticks


def _first_status(link: Link, session: Session) -> Status:
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        status = session.status
        if status is not None:
            return status
        time.sleep(0.02)
    raise OrchardError(link.problem)


def check_distance(driven_m: float) -> None:
    least_m, most_m = DRIVE_RANGE_M
    if not least_m <= driven_m <= most_m:
        raise OrchardError(f"{driven_m:g} m gives no good measure; drive from {least_m} to {most_m} m, best 20")


def measure_encoder(ticks: int, driven_m: float) -> Measurement:
    check_distance(driven_m)
    if ticks < 0:
        raise OrchardError("the encoder counted backward; drive forward, or swap its wires A and B")
    per_m = round(ticks / driven_m, 1)
    if not 50 <= per_m <= 5000:
        raise OrchardError(
            f"{ticks} ticks in {driven_m:g} m are not 50 to 5000 a metre; check the distance and the encoder's wires"
        )
    return Measurement(f"{per_m:g} ticks a metre.", {"speed.source": "encoder", "speed.ticks_per_m": per_m})
