"""Simulated drives past people who stand or walk."""

from dataclasses import replace
from pathlib import Path

from benchmarks.timing import Tables
from calibration.stand_in import rendered_forest
from edge.rig.view import View
from edge.simulator.clearance import clearance_scores
from edge.simulator.conditions import Conditions, wavering
from edge.simulator.crowns import with_deep_crowns
from edge.simulator.drawn_row import rendered_row
from edge.simulator.drive import GUARDED_OFFSET_M, demo_rig, drive
from edge.simulator.ground import GROUNDS
from edge.simulator.people import OverallsFinder, person_met_at

_ROW_M = 40
# The ground, the machine's top speed, and the person's range and speed.
_DRIVES = {
    "standing": (("calm", 1.5, 1.3, 0), ("rough", 2.5, 0.8, 0), ("calm", 3, 1.9, 0)),
    "oncoming": (("rough", 1.5, 0.9, -1.4), ("calm", 2, 1.3, -0.7), ("rough", 3, 1.3, -1.4)),
    "walking along": (("calm", 1.5, 1.3, 0.5), ("rough", 2.5, 0.9, 1.0), ("calm", 3, 1.3, 1.4)),
}
_SEEDS = (400, 401, 402)


def tables(data: Path) -> Tables:
    rig = demo_rig("canopy", offset_m=GUARDED_OFFSET_M, guard={"model": "the stand-in"})
    forest = rendered_forest(View.of(rig), 0)
    rows = [rendered_row(1.5, _ROW_M, seed) for seed in _SEEDS]
    table = {}
    for kind, cases in _DRIVES.items():
        drives = []
        for seed, row, (ground, top_m_s, range_m, walk_m_s) in zip(_SEEDS, rows, cases, strict=True):
            conditions = Conditions(wavering(top_m_s), GROUNDS[ground], seed)
            scene = with_deep_crowns(row, seed) if GROUNDS[ground].deep_crowns else row
            scene = replace(scene, people=[person_met_at(12, conditions.speed_m_s, range_m, walk_m_s)])
            drives.append(drive(rig, forest, scene, conditions, guard=OverallsFinder()))
        scores, each = clearance_scores(*drives), [clearance_scores(one) for one in drives]
        table[kind] = {
            "flow_within_ms": scores.flow_within_clearance_ms,
            "sprayed_outside": scores.target_sprayed_outside,
            "in_each_drive": [one.target_sprayed_outside for one in each],
            "nearest_in_each_m": [one.nearest_liquid_m for one in each],
            "kept_clear_m": [round(one.summary.totals.spray.kept_clear_m, 1) for one in drives],
        }
    yield f"Keeping 1 m clear, one person in each row of {_ROW_M} m", table
