"""The record of a frame, and how all that the decisions were made from comes back from it exactly."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, astuple
from itertools import repeat

import numpy as np

from edge.evidence import Observation, Scan, Shift, Sighting, Strip
from edge.logs.records import FRUIT_COLUMNS, PLAN_COLUMNS, Fields
from edge.outputs import Decision
from edge.rig.view import Pose
from edge.vision.classes import FRUIT
from edge.vision.segmentation import Fruit
from firmware_bridge.session import SprayPlan
from firmware_bridge.travel import Progress, Travel

_TABLES = ("fruit", FRUIT_COLUMNS), ("plan", PLAN_COLUMNS)


def plan_rows(plan: SprayPlan | None) -> list[Fields] | None:
    return None if plan is None else _named(_plan_numbers(plan), PLAN_COLUMNS)


def _plan_numbers(plan: SprayPlan) -> list[int]:
    """Nozzle, start and end in odometer millimetres, and dose in 256ths: all that reaches the controller."""
    rows = [(s.nozzle, round(s.start_m * 1000), round(s.end_m * 1000), round(s.dose * 256)) for s in plan.stripes]
    return _flat(rows)


def decision_fields(decision: Decision) -> Fields:
    progress = decision.progress
    fields = {
        "camera": decision.camera or None,
        "now": progress and (*astuple(progress.travel), progress.shut, progress.headlands, progress.guessed_m),
        "plan": decision.plan and _plan_numbers(decision.plan),
    }
    return _without_empty(fields)


def frame_fields(observation: Observation, decision: Decision, work_ns: int) -> Fields:
    targets = decision.result.targets if decision.result else ()
    fruit = [
        (target.id, *one.box, one.area, target.confidence_percent)
        for target, one in zip(targets, observation.fruit, strict=True)
    ]
    class_ids = [one.class_id for one in observation.fruit]
    fields = {
        "n": observation.frame,
        "size": observation.size,
        "work_us": round(work_ns, -4) // 1000,
        "cover": observation.coverage,
        "fault": observation.blank,
        "shift": observation.shift,
        "travel": observation.travel and astuple(observation.travel),
        "pose": observation.pose and astuple(observation.pose),
        "seen_step_m": observation.seen_step_m,
        "fruit": _flat(fruit),
        "classes": class_ids if set(class_ids) - {FRUIT} else None,
    }
    strip = _strip_fields(observation.strip) if observation.strip else {}
    scan = _scan_fields(observation.scan) if observation.scan else {}
    return _without_empty(fields | strip | scan) | decision_fields(decision)


def guard_fields(scan: Scan, decision: Decision) -> Fields:
    fields = {"n": scan.frame, "travel": scan.travel and astuple(scan.travel), "fault": scan.failure}
    return _without_empty(fields | _scan_fields(scan)) | decision_fields(decision)


def scan_from(fields: Fields, exposed_at_ns: int) -> Scan:
    """From the record of a guard's scan, or of a frame that has one."""
    distance_m, rear_slope, front_slope = fields["scan"]
    return Scan(
        camera=fields.get("camera", 0),
        frame=fields["n"],
        exposed_at_ns=exposed_at_ns,
        travel=Travel(*fields["travel"]) if "travel" in fields else None,
        distance_m=distance_m,
        rear_slope=rear_slope,
        front_slope=front_slope,
        sightings=tuple(Sighting(**row | {"box": tuple(row["box"])}) for row in fields.get("avoid", ())),
        failure=fields.get("fault"),
    )


def observation_from(fields: Fields, exposed_at_ns: int) -> Observation:
    fruit = tuple(map(_fruit_from, fields["fruit"], fields.get("classes", repeat(FRUIT))))
    return Observation(
        camera=fields.get("camera", 0),
        frame=fields["n"],
        exposed_at_ns=exposed_at_ns,
        size=tuple(fields["size"]),
        travel=Travel(*fields["travel"]) if "travel" in fields else None,
        coverage=tuple(fields["cover"]),
        blank=fields.get("fault"),
        fruit=fruit,
        pose=Pose(*fields["pose"]) if "pose" in fields else None,
        seen_step_m=fields.get("seen_step_m"),
        shift=Shift(*fields["shift"]) if "shift" in fields else None,
        strip=_strip_from(fields) if "strip" in fields else None,
        scan=scan_from(fields, exposed_at_ns) if "scan" in fields else None,
    )


def _fruit_from(row: Fields, class_id: int) -> Fruit:
    box = row["x0"], row["y0"], row["x1"], row["y1"]
    return Fruit.from_box(box, row["area"], row["confidence_percent"] / 100, class_id)


def progress_from(fields: Fields) -> Progress | None:
    if "now" not in fields:
        return None
    stretch, odometer_m, speed_m_s, shut, headlands, guessed_m = fields["now"]
    return Progress(Travel(stretch, odometer_m, speed_m_s), shut, headlands, guessed_m)


def with_named_rows(fields: Fields) -> Fields:
    """A record of a decision, as the readers above take it."""
    return fields | {table: _named(fields[table], columns) for table, columns in _TABLES if table in fields}


def frame_from_version_1(fields: Fields, age_ns: int) -> Fields:
    """Its tables were arrays of arrays, and it kept the odometer only as it was at the exposure."""
    upgraded = dict(fields)
    for table, _ in _TABLES:
        if table in fields:
            upgraded[table] = _flat(fields[table])
    if "bands" in fields:
        upgraded["bands"] = [{"cover": cover} for cover in fields["bands"]]
        upgraded["strip"] = [*fields["strip"], 0]
    if "travel" in fields:
        stretch, odometer_m, speed_m_s = fields["travel"]
        upgraded["now"] = [stretch, odometer_m + speed_m_s * age_ns / 1e9, speed_m_s, 0, 0, 0]
    return upgraded


def _scan_fields(scan: Scan) -> Fields:
    return {
        "scan": (scan.distance_m, scan.rear_slope, scan.front_slope),
        "avoid": [asdict(sighting) for sighting in scan.sightings] or None,
    }


def _strip_fields(strip: Strip) -> Fields:
    bands = []
    for cover, doubt in zip(strip.cover.T.tolist(), strip.doubt.T.tolist(), strict=True):
        bands.append({"cover": cover, "doubt": doubt} if any(doubt) else {"cover": cover})
    return {
        "strip": (strip.start_m, strip.end_m, strip.first_column_m, strip.column_m, int(strip.follows)),
        "bands": bands,
        "blind": strip.blind or None,
    }


def _strip_from(fields: Fields) -> Strip:
    start_m, end_m, first_column_m, column_m, follows = fields["strip"]
    cover = np.array([band["cover"] for band in fields["bands"]], np.uint8).T
    doubt = np.array([band.get("doubt", [0] * len(cover)) for band in fields["bands"]], np.uint8).T
    return Strip(start_m, end_m, first_column_m, column_m, cover, doubt, bool(follows), tuple(fields.get("blind", ())))


def _flat(rows: Iterable[Sequence[int]]) -> list[int]:
    return [number for row in rows for number in row]


def _named(numbers: Sequence[int], columns: Sequence[str]) -> list[Fields]:
    rows = [numbers[start : start + len(columns)] for start in range(0, len(numbers), len(columns))]
    return [dict(zip(columns, row, strict=True)) for row in rows]


def _without_empty(fields: Fields) -> Fields:
    return {name: value for name, value in fields.items() if value is not None}
