"""Takes each camera's frames through its perception and the machine's decisions, to the outputs."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product

import numpy as np

from edge.cameras.frame import CameraFault, Frame
from edge.evidence import Scan
from edge.faults import Fault, FaultKind
from edge.loop.decisions import Decider
from edge.loop.fault_list import FaultList
from edge.loop.guard import Guard, check_guard_model
from edge.outputs import Decision, Health, Output, RunStart, Step
from edge.perception.perception import WARM_UP_SIZE, Perception, check_model, warm_up_frames
from edge.perception.sightings import has_class_to_avoid
from edge.reports import CameraTotals, RunSummary, Totals
from edge.rig.settings import Rig
from edge.rig.view import View, check_bands
from edge.spray.clearance.limits import check_room
from edge.tracking.position import CountedFruit
from edge.vision.model import Model
from edge.vision.scaling import to_working_size, warm_up_frame
from firmware_bridge.link import Link
from firmware_bridge.travel import Progress, Travel

_HEALTH_PERIOD_NS = 10**9
_LATENCY_FRAMES = 10_000


def check_models(rig: Rig, models: Sequence[Model], guard_models: Sequence[Model]) -> None:
    """Refuses models that cannot do what the rig asks of them."""
    for model in guard_models:
        check_guard_model(rig, model)
    for camera, model in enumerate(models):
        check_model(rig, camera, model)
        if rig.guard or has_class_to_avoid(model):
            check_room(rig, camera)


def warm_up(rig: Rig, models: Sequence[Model], guard_models: Sequence[Model] = ()) -> None:
    """Numba loads a kernel at its first call, which would make a real frame late."""
    to_working_size(warm_up_frame())
    for model in guard_models:
        model.stream().segment(warm_up_frame())
    decider = Decider(rig, RunStart())
    with_odometer = (False,) if rig.speed.source == "none" else (False, True)  # any odometer may lapse
    for camera, model in enumerate(models):
        perception = Perception(rig, camera, model)
        view = View.of(rig, camera, WARM_UP_SIZE)
        for has_odometer, frame in product(with_odometer, warm_up_frames(view.ahead)):
            travel = Travel(0, 0.07 * view.reach_m * frame.number, 1.0) if has_odometer else None
            evidence, _ = perception.look(frame, travel, logged_size=WARM_UP_SIZE)
            decider.decide(evidence, Progress(travel) if travel else None, frame.exposed_at_ns)


class Robot:
    """Each camera may call `handle` from a thread of its own. Their pixel work then runs side by side."""

    def __init__(
        self,
        rig: Rig,
        models: Sequence[Model],
        link: Link | None,
        outputs: Sequence[Output],
        start: RunStart = RunStart(),  # noqa: B008 (it is immutable)
        guard_models: Sequence[Model] = (),
    ) -> None:
        """There is a model for each camera, and with a `[guard]` a guard model too.

        Of `link`, only the clock and the controller's reports are read.
        """
        check_models(rig, models, guard_models)
        self.rig, self._link, self._outputs, self._start = rig, link, outputs, start
        self._clock = link.clock if link else time.monotonic_ns
        self._perceptions = [Perception(rig, camera, model) for camera, model in enumerate(models)]
        self.guards = [Guard(rig, camera, model) for camera, model in enumerate(guard_models)]
        """Whoever runs the loop has them scan their frames, and passes each result to `handle_scan`."""
        self.decider = Decider(rig, start, [model.class_table.names for model in models])
        self.faults = FaultList()
        self._camera_faults: list[Sequence[Fault]] = [() for _ in models]
        self._checked_sizes: list[tuple[int, int] | None] = [None for _ in models]
        self._turn = threading.Lock()  # held through the outputs, which may wait for the line if they follow a file
        self._deciding = threading.Lock()  # never held for long
        self._work_ns: deque[int] = deque(maxlen=_LATENCY_FRAMES)
        self._next_health_ns = self._reported_headlands = 0
        self._first_frame_ns: int | None = None

    def handle(self, frame: Frame | CameraFault, camera: int = 0) -> None:
        if isinstance(frame, CameraFault):
            self._handle_outage(frame, camera)
            return
        started_ns = time.perf_counter_ns()
        travel = self._travel_at(frame)
        evidence, segmentation = self._perceptions[camera].look(frame, travel)
        self._check_size(camera, evidence.observation.size)
        with self._turn:
            decision = self._act_on(partial(self.decider.decide, evidence))
            self._work_ns.append(time.perf_counter_ns() - started_ns)

            step = Step(frame, segmentation, evidence.observation, decision, self._work_ns[-1])
            for output in self._outputs:
                output.on_step(step)
            self._tell_of_fruit(camera, decision.counted)
            if self.guards and not evidence.observation.blank:
                self.guards[camera].offer(step)
            self._tell_of_sightings(evidence.observation.scan, step)
            self._camera_faults[camera] = evidence.faults
            self._report(decision.decided_at_ns)

    def handle_scan(self, scan: Scan, step: Step) -> None:
        """A guard's result for the frame of that step."""
        with self._turn:
            decision = self._act_on(partial(self.decider.decide_on_guard_scan, scan))
            self._tell_of_sightings(scan, step)
            self._report(decision.decided_at_ns)

    def end_camera(self, camera: int) -> None:
        """Its recording has ended. Beside others that go on, that is a camera without frames."""
        if len(self.rig.cameras) > 1 and self.rig.sprays:
            self._handle_outage(CameraFault("the camera has no more frames"), camera)

    def finish(self) -> None:
        with self._turn:
            for camera, in_view in enumerate(self.decider.fruit_in_view()):
                self._tell_of_fruit(camera, in_view)
            self._report_health(self._clock())

    def totals(self) -> Totals:
        """For any thread."""
        session = self._link.session if self._link else None
        with self._deciding:
            cameras = [
                CameraTotals(camera.name, state.frames, state.frames_dropped, perception.mounting)
                for camera, state, perception in zip(
                    self.rig.cameras, self.decider.cameras, self._perceptions, strict=True
                )
            ]
            fruit_by_class = self.decider.fruit_by_class()
            return Totals(
                frames=sum(camera.frames for camera in cameras),
                frames_dropped=sum(camera.frames_dropped for camera in cameras),
                fruit_sightings=self.decider.fruit_sightings,
                fruit_counted=sum(fruit_by_class.values()),
                fruit_by_class=fruit_by_class,
                cameras=tuple(cameras),
                spray=self.decider.spray_totals(session.sprayed_m, session.flow.times) if session else None,
            )

    def summary(self) -> RunSummary:
        median_ms, p99_ms = (np.quantile(list(self._work_ns) or [0], [0.5, 0.99]) / 1e6).round(2).tolist()
        counts = {name: value for output in self._outputs for name, value in output.counts().items()}
        faults = dict(self.faults.counts)
        return RunSummary(self.rig.mode, self._start.dry_run, self.totals(), median_ms, p99_ms, faults, counts)

    def _act_on(self, decide: Callable[[Progress | None, int], Decision]) -> Decision:
        """`decide` is given the controller's latest word and the time."""
        with self._deciding:
            now_ns = round(self._clock(), -4)
            progress = self._link.progress_at(now_ns) if self._link else None
            decision = decide(progress, now_ns)
        for output in self._outputs:
            output.act(decision)
        return decision

    def _tell_of_fruit(self, camera: int, counted: Sequence[CountedFruit]) -> None:
        if counted:
            for output in self._outputs:
                output.on_counted(camera, counted)

    def _tell_of_sightings(self, scan: Scan | None, step: Step) -> None:
        if scan and scan.sightings:
            for output in self._outputs:
                output.on_sighting(scan, step)

    def _travel_at(self, frame: Frame) -> Travel | None:
        """A fixed speed needs the controller's odometer only to spray by. Otherwise the frames' own time will do."""
        speed = self.rig.speed
        if speed.source == "fixed" and speed.fixed_m_s and not self.rig.sprays:
            if self._first_frame_ns is None:
                self._first_frame_ns = frame.own_time_ns
            return Travel(0, speed.fixed_m_s * (frame.own_time_ns - self._first_frame_ns) / 1e9, speed.fixed_m_s)
        return self._link.travel_at(frame.exposed_at_ns) if self._link else None

    def _check_size(self, camera: int, size: tuple[int, int]) -> None:
        """A recording's frames may have any shape, and so show any part of the row."""
        if self.rig.sprays and size != self._checked_sizes[camera]:
            check_bands(self.rig, camera, size)
            self._checked_sizes[camera] = size

    def _handle_outage(self, outage: CameraFault, camera: int) -> None:
        line = outage.message.replace("the camera", self.rig.cameras[camera].label, 1)
        with self._turn:
            decision = self._act_on(partial(self.decider.decide_without_frame, camera))
            self._camera_faults[camera] = [Fault.from_line(FaultKind.CAMERA, line, camera, shuts_valves=True)]
            self._report(decision.decided_at_ns)

    def _report(self, now_ns: int) -> None:
        faults = [fault for own in self._camera_faults for fault in own]
        faults += self.decider.faults(now_ns)
        for output in self._outputs:
            faults += output.faults()
        for fault, has_ended in self.faults.update(faults):
            for output in self._outputs:
                output.on_fault(fault, has_ended)
        if now_ns >= self._next_health_ns or self.decider.headlands != self._reported_headlands:
            self._report_health(now_ns)

    def _report_health(self, now_ns: int) -> None:
        self._next_health_ns, self._reported_headlands = now_ns + _HEALTH_PERIOD_NS, self.decider.headlands
        status = self._link.status if self._link else None
        health = Health(now_ns, self.totals(), status, self.decider.take_cells(), self.decider.headlands)
        for output in self._outputs:
            output.on_health(health)
