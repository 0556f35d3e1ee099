"""All of a frame's work outside the model, in processor time, on a simulated clock and line."""

import random
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

import edge
from benchmarks.timing import Tables
from edge.arrays import Image
from edge.cameras.frame import Frame
from edge.cli.start_up import prepare_for_frames
from edge.logs.recorder import Recorder
from edge.loop.link_output import LinkOutput
from edge.loop.robot import Robot, warm_up
from edge.rig.view import View
from edge.service.page_output import PageOutput
from edge.simulator.conditions import Conditions
from edge.simulator.drawn_row import rendered_row
from edge.simulator.drive import GUARDED_OFFSET_M, demo_rig
from edge.simulator.machine import STEP_NS, Machine
from edge.simulator.people import OverallsFinder, Person
from edge.vision.model import Model
from edge.vision.segmentation import Segmentation
from firmware_bridge.link import Link
from firmware_bridge.port import Port
from firmware_bridge.session import Session

_FRAMES, _PERIOD_MS, _SPEED_M_S = 240, 33, 2.0
_CAMERA = {"width_px": 400, "height_px": 300, "side": "left", "height_m": 1.0}
_SETTLING_FRAMES = 15


class _Timed:
    """Adds up the time in a model's stream, from frame in to labels and fruit out."""

    def __init__(self, model: Model) -> None:
        self.model, self._stream = model, model.stream()
        self.spent_s = 0.0
        model.stream = lambda: self

    def segment(self, frame: Image) -> Segmentation:
        start_s = time.thread_time()
        result = self._stream.segment(frame)
        fruit = result.find_fruit()
        self.spent_s += time.thread_time() - start_s
        return replace(result, find_fruit=lambda: fruit)


def _ms_outside(timed: _Timed, work: Callable, *arguments) -> float:
    before_s = time.thread_time() - timed.spent_s
    work(*arguments)
    return 1000 * (time.thread_time() - timed.spent_s - before_s)


def _let_time_pass(machine: Machine, link: Link, time_ms: int) -> None:
    for _ in range(time_ms):
        machine.step()
        link.service()


def _guard_turn(robot: Robot) -> None:
    step = robot.guards[0].take()
    robot.handle_scan(robot.guards[0].scan(step), step)


def work_ms(mode: str, pictures: list, is_guarded: bool) -> dict[str, float]:
    """The link, the log and the page are all there. A guard scans every frame."""
    guard = {"model": "the stand-in"} if is_guarded else None
    rig = demo_rig(mode, offset_m=GUARDED_OFFSET_M, camera=_CAMERA, guard=guard)
    timed, timed_guard = _Timed(edge.load()), _Timed(OverallsFinder())
    model, guard_models = timed.model, [timed_guard.model] if is_guarded else []
    warm_up(rig, [model], guard_models)
    timed.spent_s = 0
    session = Session(rig.hello(), rig.link.baud, random.Random(0))
    session.armed = True
    loop_ms, guard_ms = [], []
    other_threads_s = time.process_time() - time.thread_time()
    with (
        tempfile.TemporaryDirectory() as logs,
        Machine(rig, Conditions(lambda time_s: _SPEED_M_S)) as machine,
        closing(Port(machine.port_path, rig.link.baud)) as port,
        Recorder(Path(logs), rig, [model], clock=lambda: machine.now_ns) as recorder,
    ):
        link = Link(port, session, lambda: machine.now_ns)
        robot = Robot(rig, [model], link, [LinkOutput(rig, link), recorder, PageOutput()], guard_models=guard_models)
        for number, picture in enumerate(pictures):
            _let_time_pass(machine, link, _PERIOD_MS // 2)
            loop_ms.append(_ms_outside(timed, robot.handle, Frame(number, picture, machine.now_ns - 10 * STEP_NS)))
            _let_time_pass(machine, link, _PERIOD_MS - _PERIOD_MS // 2)
            guard_ms.append(_ms_outside(timed_guard, _guard_turn, robot) if is_guarded else 0)
    assert robot.totals().spray.planned_m > 0
    log_ms = 1000 * (time.process_time() - time.thread_time() - other_threads_s) / len(pictures)
    loop_ms, guard_ms = np.array(loop_ms[_SETTLING_FRAMES:]), np.array(guard_ms[_SETTLING_FRAMES:])
    return {
        "loop_ms": round(loop_ms.mean(), 2),
        "guard_ms": round(guard_ms.mean(), 2),
        "log_ms": round(log_ms, 2),
        "all_ms": round(loop_ms.mean() + guard_ms.mean() + log_ms, 2),
        "model_ms": round(1000 * timed.spent_s / len(pictures), 2),
        "loop_p99_ms": round(np.quantile(loop_ms, 0.99), 2),
    }


def passing_pictures() -> list:
    """Past a drawn row, with somebody standing in it."""
    step_m = _SPEED_M_S * _PERIOD_MS / 1000
    scene = replace(rendered_row(1.5, _FRAMES * step_m + 2, seed=300), people=[Person(8, 1.3)])
    view = View.of(demo_rig("fruit", camera=_CAMERA))
    return [scene.picture(view, 1 + number * step_m) for number in range(_FRAMES)]


def tables(data: Path) -> Tables:
    prepare_for_frames()  # as `orchard run` does
    pictures = passing_pictures()
    table = {
        f"{mode}{', with a guard' * is_guarded}": work_ms(mode, pictures, is_guarded)
        for mode in ("fruit", "canopy")
        for is_guarded in (False, True)
    }
    yield "A frame's mean work outside the model, at 400×300, in processor time", table
