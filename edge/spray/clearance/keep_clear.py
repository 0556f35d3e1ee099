"""Once for the machine: the ground that each nozzle must leave dry, from every watch on its side."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from edge.evidence import Scan
from edge.faults import Fault, FaultKind
from edge.rig.settings import Rig
from edge.spray import spans
from edge.spray.clearance.limits import top_watching_speed_m_s
from edge.spray.clearance.watch import Watch
from edge.spray.clearance.zone import Passage
from edge.spray.limits import PLAN_LIFETIME_NS
from edge.spray.spans import Span

_STALL_NS = 600_000_000
_SHOWN_NS = 2 * 10**9  # after a sighting, so that a short one can be read too
_WIDEST_FAN_M = 3.0
_SOON_S = 0.12  # the next frame's plan will have arrived by then, even after a dropped frame


@dataclass(frozen=True)
class DryGround:
    """What one nozzle may not spray, whatever grows there. The places are those of the middle of its fan."""

    kept_clear: list[Span] = field(default_factory=list)
    """Near somebody who was seen."""
    barred: list[Span] = field(default_factory=list)
    """That, and the ground near which somebody could be without having been seen."""


class _Mount(NamedTuple):
    """All that matters of a nozzle here. Those of one boom share it, and so share the work."""

    camera: int
    offset_m: float
    fan_m: float
    close_lag_s: float


class KeepClear:
    """With no guard, and no model that has a class to avoid, it has no watch and holds nothing back."""

    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._sides: list[str] = [camera.side for camera in rig.cameras]
        self._mounts = [
            _Mount(rig.camera_number(one.camera), one.offset_m, one.fan_m, one.close_lag_s) for one in rig.nozzle
        ]
        self._settings = dict(zip(self._mounts, rig.nozzle, strict=True))
        self._memory_m = max((one.offset_m for one in rig.nozzle), default=0) + rig.spray.keep_clear_m + _WIDEST_FAN_M
        self._model_watches: dict[int, Watch] = {}  # by camera, from its first scan on
        self._guard_watches = {camera: Watch(rig, camera) for camera in range(len(rig.cameras)) if rig.guard}
        self._guard_failures: dict[int, str | None] = {}
        self._guard_awaited_since_ns: dict[int, int] = {}
        self._top_speeds_m_s: dict[Watch, float] = {}
        self._last_sighted: dict[str, tuple[str, int]] = {}  # by side: the class, and when
        self._sides_held_back: set[str] = set()
        self._has_alarm = False
        self.is_pressing = False
        """In the last plan, a nozzle was in barred ground or about to reach it."""

    def add_model_scan(self, scan: Scan, camera_m: float, now_ns: int) -> None:
        if scan.camera not in self._model_watches:
            self._model_watches[scan.camera] = Watch(self._rig, scan.camera)
        self._add(self._model_watches[scan.camera], scan, camera_m, now_ns)

    def add_guard_scan(self, scan: Scan, camera_m: float, now_ns: int) -> None:
        self._has_alarm |= bool(scan.failure) and not self._guard_failures.get(scan.camera)
        self._guard_failures[scan.camera] = scan.failure
        self._guard_awaited_since_ns.pop(scan.camera, None)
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

    def dry_ground(self, ground_m: float, speed_m_s: float, now_ns: int) -> list[DryGround]:
        """Each nozzle's, for a plan that is made with the cameras at `ground_m`."""
        self._sides_held_back, self.is_pressing = set(), False
        by_mount = {}
        for mount in self._settings:
            nozzle_m = ground_m - mount.offset_m
            passage = Passage(now_ns, nozzle_m, speed_m_s, PLAN_LIFETIME_NS / 1e9 + mount.close_lag_s)
            dry = by_mount[mount] = self._dry_ground_of(mount, passage)
            soon_m = nozzle_m + speed_m_s * (_SOON_S + mount.close_lag_s)
            self.is_pressing |= bool(spans.shared([(nozzle_m, soon_m)], dry.barred))
            if spans.shared([(nozzle_m, nozzle_m)], dry.kept_clear):
                self._sides_held_back.add(self._sides[mount.camera])
        return [by_mount[mount] for mount in self._mounts]

    def too_fast_sides(self, speed_m_s: float) -> set[str]:
        return {self._sides[watch.camera] for watch, top_m_s in self._top_speeds_m_s.items() if speed_m_s > top_m_s}

    def faults(self, speed_m_s: float, now_ns: int) -> list[Fault]:
        faults = [self._guard_fault(camera, now_ns) for camera in self._guard_watches]
        faults += [self._notice(side, now_ns) for side in self._last_sighted]
        for watch, top_m_s in self._top_speeds_m_s.items():
            if speed_m_s > max(top_m_s, self._rig.speed.least_m_s):
                faults.append(self._speed_fault(watch.camera, top_m_s))
        return [fault for fault in faults if fault]

    def _add(self, watch: Watch, scan: Scan, camera_m: float, now_ns: int) -> None:
        self._has_alarm |= watch.add(scan, camera_m, now_ns)
        watch.forget_before(camera_m - self._memory_m, scan.exposed_at_ns)
        if scan.sightings:
            self._last_sighted[self._sides[scan.camera]] = scan.sightings[0].name, now_ns
        if self._rig.sprays and watch.period_s > 0:
            self._top_speeds_m_s[watch] = self._top_speed_m_s(watch, scan)

    def _dry_ground_of(self, mount: _Mount, passage: Passage) -> DryGround:
        margin_m = self._rig.spray.keep_clear_m + mount.fan_m / 2
        kept_clear, unwatched = [], []
        for watch in (*self._model_watches.values(), *self._guard_watches.values()):
            if self._sides[watch.camera] != self._sides[mount.camera]:
                continue
            for lead_m in self._possible_leads_m(watch.camera, mount.camera):
                kept_clear += [zone.widened(passage, margin_m, lead_m) for zone in watch.occupied]
                unwatched += [zone.widened(passage, margin_m, lead_m) for zone in watch.unwatched]
        return DryGround(spans.merged(kept_clear), spans.merged(kept_clear + unwatched))

    def _possible_leads_m(self, camera: int, other_camera: int) -> set[float]:
        """How far one camera may be ahead of another on its side.

        The rig does not say. Either the two are on one mast, or their nozzles are on one boom.
        """
        offsets_m = [mount.offset_m for mount in self._settings if mount.camera == camera]
        if camera == other_camera or not offsets_m:
            return {0}
        other_offsets_m = [mount.offset_m for mount in self._settings if mount.camera == other_camera]
        return {0, min(offsets_m) - min(other_offsets_m)}

    def _top_speed_m_s(self, watch: Watch, scan: Scan) -> float:
        unlucky_age_s = watch.age_s + 0.5 / self._rig.cameras[watch.camera].fps  # the wait for a frame varies
        reach_m = scan.front_slope * scan.distance_m
        speeds_m_s = [
            top_watching_speed_m_s(self._rig, nozzle, reach_m, unlucky_age_s, watch.period_s)
            for mount, nozzle in self._settings.items()
            if self._sides[mount.camera] == self._sides[watch.camera]
        ]
        return min(speeds_m_s, default=math.inf)

    def _has_stalled(self, camera: int, now_ns: int) -> bool:
        return now_ns - self._guard_awaited_since_ns.get(camera, now_ns) > _STALL_NS

    def _guard_fault(self, camera: int, now_ns: int) -> Fault | None:
        failure = self._guard_failures.get(camera)
        if failure:
            trouble, remedy = f"has failed ({failure})", "check guard.model, and reload the rig"
        elif self._has_stalled(camera, now_ns):
            trouble, remedy = "has stalled", "use a faster guard.model, or restart the loop"
        else:
            return None
        whose = f"the guard of {self._rig.cameras[camera].label}" if self._rig.cameras[camera].name else "the guard"
        return Fault(FaultKind.GUARD, f"{whose} {trouble}", remedy, camera, shuts_valves=True)

    def _notice(self, side: str, now_ns: int) -> Fault | None:
        name, sighted_at_ns = self._last_sighted[side]
        if side not in self._sides_held_back and now_ns - sighted_at_ns > _SHOWN_NS:
            return None
        message = f"{'keeping clear' if self._rig.sprays else 'in sight'}: {name} on the {side}"
        return Fault(FaultKind.KEEPING_CLEAR, message, camera=self._sides.index(side))

    def _speed_fault(self, camera: int, top_m_s: float) -> Fault:
        message = f"too fast for {self._rig.cameras[camera].label} to see people in time, so ground may stay dry"
        remedy = f"move the nozzles back or use a faster model, or else the top usable speed is {top_m_s:.1f} m/s"
        return Fault(FaultKind.TOO_FAST, message, remedy, camera)
