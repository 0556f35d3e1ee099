from pathlib import Path

import click
from tqdm import tqdm

import edge
from calibration.baselines import BASELINES
from calibration.cli.labels import print_understood, split_option
from calibration.evaluation import evaluate as figures_for
from calibration.labels.folder import LabelledFolder
from calibration.labels.splits import Split
from edge.cli.output import EXISTING_PATH, Problems, class_option, json_option, model_option, print_table, report


@click.command()
@click.argument("folder", type=EXISTING_PATH)
@model_option
@click.option("--baselines", is_flag=True, help="Also score the apple paper's three R-B methods.")
@click.option(
    "--overlap", type=click.FloatRange(0, 1, min_open=True), default=0.5, help="The IoU that matches two boxes."
)
@split_option("test")
@class_option
@json_option
def evaluate(
    folder: Path, model: str, baselines: bool, overlap: float, split: Split, classes: tuple[str, ...], as_json: bool
) -> None:
    """Score a model on FOLDER's photos against their labels. FOLDER may be a labelling tool's zip file."""
    problems = Problems()
    scored = edge.load(model)
    models = {model: scored, **(BASELINES if baselines else {})}
    mappings = (*scored.name_mappings, *classes)  # the last one for a name counts
    photos = LabelledFolder(
        folder, problems, mappings, scored.decoded_pixels, class_table=scored.class_table, split=split
    )
    print_understood(photos, as_json)
    figures = figures_for(models, tqdm(photos, unit="photo", disable=None), overlap, photos.class_table)
    if as_json:
        own = figures.pop(model)
        report(
            {
                "model": model,
                "photos": len(photos) - problems.count,
                **own,
                **({"baselines": figures} if figures else {}),
            },
            True,
        )
    else:
        print_table({name: {key: column.get(name) for key, column in figures.items()} for name in figures[model]})
    problems.exit_if_any()
