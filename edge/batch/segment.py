"""Hands the files out to the workers, and puts the tables together from their receipts."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from pathlib import Path

from edge.atomic import remove_drafts, replacing
from edge.batch.class_list import write_class_list
from edge.batch.datasets import refuse_foreign_labels, write_coco, write_yolo_indexes
from edge.batch.jobs import Job, frame_stem
from edge.batch.pools import Pool
from edge.batch.receipts import RECEIPT_FOLDER, Receipt, read_receipt
from edge.batch.tables import columns_for
from edge.batch.worker import Order, Outcome, model_for, segment_some
from edge.csv_tables import csv_text
from edge.media.files import is_video

_MOST_A_TASK = 16  # photos; it spreads the cost of a task, and still lets progress show
_RECOUNT_S = 2.0


def _next_task(jobs: Sequence[Job], first: int, slots: int) -> Sequence[Job]:
    """Tasks shrink towards the end, so that all workers finish together. A video is a task of its own."""
    jobs_left = len(jobs) - first
    count = min(max(jobs_left // (4 * slots), 1), _MOST_A_TASK)
    task = jobs[first : first + count]
    if any(is_video(job.path) for job in task):
        return task[:1]
    return task


def _outcomes(jobs: Sequence[Job], order: Order, pool: Pool) -> Iterator[tuple[int, Outcome]]:
    """With each job's index, as they finish."""
    running: dict[Future[list[Outcome]], int] = {}  # to the index of the task's first job
    submitted = 0
    slots = pool.slots()
    counted_at = time.monotonic()
    while submitted < len(jobs) or running:
        while submitted < len(jobs) and len(running) < 2 * slots:
            task = _next_task(jobs, submitted, slots)
            future = pool.executor.submit(segment_some, task, order)
            running[future] = submitted
            submitted += len(task)
        for future in wait(running, _RECOUNT_S, FIRST_COMPLETED).done:
            first = running.pop(future)
            yield from enumerate(future.result(), first)
        if time.monotonic() - counted_at > _RECOUNT_S:  # a cluster's workers come and go
            slots = pool.slots()
            counted_at = time.monotonic()


def _write_tables(out: Path, tables: Mapping[str, Sequence[str]], receipts: Iterable[Receipt]) -> dict[str, int]:
    """`tables` has each one's columns. Returns each one's number of rows."""
    row_counts = dict.fromkeys(tables, 0)
    files = {}
    with ExitStack() as stack:
        for name, columns in tables.items():
            draft = stack.enter_context(replacing(out / f"{name}.csv"))
            files[name] = stack.enter_context(draft.open("wb"))
            files[name].write(csv_text([columns]).encode())
        for receipt in receipts:
            for name, (count, text) in receipt.tables.items():
                row_counts[name] += count
                files[name].write(text.encode(errors="replace"))
    return row_counts


def segment_files(
    jobs: Sequence[Job], order: Order, pool: Pool, on_outcome: Callable[[Outcome], None]
) -> dict[str, int]:
    model = model_for(order)
    classes = [one for one in model.class_table if one.id in model.classes]
    refuse_foreign_labels(order.out, order.labels)
    write_class_list(order.out, model.class_table)
    if "yolo" in order.labels:
        write_yolo_indexes(order.out, classes, order.source)
    mask_counts = [0] * len(jobs)
    done_before = 0
    for index, outcome in _outcomes(jobs, order, pool):
        mask_counts[index] = outcome.masks
        done_before += outcome.done_before
        on_outcome(outcome)

    def receipts() -> Iterator[Receipt]:
        for job, count in zip(jobs, mask_counts, strict=True):
            for number in range(count):
                stem = frame_stem(job.stem, number) if is_video(job.path) else job.stem
                yield read_receipt(order.out, stem)

    row_counts = _write_tables(order.out, columns_for(model), receipts())
    if "coco" in order.labels:
        write_coco(order.out, receipts, classes, order.source)
    for folder in ("", RECEIPT_FOLDER, "overlays", "labels", "images", "annotations"):  # of workers that were killed
        remove_drafts(order.out / folder)
    return {"masks": sum(mask_counts), **row_counts, "done_before": done_before}
