"""Runs as CSV tables, GeoJSON, and photos to label."""

import base64
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

from edge.atomic import write_atomically
from edge.csv_tables import csv_table, text_cell
from edge.logs import records
from edge.logs.reading import Record, Run
from edge.maps import Feature, write_geojson
from edge.record.rows import Row
from edge.record.sheet import write_sheet_table
from edge.record.summary import LoggedRun, ReadRun, all_applications
from edge.record.to_label import ToLabel
from edge.record.track import leg_features
from edge.record.words import ranges
from edge.vision.classes import BUILT_IN, FRUIT, ClassTable


def _scalars_of(topic: str) -> tuple[str, ...]:
    properties = records.SCHEMAS[topic][1]["properties"]
    return tuple(name for name, schema in properties.items() if schema["type"] not in ("array", "object"))


def _columns_of_health(table: str) -> tuple[str, ...]:
    return tuple(records.SCHEMAS[records.HEALTH][1]["properties"][table]["items"]["properties"])


_NO_METRES = dict.fromkeys(records.REASON_COLUMNS.values(), 0)
_POSE = ("tilt_change_deg", "yaw_change_deg", "roll_change_deg", "distance_m")
_COLUMNS = {
    "frames": ("frame", "age_ms", "work_ms", "odometer_m", "speed_m_s", "fruit", "fault", "camera", *_POSE),
    "sightings": ("frame", *records.FRUIT_COLUMNS, "camera", "class"),
    "commands": ("frame", *records.PLAN_COLUMNS),
    "fruit": _scalars_of(records.FRUIT),
    "health": _scalars_of(records.HEALTH),
    "fault": _scalars_of(records.FAULT),
    "nozzles": _columns_of_health("nozzles"),
    "cameras": _columns_of_health("cameras"),
    "classes": ("camera", "id", "name", "role"),
    "rows": (
        *("row", "started", "ended", "block", "product", "length_m", "sprayed_m", "missed_m", "fruit_counted"),
        *("litres", "litres_estimated", "litres_if_full", "litres_saved", "area_ha", "litres_per_ha"),
    ),
    "row-nozzles": ("row", "nozzle", "litres", *records.REASON_COLUMNS.values()),
    "dry": ("row", "start_m", "end_m", "reason", "nozzles", "fault"),
}


def _lines_of_record(record: Record, classes: Sequence[ClassTable]) -> dict[str, list[records.Fields]]:
    """By table. A line may have more fields than its table has columns."""
    fields = record.fields
    if record.topic == records.HEALTH:
        nozzles = [_NO_METRES | nozzle for nozzle in fields.get("nozzles", [])]
        return {"health": [fields], "nozzles": nozzles, "cameras": fields.get("cameras", [])}
    if record.topic == records.FRUIT:
        return {"fruit": [{"camera": 0, "class": BUILT_IN[FRUIT].name} | fields]}
    if record.topic == records.FAULT:
        return {"fault": [fields]}
    if record.topic != records.FRAME:
        return {}
    which = {"frame": fields["n"], "camera": fields.get("camera", 0)}
    frame = which | {
        "age_ms": round((record.time_ns - record.exposed_at_ns) / 1e6, 1),
        "work_ms": fields["work_us"] / 1000,
        "fruit": len(fields["fruit"]),
        "fault": fields.get("fault"),
    }
    frame |= dict(zip(("stretch", "odometer_m", "speed_m_s"), fields.get("travel", ()), strict=False))
    frame |= dict(zip(_POSE, fields.get("pose", ()), strict=False))
    class_ids = fields.get("classes") or [FRUIT] * len(fields["fruit"])
    names = [classes[which["camera"]][class_id].name for class_id in class_ids]
    return {
        "frames": [frame],
        "sightings": [which | row | {"class": name} for row, name in zip(fields["fruit"], names, strict=True)],
        "commands": [which | row | {"nozzle": row["nozzle"] + 1} for row in fields.get("plan", ())],
    }


def _lines_of_row(row: Row) -> dict[str, list[records.Fields]]:
    nozzles = []
    for nozzle in row.nozzles:
        metres = {records.REASON_COLUMNS[reason]: length_m for reason, length_m in nozzle.metres.items()}
        nozzles.append({"row": row.number, "nozzle": nozzle.nozzle, "litres": nozzle.litres, **metres})
    dry = [asdict(stretch) | {"row": row.number, "nozzles": ranges(stretch.nozzles)} for stretch in row.dry]
    return {"rows": [row.fields()], "row-nozzles": nozzles, "dry": dry}


def _lines_of_classes(classes: Sequence[ClassTable]) -> dict[str, list[records.Fields]]:
    lines = []
    for camera, table in enumerate(classes):
        for one in table:
            lines.append({"camera": camera, "id": one.id, "name": one.name, "role": one.role.value})
    return {"classes": lines}


class Export:
    def __init__(self, out: Path) -> None:
        self._out = out
        self._tables: dict[str, Any] = {}
        self._to_label = ToLabel()
        self.runs: list[LoggedRun] = []
        self.counts: Counter[str] = Counter()

    def write(self, reads: Iterable[ReadRun]) -> None:
        track = self._out / "track.geojson"
        with ExitStack() as stack:
            for name, columns in _COLUMNS.items():
                table = csv_table(self._out / f"{name}.csv", ("run", "unix_time_s", *columns, "robot"))
                self._tables[name] = stack.enter_context(table)
            legs = (leg for read in reads for leg in self._export_run(read))
            self.counts["gps_legs"] = write_geojson(track, legs)
        if not self.counts["gps_legs"]:
            track.unlink()
        write_sheet_table(self._out / "spray-record.csv", all_applications(self.runs))
        self.counts["to_label"] = self._to_label.write(self._out / "to-label")

    def _export_run(self, read: ReadRun) -> Iterator[Feature]:
        """Returns its legs."""
        logged, run = read.logged, read.logged.run
        self.runs.append(logged)
        classes = [run.class_table(camera) for camera in range(len(run.rig.cameras) if run.about else 0)]
        self._add(run, logged.started_ns / 1e9, _lines_of_classes(classes))
        for row in logged.rows:
            self._add(run, row.started.timestamp(), _lines_of_row(row))
        for record in run.records("results"):
            self._add(run, record.time_ns / 1e9, _lines_of_record(record, classes))
        self._export_pictures(run)
        return leg_features(read.timeline, read.amounts, logged.rows, run=run.folder.name, robot=run.robot)

    def _add(self, run: Run, time_s: float, lines_by_table: dict[str, list[records.Fields]]) -> None:
        for name, lines in lines_by_table.items():
            for line in lines:
                cells = [run.folder.name, round(time_s, 3), *map(line.get, _COLUMNS[name]), run.robot]
                self._tables[name].writerow([text_cell(cell) if isinstance(cell, str) else cell for cell in cells])
            self.counts[name] += len(lines)

    def _export_pictures(self, run: Run) -> None:
        self.counts.setdefault("images", 0)
        for picture in run.pictures():
            camera = f"-camera{picture.camera}" if len(run.rig.cameras) > 1 else ""
            name = f"{run.folder.name}{camera}-{picture.frame:06}"
            write_atomically(self._out / "images" / f"{name}.jpg", base64.b64decode(picture.jpeg))
            # Not in masks/: what the model thought is no label until someone has checked it.
            write_atomically(self._out / "model-masks" / f"{name}.png", base64.b64decode(picture.mask_png))
            self.counts["images"] += 1
        for record in run.records("pictures", records.REVIEW):
            self._to_label.add(run, record.fields)
