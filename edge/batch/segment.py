"""Writes a mask and an overlay for each picture, and the tables of fruit and trees."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from edge.arrays import Image
from edge.batch.jobs import Job
from edge.batch.tables import FRUIT_COLUMNS, TREE_COLUMNS, Lens, Row, fruit_cells, tree_cells
from edge.cameras.files import is_video, read_video
from edge.cameras.photos import read_reduced, write_picture
from edge.csv_tables import csv_table, path_cell
from edge.errors import OrchardError
from edge.vision.model import Model
from edge.vision.overlay import overlay
from edge.vision.segmentation import Segmentation
from edge.vision.tree.model import TreeModel


def _results(job: Job, model: Model) -> Iterator[tuple[int | None, Image, Segmentation]]:
    if is_video(job.path):
        stream = model.stream()
        for number, (frame, _) in enumerate(read_video(job.path)):
            yield number, frame, stream.segment(frame)
    else:
        frame, size = read_reduced(job.path, 4 * model.working_pixels)
        yield None, frame, replace(model.segment(frame), size=size)


def segment_files(
    jobs: Iterable[Job],
    model: Model,
    out: Path,
    overlays: bool,
    lens: Lens | None,
    on_problem: Callable[[OrchardError], None],
) -> dict[str, int]:
    kinds: dict[str, tuple[Iterable[str], Callable[[Segmentation], list[Row]]]] = {
        "fruit": (FRUIT_COLUMNS, fruit_cells)
    }
    if isinstance(model, TreeModel):
        kinds["trees"] = TREE_COLUMNS, lambda result: tree_cells(result, lens)
    counts = dict.fromkeys(["masks", *kinds], 0)
    with ExitStack() as stack:
        tables = {
            kind: stack.enter_context(csv_table(out / f"{kind}.csv", columns)) for kind, (columns, _) in kinds.items()
        }
        for job in jobs:
            try:
                for number, frame, result in _results(job, model):
                    stem = job.stem if number is None else f"{job.stem}_{number:06}"
                    write_picture(out / f"{stem}.png", result.labels)
                    if overlays:
                        write_picture(out / "overlays" / f"{stem}.jpg", overlay(frame, result))
                    counts["masks"] += 1
                    for kind, (_, cells) in kinds.items():
                        rows = [(path_cell(job.label), *own, number, path_cell(f"{stem}.png")) for own in cells(result)]
                        tables[kind].writerows(rows)
                        counts[kind] += len(rows)
            except OrchardError as problem:
                on_problem(problem)
    return counts
