"""Log format 1: what each topic's JSON holds, and how a frame's sighting comes back from it exactly."""

import base64
import re
from dataclasses import asdict
from typing import Any

import cv2
import numpy as np

from edge.arrays import Array
from edge.loop.perception import Sighting
from edge.rig.settings import Rig
from edge.spray.canopy import Strip
from edge.tracking.track import Position
from edge.vision.segmentation import Fruit
from firmware_bridge.session import SprayPlan
from firmware_bridge.travel import Travel

LOG_FORMAT_VERSION = 1
SEGMENT_NAME = re.compile(r"run-\d{6,}-[0-9a-f]{6}/\d{6,}\.(results|pictures)\.mcap")
FRAME, FRUIT, HEALTH, FAULT, GPS, PICTURE, MASK = "/frame", "/fruit", "/health", "/fault", "/gps", "/picture", "/mask"
Fields = dict[str, Any]


def _schema(**types: Any) -> Fields:
    return {
        "type": "object",
        "properties": {name: {"type": kind} if isinstance(kind, str) else kind for name, kind in types.items()},
    }


def _numbers(*names: str) -> Fields:
    return dict.fromkeys(names, "number")


_LIST = {"type": "array", "items": {"type": "number"}}
_TABLE = {"type": "array", "items": _LIST}
_BYTES = {"type": "string", "contentEncoding": "base64"}
_TIME = _schema(sec="integer", nsec="integer")
_IMAGE = "foxglove.CompressedImage", _schema(timestamp=_TIME, frame_id="string", data=_BYTES, format="string")
_TOTALS = _numbers(
    "fruit_counted", "frames_dropped", "travelled_m", "planned_m", "sprayed_m", "missed_m", "share_saved"
)
_CONTROLLER = _numbers("odometer_mm", "speed_mm_s", "spraying", "shut", "notices", "damaged", "lost", "refused")
SCHEMAS = {
    FRAME: (
        "orchard.Frame",
        _schema(
            **_numbers("n", "work_us"),
            **dict.fromkeys(("size", "travel", "cover", "shift", "strip"), _LIST),
            fault="string",
            fruit=_TABLE,
            bands=_TABLE,
            plan=_TABLE,
        ),
    ),
    FRUIT: (
        "orchard.Fruit",
        _schema(**_numbers("along_m", "height_m", "range_m", "width_m", "tall_m"), measured="boolean"),
    ),
    HEALTH: ("orchard.Health", _schema(**_TOTALS, **_CONTROLLER, **_numbers("temperature_c", "records_lost"))),
    FAULT: ("orchard.Fault", _schema(kind="string", message="string")),
    GPS: (
        "foxglove.LocationFix",
        _schema(timestamp=_TIME, frame_id="string", **_numbers("latitude", "longitude", "altitude")),
    ),
    PICTURE: _IMAGE,
    MASK: _IMAGE,
}


def health_fields(summary: Fields) -> Fields:
    return {name: summary[name] for name in (*_TOTALS, *_CONTROLLER) if name in summary}


def rig_without_secrets(rig: Rig) -> str:
    """Cameras take passwords before the host, in the path and in the query, so only the kind of source is kept."""
    kind = re.match(r"gst:|[a-z]+://", rig.camera.source)
    camera = rig.camera.model_copy(update={"source": kind[0] if kind else rig.camera.source})
    return rig.model_copy(update={"camera": camera}).model_dump_json()


def plan_rows(plan: SprayPlan | None) -> list[list[int]] | None:
    """Nozzle, start and end in odometer millimetres, and dose in 256ths: all that reaches the controller."""
    if plan is None:
        return None
    return [[s.nozzle, round(s.start_m * 1000), round(s.end_m * 1000), round(s.dose * 256)] for s in plan.stripes]


def frame_fields(sighting: Sighting, ids: list[int], plan: SprayPlan | None, work_ns: int) -> Fields:
    strip, travel = sighting.strip, sighting.travel
    fields = {
        "n": sighting.frame,
        "size": sighting.size,
        "work_us": round(work_ns, -4) // 1000,
        "cover": sighting.coverage,
        "fault": sighting.fault,
        "shift": sighting.shift,
        "travel": travel and (travel.stretch, travel.odometer_m, travel.speed_m_s),
        "fruit": [
            (track, *f.box, f.area, round(f.confidence * 100)) for track, f in zip(ids, sighting.fruit, strict=True)
        ],
        "strip": strip and (strip.start_m, strip.end_m, strip.first_column_m, strip.column_m),
        "bands": strip and strip.cover.T.tolist(),
        "plan": plan_rows(plan),
    }
    return {name: value for name, value in fields.items() if value is not None}


def sighting_from(fields: Fields, exposed_at_ns: int) -> Sighting:
    fruit = tuple(
        Fruit.from_box((x0, y0, x1, y1), area, percent / 100) for _, x0, y0, x1, y1, area, percent in fields["fruit"]
    )
    strip = None
    if "strip" in fields:
        start_m, end_m, first_column_m, column_m = fields["strip"]
        strip = Strip(start_m, end_m, first_column_m, column_m, np.array(fields["bands"], np.uint8).T)
    travel = Travel(*fields["travel"]) if "travel" in fields else None
    shift = tuple(fields["shift"]) if "shift" in fields else None
    return Sighting(
        fields["n"],
        exposed_at_ns,
        tuple(fields["size"]),
        travel,
        tuple(fields["cover"]),
        fields.get("fault"),
        fruit,
        shift,
        strip,
    )


def fruit_fields(position: Position) -> Fields:
    return {name: round(value, 3) if isinstance(value, float) else value for name, value in asdict(position).items()}


def stamp(time_ns: int) -> Fields:
    return dict(zip(("sec", "nsec"), divmod(time_ns, 10**9), strict=True))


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
