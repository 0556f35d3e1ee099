"""python -m calibration.net DATA NAME: rebuilds a bundled network."""

from pathlib import Path

import click
import torch

from calibration.evaluation import evaluate
from calibration.net.atlas import assemble
from calibration.net.crops import Cropper
from calibration.net.export import Thresholds, eight_bit_file, float_file
from calibration.net.labelling import Labeller
from calibration.net.outlines import Outliner
from calibration.net.photo_sets import FUJI, SETS_BY_NETWORK, split_set
from calibration.net.student import Student
from calibration.net.teacher import Teacher
from calibration.net.training import SMALL_CROP_PX, Trainer, batch_of
from calibration.net.warm_start import warm_start
from edge.atomic import write_atomically
from edge.cli.output import EXISTING_FOLDER, FILE, FOLDER, print_table
from edge.errors import OrchardError
from edge.vision.catalog import BUNDLED, BUNDLED_FOLDER, model_from
from edge.vision.model_file import ModelFile

_ORCHARD_STARTS_FROM = "apple-open"  # not apple, which is non-commercial
_SAMPLE_BATCHES = 8
_PROBABILITY = click.FloatRange(0, 1, min_open=True, max_open=True)


def _provenance(name: str, steps: int, hold_out: float) -> dict[str, object]:
    return {
        "data": [photo_set.credit for photo_set in SETS_BY_NETWORK[name]],
        "labels": "the sets' own boxes and masks; all else is model-labelled",
        "teacher": "DINOv2-small and SAM 2.1 tiny, Meta AI; Apache-2.0",
        "started_from": _ORCHARD_STARTS_FROM if name == "orchard" else "random weights",
        "steps": steps,
        "held_out_share": hold_out,
    }


@click.command(context_settings={"show_default": True})
@click.argument("data", type=EXISTING_FOLDER)
@click.argument("name", type=click.Choice(list(SETS_BY_NETWORK)))
@click.option("--out", type=FILE, help="[default: models/NAME.onnx]")
@click.option("--work", type=FOLDER, default="build/net", help="Keeps labels and checkpoints, to go on after a stop.")
@click.option("--teacher", default="facebook/dinov2-small", help="A Hugging Face name, or a folder.")
@click.option("--outliner", default="facebook/sam2.1-hiera-tiny", help="The same.")
@click.option("--steps", type=click.IntRange(1), default=14_000)
@click.option("--hold-out", type=click.FloatRange(0, 0.5), default=0.06, help="The share of each set to score on.")
@click.option("--threshold", type=_PROBABILITY, default=Thresholds.fruit)
@click.option("--box-threshold", type=_PROBABILITY, default=Thresholds.box)
def rebuild(
    data: Path,
    name: str,
    out: Path | None,
    work: Path,
    teacher: str,
    outliner: str,
    steps: int,
    hold_out: float,
    threshold: float,
    box_threshold: float,
) -> None:
    """Train NAME on the train parts of the photo sets in DATA. Run it again to go on from where it stopped."""
    torch.manual_seed(0)
    torch.set_flush_denormal(True)  # they slow a processor down many times
    try:
        splits = {photo_set: split_set(data, photo_set, hold_out) for photo_set in SETS_BY_NETWORK[name]}
    except OrchardError as problem:
        raise click.ClickException(str(problem)) from problem
    labeller = Labeller(Teacher(teacher), Outliner(outliner), work)
    labels = labeller.label({photo_set: to_learn for photo_set, (to_learn, _) in splits.items()})
    atlases = {photo_set: assemble(tiles) for photo_set, tiles in labels.tiles.items()}
    cropper = Cropper(atlases, labels.people, SMALL_CROP_PX)
    samples = [batch_of(cropper, seed, harshness=0.8)[0] for seed in range(_SAMPLE_BATCHES)]

    student = Student()
    if name == "orchard":
        warm_start(student, BUNDLED_FOLDER / BUNDLED[_ORCHARD_STARTS_FROM], torch.cat(samples))
    trainer = Trainer(student, cropper, work / f"{name}.pt")
    trainer.train_to(steps)

    thresholds = Thresholds(threshold, box_threshold)
    provenance = _provenance(name, trainer.steps_done, hold_out)
    if name == "orchard":
        content = eight_bit_file(student, thresholds, provenance, [batch.contiguous().numpy() for batch in samples])
    else:
        content = float_file(student, thresholds, provenance)
    model = model_from(ModelFile.from_bytes(name, content, threads=1))
    write_atomically(out or Path("models") / f"{name}.onnx", content)

    for photo_set, (_, held_out) in splits.items():
        if held_out:
            least_overlap = 0.5 if photo_set is FUJI else 0.3
            print_table(evaluate({photo_set.name: model}, held_out, least_overlap))


if __name__ == "__main__":
    rebuild()
