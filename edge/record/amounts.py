"""Metres, litres and hectares of any part of a run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edge.arrays import Array
from edge.logs.reading import Run
from edge.record.timeline import REASONS, Timeline
from edge.reports import Reason
from firmware_bridge.messages import MAX_SPEED_MM_S

_M2_A_HECTARE = 10_000
_NOT_DUE = Reason.PAUSED, Reason.DISARMED, Reason.REVERSED_OVER  # no sprayer would have sprayed there
_DECIDED = Reason.SPRAYED, Reason.NO_TARGET


@dataclass(frozen=True)
class Amounts:
    """Lengths are means over the nozzles. None is what the log or its rig cannot tell."""

    travelled_m: float
    sprayed_m: float
    missed_m: float
    area_ha: float | None
    """The ground that was driven armed: a half row spacing to each side that has nozzles."""
    litres: float | None
    litres_if_full: float | None
    """What the full dose on all of that ground would have taken."""
    litres_saved: float | None
    """Only where the machine chose how much to give. Ground that it missed is no saving."""
    litres_estimated: bool = False
    is_incomplete: bool = False
    """It is a sum, and some part that sprayed has no litres or no area."""

    @property
    def litres_per_ha(self) -> float | None:
        if self.is_incomplete or self.litres is None or not self.area_ha:
            return None
        return self.litres / self.area_ha

    def fields(self) -> dict[str, Any]:
        """As the commands print them."""
        return {
            "travelled_m": rounded(self.travelled_m, 3),
            "sprayed_m": rounded(self.sprayed_m, 3),
            "missed_m": rounded(self.missed_m, 3),
            "litres": rounded(self.litres, 5),
            "litres_estimated": None if self.litres is None else self.litres_estimated,
            "litres_if_full": rounded(self.litres_if_full, 5),
            "litres_saved": rounded(self.litres_saved, 5),
            "area_ha": rounded(self.area_ha, 6),
            "litres_per_ha": rounded(self.litres_per_ha, 1),
        }


@dataclass(frozen=True)
class NozzleAmounts:
    nozzle: int
    """From 1."""
    litres: float | None
    metres: dict[str, float]
    """By reason."""


def rounded(value: float | None, digits: int) -> float | None:
    return None if value is None else round(value, digits) + 0.0


def total_of(parts: Sequence[Amounts]) -> Amounts:
    def known_sum(name: str) -> float | None:
        known = [getattr(part, name) for part in parts if getattr(part, name) is not None]
        return sum(known) if known else None

    litres, area_ha = known_sum("litres"), known_sum("area_ha")
    spraying = [part for part in parts if part.sprayed_m > 0]
    lacks_litres = litres is not None and any(part.litres is None for part in spraying)
    lacks_area = area_ha is not None and any(part.area_ha is None for part in spraying)
    return Amounts(
        travelled_m=sum(part.travelled_m for part in parts),
        sprayed_m=sum(part.sprayed_m for part in parts),
        missed_m=sum(part.missed_m for part in parts),
        area_ha=area_ha,
        litres=litres,
        litres_if_full=known_sum("litres_if_full"),
        litres_saved=known_sum("litres_saved"),
        litres_estimated=any(part.litres_estimated for part in spraying),
        is_incomplete=lacks_litres or lacks_area or any(part.is_incomplete for part in parts),
    )


class RunAmounts:
    """Answers for the way between any two samples of a timeline."""

    def __init__(self, run: Run, timeline: Timeline) -> None:
        self._timeline = timeline
        self._is_estimated = not timeline.last_health.get("flow_measured", True)
        self._flows_l_s: list[float | None] = []
        self._area_ha: Array | None = None
        self._litres: Array | None = None
        self._if_full_l: Array | None = None
        self._saved_l: Array | None = None
        if timeline.has_nozzles:
            self._add_up(run)

    def between(self, first: int, last: int) -> Amounts:
        def step(totals: Array) -> float:
            return float(totals[last] - totals[first])

        def known_step(totals: Array | None) -> float | None:
            return None if totals is None else step(totals)

        timeline, litres = self._timeline, known_step(self._litres)
        return Amounts(
            travelled_m=step(timeline.travelled_m),
            sprayed_m=step(timeline.sprayed_m),
            missed_m=step(timeline.missed_m),
            area_ha=known_step(self._area_ha),
            litres=litres,
            litres_if_full=known_step(self._if_full_l),
            litres_saved=known_step(self._saved_l),
            litres_estimated=self._is_estimated and litres is not None,
        )

    def nozzles_between(self, first: int, last: int) -> list[NozzleAmounts]:
        metres = (self._timeline.metres[last] - self._timeline.metres[first]).round(3).tolist()
        open_s = (self._timeline.open_s[last] - self._timeline.open_s[first]).tolist()
        names = [reason.value for reason in REASONS]
        return [
            NozzleAmounts(
                nozzle=number + 1,
                litres=flow_l_s and round(flow_l_s * open_s[number], 5),
                metres=dict(zip(names, metres[number], strict=True)),
            )
            for number, flow_l_s in enumerate(self._flows_l_s)
        ]

    def _add_up(self, run: Run) -> None:
        """Running totals by sample, for whatever the rig makes known."""
        rig, timeline = run.rig, self._timeline
        self._flows_l_s = [nozzle.flow_l_min and nozzle.flow_l_min / 60 for nozzle in rig.nozzle]
        has_flows = None not in self._flows_l_s
        if has_flows:
            self._litres = timeline.open_s @ np.array(self._flows_l_s)
        if run.start.dry_run:
            return

        due_m = timeline.metres @ np.array([reason not in _NOT_DUE for reason in REASONS], float)
        if rig.row.spacing_m:
            sides = {rig.cameras[rig.camera_number(nozzle.camera)].side for nozzle in rig.nozzle}
            self._area_ha = due_m.mean(axis=1) * rig.row.spacing_m * len(sides) / 2 / _M2_A_HECTARE
        if self._litres is not None:
            decided_m = timeline.metres @ np.array([reason in _DECIDED for reason in REASONS], float)
            self._if_full_l = self._full_dose_l(run, due_m)
            self._saved_l = self._full_dose_l(run, decided_m) - self._litres

    def _full_dose_l(self, run: Run, metres: Array) -> Array:
        """`metres` are by sample and nozzle. A valve is open all the time, or as long as its pulsing calls for."""
        timeline, settings = self._timeline, run.rig.hello()
        seconds = np.diff(timeline.times_ns) / 1e9
        speeds_m_s = np.diff(timeline.travelled_m) / np.maximum(seconds, 1e-3)
        is_after_a_gap = speeds_m_s > MAX_SPEED_MM_S / 1000  # the run's first files are missing
        speeds_m_s[is_after_a_gap] = np.median(speeds_m_s[~is_after_a_gap]) if not is_after_a_gap.all() else 0
        slowest_m_s = max(settings.full_duty_speed_mm_s, settings.least_speed_mm_s) / 1000
        open_s = np.diff(metres, axis=0) / np.maximum(speeds_m_s, slowest_m_s)[:, None]
        return np.concatenate([[0], np.cumsum(open_s @ np.array(self._flows_l_s))])
