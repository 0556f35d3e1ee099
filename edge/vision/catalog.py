"""From a model's name or path to a working model."""

import hashlib
from dataclasses import replace
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name

import cv2

from edge.errors import OrchardError
from edge.vision.class_names import ClassNames
from edge.vision.model import Model
from edge.vision.model_file import ModelFile, OwnClass, table_with
from edge.vision.yolo.description import describe_export
from edge.vision.yolo.export import read_export

BUNDLED_FOLDER = Path(__file__).parents[1] / "bundled"
BUNDLED = {name: f"{name}.onnx" for name in ("orchard", "apple", "apple-open", "apple-paper", "tree")}
# Each is imported only when it is asked for.
_METHODS = {"sai-lda": "lda.model:SaiLda", "sa-lda": "lda.model:sa_lda", "lda": "lda.model:plain_lda"}
_KINDS = {
    "pixel-forest": "forest.pixel_forest:PixelForest",
    "context-forest": "forest.context_forest:ContextForest",
    "network": "network:Network",
    "tuned-network": "tuned_network:TunedNetwork",
    "tree": "tree.model:TreeModel",
    "ultralytics": "yolo.model:YoloModel",
}


def is_name(model: str) -> bool:
    return model in BUNDLED or model in _METHODS


def open_model(model: str | PathLike[str], threads: int) -> Model:
    if threads < 1:
        raise OrchardError(f"threads must be 1 or more, not {threads}")
    cv2.setNumThreads(threads)
    if isinstance(model, str) and model in _METHODS:
        method: Model = resolve_name(f"edge.vision.{_METHODS[model]}")()
        return method
    path = BUNDLED_FOLDER / BUNDLED[model] if isinstance(model, str) and model in BUNDLED else Path(model)
    if not (path.is_file() or path.is_dir()):
        raise OrchardError(
            f"no model {model}; give the path of an .onnx file, or one of {', '.join([*BUNDLED, *_METHODS])}"
        )
    return model_from(ModelFile.from_path(path, threads))


def model_from(file: ModelFile) -> Model:
    if not file.fields:
        description = describe_export(file.name, read_export(file), ClassNames())
        file = replace(file, fields=description.model_dump())
    kind = str(file.fields.get("kind"))
    if kind == "leaf":
        raise OrchardError(f"{file.name} names leaves and does not segment; use it with `orchard leaf identify`")
    if kind not in _KINDS:
        raise OrchardError(f"{file.name} is a model of the unknown kind {kind!r}; upgrade orchard-edge")
    model: Model = resolve_name(f"edge.vision.{_KINDS[kind]}")(file)
    model.class_table = table_with(tuple(map(OwnClass.model_validate, file.fields.get("own_classes", ()))))
    model.sha256, model.provenance = hashlib.sha256(file.content).hexdigest(), file.fields["provenance"]
    return model
