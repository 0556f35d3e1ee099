"""Turns the evidence of any number of cameras into odometer windows for each nozzle, and keeps the accounts."""

import math
from collections.abc import Collection

from edge.arrays import Array
from edge.evidence import TRUSTED_SHARE, Evidence
from edge.faults import Fault, FaultKind
from edge.odometry.odometry import Movement
from edge.reports import Reason
from edge.rig.settings import Rig
from edge.spray import limits, spans
from edge.spray.accounts import Account
from edge.spray.clearance.keep_clear import KeepClear
from edge.spray.fitting import fitted
from edge.spray.lane import Lane, Verdicts
from edge.spray.limits import PLAN_LIFETIME_NS
from edge.spray.pace import Pace
from edge.spray.spans import Span
from firmware_bridge.messages import plan_line_time_ns
from firmware_bridge.session import SprayPlan, Stripe
from firmware_bridge.travel import Travel

_LEAST_PLAN_PERIOD_NS = 12_000_000
_MOST_LINE_SHARE = 0.6
_SPEEDING_UP_M_S = 1.0  # the most that the speed may grow while a plan lives
_CROWN_REACH_M = 0.15  # how far a crown may go on beyond what the model has called canopy
_MEMORY_M = 1.0  # behind the last nozzle and its margin


class Planner:
    def __init__(self, rig: Rig, dry_run: bool, keep_clear: KeepClear) -> None:
        self._rig, self._keep_clear = rig, keep_clear
        self._lanes = [Lane(rig, number) for number in range(len(rig.nozzle))]
        self._camera_of = [rig.camera_number(nozzle.camera) for nozzle in rig.nozzle]
        self._paces = {camera: Pace(rig, camera) for camera in sorted(set(self._camera_of))}
        self.accounts = [Account(dry_run) for _ in rig.nozzle]
        self.memory_m = max(nozzle.offset_m for nozzle in rig.nozzle) + rig.spray.margin_m + _MEMORY_M
        """Row that is further behind has passed every nozzle."""
        self._least_speed_m_s = limits.least_speed_m_s(rig)
        self._stretch: int | None = None
        self._speed_m_s = 0.0
        self._verdicts = [Verdicts() for _ in rig.nozzle]
        self._expires_at_ns = self._next_plan_ns = 0
        self._shut_cameras: frozenset[int] = frozenset()

    def learn(self, evidence: Evidence, ground: Travel, correction_m: float, fruit: Array | None, now_ns: int) -> None:
        """`ground` is where the frame was exposed. `fruit` are the camera's tracked ones, in fruit mode."""
        observation = evidence.observation
        if observation.camera not in self._paces:
            return
        pace = self._paces[observation.camera]
        pace.step(evidence, now_ns, ground.speed_m_s)
        is_hurried = self._rig.mode == "fruit" and pace.fault is not None
        # Fruit takes several frames to confirm, so a first frame does not show that there is none.
        vouches = self._rig.mode == "all" or (self._rig.mode == "fruit" and pace.is_known)
        if self._stretch is None or ground.stretch > self._stretch:
            self._start_stretch(ground.stretch)
        if ground.stretch != self._stretch:
            return
        trusted_m = TRUSTED_SHARE * evidence.reach_m
        for place, lane in enumerate(self._lanes_of(observation.camera)):
            lane.forget_before(ground.odometer_m - self.memory_m)
            if observation.strip:
                lane.add_strip(observation.strip, place, correction_m)
            elif vouches and not observation.blank:
                lane.add_seen((ground.odometer_m - trusted_m, ground.odometer_m + trusted_m), is_hurried)
            if fruit is not None:
                lane.set_fruit(fruit)

    def lose_frame(self, camera: int) -> None:
        if camera in self._paces:
            self._paces[camera].interrupt()

    def step(
        self, movement: Movement, failed_cameras: Collection[int], now_ns: int, is_urgent: bool
    ) -> SprayPlan | None:
        """Books the way since the last step. Returns a new plan, unless the line has only just carried one.

        An urgent plan may go a little early, and the next one then waits that much longer.
        """
        self._book(movement, now_ns)
        if movement.stretch != self._stretch:
            self._start_stretch(movement.stretch)
        self._speed_m_s = movement.speed_m_s
        shut_cameras = frozenset(failed_cameras if movement.may_spray else self._paces)
        must_shut = self._keep_clear.take_alarm() or bool(shut_cameras - self._shut_cameras)
        early_ns = 0 if must_shut else max(self._next_plan_ns - now_ns, 0)
        if early_ns > (_LEAST_PLAN_PERIOD_NS if is_urgent else 0):
            return None
        self._shut_cameras = shut_cameras

        crowns = {camera: self._crowns(camera) if self._rig.mode == "canopy" else [] for camera in self._paces}
        stripes, barred = [], []
        dry_grounds = self._keep_clear.dry_ground(movement.ground_m, max(movement.speed_m_s, 0), now_ns)
        for lane, camera, dry in zip(self._lanes, self._camera_of, dry_grounds, strict=True):
            verdicts = Verdicts() if camera in shut_cameras else lane.verdicts(movement.speed_m_s, crowns[camera], dry)
            self._verdicts[lane.number] = verdicts
            stripes += self._stripes(lane, verdicts, movement)
            barred.append(spans.moved(dry.barred, lane.nozzle.offset_m - movement.correction_m))
        odometer_m = movement.ground_m - movement.correction_m
        longest_lag_s = max(nozzle.open_lag_s for nozzle in self._rig.nozzle)
        due_m = max(movement.speed_m_s, 0) * (PLAN_LIFETIME_NS / 1e9 + longest_lag_s)
        stripes = fitted(stripes, odometer_m + due_m, barred)
        line_time_ns = plan_line_time_ns(len(stripes), self._rig.link.baud)
        self._next_plan_ns = now_ns + early_ns + max(_LEAST_PLAN_PERIOD_NS, round(line_time_ns / _MOST_LINE_SHARE))
        self._expires_at_ns = now_ns + PLAN_LIFETIME_NS
        return SprayPlan(movement.stretch, odometer_m, tuple(stripes), self._expires_at_ns)

    def faults(self) -> list[Fault]:
        faults = [pace.fault for pace in self._paces.values() if pace.fault]
        if self._rig.speed.least_m_s <= self._speed_m_s < self._least_speed_m_s:
            faults.append(limits.dry_stripes_fault(self._rig))
        in_doubt = {
            camera for camera, account in zip(self._camera_of, self.accounts, strict=True) if account.is_in_doubt
        }
        for camera in sorted(in_doubt):
            message = (
                f"TREES MAY BE LEFT DRY: {self._rig.cameras[camera].label} sees something along the row "
                "that is not being sprayed as canopy"
            )
            remedy = 'teach the model this canopy, or set mode = "all"'
            faults.append(Fault(FaultKind.DOUBTFUL, message, remedy, camera))
        return faults

    def _lanes_of(self, camera: int) -> list[Lane]:
        return [lane for lane, followed in zip(self._lanes, self._camera_of, strict=True) if followed == camera]

    def _crowns(self, camera: int) -> list[Span]:
        canopy = [span for lane in self._lanes_of(camera) for span in lane.canopy]
        return spans.merged(spans.widened(canopy, _CROWN_REACH_M))

    def _start_stretch(self, stretch: int) -> None:
        """The odometer can no longer say where the row that was seen lies."""
        self._stretch = stretch
        for lane in self._lanes:
            lane.forget()

    def _stripes(self, lane: Lane, verdicts: Verdicts, movement: Movement) -> list[Stripe]:
        """On the odometer's scale, for as far as the nozzle can come while the plan lives."""
        nozzle, speed_m_s = lane.nozzle, max(movement.speed_m_s, 0)
        abreast_m = movement.ground_m - nozzle.offset_m
        horizon_m = abreast_m + (speed_m_s + _SPEEDING_UP_M_S) * (PLAN_LIFETIME_NS / 1e9 + nozzle.open_lag_s)
        # The plan is renewed every frame, so one dose for the canopy just ahead is enough.
        wetting_m = abreast_m + speed_m_s * (nozzle.open_lag_s + 2 * limits.LINE_S)
        to_odometer_m = nozzle.offset_m - movement.correction_m
        new_ground = [(movement.new_ground_from_m - nozzle.offset_m, math.inf)]
        stripes = []
        for start_m, end_m in spans.shared(spans.after(verdicts.windows, abreast_m), new_ground):
            if start_m < horizon_m:
                dose = lane.dose(min(max(wetting_m, start_m), end_m))
                stripes.append(Stripe(lane.number, start_m + to_odometer_m, end_m + to_odometer_m, dose))
        return stripes

    def _book(self, movement: Movement, now_ns: int) -> None:
        speed_m_s = max(movement.speed_m_s, 0)
        overdue_m = min(speed_m_s * max(now_ns - self._expires_at_ns, 0) / 1e9, movement.open_m)
        too_fast_sides = self._keep_clear.too_fast_sides(speed_m_s)
        for lane, camera, account in zip(self._lanes, self._camera_of, self.accounts, strict=True):
            is_too_fast = self._paces[camera].fault or self._rig.cameras[camera].side in too_fast_sides
            unseen = Reason.TOO_FAST if is_too_fast else Reason.NOT_SEEN
            for reason, length_m in movement.held_m:
                account.book(unseen if reason == Reason.NOT_SEEN else reason, length_m)
            account.book(unseen, overdue_m)
            if movement.open_m > overdue_m:
                wetting_m = movement.ground_m - lane.nozzle.offset_m + speed_m_s * lane.nozzle.open_lag_s
                piece = wetting_m - movement.open_m, wetting_m - overdue_m
                account.book_by_plan(piece, self._verdicts[lane.number], unseen)
