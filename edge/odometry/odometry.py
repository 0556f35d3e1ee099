"""Where on the ground the machine is. It alone decides between the controller's odometer and the pictures."""

import math
from dataclasses import dataclass

from edge.evidence import Evidence, Observation
from edge.faults import Fault, FaultKind, shut_fault
from edge.odometry.pictures import PictureOdometer
from edge.odometry.slip import Slip, SlipDetector
from edge.outputs import RunStart
from edge.reports import Reason
from edge.rig.settings import Rig
from firmware_bridge.messages import Shut
from firmware_bridge.travel import Progress, Travel

_NOT_ARMED = (Shut.HOST_DISARMED | Shut.ARM_INPUT_OFF | Shut.ARM_NOT_CYCLED).value
_REASONS = (
    (Shut.PAUSED.value, Reason.PAUSED),
    (_NOT_ARMED | Shut.NO_LINK.value | Shut.LINK_SILENT.value, Reason.DISARMED),
    ((Shut.REVERSE | Shut.RETRACING).value, Reason.REVERSED_OVER),
    ((Shut.NO_SPEED | Shut.STANDSTILL).value, Reason.NO_SPEED),
    (Shut.PLAN_EXPIRED.value, Reason.NOT_SEEN),
)
_REMEDIES = {
    Slip.LOSING: "check its wires, and that its wheel is on the ground",
    Slip.GAINING: "check for a slipping wheel",
    Slip.SPINNING: "check for a spinning wheel",
    Slip.OPPOSED: "check the speed source and camera.side",
}
_RECEIVER_LAG_M = 0.6
_TREMBLE_M = 0.02
_OPINION_LIFETIME_NS = 300_000_000
_FAULT_SHOWN_NS = 5 * 10**9


@dataclass(frozen=True)
class Movement:
    """The machine now, and the way that it has come since the last one. Places are on the ground's own scale."""

    stretch: int
    ground_m: float
    speed_m_s: float
    correction_m: float
    """The ground's scale, less the odometer's."""
    new_ground_from_m: float
    """Ground before this may have had its dose."""
    may_spray: bool
    held_m: tuple[tuple[Reason, float], ...]
    """The part of the way on which no plan counted, with the reasons."""
    open_m: float
    """The rest of it, which ends at `ground_m`."""


class Odometry:
    def __init__(self, rig: Rig, start: RunStart) -> None:
        self._ignored = _NOT_ARMED if start.dry_run else 0  # so that a dry run tells what an armed one would do
        self._asks_pictures = rig.speed.source != "fixed"  # on the bench, nothing moves
        # A receiver's speed lags at every start and stop. That is made good, but is no fault.
        self._ordinary_spell_m = _RECEIVER_LAG_M if rig.speed.source == "nmea" else 0
        self._slips = SlipDetector()
        self.by_pictures = [PictureOdometer() for _ in rig.cameras]
        self._observed: dict[int, Observation] = {}
        self._last_slip: tuple[Slip, int] | None = None
        self._progress: Progress | None = None
        self._booked_m = self._booked_correction_m = 0.0
        self._furthest_m = self._new_ground_from_m = -math.inf
        self._starts_behind_m = start.behind_m

    @property
    def behind_m(self) -> float:
        """How far the machine is short of new ground."""
        return max(self._new_ground_from_m - self._booked_m, 0) if self._progress else self._starts_behind_m

    @property
    def speed_m_s(self) -> float:
        return self._progress.travel.speed_m_s if self._progress else 0

    def ground_m(self, travel: Travel | None, progress: Progress | None, age_s: float) -> float:
        """Where a frame of that age was exposed. Without its own `travel`, as on a headland, this is a guess."""
        if travel:
            return travel.odometer_m + self._slips.correction_m
        if progress:
            return progress.travel.odometer_m - progress.travel.speed_m_s * age_s + self._slips.correction_m
        return self._booked_m

    def place(self, evidence: Evidence) -> Travel:
        """Hears a frame's opinion, and says where on the ground it was exposed.

        For a frame that came with no travel that is by the pictures alone, and good only for counting.
        """
        observation = evidence.observation
        pictures = self.by_pictures[observation.camera]
        earlier = self._observed.get(observation.camera)
        self._observed[observation.camera] = observation
        travel = observation.travel
        if not travel:
            return pictures.advance(evidence)
        if self._asks_pictures and earlier and earlier.travel and earlier.travel.stretch == travel.stretch:
            self._compare(observation, travel.odometer_m - earlier.travel.odometer_m, earlier.exposed_at_ns)
        pictures.odometer_m = travel.odometer_m + self._slips.correction_m
        return Travel(travel.stretch, pictures.odometer_m, travel.speed_m_s)

    def advance(self, progress: Progress) -> Movement:
        travel, correction_m = progress.travel, self._slips.correction_m
        ground_m = travel.odometer_m + correction_m
        if self._progress is None:
            self._progress, self._booked_m = progress, ground_m
            if self._starts_behind_m:
                self._furthest_m = self._new_ground_from_m = ground_m + self._starts_behind_m
        guessed_m = progress.guessed_m - self._progress.guessed_m
        shut = progress.shut & ~self._ignored
        is_reversing = travel.speed_m_s < 0 or bool(shut & Shut.REVERSE.value)
        was_reversing = self._progress.travel.speed_m_s < 0
        self._remember_sprayed_ground(progress, ground_m, guessed_m, is_reversing or was_reversing)
        self._progress = progress

        reason = next((reason for bits, reason in _REASONS if shut & bits), None)
        is_untrusted = self._slips.slip in (Slip.SPINNING, Slip.OPPOSED)
        if is_untrusted and reason in (None, Reason.NOT_SEEN):
            reason = Reason.NO_SPEED
        held_m, open_m = self._split_way(ground_m, guessed_m, reason, is_reversing or was_reversing)
        return Movement(
            travel.stretch,
            ground_m,
            travel.speed_m_s,
            correction_m,
            self._new_ground_from_m,
            not is_untrusted,
            held_m,
            open_m,
        )

    def faults(self, now_ns: int) -> list[Fault]:
        faults = []
        if self._slips.slip and abs(self._slips.spell_m) > self._ordinary_spell_m:
            self._last_slip = self._slips.slip, now_ns
        if self._last_slip and now_ns - self._last_slip[1] < _FAULT_SHOWN_NS:  # short spells must be readable too
            slip = self._last_slip[0]
            shuts = self._slips.slip in (Slip.SPINNING, Slip.OPPOSED)
            faults.append(Fault(FaultKind.ODOMETER, slip.value, _REMEDIES[slip], shuts_valves=shuts))
        if self._progress and not self._progress.shut and self.behind_m > _TREMBLE_M:
            faults.append(shut_fault(Shut.RETRACING))  # a new session's controller does not know
        return faults

    def _compare(self, observation: Observation, counted_m: float, earlier_ns: int) -> None:
        """Cameras that have an opinion share the say equally."""
        now_ns = observation.exposed_at_ns
        recent = [other for other in self._observed.values() if now_ns - other.exposed_at_ns < _OPINION_LIFETIME_NS]
        voters = [other for other in recent if other.travel and other.seen_step_m is not None] or recent
        if observation in voters:
            share, seen_m = 1 / len(voters), observation.seen_step_m
            period_s = max(now_ns - earlier_ns, 10**6) / 1e9
            self._slips.compare(share * counted_m, None if seen_m is None else share * seen_m, share * period_s)

    def _remember_sprayed_ground(self, progress: Progress, ground_m: float, guessed_m: float, reverses: bool) -> None:
        """The controller keeps the same rule, but forgets at each STOP and lost link, which the host outlives."""
        assert self._progress
        if progress.headlands != self._progress.headlands:
            self._furthest_m = self._new_ground_from_m = -math.inf
        if reverses and ground_m < self._furthest_m - _TREMBLE_M:
            self._new_ground_from_m = self._furthest_m
        if guessed_m and self._booked_m < self._new_ground_from_m:  # the guess may be off by half of itself
            self._furthest_m = self._new_ground_from_m = self._new_ground_from_m + guessed_m / 2
        if not progress.shut & ~self._ignored:
            self._furthest_m = max(self._furthest_m, ground_m)

    def _split_way(
        self, ground_m: float, guessed_m: float, reason: Reason | None, reverses: bool
    ) -> tuple[tuple[tuple[Reason, float], ...], float]:
        way_m = ground_m - self._booked_m
        if way_m < -_TREMBLE_M and reverses:
            self._booked_m = ground_m
            why = reason if reason in (Reason.PAUSED, Reason.DISARMED) else Reason.REVERSED_OVER
            return ((why, -way_m),), 0.0
        if way_m <= 0:  # an estimate that ran ahead; the machine will catch up with it
            return (), 0.0

        uncounted_m = guessed_m + max(self._slips.correction_m - self._booked_correction_m, 0)
        retraced_m = min(self._new_ground_from_m - self._booked_m, way_m)
        self._booked_m, self._booked_correction_m = ground_m, self._slips.correction_m
        if reason in (Reason.PAUSED, Reason.DISARMED):
            return ((reason, way_m),), 0.0
        retraced_m = max(retraced_m, 0)
        uncounted_m = min(uncounted_m, way_m - retraced_m)
        rest_m = way_m - retraced_m - uncounted_m
        held_m = (Reason.REVERSED_OVER, retraced_m), (Reason.NO_SPEED, uncounted_m)
        return ((*held_m, (reason, rest_m)), 0.0) if reason else (held_m, rest_m)
