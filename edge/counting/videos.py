"""Counts several videos side by side."""

import multiprocessing
import operator
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile

from edge.batch.pools import local_pool
from edge.batch.worker import loaded_model
from edge.counting.clocks import TrackOffset
from edge.counting.following import follow_video
from edge.counting.marked_video import SightingFile, write_marked_video
from edge.counting.rows import Filming, Row, rows_of
from edge.errors import OrchardError
from edge.vision.segmentation import Fruit

_PROGRESS_PERIOD_S = 0.25
_PROGRESS_STEP = 0.01


@dataclass(frozen=True)
class VideoJob:
    path: Path
    label: str
    model: str
    filming: Filming
    track_offset: TrackOffset | None = None
    marked_path: Path | None = None
    """Where the video with the ids goes, if it is wanted."""


@dataclass(frozen=True)
class VideoCount:
    label: str
    rows: list[Row]
    track_offset: TrackOffset | None
    problem: str | None


def count_video(job: VideoJob, on_progress: Callable[[float], object] = lambda share: None) -> VideoCount:
    model = loaded_model(job.model)
    with TemporaryFile() as spool:
        sightings = SightingFile(spool)
        told_share = 0.0

        def on_look(time_s: float, stated_s: float, track_ids: Sequence[int], fruit: Sequence[Fruit]) -> None:
            nonlocal told_share
            if job.marked_path:
                sightings.add(time_s, track_ids, [one.box for one in fruit])
            if stated_s and told_share + _PROGRESS_STEP <= time_s / stated_s < 1:
                told_share = time_s / stated_s
                on_progress(told_share)

        try:
            walk = follow_video(job.path, model, job.filming.field_of_view_deg, on_look)
        except OrchardError as problem:
            return VideoCount(job.label, [], job.track_offset, str(problem))
        offset_s = job.track_offset.seconds if job.track_offset else 0
        rows = rows_of(walk, job.filming, model.class_table.names, offset_s)
        if job.marked_path:
            ids = {fruit.track_id: fruit.id for row in rows for fruit in row.fruit}
            write_marked_video(job.path, sightings, ids, job.marked_path)
    on_progress(1)
    return VideoCount(job.label, rows, job.track_offset, walk.problem)


def count_videos(jobs: Sequence[VideoJob], workers: int, on_progress: Callable[[float], object]) -> list[VideoCount]:
    """`on_progress` is told how many videos are done, with their fractions."""
    loaded_model.cache_clear()
    model = loaded_model(jobs[0].model)
    workers = min(workers, len(jobs))
    if workers == 1 or model.provider != "CPU":
        counts: list[VideoCount] = []
        for job in jobs:
            counts.append(count_video(job, lambda share: on_progress(len(counts) + share)))
        return counts
    with multiprocessing.get_context("fork").Manager() as manager, local_pool(model, workers) as pool:
        shares = manager.list([0.0] * len(jobs))
        futures = [
            pool.executor.submit(count_video, job, partial(operator.setitem, shares, number))
            for number, job in enumerate(jobs)
        ]
        while wait(futures, _PROGRESS_PERIOD_S).not_done:
            on_progress(sum(shares[:]))
        return [future.result() for future in futures]
