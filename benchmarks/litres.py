"""The record's litres against the simulator's true volume."""

from dataclasses import replace
from pathlib import Path

import edge
from benchmarks.timing import Tables
from edge.simulator.conditions import Conditions, wavering
from edge.simulator.drawn_row import rendered_row
from edge.simulator.drive import Drive, demo_rig, drive
from edge.simulator.ground import GROUNDS
from tests.support.controllers import ControllerWithoutFlow


def _errors(done: Drive) -> dict[str, float]:
    spray = done.summary.totals.spray
    true_s = [done.machine.flow_s(number) for number in range(len(spray.nozzles))]
    by_nozzle = [nozzle.open_s / flow_s - 1 for nozzle, flow_s in zip(spray.nozzles, true_s, strict=True) if flow_s]
    return {
        "error_percent": round(100 * (spray.litres / done.machine.litres() - 1), 1),
        "worst_nozzle_percent": round(100 * max(by_nozzle, key=abs), 1),
    }


def tables(data: Path) -> Tables:
    model, scene, calm = edge.load(), rendered_row(1.5, 15), Conditions(wavering(2.5))
    slow_to_shut = [nozzle.model_dump() | {"close_lag_s": 0.055} for nozzle in demo_rig("canopy").nozzle]
    drives = {
        "canopy, pulsing": (demo_rig("canopy"), calm),
        "canopy, no pulsing": (demo_rig("canopy", spray={"pwm": False}), calm),
        "fruit": (demo_rig("fruit"), calm),
        "rough, unequal lags, STOP": (
            demo_rig("canopy", nozzle=slow_to_shut),
            replace(calm, ground=GROUNDS["rough"], stop_at_s=5),
        ),
        "0.1.0 firmware, pulsing": (demo_rig("canopy"), replace(calm, controller=ControllerWithoutFlow())),
        "0.1.0 firmware, fruit": (demo_rig("fruit"), replace(calm, controller=ControllerWithoutFlow())),
    }
    errors = {name: _errors(drive(rig, model, scene, conditions)) for name, (rig, conditions) in drives.items()}
    yield "Litres against the true volume, simulated", errors
