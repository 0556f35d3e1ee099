"""How long `orchard calibrate fit` takes, and how fast its model is beside a forest that release 0.1.0 fitted."""

import tempfile
from pathlib import Path

import edge
from benchmarks.commands import cost_of
from benchmarks.timing import Tables, against_stock, frames_in

_RELEASED = Path(__file__).parents[1] / "tests" / "released" / "page"


def tables(data: Path) -> Tables:
    sets = {"grapes, from boxes": data / "grapes" / "train", "five photos": data / "apples-fuji" / "five"}
    models = {"forest of 0.1.0": edge.load(_RELEASED / "models" / "field-1.onnx")}
    seconds = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, photos in sets.items():
            out = Path(folder, f"{name}.onnx")
            seconds[name] = {"fit_s": round(cost_of("calibrate", "fit", photos, "--out", out).seconds, 1)}
            models[name] = edge.load(out)
    yield "Fitting", seconds

    # A forest is slower where it is in doubt, so the frames are those that it learnt.
    frames = [models["five photos"].to_working_size(frame) for frame in frames_in(_RELEASED / "labelled" / "images")]
    contenders = {name: lambda frame, model=model: model.segment(frame).labels for name, model in models.items()}
    yield "From frame to labels, one thread", against_stock(data, contenders, frames * 12)
