"""Runs the loop on real parts, again after each reload and handover, and answers the control socket meanwhile."""

import gc
import threading
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from edge.errors import OrchardError
from edge.faults import Fault, FaultKind
from edge.loop.robot import Robot
from edge.odometry.feed import feeds_of
from edge.outputs import Output, RunStart
from edge.reports import RunSummary
from edge.rig.settings import Rig
from edge.service.camera_threads import run_cameras
from edge.service.control import ARMED_REFUSAL, Answer
from edge.service.control_server import Handler, serving
from edge.service.handover import Handover
from edge.service.outputs import RunParts, open_outputs
from edge.service.page_output import PageOutput, is_armed, state_answer
from edge.service.parts import open_link
from edge.service.setup import Setup, prepare
from edge.service.watchdog import Watchdog, tell_systemd
from firmware_bridge.link import Link
from firmware_bridge.messages import Status
from firmware_bridge.stop import StopLatch

_SPRAYING_OFF = Fault(FaultKind.SPRAYING_OFF, 'SPRAYING IS OFF, since the mode is "targets"', "choose a spray mode")


class Service:
    def __init__(
        self,
        rig_file: Path,
        read: Callable[[], Rig],
        *,
        armed: bool,
        on_problem: Callable[[OrchardError], None],
        console: Output,
    ) -> None:
        """`read` gives the rig, at the start and at each reload. `console` hears of each fault."""
        self._rig_file, self._read, self._armed = rig_file, read, armed
        self._on_problem, self._console = on_problem, console
        self.quit = threading.Event()
        self._stop, self._handover = StopLatch(), Handover()
        self._page, self._watchdog = PageOutput(), Watchdog()
        self._reloading = threading.Lock()
        self._reloaded: deque[Setup] = deque(maxlen=1)
        self._robot: Robot | None = None
        self._link: Link | None = None

    def run(self) -> RunSummary:
        """Until the sources of files end or `quit` is set. Returns the summary since the last reload."""
        with ExitStack() as stack:
            self._listen(stack)  # first of all, so that STOP is heard while the models load
            setup = prepare(self._read(), self._armed, self._on_problem)
            while True:
                summary, has_ended = self._drive(setup)
                self._handover.wait_out(self._idles_on)
                if self.quit.is_set() or (has_ended and not self._reloaded):
                    return summary
                if self._reloaded:
                    setup = self._reloaded.pop()

    def _listen(self, stack: ExitStack) -> None:
        handlers: dict[str, Handler] = {
            "state": lambda _: self._state(),
            "frame": lambda request: self._page.frame_answer(self._camera_in(request)),
            "photo": lambda request: self._page.photo_answer(self._camera_in(request)),
            "reload": lambda request: self._reload(request.get("may_stop_spraying") is True),
            "lend": lambda _: self._lend(),
            "resume": lambda _: self._resume(),
        }
        try:
            stack.enter_context(serving(self._rig_file, handlers, self._stop))
        except OSError as error:
            message = f"`orchard status` will not work: no socket beside the rig file ({error.strerror})"
            self._console.on_fault(Fault(FaultKind.CONTROL, message), has_ended=False)

    def _drive(self, setup: Setup) -> tuple[RunSummary, bool]:
        """The summary, and whether the sources have ended."""
        rig = setup.rig
        behind_m = self._robot.decider.odometry.behind_m if self._robot else 0
        start = RunStart(dry_run=not self._armed, behind_m=round(behind_m, 3))
        feeds = feeds_of(rig.speed) if rig.link.port else []
        gc.freeze()  # a full collection of Numba's objects would take longer than the link may be silent
        with ExitStack() as closed_last:
            with open_link(rig, self._armed, self._stop, feeds) as link:
                outputs = open_outputs(RunParts(self._rig_file, setup, start, link, feeds), closed_last)
                all_outputs = [*outputs, self._console, self._page, self._watchdog]
                robot = Robot(rig, setup.models, link, all_outputs, start, setup.guard_models)
                self._robot, self._link = robot, link
                tell_systemd("READY=1")
                has_ended = run_cameras(robot, setup.sources, self._drives_on)
                robot.finish()
            self._page.forget()
        known = robot.faults.standing
        for fault in (fault for output in outputs for fault in output.faults()):
            if fault.kind == FaultKind.LOG and fault not in known:  # met while the last records were written
                self._console.on_fault(fault, has_ended=False)
        return robot.summary(), has_ended

    def _drives_on(self) -> bool:
        return not (self.quit.is_set() or self._reloaded or self._handover.is_wanted)

    def _idles_on(self) -> bool:
        self._watchdog.feed()
        return not self.quit.is_set()

    @property
    def _status(self) -> Status | None:
        return self._link.status if self._link else None

    def _running(self) -> Robot:
        if self._robot is None:
            raise OrchardError("the loop is still starting; try again")
        return self._robot

    def _camera_in(self, request: Mapping[str, Any]) -> int:
        name = request.get("camera")
        try:
            return 0 if name is None else self._running().rig.camera_number(name)
        except ValueError as error:
            raise OrchardError(str(error)) from error

    def _state(self) -> Answer:
        return state_answer(self._running(), self._status, dry_run=not self._armed, lent=self._handover.is_done)

    def _refuse_if_armed(self) -> None:
        if is_armed(self._status):
            raise OrchardError(ARMED_REFUSAL)

    def _reload(self, may_stop_spraying: bool) -> Answer:
        """With --arm, targets mode is refused as at the start. But a set-up step may have to turn spraying off."""
        with self._reloading:
            self._refuse_if_armed()
            rig = self._read()
            is_off_already = self._robot is not None and not self._robot.rig.sprays
            if self._armed and not rig.sprays and (may_stop_spraying or is_off_already):
                setup = prepare(rig, False, self._on_problem)
                setup = replace(setup, faults=[*setup.faults, _SPRAYING_OFF])
            else:
                setup = prepare(rig, self._armed, self._on_problem)
            self._refuse_if_armed()  # the switch may have been turned while the models loaded
            self._reloaded.append(setup)
        models = [setup.rig.model_of(camera) for camera in range(len(setup.models))]
        return {"reloaded": True, "model": setup.rig.model, "models": models}

    def _lend(self) -> Answer:
        self._refuse_if_armed()
        self._handover.request()
        return {"lent": True}

    def _resume(self) -> Answer:
        self._handover.end()
        return {"lent": False}
