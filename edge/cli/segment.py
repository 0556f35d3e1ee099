from pathlib import Path

import click
from tqdm import tqdm

import edge
from edge.batch.jobs import plan_jobs
from edge.batch.segment import segment_files
from edge.batch.tables import Lens
from edge.cli.output import ANY_PATH, FOLDER, Problems, json_option, model_option, report
from edge.errors import OrchardError


@click.command()
@click.argument("inputs", nargs=-1, required=True, type=ANY_PATH)
@click.option("--out", required=True, type=FOLDER, help="The folder for masks, fruit.csv and overlays.")
@model_option
@click.option("--overlays/--no-overlays", default=True, help="Also draw each result on its picture.")
@click.option("--distance", type=click.FloatRange(0.1, 1000), help="Metres to the trees, for sizes in metres.")
@click.option("--field-of-view", type=click.FloatRange(1, 170), help="Degrees across the upright photo's width.")
@json_option
def segment(
    inputs: tuple[Path, ...],
    out: Path,
    model: str,
    overlays: bool,
    distance: float | None,
    field_of_view: float | None,
    as_json: bool,
) -> None:
    """Segment photos, folders and videos."""
    if (distance is None) != (field_of_view is None):
        raise OrchardError("sizes in metres need both --distance and --field-of-view")
    lens = Lens(distance, field_of_view) if distance and field_of_view else None
    problems = Problems()
    if jobs := plan_jobs(inputs, out, problems):
        counts = segment_files(tqdm(jobs, unit="file", disable=None), edge.load(model), out, overlays, lens, problems)
        report({**counts, "failed": problems.count, "out": str(out)}, as_json)
    problems.exit_if_any()
