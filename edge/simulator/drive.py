"""Drives the real loop past a scene."""

import math
import random
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from edge.arrays import Image
from edge.cameras.frame import Frame
from edge.logs.recorder import Recorder
from edge.loop.perception import camera_view
from edge.loop.robot import Robot, Step
from edge.rig.file import rig_from
from edge.rig.lens import upright
from edge.rig.settings import Rig
from edge.simulator.machine import STEP_NS, Machine
from edge.simulator.scene import Scene
from edge.vision.model import Model
from firmware_bridge.link import Link
from firmware_bridge.port import Port
from firmware_bridge.session import Session
from firmware_bridge.simulated.controller import Controller

_WORK_MS = (3, 12)  # how long the host takes over a frame, on the simulated clock


def demo_rig(mode: str, **changes: Any) -> Rig:
    """About 5 mm a pixel at the row, 30 frames a second, 80 ms of camera delay and 40 ms of valve lag."""
    fields = {
        "mode": mode,
        "camera": {"width_px": 400, "height_px": 300, "delay_s": 0.08, "side": "left", "height_m": 1.0},
        "link": {"port": "simulated"},
        "speed": {"source": "encoder", "ticks_per_m": 500},
        "nozzle": [{"bottom_m": b, "top_m": round(b + 0.3, 1), "offset_m": 1.2} for b in (0.5, 0.8, 1.1, 1.4)],
    }
    return rig_from(fields | changes, "the simulated rig")


def wavering(top_m_s: float) -> Callable[[float], float]:
    """Between three quarters of that speed and all of it, every five seconds."""
    return lambda time_s: top_m_s * (0.875 + 0.125 * math.cos(2 * math.pi * time_s / 5))


@dataclass(frozen=True)
class Conditions:
    speed_m_s: Callable[[float], float]
    """By the time in seconds."""
    camera_delay_s: float = 0.08
    drop_rate: float = 0.05
    spoil: Callable[[float, Image], Image | None] = lambda time_s, image: image
    """May darken or drop the frame that is exposed at that time."""
    paused: Callable[[float], bool] = lambda time_s: False
    encoder_works: Callable[[float], bool] = lambda time_s: True
    controller: Controller | None = None
    armed: bool = True
    longest_s: float = 3600
    seed: int = 0


def drive(
    rig: Rig,
    model: Model,
    scene: Scene,
    conditions: Conditions,
    watchers: Sequence[Callable[[Step], None]] = (),
    on_fault: Callable[[str, str | None], None] = lambda kind, message: None,
    logs: Path | None = None,
) -> tuple[Robot, Machine]:
    """Until the last nozzle has passed the end of the scene. The same arguments always give the same run."""
    chance = random.Random(conditions.seed)
    view = camera_view(rig)
    grain = np.random.default_rng(conditions.seed).normal(0, 2, (view.height_px + 64, view.width_px, 3)).astype(np.int8)
    end_m = scene.length_m + max((nozzle.offset_m for nozzle in rig.nozzle), default=1)
    on_their_way: deque[tuple[int, Frame]] = deque()
    session = Session(rig.hello(), rig.link.baud, random.Random(conditions.seed))
    session.armed = conditions.armed and rig.sprays
    with ExitStack() as stack:
        machine = stack.enter_context(Machine(rig, conditions.speed_m_s, conditions.controller))
        port = stack.enter_context(closing(Port(machine.port_path, rig.link.baud)))
        link = Link(port, session, lambda: machine.now_ns)
        recorder = stack.enter_context(Recorder(logs, rig, model, link.clock, simulated=True)) if logs else None
        robot = Robot(rig, model, link, watchers=watchers, on_fault=on_fault, log=recorder)
        number = 0
        while machine.positions_m[-1] < end_m and (now_s := machine.now_ns / 1e9) < conditions.longest_s:
            if now_s >= number / rig.camera.fps:
                noise = grain[chance.randrange(64) :][: view.height_px]
                picture = cv2.add(scene.picture(view, machine.positions_m[-1]), noise, dtype=cv2.CV_8U)
                image = conditions.spoil(now_s, upright(picture, -rig.camera.rotation_deg % 360))
                if image is not None and chance.random() >= conditions.drop_rate:
                    stamp_ns = machine.now_ns + round(conditions.camera_delay_s * 1e9)
                    frame = Frame(number, image, stamp_ns - round(rig.camera.delay_s * 1e9))
                    on_their_way.append((stamp_ns + chance.randint(*_WORK_MS) * STEP_NS, frame))
                number += 1
            if on_their_way and on_their_way[0][0] <= machine.now_ns:
                robot.handle(on_their_way.popleft()[1])
            machine.paused, machine.encoder_works = conditions.paused(now_s), conditions.encoder_works(now_s)
            if machine.step() or machine.now_ns // STEP_NS % 4 == 1:
                link.service()
        robot.finish()
    return robot, machine
