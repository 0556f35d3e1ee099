"""Once for the machine: the ground that each nozzle must leave dry, from every watch on its side."""

import math
from dataclasses import dataclass, field, replace

from edge.evidence import Scan
from edge.faults import Fault, FaultKind
from edge.rig.settings import Rig
from edge.spray import spans
from edge.spray.clearance.limits import top_watching_speed_m_s
from edge.spray.clearance.watch import Watch
from edge.spray.clearance.zone import Passage
from edge.spray.spans import Span

_STALL_NS = 600_000_000
_SHOWN_NS = 2 * 10**9  # after a sighting, so that a short one can be read too
_WIDEST_FAN_M = 3.0


@dataclass(frozen=True)
class DryGround:
    """What one nozzle may not spray, whatever grows there. The places are those of the middle of its fan."""

    kept_clear: list[Span] = field(default_factory=list)
    """Near somebody who was seen."""
    barred: list[Span] = field(default_factory=list)
    """That, and the ground near which somebody could be without having been seen."""


class KeepClear:
    """With no guard, and no model that has a class to avoid, it has no watch and holds nothing back."""

    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._model_watches: dict[int, Watch] = {}  # by camera, from its first scan on
        self._guard_watches = {camera: Watch(rig, camera) for camera in range(len(rig.cameras)) if rig.guard}
        self._guard_failures: dict[int, str | None] = {}
        self._guard_awaited_since_ns: dict[int, int] = {}
        self._last_sighted: dict[str, tuple[str, int]] = {}  # by side: the class, and when
        self._is_holding_back = [False for _ in rig.nozzle]
        self._has_alarm = False
        self._nozzle_cameras = [rig.camera_number(nozzle.camera) for nozzle in rig.nozzle]
        self._nozzles_on = {str(camera.side): rig.nozzles_on(camera.side) for camera in rig.cameras}
        self._memory_m = max((one.offset_m for one in rig.nozzle), default=0) + rig.spray.keep_clear_m + _WIDEST_FAN_M

    def add_model_scan(self, scan: Scan, camera_m: float, now_ns: int) -> None:
        if scan.camera not in self._model_watches:
            self._model_watches[scan.camera] = Watch(self._rig, scan.camera)
        self._add(self._model_watches[scan.camera], scan, camera_m, now_ns)

    def add_guard_scan(self, scan: Scan, camera_m: float, now_ns: int) -> None:
        self._has_alarm |= bool(scan.failure) and not self._guard_failures.get(scan.camera)
        self._guard_awaited_since_ns.pop(scan.camera, None)
        self._guard_failures[scan.camera] = scan.failure
        self._add(self._guard_watches[scan.camera], scan, camera_m, now_ns)

    def await_guard(self, camera: int, now_ns: int) -> None:
        """This camera's guard has been given a frame."""
        if camera in self._guard_watches:
            self._guard_awaited_since_ns.setdefault(camera, now_ns)
            if self._has_stalled(camera, now_ns):
                self._guard_watches[camera].interrupt()

    def take_alarm(self) -> bool:
        """Whether, since the last call, somebody new was seen or a guard failed. The last plan is then unsafe."""
        had_alarm, self._has_alarm = self._has_alarm, False
        return had_alarm

    def dry_ground(self, nozzle: int, passage: Passage) -> DryGround:
        watches = self._watches_over(nozzle)
        if not watches:
            return DryGround()
        margin_m = self._rig.spray.keep_clear_m + self._rig.nozzle[nozzle].fan_m / 2
        kept_clear, unwatched = [], []
        for watch in watches:
            for lead_m in self._possible_leads_m(watch.camera, nozzle):
                as_watched = replace(passage, nozzle_m=passage.nozzle_m - lead_m) if lead_m else passage
                kept_clear += spans.moved((zone.widened(as_watched, margin_m) for zone in watch.occupied), lead_m)
                unwatched += spans.moved((zone.widened(as_watched, margin_m) for zone in watch.unwatched), lead_m)
        self._is_holding_back[nozzle] = any(start_m <= passage.nozzle_m <= end_m for start_m, end_m in kept_clear)
        return DryGround(spans.merged(kept_clear), spans.merged(kept_clear + unwatched))

    def is_too_fast(self, nozzle: int, speed_m_s: float) -> bool:
        return any(speed_m_s > self._top_speed_m_s(watch, nozzle) for watch in self._watches_over(nozzle))

    def faults(self, speed_m_s: float, now_ns: int) -> list[Fault]:
        faults = [self._guard_fault(camera, now_ns) for camera in self._guard_watches]
        faults += [self._notice(side, now_ns) for side in self._last_sighted]
        if self._rig.sprays and speed_m_s >= self._rig.speed.least_m_s:
            faults += [self._speed_fault(watch, speed_m_s) for watch in self._watches()]
        return [fault for fault in faults if fault]

    def _add(self, watch: Watch, scan: Scan, camera_m: float, now_ns: int) -> None:
        self._has_alarm |= watch.add(scan, camera_m, now_ns)
        watch.forget_before(camera_m - self._memory_m, scan.exposed_at_ns)
        if scan.sightings:
            self._last_sighted[self._side_of(scan.camera)] = scan.sightings[0].name, now_ns

    def _watches(self) -> list[Watch]:
        return [*self._model_watches.values(), *self._guard_watches.values()]

    def _watches_over(self, nozzle: int) -> list[Watch]:
        side = self._side_of(self._nozzle_cameras[nozzle])
        return [watch for watch in self._watches() if self._side_of(watch.camera) == side]

    def _side_of(self, camera: int) -> str:
        return self._rig.cameras[camera].side

    def _possible_leads_m(self, camera: int, nozzle: int) -> set[float]:
        """How far that camera may be ahead of the one which this nozzle follows.

        The rig does not say. Either the two are on one mast, or their nozzles are on one boom.
        """
        own_camera = self._nozzle_cameras[nozzle]
        if camera == own_camera or camera not in self._nozzle_cameras:
            return {0}
        return {0, self._least_offset_m(camera) - self._least_offset_m(own_camera)}

    def _least_offset_m(self, camera: int) -> float:
        return min(self._rig.nozzle[nozzle].offset_m for nozzle in self._rig.nozzles_of(camera))

    def _top_speed_m_s(self, watch: Watch, nozzle: int) -> float:
        if watch.last is None or watch.period_s <= 0:
            return math.inf
        scan, _ = watch.last
        unlucky_age_s = watch.age_s + 0.5 / self._rig.cameras[watch.camera].fps  # the wait for a frame varies
        reach_m = scan.front_slope * scan.distance_m
        return top_watching_speed_m_s(self._rig, self._rig.nozzle[nozzle], reach_m, unlucky_age_s, watch.period_s)

    def _has_stalled(self, camera: int, now_ns: int) -> bool:
        return now_ns - self._guard_awaited_since_ns.get(camera, now_ns) > _STALL_NS

    def _guard_fault(self, camera: int, now_ns: int) -> Fault | None:
        whose = f"the guard of {self._rig.cameras[camera].label}" if self._rig.cameras[camera].name else "the guard"
        failure = self._guard_failures.get(camera)
        if failure:
            message, remedy = f"{whose} has failed ({failure})", "check guard.model, and reload the rig"
        elif self._has_stalled(camera, now_ns):
            message, remedy = f"{whose} has stalled", "use a faster guard.model, or restart the loop"
        else:
            return None
        return Fault(FaultKind.GUARD, message, remedy, camera, shuts_valves=True)

    def _notice(self, side: str, now_ns: int) -> Fault | None:
        name, sighted_at_ns = self._last_sighted[side]
        is_holding_back = any(self._is_holding_back[nozzle] for nozzle in self._nozzles_on[side])
        if not is_holding_back and now_ns - sighted_at_ns > _SHOWN_NS:
            return None
        first_camera = next(number for number in range(len(self._rig.cameras)) if self._side_of(number) == side)
        message = f"{'keeping clear' if self._rig.sprays else 'in sight'}: {name} on the {side}"
        return Fault(FaultKind.KEEPING_CLEAR, message, camera=first_camera)

    def _speed_fault(self, watch: Watch, speed_m_s: float) -> Fault | None:
        nozzles = self._nozzles_on[self._side_of(watch.camera)]
        top_m_s = min((self._top_speed_m_s(watch, nozzle) for nozzle in nozzles), default=speed_m_s)
        if speed_m_s <= top_m_s:
            return None
        message = f"too fast for {self._rig.cameras[watch.camera].label} to see people in time, so ground stays dry"
        remedy = f"move the nozzles back or use a faster model, or else the top usable speed is {top_m_s:.1f} m/s"
        return Fault(FaultKind.TOO_FAST, message, remedy, watch.camera)
