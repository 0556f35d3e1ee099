"""Once for the machine: from each camera's evidence to targets and a spray plan. Free of I/O and of pixels."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from edge.evidence import Evidence, Observation, Scan
from edge.faults import Fault, FaultKind
from edge.odometry.odometry import Odometry
from edge.outputs import Decision, RunStart
from edge.reports import Cells, SprayTotals
from edge.rig.settings import Rig
from edge.spray.accounts import spray_totals
from edge.spray.clearance.keep_clear import KeepClear
from edge.spray.planner import Planner
from edge.tracking.count import FruitCount
from edge.tracking.position import CountedFruit
from edge.tracking.tracker import Tracked, Tracker
from firmware_bridge.flow import FlowTimes
from firmware_bridge.messages import NO_FRAME, Place, Result, Target
from firmware_bridge.session import SprayPlan
from firmware_bridge.travel import Progress, Travel

_SILENT_NS = 600_000_000  # even a camera that has no frame says so more often
_CLASSES_ON_THE_LINE = 4

_NamedShares = tuple[tuple[str, float], ...]


@dataclass
class _CameraState:
    tracker: Tracker
    heard_at_ns: int | None = None
    has_failed: bool = False
    is_blank: bool = False
    frames: int = 0
    frames_dropped: int = 0
    next_frame: int = 0


class Decider:
    def __init__(self, rig: Rig, start: RunStart, class_names: Sequence[Sequence[str]] = ()) -> None:
        """`class_names` are those of each camera's model, by id. Without them, targets and totals name no class."""
        self._rig, self._class_names = rig, class_names
        ids = itertools.count()
        self.cameras = [_CameraState(Tracker(camera.height_m, rig.row.depth_m, ids)) for camera in rig.cameras]
        self.odometry = Odometry(rig, start)
        self._keep_clear = KeepClear(rig)
        self._planner = Planner(rig, start.dry_run, self._keep_clear) if rig.sprays else None
        self._count = FruitCount(rig)
        self._next_result = self.headlands = 0
        self.fruit_sightings = 0

    def decide(self, evidence: Evidence, progress: Progress | None, now_ns: int) -> Decision:
        observation = evidence.observation
        camera = self.cameras[observation.camera]
        camera.heard_at_ns, camera.has_failed, camera.is_blank = now_ns, False, bool(observation.blank)
        self.fruit_sightings += len(observation.fruit)

        if progress and progress.headlands != self.headlands:
            self.headlands = progress.headlands
            for one in self.cameras:
                one.tracker.start_new_row()
        if observation.shift and observation.shift.ends_row:
            camera.tracker.start_new_row()
        ground = self.odometry.place(evidence)
        tracked = camera.tracker.step(evidence, ground)
        if self._planner and observation.travel:
            oldest_m = ground.odometer_m - self._planner.memory_m
            fruit = camera.tracker.fruit_from(oldest_m) if self._rig.mode == "fruit" else None
            correction_m = ground.odometer_m - observation.travel.odometer_m
            self._planner.learn(evidence, ground, correction_m, fruit, now_ns)
        if not observation.blank:
            self._keep_clear.await_guard(observation.camera, now_ns)
        if observation.scan:
            self._keep_clear.add_model_scan(
                observation.scan, self._place_of(observation.scan, progress, now_ns), now_ns
            )
        plan = self._plan(progress, now_ns)

        targets = self._targets(observation, tracked, ground)
        number = self._result_number(camera, observation.frame)
        result = _result(observation, number, targets, self._own_coverage(observation), now_ns)
        counted = self._count.add(observation.camera, tracked.passed, self._seeing()) if tracked.passed else []
        return Decision(observation.camera, now_ns, progress, result, plan, counted, tracked.ids)

    def decide_without_frame(self, camera: int, progress: Progress | None, now_ns: int) -> Decision:
        """Shuts that camera's nozzles now, without waiting for the last plan to expire."""
        self.cameras[camera].heard_at_ns, self.cameras[camera].has_failed = now_ns, True
        if self._planner:
            self._planner.lose_frame(camera)
        return Decision(camera, now_ns, progress, None, self._plan(progress, now_ns))

    def decide_on_guard_scan(self, scan: Scan, progress: Progress | None, now_ns: int) -> Decision:
        """If there is any need, it makes a plan without waiting for the next frame."""
        self._keep_clear.add_guard_scan(scan, self._place_of(scan, progress, now_ns), now_ns)
        needs_plan = scan.sightings or scan.failure or self._keep_clear.is_pressing
        plan = self._plan(progress, now_ns, is_urgent=True) if needs_plan else None
        return Decision(scan.camera, now_ns, progress, None, plan, guard_scan=scan)

    def faults(self, now_ns: int) -> list[Fault]:
        faults = self.odometry.faults(now_ns) + (self._planner.faults() if self._planner else [])
        faults += self._keep_clear.faults(self.odometry.speed_m_s, now_ns)
        for camera in self._silent(now_ns):
            message = f"the work on the frames of {self._rig.cameras[camera].label} has stalled"
            faults.append(Fault(FaultKind.CAMERA, message, "use a faster model", camera, shuts_valves=True))
        return faults

    def fruit_counted(self) -> int:
        """The fruit of this row so far, those still in view included."""
        return sum(self.fruit_by_class().values())

    def fruit_by_class(self) -> dict[str, int]:
        """Likewise."""
        by_name: Counter[str] = Counter()
        for (camera, class_id), count in self._count.totals(self.fruit_in_view()).items():
            by_name[self._class_name(camera, class_id)] += count
        return dict(by_name)

    def fruit_in_view(self) -> list[list[CountedFruit]]:
        """For each camera, those that are in the count but have not left the picture."""
        seeing = self._seeing()
        return [self._count.own(number, one.tracker.in_view(), seeing) for number, one in enumerate(self.cameras)]

    def spray_totals(self, sprayed_m: float, flow: FlowTimes) -> SprayTotals | None:
        """`sprayed_m` and `flow` are what the controller reported."""
        return spray_totals(self._planner.accounts, self._rig.nozzle, sprayed_m, flow) if self._planner else None

    def take_cells(self) -> list[Cells]:
        """Each nozzle's, since the last call."""
        return [account.trail.take() for account in self._planner.accounts] if self._planner else []

    def _place_of(self, scan: Scan, progress: Progress | None, now_ns: int) -> float:
        return self.odometry.ground_m(scan.travel, progress, (now_ns - scan.exposed_at_ns) / 1e9)

    def _plan(self, progress: Progress | None, now_ns: int, is_urgent: bool = False) -> SprayPlan | None:
        if not (self._planner and progress):
            return None
        failed = [number for number, camera in enumerate(self.cameras) if camera.has_failed]
        return self._planner.step(self.odometry.advance(progress), failed + self._silent(now_ns), now_ns, is_urgent)

    def _targets(self, observation: Observation, tracked: Tracked, ground: Travel) -> tuple[Target, ...]:
        has_places = observation.travel or self._rig.link.places
        targets = []
        for fruit, track_id, position in zip(observation.fruit, tracked.ids, tracked.positions, strict=True):
            place = _place(position, ground.odometer_m) if has_places else None
            class_name = self._class_name(observation.camera, fruit.class_id)
            targets.append(Target(track_id & 0xFFFF, fruit.box, round(fruit.confidence * 100), place, class_name))
        return tuple(targets)

    def _own_coverage(self, observation: Observation) -> _NamedShares:
        own_shares = enumerate(observation.coverage[_CLASSES_ON_THE_LINE:], _CLASSES_ON_THE_LINE)
        return tuple((self._class_name(observation.camera, class_id), share) for class_id, share in own_shares if share)

    def _class_name(self, camera: int, class_id: int) -> str:
        return self._class_names[camera][class_id] if self._class_names else ""

    def _silent(self, now_ns: int) -> list[int]:
        heard = [(number, camera.heard_at_ns) for number, camera in enumerate(self.cameras) if not camera.has_failed]
        return [number for number, at_ns in heard if self._rig.sprays and at_ns and now_ns - at_ns > _SILENT_NS]

    def _seeing(self) -> list[int]:
        return [
            number for number, one in enumerate(self.cameras) if one.frames and not (one.has_failed or one.is_blank)
        ]

    def _result_number(self, camera: _CameraState, frame: int) -> int:
        """One sequence for all cameras, since a controller drops a repeated number. A gap is still a dropped frame."""
        dropped = max(frame - camera.next_frame, 0)
        camera.frames += 1
        camera.frames_dropped += dropped
        camera.next_frame = frame + 1
        number = self._next_result + dropped
        self._next_result = number + 1
        return number % NO_FRAME


def _result(
    observation: Observation, number: int, targets: tuple[Target, ...], own_coverage: _NamedShares, now_ns: int
) -> Result:
    return Result(
        frame=number,
        age_ms=_unsigned((now_ns - observation.exposed_at_ns) / 1e9),
        size=observation.size,
        coverage_per_10000=tuple(round(share * 10_000) for share in observation.coverage[:_CLASSES_ON_THE_LINE]),
        found=len(targets),
        targets=targets,
        unseen=bool(observation.blank),
        camera=observation.camera,
        own_coverage=own_coverage,
    )


def _place(position: list[float], camera_at_m: float) -> Place:
    along_m, height_m, range_m, width_m, tall_m, measured, _ = position
    diameter_m = max(width_m, tall_m)
    return Place(
        _signed(along_m - camera_at_m), _signed(height_m), _unsigned(range_m), _unsigned(diameter_m), bool(measured)
    )


def _signed(value: float) -> int:
    """In thousandths, as far as 16 bits hold them."""
    return min(max(round(value * 1000), -0x8000), 0x7FFF)


def _unsigned(value: float) -> int:
    return min(max(round(value * 1000), 0), 0xFFFF)
