import contextlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

import edge
from calibration.cli.labels import print_understood, split_option
from calibration.fitting.fit import Calibration, Recipe
from calibration.fitting.fit import calibrate as calibrate_model
from calibration.fitting.photos import MAX_PHOTOS, training_photos
from calibration.fitting.rival import Rival
from calibration.fitting.verdict import Verdict, judge
from calibration.labels.folder import LabelledFolder
from calibration.labels.photos import TrainingPhoto
from calibration.labels.splits import Split
from calibration.page.own_classes import class_table_of
from calibration.report import report_page
from calibration.rig.measurement import chosen_camera
from calibration.teacher import TaughtFolder
from calibration.tuning.recipe import TuningRecipe
from calibration.tuning.start import BACKBONE_CREDIT
from edge.atomic import write_atomically
from edge.cameras.settings import settings_for_model
from edge.cli.output import EXISTING_PATH, FILE, class_option, json_option, new_class_option, print_table, report, say
from edge.errors import OrchardError
from edge.rig.file import read_rig
from edge.vision.classes import ClassTable
from edge.vision.scaling import DECODED_PIXELS


@click.command()
@click.argument("folder", type=EXISTING_PATH)
@click.option("--out", required=True, type=FILE, help="The .onnx file to write. The report goes beside it.")
@click.option(
    "--features",
    type=click.Choice(["context", "paper", "select"]),
    help="context tunes a network, and is best. paper and select grow the apple paper's Random Forests.",
    default="context",
)
@click.option("--pca", type=click.IntRange(1), help="Reduce the paper's features to this many components.")
@click.option("--balanced-pixels", type=click.IntRange(20), help="Learn from only this many pixels, as the paper does.")
@click.option("--compare", is_flag=True, help="Also print the paper's table of ten classifiers.")
@click.option("--teacher", type=click.Choice(["sai-lda"]), help="Needs no masks: learn from this model's sure pixels.")
@click.option("--against", help="The model in use.  [default: the file at --out, or else orchard]")
@click.option(
    "--rig", "rig_file", type=FILE, help="The rig that took the photos. Its camera settings go into the model."
)
@click.option("--camera", "camera_name", metavar="NAME", help="Which of that rig's cameras, if it has several.")
@click.option("--credit", help="The photos' source and terms, to be kept in the model.")
@split_option("train")
@class_option
@new_class_option
@json_option
def fit(
    folder: Path,
    out: Path,
    features: str,
    pca: int | None,
    balanced_pixels: int | None,
    compare: bool,
    teacher: str | None,
    against: str | None,
    rig_file: Path | None,
    camera_name: str | None,
    credit: str | None,
    split: Split,
    classes: tuple[str, ...],
    new_classes: tuple[str, ...],
    as_json: bool,
) -> None:
    """Make a model from FOLDER's photos, with boxes, strokes, whole masks, or LabelMe, COCO or YOLO outlines."""
    if out.suffix.lower() != ".onnx":
        raise OrchardError(f"a model's name must end in .onnx, and {out} does not")
    if features == "context" and (pca or balanced_pixels):
        raise OrchardError("--pca and --balanced-pixels belong to the paper's recipe; add --features paper or select")
    camera = _camera_provenance(rig_file, camera_name)
    table = class_table_of(folder).extended(new_classes)
    labelled: LabelledFolder | TaughtFolder
    if teacher:
        labelled = TaughtFolder(folder)
    else:
        labelled = LabelledFolder(folder, None, classes, DECODED_PIXELS, class_table=table, split=split)
        table = labelled.class_table
        print_understood(labelled, as_json)
    photos = _read(folder, labelled, table)
    rival = _model_in_use(against, out, photos, table)

    provenance = {"recipe": features, "data": credit or folder.resolve().name, "labels": labelled.origin, **camera}
    recipe: Recipe
    paper = None
    if features != "context" or compare:
        from calibration.forest.paper import follow_paper  # only this needs scikit-learn, which is slow to import

        paper = follow_paper(photos, table, features == "select", compare, pca, balanced_pixels)
    if paper and features != "context":
        recipe, feature_names = paper.recipe, paper.feature_names
    else:
        recipe, feature_names = TuningRecipe(photos, table), None
        provenance["backbone"] = BACKBONE_CREDIT
    result = calibrate_model(recipe, photos, provenance, table, rival.fair_photos)
    verdict = judge(result, rival)

    summary = _summary(out, result, feature_names or features, rival, verdict)
    if out.exists():
        previous = out.with_suffix(".previous.onnx")
        summary["previous"] = str(previous)
        write_atomically(previous, out.read_bytes(), durable=True)
    write_atomically(out, result.content, durable=True)
    write_atomically(Path(summary["report"]), report_page(summary, result, rival).encode())
    _print(summary, paper.tables if paper else {}, as_json)


def _summary(
    out: Path, result: Calibration, features: str | list[str], rival: Rival, verdict: Verdict
) -> dict[str, Any]:
    table, scores = result.model.class_table, result.scores
    return {
        "model": str(out),
        "photos": result.model.provenance["photos"],
        "labels": result.model.provenance["labels"],
        "classes": [table[class_id].name for class_id in result.model.classes],
        "features": features,
        "threshold": result.threshold,
        "held_out_photos": len(result.held_out),
        "held_out_iou": scores.iou,
        "held_out_class_iou": {table[class_id].name: round(iou, 3) for class_id, iou in scores.class_ious.items()},
        "held_out_f1": scores.boxes.f1 if scores.boxes else None,
        "in_use": rival.name,
        **(asdict(verdict.comparison) if verdict.comparison else {}),
        "better": verdict.better,
        "verdict": verdict.words,
        "missing": verdict.missing,
        "explanation": verdict.explanation,
        "report": str(out.with_suffix(".report.html")),
    }


def _camera_provenance(rig_file: Path | None, camera_name: str | None) -> dict[str, Any]:
    if rig_file is None:
        if camera_name is not None:
            raise OrchardError("--camera names a camera of a rig; add --rig")
        return {}
    rig = read_rig(rig_file)
    return {"camera": settings_for_model(rig.cameras[chosen_camera(rig, camera_name)])}


def _print(summary: dict[str, Any], tables: dict[str, Any], as_json: bool) -> None:
    if as_json:
        report(summary | tables, as_json)
        return
    for table in tables.values():
        print_table(table)
        click.echo()
    files_and_classes = ("model", "previous", "report", "photos", "labels", "classes", "features")
    report({name: summary[name] for name in files_and_classes if name in summary}, as_json)
    for paragraph in (*summary["explanation"], summary["verdict"]):
        click.echo(f"\n{click.wrap_text(paragraph)}")


def _read(folder: Path, labelled: LabelledFolder | TaughtFolder, table: ClassTable) -> list[TrainingPhoto]:
    if len(labelled) > MAX_PHOTOS:
        raise OrchardError(f"{folder} has {len(labelled)} labelled photos; keep to the limit of {MAX_PHOTOS}")
    return training_photos(tqdm(labelled, desc="reading", unit="photo", disable=None, leave=False), table, say)


def _model_in_use(against: str | None, out: Path, photos: list[TrainingPhoto], table: ClassTable) -> Rival:
    if against is None and out.exists():
        with contextlib.suppress(OrchardError):  # a file that does not load is in use nowhere
            return Rival(f"the earlier {out.name}", out, photos, table)
    name = against or edge.DEFAULT_MODEL
    return Rival(Path(name).name, name, photos, table)
