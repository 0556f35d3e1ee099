"""python -m edge.diagnosis.checks RIG: tries each part of a rig, and prints each check as a line of JSON."""

import json
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from edge.board import temperature_c, throttling
from edge.diagnosis.camera_checks import CameraChecks
from edge.diagnosis.check import Check
from edge.diagnosis.mounting import logged_cameras, mounting_check
from edge.errors import OrchardError
from edge.faults import FaultKind
from edge.rig.file import read_rig
from edge.rig.settings import Rig
from edge.service.control import Answer, NotRunningError, ask
from edge.service.parts import open_link
from edge.spray import limits
from firmware_bridge.messages import PROTOCOL_VERSION

_CONTROLLER_S = 5
_HOT_C = 80


def checks_of(rig_file: Path) -> Iterator[Check]:
    try:
        rig = read_rig(rig_file)
    except OrchardError as error:
        yield Check("rig", False, str(error))
        return
    yield Check("rig", True, str(rig_file))

    # A running loop has the cameras and the port, and opening the port would reset the controller.
    state = _state_of(rig_file)
    if state is not None:
        yield _running_loop(state)
    live_cameras = state.get("cameras", []) if state else []
    driven_cameras = live_cameras if any(one["mounting"] for one in live_cameras) else logged_cameras(rig)
    for number, camera in enumerate(rig.cameras):
        own = CameraChecks(rig, number)
        checks = list(_tried("model", own.model))
        if state is None:
            checks += [*_tried("camera", own.camera), *_tried("frame rate", own.frame_rate)]
            checks += _tried("keeping clear", own.keeping_clear)
        if rig.speed.source not in ("none", "fixed"):
            checks.append(mounting_check(rig, number, driven_cameras))
        for check in checks:
            yield check._replace(name=f"{camera.name}: {check.name}") if len(rig.cameras) > 1 else check
    if state is None:
        yield from _tried("port", partial(_port, rig))
    if rig.spray.pwm and rig.mode in ("canopy", "all"):
        yield _pulses(rig)
    yield from _tried("disk", partial(_disk, rig))
    yield _throttling()


def _tried(name: str, checks: Callable[[], Iterator[Check]]) -> Iterator[Check]:
    try:
        yield from checks()
    except OrchardError as error:
        yield Check(name, False, str(error))


def _state_of(rig_file: Path) -> Answer | None:
    try:
        return ask(rig_file, "state")
    except NotRunningError:
        return None
    except OrchardError as error:
        return {"faults": [str(error)], "fault_kinds": [FaultKind.CONTROL]}


def _running_loop(state: Answer) -> Check:
    lines_and_kinds = zip(state["faults"], state["fault_kinds"], strict=True)
    faults = [line for line, kind in lines_and_kinds if kind not in (FaultKind.SHUT, FaultKind.KEEPING_CLEAR)]
    return Check(
        "running loop", not faults, "; ".join(faults) or "no faults; stop it to check the camera and port here"
    )


def _port(rig: Rig) -> Iterator[Check]:
    with open_link(rig, armed=False) as link:
        if link is None:
            yield Check("port", None, "the rig sets no link.port")
            return
        port = link.port
        yield Check("port", not port.problem, port.problem or f"{port.path} opens at {port.baud} baud")
        if link.session and not port.problem:
            deadline = time.monotonic() + _CONTROLLER_S
            while link.problem and time.monotonic() < deadline:
                time.sleep(0.05)
            problem = link.problem
            yield Check(
                "firmware", not problem, problem or f"it speaks protocol {PROTOCOL_VERSION} and accepts the rig"
            )


def _pulses(rig: Rig) -> Check:
    if limits.least_speed_m_s(rig):
        return Check("pulses", False, limits.dry_stripes_fault(rig).line)
    least_dose = max(limits.least_dose(rig, nozzle) for nozzle in rig.nozzle)
    if least_dose > rig.spray.least_dose + 0.005:
        return Check(
            "pulses", True, f"thin canopy gets {least_dose:.0%} of the dose, so that the fans leave no stripes"
        )
    return Check("pulses", True, "the fans blend them at every speed and dose")


def _disk(rig: Rig) -> Iterator[Check]:
    logs = Path(rig.logs.folder).absolute()
    folder = next(path for path in (logs, *logs.parents) if path.exists())
    free_mb = shutil.disk_usage(folder).free >> 20
    if not os.access(folder, os.W_OK) or not folder.is_dir():
        raise OrchardError(f"{folder} cannot be written; mend its rights, or set logs.folder")
    passed = free_mb > rig.logs.free_floor_mb
    remedy = "" if passed else "; pull the logs with --delete"
    yield Check("disk", passed, f"{free_mb} MB free{remedy}")


def _throttling() -> Check:
    heat_c, problems = temperature_c(), throttling() or []
    if heat_c and heat_c > _HOT_C:
        problems = [*problems, f"{heat_c} °C; cool it better"]
    if problems:
        return Check("throttling", False, ", and ".join(problems))
    if heat_c:
        return Check("throttling", True, f"{heat_c} °C")
    return Check("throttling", None, "this computer reports no temperature")


if __name__ == "__main__":
    for one in checks_of(Path(sys.argv[1])):
        print(json.dumps(one), flush=True)
