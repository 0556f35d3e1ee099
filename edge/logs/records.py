"""Log format 2: each topic's schema, and the records that are not about one frame."""

import base64
import re
import string
from dataclasses import asdict
from typing import Any

import cv2
import numpy as np

from edge.arrays import Array
from edge.faults import Fault
from edge.outputs import Health
from edge.reports import Cells, Reason
from edge.rig.settings import Rig
from edge.tracking.position import CountedFruit
from firmware_bridge.messages import MAX_CAMERAS

LOG_FORMAT_VERSION = 2
READABLE_VERSIONS = ("1", "2")
RUN_NAME = re.compile(r"run-\d{6,}-[0-9a-f]{6}", re.ASCII)
SEGMENT_NAME = re.compile(RUN_NAME.pattern + r"/\d{6,}\.(results|pictures)\.mcap", re.ASCII)
FRAME, OUTAGE, FRUIT, HEALTH, FAULT, GPS = "/frame", "/outage", "/fruit", "/health", "/fault", "/gps"
GUARD = "/guard"
REVIEW = "/review"
# By camera. A viewer shows one topic in a panel, so each camera has its own.
PICTURES = ("/picture", *(f"/picture/{camera}" for camera in range(1, MAX_CAMERAS)))
MASKS = ("/mask", *(f"/mask/{camera}" for camera in range(1, MAX_CAMERAS)))
REASON_COLUMNS = {reason.value: f"{reason.name.lower()}_m" for reason in Reason}
CELL_LETTERS = dict(zip(Reason, string.ascii_lowercase, strict=False))
"""A log's metadata has its own copy, so the reasons may change."""
Fields = dict[str, Any]


def _schema(**types: Any) -> Fields:
    return {
        "type": "object",
        "properties": {name: {"type": kind} if isinstance(kind, str) else kind for name, kind in types.items()},
    }


def _table(**columns: Any) -> Fields:
    return {"type": "array", "items": _schema(**columns)}


def _numbers(*names: str) -> Fields:
    return dict.fromkeys(names, "number")


_LIST = {"type": "array", "items": {"type": "number"}}
# Lichtblick refuses an array of arrays, so a table's rows are objects. Those of these two tables would fill a disk,
# so each is one list of numbers, row after row.
FRUIT_COLUMNS = ("id", "x0", "y0", "x1", "y1", "area", "confidence_percent")
PLAN_COLUMNS = ("nozzle", "start_mm", "end_mm", "dose_256ths")
_SIGHTINGS = _table(
    name="string",
    box=_LIST,
    **_numbers("rear_slope", "front_slope", "foot_slope"),
    **dict.fromkeys(("is_cut_at_rear", "is_cut_at_front"), "boolean"),
)
_SCAN = {"scan": _LIST, "avoid": _SIGHTINGS}
_BYTES = {"type": "string", "contentEncoding": "base64"}
_TIME = _schema(sec="integer", nsec="integer")
_IMAGE = "foxglove.CompressedImage", _schema(timestamp=_TIME, frame_id="string", data=_BYTES, format="string")
_TOTALS = {
    **_numbers("fruit_counted", "frames_dropped", "travelled_m", "planned_m", "sprayed_m", "missed_m", "doubtful_m"),
    **_numbers("kept_clear_m", "share_saved", "litres"),
    "flow_measured": "boolean",
}
_NOZZLE = _numbers("nozzle", "planned_m", *REASON_COLUMNS.values(), "open_s", "litres", "first_cell")
_JOB = _schema(block="string", product="string", rate="string", operator="string", entered="number")
_CONTROLLER = _numbers("odometer_mm", "speed_mm_s", "spraying", "shut", "notices", "damaged", "lost", "refused")
_MOUNTING = _numbers("yaw_deg", "roll_deg", "distance_m", "bumps_deg")
_DECISION = {"camera": "number", "now": _LIST, "plan": _LIST}
SCHEMAS = {
    FRAME: (
        "orchard.Frame",
        _schema(
            **_DECISION,
            **_SCAN,
            **_numbers("n", "work_us", "seen_step_m"),
            **dict.fromkeys(("size", "travel", "cover", "shift", "pose", "strip", "blind", "classes"), _LIST),
            fault="string",
            fruit=_LIST,
            bands=_table(cover=_LIST, doubt=_LIST),
        ),
    ),
    OUTAGE: ("orchard.Outage", _schema(**_DECISION)),
    GUARD: ("orchard.Guard", _schema(**_DECISION, **_SCAN, n="number", travel=_LIST, fault="string")),
    FRUIT: (
        "orchard.Fruit",
        _schema(
            **_numbers("along_m", "height_m", "range_m", "width_m", "tall_m"),
            **{"measured": "boolean", "camera": "number", "id": "number", "class": "string"},
        ),
    ),
    HEALTH: (
        "orchard.Health",
        _schema(
            **_TOTALS,
            **_CONTROLLER,
            **_numbers("temperature_c", "records_lost", "headlands"),
            job=_JOB,
            fruit_by_class=_table(name="string", count="number"),
            cameras=_table(name="string", **_numbers("frames", "frames_dropped"), **_MOUNTING),
            nozzles=_table(**_NOZZLE, cells="string"),
        ),
    ),
    FAULT: ("orchard.Fault", _schema(kind="string", message="string", camera="number", shuts_valves="boolean")),
    GPS: (
        "foxglove.LocationFix",
        _schema(
            timestamp=_TIME,
            frame_id="string",
            **_numbers("latitude", "longitude", "altitude"),
            position_covariance=_LIST,
            position_covariance_type="integer",
        ),
    ),
    REVIEW: (
        "orchard.Review",
        _schema(**_numbers("camera", "frame", "score"), why="string", jpeg=_BYTES, mask_png=_BYTES),
    ),
    **dict.fromkeys(PICTURES + MASKS, _IMAGE),
}


def health_fields(health: Health) -> Fields:
    totals = health.totals.fields()
    known = totals | (vars(health.status) if health.status else {})
    fields = {name: known[name] for name in (*_TOTALS, *_CONTROLLER) if known.get(name) is not None}
    fields["fruit_by_class"] = [{"name": name, "count": count} for name, count in totals["fruit_by_class"].items()]
    fields["cameras"] = []
    for camera in totals["cameras"]:
        mounting = camera.pop("mounting")
        fields["cameras"].append(camera | (mounting or {}))
    if "nozzles" in totals:
        fields["headlands"] = health.headlands
        fields["nozzles"] = list(map(_nozzle_fields, totals["nozzles"], health.cells))
    return fields


def _nozzle_fields(totals: Fields, cells: Cells) -> Fields:
    """A reason without metres is left out, which halves the record."""
    metres = {REASON_COLUMNS[reason]: length_m for reason, length_m in totals.pop("metres").items() if length_m}
    known = {name: value for name, value in totals.items() if value is not None}
    letters = "".join(CELL_LETTERS[reason] for reason in cells.reasons)
    return known | metres | {"first_cell": cells.first, "cells": letters}


def nozzles_from(health: Fields) -> list[Fields]:
    """As the commands print them. Empty for a run that did not spray, or a log from before they were kept."""
    return [
        {
            "nozzle": nozzle["nozzle"],
            "metres": {reason: nozzle.get(column, 0) for reason, column in REASON_COLUMNS.items()},
            "planned_m": nozzle["planned_m"],
            "open_s": nozzle.get("open_s"),
            "litres": nozzle.get("litres"),
        }
        for nozzle in health.get("nozzles", ())
    ]


def fruit_by_class_from(health: Fields) -> dict[str, int]:
    return {one["name"]: one["count"] for one in health.get("fruit_by_class", ())}


def cameras_from(health: Fields) -> list[Fields]:
    """Likewise."""
    cameras = []
    for logged in health.get("cameras", ()):
        mounting = {name: logged[name] for name in _MOUNTING if name in logged}
        counts = {name: value for name, value in logged.items() if name not in mounting}
        cameras.append(counts | {"mounting": mounting or None})
    return cameras


def fault_fields(fault: Fault, has_ended: bool) -> Fields:
    fields = {"kind": fault.kind.value, "message": "" if has_ended else fault.line, "shuts_valves": fault.shuts_valves}
    return fields if fault.camera is None else fields | {"camera": fault.camera}


def rig_without_secrets(rig: Rig) -> str:
    """Cameras take passwords before the host, in the path and in the query, so only the kind of source is kept."""
    for number, camera in enumerate(rig.cameras):
        kind = re.match(r"gst:|[a-z]+://", camera.source)
        if kind:
            rig = rig.with_camera(number, camera.model_copy(update={"source": kind[0]}))
    return rig.model_dump_json(by_alias=True)


def fruit_fields(fruit: CountedFruit, class_name: str, camera: int) -> Fields:
    place = {name: value if name == "measured" else round(value, 3) for name, value in asdict(fruit.position).items()}
    return place | {"camera": camera, "id": fruit.id, "class": class_name}


def stamp(time_ns: int) -> Fields:
    return dict(zip(("sec", "nsec"), divmod(time_ns, 10**9), strict=True))


def gps_fields(latitude_deg: float, longitude_deg: float, time_ns: int) -> Fields:
    return {
        "timestamp": stamp(time_ns),
        "frame_id": "gps",
        "latitude": latitude_deg,
        "longitude": longitude_deg,
        "altitude": 0,
        "position_covariance": [0] * 9,
        "position_covariance_type": 0,  # unknown
    }


def image_fields(picture: Array, kind: str, frame: int, time_ns: int, quality: int = 75) -> Fields:
    content = cv2.imencode(f".{kind}", picture, (cv2.IMWRITE_JPEG_QUALITY, quality) if kind == "jpeg" else ())[1]
    return {
        "timestamp": stamp(time_ns),
        "frame_id": str(frame),
        "format": kind,
        "data": base64.b64encode(content.data).decode(),
    }


def image_from(data: str) -> Array:
    return np.asarray(cv2.imdecode(np.frombuffer(base64.b64decode(data), np.uint8), cv2.IMREAD_UNCHANGED))
