"""Turns targets along the row into odometer windows for each nozzle, and keeps the tally."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from edge.rig.settings import Nozzle, Rig
from edge.rig.view import View
from edge.spray import spans
from edge.spray.band import Band
from edge.spray.canopy import LEAST_BASELINE_PX, Strip
from edge.spray.spans import Span
from edge.tracking.track import Position
from edge.vision.scaling import working_size
from firmware_bridge.session import SprayPlan, Stripe
from firmware_bridge.travel import Travel

PLAN_LIFETIME_NS = 250_000_000
_LINE_S = 0.02  # for a plan to reach the controller
_MEMORY_M = 1.0  # behind the last nozzle and its margin
_LEAST_OVERLAP_M = 0.005  # of a fruit with a band


def top_speed_m_s(rig: Rig, view: View, frame_age_s: float, frame_period_s: float) -> float:
    """Any faster, and row reaches a nozzle before the plan for it does."""
    baseline_m = LEAST_BASELINE_PX * View.of(rig, working_size(view.width_px, view.height_px)).pixel_m
    delay_s = frame_age_s + 1.5 * frame_period_s + _LINE_S
    return max(0, min((n.offset_m - rig.spray.margin_m - baseline_m) / (delay_s + n.open_lag_s) for n in rig.nozzle))


@dataclass
class Tally:
    """Metres of new ground, as means over the nozzles."""

    travelled_m: float = 0
    planned_m: float = 0
    missed_m: float = 0
    """Not seen, or not seen in time, and so not sprayed."""

    @property
    def share_saved(self) -> float:
        """Against spraying throughout. Missed ground is no saving."""
        seen_m = self.travelled_m - self.missed_m
        return 1 - self.planned_m / seen_m if seen_m > 1e-3 else 0.0


class Planner:
    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self.tally = Tally()
        self._reach_back_m = max(nozzle.offset_m for nozzle in rig.nozzle) + rig.spray.margin_m + _MEMORY_M
        self._stretch: int | None = None
        self._furthest_m = -math.inf
        self.forget()

    def forget(self) -> None:
        """Drop all that was seen, because the odometer can no longer say where it lies."""
        self._seen: list[Span] = []
        self._bands = [Band(nozzle, self._rig.spray) for nozzle in range(len(self._rig.nozzle))]
        self._plan: SprayPlan | None = None
        self._seen_by_plan: list[Span] = []

    def oldest_m(self, travel: Travel) -> float:
        """Row before this has passed every nozzle."""
        return travel.odometer_m - self._reach_back_m

    def step(
        self,
        now_ns: int,
        age_s: float,
        travel: Travel,
        seen: Span | None,
        strip: Strip | None,
        fruit: Sequence[Position],
    ) -> SprayPlan:
        """`travel` is at the exposure, `age_s` before now; `seen` is the row that this frame vouches for."""
        if travel.stretch != self._stretch:
            self._stretch, self._furthest_m = travel.stretch, -math.inf
            self.forget()
        here_m = travel.odometer_m + travel.speed_m_s * age_s
        self._count(here_m, now_ns, travel.speed_m_s)
        self._seen = spans.shared(
            spans.merged([*self._seen, seen] if seen else self._seen), [(self.oldest_m(travel), math.inf)]
        )
        stripes = []
        for number, (nozzle, band) in enumerate(zip(self._rig.nozzle, self._bands, strict=True)):
            if strip:
                band.add(strip)
                band.forget_before(self.oldest_m(travel))
            # The plan is renewed every frame, so one dose for the canopy just ahead is enough.
            wetting_m = here_m - nozzle.offset_m + travel.speed_m_s * (nozzle.open_lag_s + 2 * _LINE_S)
            for start_m, end_m in self._windows(nozzle, band, fruit, travel.speed_m_s):
                if end_m + nozzle.offset_m > travel.odometer_m:
                    dose = band.dose(min(max(wetting_m, start_m), end_m)) if self._rig.mode == "canopy" else 1.0
                    stripes.append(Stripe(number, start_m + nozzle.offset_m, end_m + nozzle.offset_m, dose))
        self._plan = SprayPlan(travel.stretch, travel.odometer_m, tuple(stripes), now_ns + PLAN_LIFETIME_NS)
        self._seen_by_plan = self._seen
        return self._plan

    def _windows(self, nozzle: Nozzle, band: Band, fruit: Sequence[Position], speed_m_s: float) -> list[Span]:
        spray = self._rig.spray
        if self._rig.mode == "all":
            return self._seen
        targets = band.spans if self._rig.mode == "canopy" else _fruit_in(nozzle, fruit)
        # The least times hold for the valve's signal, which unequal lags make longer or shorter than the flow.
        extra_flow_s = nozzle.close_lag_s - nozzle.open_lag_s
        least_on_m = abs(speed_m_s) * (spray.least_on_s + extra_flow_s)
        least_off_m = abs(speed_m_s) * max(spray.least_pulse_s - extra_flow_s, 0)
        wanted = spans.merged(spans.widened(targets, spray.margin_m, least_on_m), least_off_m)
        return [span for span in spans.shared(wanted, self._seen) if span[1] - span[0] >= least_on_m - 1e-6]

    def _count(self, here_m: float, now_ns: int, speed_m_s: float) -> None:
        """Book the new ground since the last frame against the plan that was in force over it."""
        start_m, self._furthest_m = self._furthest_m, max(self._furthest_m, here_m)
        if not -math.inf < start_m < here_m:
            return
        plan = self._plan
        overdue_s = max(0, now_ns - plan.expires_at_ns) / 1e9 if plan else 0
        share = 1 / len(self._rig.nozzle)
        self.tally.travelled_m += here_m - start_m
        self.tally.missed_m += here_m - start_m
        for number, nozzle in enumerate(self._rig.nozzle if plan else ()):
            lead_m = speed_m_s * nozzle.open_lag_s
            wetted = [(start_m + lead_m, here_m + lead_m - speed_m_s * overdue_s)]
            seen = [(start + nozzle.offset_m, end + nozzle.offset_m) for start, end in self._seen_by_plan]
            planned = [(s.start_m, s.end_m) for s in plan.stripes if s.nozzle == number] if plan else []
            self.tally.missed_m -= share * spans.length_m(spans.shared(wetted, seen))
            self.tally.planned_m += share * spans.length_m(spans.shared(wetted, planned))


def _fruit_in(nozzle: Nozzle, fruit: Sequence[Position]) -> list[Span]:
    """The width of each fruit, taken as an ellipse, where it is widest inside the band."""
    widths = []
    for one in fruit:
        outside_m = max(nozzle.bottom_m - one.height_m, one.height_m - nozzle.top_m, 0)
        if outside_m < one.tall_m / 2 - _LEAST_OVERLAP_M or not outside_m:
            half_m = one.width_m / 2 * math.sqrt(1 - (2 * outside_m / one.tall_m) ** 2)
            widths.append((one.along_m - half_m, one.along_m + half_m))
    return widths
