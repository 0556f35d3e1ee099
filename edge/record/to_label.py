"""The frames that the robot kept for labelling, as a folder for the field page and `calibrate fit`."""

import base64
import heapq
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import numpy as np
from PIL import Image as Pillow
from PIL.PngImagePlugin import PngInfo

from edge.atomic import replacing, write_atomically
from edge.errors import naming
from edge.logs import records
from edge.logs.reading import Run
from edge.vision.classes import BUILT_IN, MODEL_LABELLED, NAMES_FILE, ROLES_FILE, UNLABELLED, ClassTable

_MOST_OF_A_KIND = 60


@dataclass(order=True, frozen=True)
class _Frame:
    score: float
    name: str
    fields: records.Fields = field(compare=False)
    classes: ClassTable = field(compare=False)
    model: str = field(compare=False)


class ToLabel:
    """Keeps the worst of each kind, since nobody labels thousands."""

    def __init__(self) -> None:
        self._worst: dict[str, list[_Frame]] = {}

    def add(self, run: Run, fields: records.Fields) -> None:
        camera, why = fields["camera"], fields["why"]
        name = f"{why}-{run.folder.name}-camera{camera}-{fields['frame']:06}"
        model = Path(run.rig.model_of(camera)).name
        heap = self._worst.setdefault(why, [])
        heapq.heappush(heap, _Frame(fields["score"], name, fields, run.class_table(camera), model))
        if len(heap) > _MOST_OF_A_KIND:
            heapq.heappop(heap)

    def write(self, folder: Path) -> int:
        """Returns how many there are. What is in the folder stays, for it may have been corrected."""
        frames = {frame.fields["jpeg"]: frame for heap in self._worst.values() for frame in heap}.values()
        if not frames:
            return 0
        table = _write_classes(folder, [frame.classes for frame in frames])
        for frame in frames:
            photo, mask = folder / "images" / f"{frame.name}.jpg", folder / "masks" / f"{frame.name}.png"
            if not photo.exists():
                write_atomically(photo, base64.b64decode(frame.fields["jpeg"]))
            if not mask.exists():
                _write_mask(mask, frame, table)
        return len(frames)


def _write_classes(folder: Path, tables: list[ClassTable]) -> ClassTable:
    """Those that the folder has, and after them any new ones."""
    roles_file = folder / ROLES_FILE
    with naming(roles_file):
        lines = roles_file.read_text("utf-8-sig", "replace").splitlines() if roles_file.exists() else []
        table = BUILT_IN.extended(filter(str.strip, lines))
    for one in chain.from_iterable(tables):
        if table.named(one.name) is None:
            table = table.with_class(one.name, one.role)
    write_atomically(folder / NAMES_FILE, "".join(f"{name}\n" for name in table.names).encode())
    write_atomically(roles_file, "".join(f"{one.name}={one.role.value}\n" for one in table.own).encode())
    return table


def _write_mask(path: Path, frame: _Frame, table: ClassTable) -> None:
    """Each model numbers its own classes in its own way, so they go by name."""
    values = np.full(256, UNLABELLED, np.uint8)
    for one in frame.classes:
        values[one.id] = (table.named(one.name) or one).id
    notes = PngInfo()
    notes.add_text("Source", f"{MODEL_LABELLED} by {frame.model}")
    with replacing(path) as draft:
        Pillow.fromarray(values[records.image_from(frame.fields["mask_png"])]).save(draft, pnginfo=notes)
