"""Drives the real loop past a scene."""

import math
import random
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edge.faults import Fault
from edge.logs.recorder import Recorder
from edge.loop.link_output import LinkOutput
from edge.loop.robot import Robot
from edge.outputs import Output, RunStart
from edge.reports import RunSummary
from edge.rig.file import rig_from
from edge.rig.settings import Rig
from edge.simulator.cameras import SimulatedCamera
from edge.simulator.conditions import Conditions
from edge.simulator.gnss import SimulatedReceiver
from edge.simulator.guards import SimulatedGuardThread
from edge.simulator.machine import STEP_NS, Machine
from edge.simulator.scene import Scene
from edge.vision.model import Model
from firmware_bridge.link import Link
from firmware_bridge.port import Port
from firmware_bridge.session import Session

_POLL_MS = 4
_DEMO_CAMERA = {"width_px": 400, "height_px": 300, "delay_s": 0.08, "side": "left"}
_DEMO_BANDS_M = (0.5, 0.8), (0.8, 1.1), (1.1, 1.4), (1.4, 1.7)
OFFSET_M = 1.2
GUARDED_OFFSET_M = 1.5
"""Further back, to leave time for somebody who is near and so comes into the picture late."""


def demo_rig(mode: str, sides: int = 1, tilt_deg: float = 0, offset_m: float = OFFSET_M, **changes: Any) -> Rig:
    """About 5 mm a pixel at the row, 30 frames a second, 80 ms of camera delay and 40 ms of valve lag.

    A tilted camera is raised or lowered until it has the nozzles' bands in the middle of its picture again.
    """
    height_m = 1.0 - 1.5 * math.tan(math.radians(tilt_deg))
    camera = _DEMO_CAMERA | {"tilt_deg": tilt_deg, "height_m": round(height_m, 2)}
    nozzles = [
        {"bottom_m": bottom_m, "top_m": top_m, "offset_m": offset_m, "flow_l_min": 0.8}
        for bottom_m, top_m in _DEMO_BANDS_M
    ]
    fields = {
        "name": "simulated",
        "mode": mode,
        "row": {"spacing_m": 3.5},
        "camera": camera,
        "link": {"port": "simulated"},
        "speed": {"source": "encoder", "ticks_per_m": 500},
        "nozzle": nozzles,
    }
    if sides == 2:
        fields["camera"] = [camera | {"name": side, "side": side} for side in ("left", "right")]
        fields["nozzle"] = [nozzle | {"camera": side} for side in ("left", "right") for nozzle in nozzles]
    return rig_from(fields | changes, "the simulated rig")


@dataclass(frozen=True)
class Drive:
    """What came of one."""

    rig: Rig
    scenes: Mapping[str, Scene]
    """By side."""
    machine: Machine
    summary: RunSummary
    faults: list[tuple[float, Fault]]
    """Each as it began, with the time in seconds."""


class _FaultDiary(Output):
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self.began: list[tuple[float, Fault]] = []

    def on_fault(self, fault: Fault, has_ended: bool) -> None:
        if not has_ended:
            self.began.append((self._machine.now_ns / 1e9, fault))


def drive(
    rig: Rig,
    model: Model,
    scene: Scene | Mapping[str, Scene],
    conditions: Conditions,
    outputs: Sequence[Output] = (),
    logs: Path | None = None,
    guard: Model | None = None,
) -> Drive:
    """Until the last nozzle has passed the end of the scene. The same arguments always give the same run.

    `scene` may have one for each side, "left" and "right". `guard` stands for the model of the rig's `[guard]`.
    """
    sides: list[str] = [camera.side for camera in rig.cameras]
    scenes = {side: scene if isinstance(scene, Scene) else scene[side] for side in sides}
    models = [model for _ in rig.cameras]
    start = RunStart(dry_run=not conditions.armed)
    session = Session(rig.hello(), rig.link.baud, random.Random(conditions.seed))
    session.armed = conditions.armed and rig.sprays
    with ExitStack() as stack:
        machine = stack.enter_context(Machine(rig, conditions))
        port = stack.enter_context(closing(Port(machine.port_path, rig.link.baud)))
        link = Link(port, session, lambda: machine.now_ns)
        diary = _FaultDiary(machine)
        outputs = [LinkOutput(rig, link), diary, *outputs]
        if logs:
            recorder = Recorder(logs, rig, models, start, clock=link.clock, fix=machine.fix, simulated=True)
            outputs.append(stack.enter_context(recorder))
        robot = Robot(rig, models, link, outputs, start, [guard for _ in rig.cameras] if guard else [])
        cameras = [
            SimulatedCamera(rig, number, scenes[camera.side], conditions, machine)
            for number, camera in enumerate(rig.cameras)
        ]
        row_m = max(one.length_m for one in scenes.values())
        end_m = row_m + max((nozzle.offset_m for nozzle in rig.nozzle), default=1)
        _run_until(end_m, robot, cameras, machine, link, conditions)
        robot.finish()
    return Drive(rig, scenes, machine, robot.summary(), diary.began)


def _run_until(
    end_m: float, robot: Robot, cameras: list[SimulatedCamera], machine: Machine, link: Link, conditions: Conditions
) -> None:
    assert link.session
    speed = robot.rig.speed
    receiver = SimulatedReceiver(conditions, speed.least_m_s) if speed.source == "nmea" else None
    guards = [SimulatedGuardThread(robot, camera, conditions) for camera in range(len(robot.guards))]
    stop_ms = None if conditions.stop_at_s is None else round(conditions.stop_at_s * 1000)
    while machine.positions_m[-1] < end_m and machine.now_ns < conditions.longest_s * 1e9:
        now_ms = machine.now_ns // STEP_NS
        is_stalled = conditions.host_stalls(now_ms / 1000)
        if now_ms == stop_ms:
            link.session.stop.press()
        if receiver:
            link.session.speed = receiver.speed(now_ms)
        for number, camera in enumerate(cameras):
            frame = camera.step()
            if frame and not is_stalled:
                robot.handle(frame, number)
        for guard in () if is_stalled else guards:
            guard.step(now_ms)
        has_news = machine.step()
        if not is_stalled and (has_news or now_ms % _POLL_MS == 0):
            link.service()
