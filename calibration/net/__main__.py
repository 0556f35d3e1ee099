"""python -m calibration.net DATA NAME: rebuilds a bundled network."""

from pathlib import Path

import click
import torch

from calibration.evaluation import evaluate
from calibration.net.atlas import assemble, rendered_tiles, split_folder
from calibration.net.crops import Cropper
from calibration.net.export import export
from calibration.net.student import Student
from calibration.net.teacher import hints
from calibration.net.training import train
from edge.atomic import write_atomically
from edge.cli.output import EXISTING_FOLDER, FILE, print_table
from edge.vision.catalog import model_from
from edge.vision.model_file import ModelFile

_CREDITS = {
    "apples-fuji": "Fuji-SfM, Gené-Mola et al. 2020; treat as CC BY-NC-SA 4.0",
    "apples-ripe": "AppleBBCH81, LatHort, Kodors et al.; CC BY 4.0",
    "apples-green": "AppleBBCH76, LatHort, Kodors et al.; CC BY 4.0",
}
_SETS = {"apple": tuple(_CREDITS), "apple-open": ("apples-ripe", "apples-green")}


def provenance_of(name: str, steps: int, hold_out: float) -> dict[str, object]:
    return {
        "data": [*(_CREDITS[photos] for photos in _SETS[name]), "12 frames of the project's simulator"],
        "labels": "the sets' own masks and boxes; masks inside boxes are model-labelled",
        "teacher": "DINOv2-small, Meta AI; Apache-2.0",
        "steps": steps,
        "held_out_share": hold_out,
    }


@click.command(context_settings={"show_default": True})
@click.argument("data", type=EXISTING_FOLDER)
@click.argument("name", type=click.Choice(list(_SETS)))
@click.option("--out", type=FILE, help="[default: models/NAME.onnx]")
@click.option("--teacher", default="facebook/dinov2-small", help="A Hugging Face name, or a folder.")
@click.option("--steps", default=14_000)
@click.option("--hold-out", default=0.08, help="The share of each train set to keep back and score on.")
@click.option("--threshold", default=0.4)
@click.option("--box-threshold", default=0.4)
def rebuild(
    data: Path,
    name: str,
    out: Path | None,
    teacher: str,
    steps: int,
    hold_out: float,
    threshold: float,
    box_threshold: float,
) -> None:
    """Train NAME on the train parts of the photo sets in DATA."""
    torch.manual_seed(0)
    splits = {photos: split_folder(data / photos / "train", hold_out) for photos in _SETS[name]}
    atlas = assemble([*rendered_tiles(), *(tile for tiles, _ in splits.values() for tile in tiles)])
    student = Student()
    train(student, Cropper(atlas, hints(atlas.picture, teacher)), steps)
    content = export(student, threshold, box_threshold, provenance_of(name, steps, hold_out))
    write_atomically(out or Path("models") / f"{name}.onnx", content)
    model = model_from(ModelFile.from_bytes(name, content, threads=1))
    if hold_out:
        print_table(
            {
                photos: evaluate({name: model}, held, 0.5 if "fuji" in photos else 0.3)[name]
                for photos, (_, held) in splits.items()
            }
        )


if __name__ == "__main__":
    rebuild()
