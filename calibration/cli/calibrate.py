from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from calibration.forest.comparison import compare_classifiers
from calibration.forest.fit import MAX_PHOTOS, training_photos
from calibration.forest.fit import calibrate as calibrate_forest
from calibration.forest.pixel_recipe import PixelRecipe
from calibration.forest.selection import PAPER_FEATURES, select_features
from calibration.labels import LabelledFolder
from edge.atomic import write_atomically
from edge.cli.output import EXISTING_FOLDER, FILE, json_option, print_table, report, say
from edge.errors import OrchardError
from edge.vision.classes import CLASS_NAMES


@click.group()
def calibrate() -> None:
    """Make a model from your own photos."""


@calibrate.command()
@click.argument("folder", type=EXISTING_FOLDER)
@click.option("--out", required=True, type=FILE, help="The .onnx file to write.")
@click.option(
    "--features",
    type=click.Choice(["paper", "select"]),
    default="select",
    help="The paper's four, or its selection run on your pixels.",
)
@click.option("--pca", type=click.IntRange(1), help="Reduce the paper's features to this many components.")
@click.option("--balanced-pixels", type=click.IntRange(20), help="Learn from only this many pixels, as the paper does.")
@click.option("--compare", is_flag=True, help="Also print the paper's table of ten classifiers.")
@click.option("--credit", help="The photos' source and terms, to be kept in the model.")
@json_option
def fit(
    folder: Path,
    out: Path,
    features: str,
    pca: int | None,
    balanced_pixels: int | None,
    compare: bool,
    credit: str | None,
    as_json: bool,
) -> None:
    """Train a Random Forest on FOLDER/images and FOLDER/masks. Masks may be whole, or strokes on 255."""
    if out.suffix.lower() != ".onnx":
        raise OrchardError(f"a model's name must end in .onnx, and {out} does not")
    labelled = LabelledFolder(folder)
    if len(labelled) > MAX_PHOTOS:
        raise OrchardError(f"{folder} has {len(labelled)} labelled photos; keep to the limit of {MAX_PHOTOS}")
    for path in labelled.without_mask:
        say(f"{path} has no mask, so it is left out.")
    photos = training_photos(tqdm(labelled, desc="reading", unit="photo", disable=None, leave=False))

    tables: dict[str, Any] = {}
    chosen = PAPER_FEATURES
    if features == "select":
        verdicts = select_features(photos)
        chosen = {verdict.name: verdict.glcm for verdict in verdicts if not verdict.dropped_because}
        tables["selection"] = {verdict.name: verdict.row() for verdict in verdicts}
    recipe = PixelRecipe(photos, chosen, pca, balanced_pixels)
    if compare:
        tables["comparison"] = compare_classifiers(recipe, len(photos), balanced_pixels)
    provenance = {"recipe": features, "data": credit or folder.resolve().name, "labels": "masks"}
    result = calibrate_forest(recipe, photos, provenance)
    write_atomically(out, result.content, durable=True)

    summary = {
        "model": str(out),
        "photos": len(photos),
        "classes": [CLASS_NAMES[class_id] for class_id in result.model.classes],
        "features": list(chosen),
        "threshold": result.threshold,
        "held_out_iou": result.held_out_iou,
    }
    for table in () if as_json else tables.values():
        print_table(table)
        click.echo()
    report(summary | tables if as_json else summary, as_json)
