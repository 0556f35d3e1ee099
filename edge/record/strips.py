"""What the report draws of a run: a strip for each row, and its part of the map."""

import base64
import io
from dataclasses import dataclass

import numpy as np
from PIL import Image as Pillow
from PIL import ImageColor

from edge.arrays import Array
from edge.maps import Label, Shape
from edge.record.reasons import LOOKS
from edge.record.rows import Row
from edge.record.summary import LoggedRun, ReadRun
from edge.record.track import row_label, row_shapes
from edge.rig.settings import Rig

_PALETTE = [channel for look in LOOKS for channel in ImageColor.getrgb(look.colour)]
_WIDEST_PX = 16_000  # that every browser shows
_BARS = 80


@dataclass(frozen=True)
class Lane:
    """One nozzle's line in a strip."""

    nozzle: int
    """From 1."""
    camera: int
    side: str
    offset_m: float
    bottom_m: float
    top_m: float


@dataclass(frozen=True)
class DrawnRow:
    row: Row
    anchor: str
    png: str | None
    """In base64, with a pixel for each lane and cell. None for a log without nozzles."""
    shapes: list[Shape]
    label: Label | None


@dataclass(frozen=True)
class DrawnRun:
    logged: LoggedRun
    lanes: list[Lane]
    rows: list[DrawnRow]
    fruit_bars: list[float]
    """The fruit counted in equal parts of the run's time."""
    times_ns: Array
    travelled_m: Array
    """By sample, to place pictures."""


def anchor_of(row: Row) -> str:
    return f"row-{row.number}-{row.started.timestamp():.0f}"


def drawn_run(read: ReadRun) -> DrawnRun:
    logged, timeline = read.logged, read.timeline
    lanes = _lanes(logged.run.rig) if logged.rows else []
    lane_nozzles = [lane.nozzle - 1 for lane in lanes]
    anchors = list(map(anchor_of, logged.rows))
    shapes = row_shapes(timeline, logged.rows, [f"#{anchor}" for anchor in anchors])
    rows = []
    for row, anchor, own_shapes in zip(logged.rows, anchors, shapes, strict=True):
        cells = timeline.cells[:, row.cells]
        png = _png(cells[lane_nozzles]) if cells.size else None
        rows.append(DrawnRow(row, anchor, png, own_shapes, row_label(timeline, row)))
    since_s = (timeline.times_ns - timeline.times_ns[0]) / 1e9
    edges_s = np.linspace(0, since_s[-1], min(_BARS, timeline.last) + 1)
    fruit_bars = np.diff(np.interp(edges_s, since_s, timeline.fruit_counted)).clip(0).tolist()
    return DrawnRun(logged, lanes, rows, fruit_bars, timeline.times_ns, timeline.travelled_m.copy())


def _lanes(rig: Rig) -> list[Lane]:
    """The left side first, and on each side the highest first."""
    lanes = []
    for number, nozzle in enumerate(rig.nozzle, 1):
        camera = rig.camera_number(nozzle.camera)
        lanes.append(Lane(number, camera, rig.cameras[camera].side, nozzle.offset_m, nozzle.bottom_m, nozzle.top_m))
    return sorted(lanes, key=lambda lane: (lane.side, -lane.top_m))


def _png(reasons: Array) -> str:
    every = 1 + (reasons.shape[1] - 1) // _WIDEST_PX
    picture = Pillow.fromarray(np.ascontiguousarray(reasons[:, ::every]))
    picture.putpalette(_PALETTE)
    file = io.BytesIO()
    picture.save(file, "png")
    return base64.b64encode(file.getvalue()).decode()
