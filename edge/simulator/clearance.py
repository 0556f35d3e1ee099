"""How near the liquid came to the people, by where each truly was at that millisecond."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge.arrays import Array
from edge.simulator.drive import Drive
from edge.simulator.people import Person
from edge.simulator.scoring import PIXEL_M, columns_in, landed_dose, true_targets, wet_columns


@dataclass(frozen=True)
class ClearanceScores:
    people: int
    nearest_liquid_m: float | None
    """Along the row, from the edge of any fan to the edge of anybody on its side."""
    flow_within_clearance_ms: int
    """Summed over the nozzles."""
    target_sprayed_outside: float | None
    """The share of target that was sprayed, of what lay outside the clearance when the nozzle passed it."""


def clearance_scores(*drives: Drive) -> ClearanceScores:
    """Pooled over the drives and their nozzles."""
    gaps_m, within_ms = [], 0
    outside_columns = wet_outside_columns = 0
    for drive in drives:
        rig = drive.rig
        for side, scene in drive.scenes.items():
            truths = true_targets(rig, scene)
            for nozzle in rig.nozzles_on(side):
                gap_m = _liquid_to_people_m(drive, nozzle, scene.people)
                gaps_m += gap_m[np.isfinite(gap_m)].tolist()
                within_ms += int(np.count_nonzero(gap_m < rig.spray.keep_clear_m))

                columns = len(truths[nozzle].cover)
                is_outside = _row_to_people_m(drive, nozzle, scene.people, columns) >= rig.spray.keep_clear_m
                is_due = columns_in(truths[nozzle].targets, columns) & is_outside
                outside_columns += int(is_due.sum())
                is_wet = wet_columns(drive, nozzle, landed_dose(drive, nozzle, columns))
                wet_outside_columns += int((is_due & is_wet).sum())
    return ClearanceScores(
        people=sum(len(scene.people) for drive in drives for scene in drive.scenes.values()),
        nearest_liquid_m=round(max(min(gaps_m), 0), 3) if gaps_m else None,
        flow_within_clearance_ms=within_ms,
        target_sprayed_outside=round(wet_outside_columns / outside_columns, 4) if outside_columns else None,
    )


def _liquid_to_people_m(drive: Drive, nozzle: int, people: Sequence[Person]) -> Array:
    """For each millisecond of flow."""
    times_ms = [time_ms for window in drive.machine.flows_ms(nozzle) for pulse in window for time_ms in pulse]
    places_m = [place_m for window in drive.machine.landings_m(nozzle) for pulse in window for place_m in pulse]
    return _to_people_m(np.array(places_m), np.array(times_ms) / 1000, people) - drive.rig.nozzle[nozzle].fan_m / 2


def _row_to_people_m(drive: Drive, nozzle: int, people: Sequence[Person], columns: int) -> Array:
    """For each column of the row, at the moment when the nozzle first reached it."""
    places_m = (np.arange(columns) + 0.5) * PIXEL_M
    reached_m = np.maximum.accumulate(drive.machine.positions_m) - drive.rig.nozzle[nozzle].offset_m
    return _to_people_m(places_m, np.searchsorted(reached_m, places_m) / 1000, people)


def _to_people_m(places_m: Array, times_s: Array, people: Sequence[Person]) -> Array:
    nearest_m = np.full(len(places_m), np.inf)
    for person in people:
        nearest_m = np.minimum(nearest_m, np.abs(places_m - person.along_m(times_s)) - person.width_m / 2)
    return nearest_m
