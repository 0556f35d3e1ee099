from pathlib import Path

import click
from tqdm import tqdm

import edge
from calibration.baselines import BASELINES
from calibration.evaluation import evaluate as figures_for
from calibration.labels.folder import LabelledFolder
from edge.cli.output import EXISTING_FOLDER, Problems, class_option, json_option, model_option, print_table, report, say
from edge.vision.scaling import DECODED_PIXELS


@click.command()
@click.argument("folder", type=EXISTING_FOLDER)
@model_option
@click.option("--baselines", is_flag=True, help="Also score the apple paper's three R-B methods.")
@click.option(
    "--overlap", type=click.FloatRange(0, 1, min_open=True), default=0.5, help="The IoU that matches two boxes."
)
@class_option
@json_option
def evaluate(
    folder: Path, model: str, baselines: bool, overlap: float, classes: tuple[str, ...], as_json: bool
) -> None:
    """Score a model on FOLDER's photos against their masks, boxes, or LabelMe, COCO or YOLO labels."""
    problems = Problems()
    photos = LabelledFolder(folder, problems, classes, DECODED_PIXELS)
    for note in photos.notes:
        say(note)
    models = {model: edge.load(model), **(BASELINES if baselines else {})}
    figures = figures_for(models, tqdm(photos, unit="photo", disable=None), overlap)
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
        print_table({name: {key: column[name] for key, column in figures.items()} for name in figures[model]})
    problems.exit_if_any()
