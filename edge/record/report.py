"""Runs as one page that needs no other file."""

import json
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

from edge.atomic import replacing
from edge.maps import svg_map
from edge.record.applications import Machine
from edge.record.attention import Concern
from edge.record.pages import rendered
from edge.record.pictures import ShownPicture, chosen_pictures
from edge.record.reasons import LOOKS, Look
from edge.record.rows import local_time
from edge.record.strips import DrawnRow, DrawnRun, anchor_of, drawn_run
from edge.record.summary import LoggedRun, ReadRun, all_applications, days_of
from edge.vision.classes import OTHER
from edge.vision.overlay import CLASS_COLOURS

_PAGE_BYTES = 18_000_000
_LEAST_PICTURE_BYTES = 2_000_000
_MOST_DRAWN_M = 300_000
_MOST_DRAWN_ROWS = 2000
_MOST_DRAWN_RUNS = 200


@dataclass
class _Section:
    """The rows of one machine in one block on one day."""

    day: date
    machine: Machine
    block: str
    rows: list[tuple[int, DrawnRow]] = field(default_factory=list)
    """Each with the place of its run."""

    @property
    def map(self) -> str | None:
        shapes = [shape for _, row in self.rows for shape in row.shapes]
        shapes.sort(key=lambda shape: bool(shape.title))  # dry ground on top
        labels = [row.label for _, row in self.rows if row.label]
        return svg_map(shapes, labels) if shapes else None


class Report:
    """Give it the runs, the oldest first. Only the newest keep their drawings, so that a season's page stays small."""

    def __init__(self) -> None:
        self.runs: list[LoggedRun] = []
        self._drawn: deque[DrawnRun] = deque(maxlen=_MOST_DRAWN_RUNS)

    def add_all(self, reads: Iterable[ReadRun]) -> None:
        for read in reads:
            self.runs.append(read.logged)
            self._drawn.append(drawn_run(read))
            while len(self._drawn) > 1 and self._has_too_many_drawings():
                self._drawn.popleft()

    def write(self, path: Path, concerns: Sequence[Concern], picture_rows: Collection[int] = ()) -> None:
        """With `picture_rows`, only rows of those numbers get pictures."""
        drawn = list(self._drawn)
        body = rendered(
            "report.html",
            concerns=concerns,
            anchor_of=anchor_of,
            anchors={row.anchor for run in drawn for row in run.rows},
            days=days_of(self.runs),
            applications=all_applications(self.runs),
            looks=self._looks_in_use(),
            sections=_sections(drawn),
            drawn=drawn,
            undrawn=self.runs[: len(self.runs) - len(drawn)],
        ).encode(errors="replace")
        pictures = chosen_pictures(drawn, max(_PAGE_BYTES - len(body), _LEAST_PICTURE_BYTES), picture_rows)
        data = {
            "looks": [{"name": look.name, "colour": look.colour, "cause": look.cause} for look in LOOKS],
            "runs": list(map(_run_data, drawn)),
        }
        with replacing(path) as draft, draft.open("wb") as file:
            file.write(body)
            file.writelines(_data_element("picture", _picture_data(shown)) for shown in pictures)
            file.write(_data_element("about", data))
            file.write(rendered("viewer.html").encode())

    def _has_too_many_drawings(self) -> bool:
        drawn_m = sum(run.logged.amounts.travelled_m for run in self._drawn)
        return drawn_m > _MOST_DRAWN_M or sum(len(run.rows) for run in self._drawn) > _MOST_DRAWN_ROWS

    def _looks_in_use(self) -> list[Look]:
        nozzles = [nozzle for run in self.runs for nozzle in run.figures.nozzles]
        names = {name for nozzle in nozzles for name, length_m in nozzle["metres"].items() if length_m}
        if any(run.losses() or (run.rows and not run.figures.nozzles) for run in self.runs):
            names |= {"sprayed", "not seen", "not logged"}
        return [look for look in LOOKS if look.name in names]


def _data_element(kind: str, data: dict[str, Any]) -> bytes:
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return f'<script type="application/json" data-kind="{kind}">{text}</script>\n'.encode()


def _sections(drawn: Sequence[DrawnRun]) -> list[_Section]:
    """The newest first."""
    sections: dict[tuple[date, Machine, str], _Section] = {}
    for number, run in enumerate(drawn):
        for one in run.rows:
            key = one.row.started.date(), run.logged.machine, one.row.job.block
            sections.setdefault(key, _Section(*key)).rows.append((number, one))
    return list(reversed(sections.values()))


def _run_data(drawn: DrawnRun) -> dict[str, Any]:
    run = drawn.logged.run
    cameras = []
    for number, camera in enumerate(run.rig.cameras if run.about else ()):
        classes = [
            {"id": one.id, "name": one.name, "rgb": CLASS_COLOURS[one.id, ::-1].tolist()}
            for one in run.class_table(number)
            if one.id != OTHER
        ]
        cameras.append({"name": camera.name, "classes": classes})
    return {"lanes": list(map(asdict, drawn.lanes)), "cameras": cameras}


def _picture_data(shown: ShownPicture) -> dict[str, Any]:
    picture = shown.picture
    return {
        "run": shown.run,
        "camera": picture.camera,
        "at_m": round(shown.at_m, 1),
        "time": f"{local_time(picture.time_ns):%H:%M:%S}",
        "photo": f"data:image/jpeg;base64,{picture.jpeg}",
        "mask": f"data:image/png;base64,{picture.mask_png}",
    }
