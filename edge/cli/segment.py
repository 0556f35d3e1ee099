from pathlib import Path

import click
from tqdm import tqdm

import edge
from edge.batch.jobs import plan_jobs
from edge.batch.segment import segment_files
from edge.cli.output import ANY_PATH, FOLDER, Problems, json_option, model_option, report


@click.command()
@click.argument("inputs", nargs=-1, required=True, type=ANY_PATH)
@click.option("--out", required=True, type=FOLDER, help="The folder for masks, fruit.csv and overlays.")
@model_option
@click.option("--overlays/--no-overlays", default=True, help="Also draw each result on its picture.")
@json_option
def segment(inputs: tuple[Path, ...], out: Path, model: str, overlays: bool, as_json: bool) -> None:
    """Segment photos, folders and videos."""
    problems = Problems()
    if jobs := plan_jobs(inputs, out, problems):
        counts = segment_files(tqdm(jobs, unit="file", disable=None), edge.load(model), out, overlays, problems)
        report({**counts, "failed": problems.count, "out": str(out)}, as_json)
    problems.exit_if_any()
