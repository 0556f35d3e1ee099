"""Writes a mask and an overlay for each picture, and one list of fruit."""

import csv
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from edge.arrays import Image
from edge.atomic import replacing
from edge.batch.jobs import Job
from edge.cameras.files import is_video, read_video
from edge.cameras.photos import read_photo, write_picture
from edge.errors import OrchardError
from edge.vision.model import Model
from edge.vision.overlay import overlay
from edge.vision.segmentation import Segmentation

_COLUMNS = ("image", "x0", "y0", "x1", "y1", "centre_x", "centre_y", "area", "confidence", "frame", "mask")


def path_cell(name: str) -> str:
    """A spreadsheet would run a cell that starts like a formula. With ./ in front it is text, and the same path."""
    return f"./{name}" if name.lstrip(" ")[:1] in tuple("=+-@\t\r\n") else name


def _results(job: Job, model: Model) -> Iterator[tuple[int | None, Image, Segmentation]]:
    if is_video(job.path):
        stream = model.stream()
        for number, (frame, _) in enumerate(read_video(job.path)):
            yield number, frame, stream.segment(frame)
    else:
        frame = read_photo(job.path)
        yield None, frame, model.segment(frame)


def segment_files(
    jobs: Iterable[Job], model: Model, out: Path, overlays: bool, on_problem: Callable[[OrchardError], None]
) -> dict[str, int]:
    counts = {"masks": 0, "fruit": 0}
    with replacing(out / "fruit.csv") as draft, draft.open("w", newline="", encoding="utf-8", errors="replace") as file:
        table = csv.writer(file)
        table.writerow(_COLUMNS)
        for job in jobs:
            try:
                for number, frame, result in _results(job, model):
                    stem = job.stem if number is None else f"{job.stem}_{number:06}"
                    write_picture(out / f"{stem}.png", result.labels)
                    if overlays:
                        write_picture(out / "overlays" / f"{stem}.jpg", overlay(frame, result))
                    image, mask = path_cell(job.label), path_cell(f"{stem}.png")
                    table.writerows(
                        (image, *fruit.box, *fruit.centre, fruit.area, f"{fruit.confidence:.3f}", number, mask)
                        for fruit in result.fruit
                    )
                    counts["masks"] += 1
                    counts["fruit"] += len(result.fruit)
            except OrchardError as problem:
                on_problem(problem)
    return counts
