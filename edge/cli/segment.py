import os
from pathlib import Path

import click
from tqdm import tqdm

from edge.atomic import alone_in
from edge.batch.jobs import plan_jobs
from edge.batch.pools import cluster_pool, local_pool
from edge.batch.segment import segment_files
from edge.batch.tables import Lens
from edge.batch.worker import Order, Outcome, model_for
from edge.cli.output import ANY_PATH, FOLDER, Problems, json_option, model_option, report
from edge.cli.start_up import prepare_for_frames
from edge.errors import OrchardError


@click.command()
@click.argument("inputs", nargs=-1, required=True, type=ANY_PATH)
@click.option("--out", required=True, type=FOLDER, help="The folder for masks, fruit.csv and overlays.")
@model_option
@click.option("--overlays/--no-overlays", default=True, help="Also draw each result on its picture.")
@click.option("--distance", type=click.FloatRange(0.1, 1000), help="Metres to the trees, for sizes in metres.")
@click.option("--field-of-view", type=click.FloatRange(1, 170), help="Degrees across the upright photo's width.")
@click.option(
    "--labels", multiple=True, type=click.Choice(["coco", "yolo"]), help="Also make --out a data set in this format."
)
@click.option("--workers", type=click.IntRange(1, 1024), help="[default: one for each core]")
@click.option("--scheduler", metavar="ADDRESS", help="Work on this Dask cluster, which must see the same folders.")
@json_option
def segment(
    inputs: tuple[Path, ...],
    out: Path,
    model: str,
    overlays: bool,
    distance: float | None,
    field_of_view: float | None,
    labels: tuple[str, ...],
    workers: int | None,
    scheduler: str | None,
    as_json: bool,
) -> None:
    """Segment photos, folders and videos. Run again, it does only what is new or unfinished."""
    if (distance is None) != (field_of_view is None):
        raise OrchardError("sizes in metres need both --distance and --field-of-view")
    lens = Lens(distance, field_of_view) if distance and field_of_view else None
    prepare_for_frames()
    problems = Problems()
    if jobs := plan_jobs(inputs, out, problems):
        order = Order.of(out, model, overlays, lens, labels)
        out.mkdir(parents=True, exist_ok=True)
        workers = min(workers or len(os.sched_getaffinity(0)), len(jobs))
        with (
            alone_in(out, f"another `orchard segment` is writing to {out}; wait for it, or choose another --out"),
            cluster_pool(order, scheduler, jobs[0].path)
            if scheduler
            else local_pool(model_for(order), workers) as pool,
            tqdm(total=len(jobs), unit="file", disable=None) as progress,
        ):

            def note(outcome: Outcome) -> None:
                progress.update()
                if outcome.problem:
                    problems(OrchardError(outcome.problem))

            counts = segment_files(jobs, order, pool, note)
        report({**counts, "failed": problems.count, "out": str(out)}, as_json)
    problems.exit_if_any()
