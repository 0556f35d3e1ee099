"""`orchard calibrate fit`, run as a user runs it."""

import shutil
import tempfile
from pathlib import Path

import numpy as np

import edge
from benchmarks.commands import cost_of
from benchmarks.drawn_strokes import strokes
from benchmarks.timing import Tables, against_stock, frames_in
from calibration.evaluation import evaluate
from calibration.labels.folder import LabelledFolder
from edge.media.photos import write_picture


def fitted(data: Path, train: Path, test: str, *options: str, overlap: float = 0.5) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        seconds = cost_of("calibrate", "fit", train, "--out", f"{folder}/m.onnx", *options).seconds
        model = edge.load(f"{folder}/m.onnx")
    speed = against_stock(
        data, {"": lambda frame: model.segment(frame).labels}, frames_in(data / test / "test" / "images")
    )[""]
    figures = evaluate({"": model}, LabelledFolder(data / test / "test"), overlap)[""]
    return {key: figures.get(key) for key in ("fruit_iou", "ia", "f1")} | {"fit_s": round(seconds, 1)} | speed


def tables(data: Path) -> Tables:
    fuji = data / "apples-fuji"
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(fuji / "five" / "images", Path(folder, "images"), copy_function=shutil.copyfile)
        Path(folder, "images").chmod(0o755)
        random = np.random.default_rng(1)
        for photo in LabelledFolder(fuji / "five"):
            write_picture(Path(folder, "masks", photo.name).with_suffix(".png"), strokes(photo.mask, 0.02, random))
        from_strokes = fitted(data, Path(folder), "apples-fuji")
    to_the_letter = "--features", "paper", "--pca", "2", "--balanced-pixels", "100"
    yield (
        "Calibration",
        {
            "five photos": fitted(data, fuji / "five", "apples-fuji"),
            "five photos, 2% strokes": from_strokes,
            "tomato": fitted(data, data / "tomato" / "train", "tomato"),
            "grapes, from boxes": fitted(data, data / "grapes" / "train", "grapes", overlap=0.3),
            "vineyard": fitted(data, data / "vineyard" / "train", "vineyard"),
            "apples-fuji, select": fitted(data, fuji / "train", "apples-fuji", "--features", "select"),
            "five photos, the paper to the letter": fitted(data, fuji / "five", "apples-fuji", *to_the_letter),
        },
    )
