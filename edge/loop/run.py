"""The loop as a service: real parts, logs, the control socket and the watchdog."""

import gc
import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import edge
from edge.cameras.frame import Source
from edge.cameras.settings import match_model
from edge.errors import OrchardError
from edge.logs import records
from edge.logs.recorder import Recorder
from edge.loop.control import Answer, serving
from edge.loop.parts import open_link, open_source
from edge.loop.perception import check_model
from edge.loop.robot import Robot, Step
from edge.rig.settings import Rig
from edge.spray.nmea import NmeaDecoder
from edge.vision.model import Model

_WATCHDOG_PERIOD_S = 1.0


@dataclass(frozen=True)
class _Setup:
    rig: Rig
    model: Model
    source: Source
    mismatch: str | None


def _tell_systemd(message: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as line:
            line.sendto(message.encode(), address.replace("@", "\0", address.startswith("@")))


class Service:
    def __init__(
        self,
        rig_file: Path,
        read: Callable[[], Rig],
        *,
        armed: bool,
        on_problem: Callable[[OrchardError], None],
        on_fault: Callable[[str, str | None], None],
    ) -> None:
        """`read` gives the rig, at the start and at each reload."""
        self._rig_file, self._read, self._armed = rig_file, read, armed
        self._on_problem, self._on_fault = on_problem, on_fault
        self.stop = threading.Event()
        self._next: _Setup | None = None
        self._robot: Robot | None = None
        self._newest: Step | None = None
        self._watchdog_due = 0.0

    def run(self) -> dict[str, Any]:
        """Until a source of files ends or `stop` is set. Returns the summary since the last reload."""
        setup = self._prepare()
        handlers = {"state": self._state, "frame": self._frame, "disarm": self._disarm, "reload": self._reload}
        with ExitStack() as stack:
            try:
                stack.enter_context(serving(self._rig_file, handlers))
            except OSError as error:
                self._on_fault(
                    "control", f"`orchard status` will not work: no socket beside the rig file ({error.strerror})"
                )
            while True:
                summary = self._drive(setup)
                if self._next is None or self.stop.is_set():
                    return summary
                setup, self._next = self._next, None

    def _prepare(self) -> _Setup:
        """Everything that can be refused is refused here, before anything in use is given up."""
        rig = self._read()
        source = open_source(rig, self._on_problem)
        if self._armed and not rig.sprays:
            raise OrchardError(
                'mode = "targets" drives no valve; choose a spray mode in the rig file, or leave out --arm'
            )
        if self._armed and not source.live and rig.speed.source != "fixed":
            raise OrchardError(
                'a recording is not the row ahead; arm on one only on the bench, with speed.source = "fixed"'
            )
        model, mismatch = edge.load(rig.model, rig.threads), None
        check_model(rig, model, source.live)
        if source.live:
            camera, mismatch = match_model(rig.camera, model)
            rig = rig.model_copy(update={"camera": camera})
            source = open_source(rig, self._on_problem)
        if mismatch and self._armed:
            raise OrchardError(mismatch)
        return _Setup(rig, model, source, mismatch)

    def _drive(self, setup: _Setup) -> dict[str, Any]:
        rig, receiver = setup.rig, NmeaDecoder()
        recorder = Recorder(Path(rig.logs.folder), rig, setup.model)
        recorder.fix = lambda: receiver.fix
        with recorder, open_link(rig, self._armed, receiver) as link:
            robot = Robot(
                rig,
                setup.model,
                link,
                live=setup.source.live,
                watchers=[self._watch],
                on_fault=self._on_fault,
                log=recorder,
            )
            robot.standing_faults = {"calibration": setup.mismatch} if setup.mismatch else {}
            self._robot = robot
            gc.freeze()  # a full collection of Numba's objects would take longer than the link may be silent
            _tell_systemd("READY=1")
            with closing(setup.source.frames()) as frames:
                for frame in frames:
                    robot.handle(frame)
                    if self.stop.is_set() or self._next:
                        break
            robot.finish()
        if recorder.problem and "log" not in robot.faults:
            self._on_fault("log", recorder.problem)
        return robot.summary() | {"logs": recorder.run and str(recorder.run), "records_lost": recorder.records_lost}

    def _watch(self, step: Step) -> None:
        self._newest = step
        if (now := time.monotonic()) >= self._watchdog_due:  # only a finished frame is progress
            self._watchdog_due = now + _WATCHDOG_PERIOD_S
            _tell_systemd("WATCHDOG=1")

    def _running(self) -> Robot:
        if self._robot is None:
            raise OrchardError("the loop is still starting; try again")
        return self._robot

    def _state(self) -> Answer:
        robot = self._running()
        status = robot.status
        return {
            "mode": robot.rig.mode,
            "model": robot.rig.model,
            "armed": robot.is_armed,
            "dry_run": not self._armed,
            "speed_m_s": status.speed_mm_s / 1000 if status else None,
            "spraying": [bool(status and status.spraying >> nozzle & 1) for nozzle in range(len(robot.rig.nozzle))],
            "odometer_m": status.odometer_mm / 1000 if status else None,
            **robot.totals(),
            "faults": list(robot.faults.values()),
        }

    def _frame(self) -> Answer:
        if (step := self._newest) is None:
            raise OrchardError("no frame has come yet; check the camera")
        number, result = step.frame.number, step.segmentation
        return {
            "frame": number,
            "age_s": round((time.monotonic_ns() - step.frame.exposed_at_ns) / 1e9, 3),
            "size": result.size,
            "picture": records.image_fields(result.working_frame, "jpeg", number, 0, 92)["data"],
            "mask": records.image_fields(result.working_labels, "png", number, 0)["data"],
            "boxes": [target.box for target in step.decision.result.targets],
        }

    def _disarm(self) -> Answer:
        if link := self._running().link:
            link.disarm()
        return {"armed": False}

    def _reload(self) -> Answer:
        if self._running().is_armed:
            raise OrchardError("the rig and model change only while disarmed; turn the arm switch off first")
        self._next = self._prepare()
        return {"reloaded": True, "model": self._next.rig.model}
