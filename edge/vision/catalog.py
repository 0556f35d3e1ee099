"""From a model's name or path to a working model."""

import hashlib
from collections.abc import Callable
from importlib import import_module
from os import PathLike
from pathlib import Path

import cv2

from edge.errors import OrchardError
from edge.vision.forest.context_forest import ContextForest
from edge.vision.forest.pixel_forest import PixelForest
from edge.vision.model import Model
from edge.vision.model_file import ModelFile
from edge.vision.network import Network
from edge.vision.tree.model import TreeModel

BUNDLED_FOLDER = Path(__file__).parents[1] / "bundled"
BUNDLED = {name: f"{name}.onnx" for name in ("apple", "apple-open", "apple-paper", "tree")}
_METHODS = {  # imported only when asked for
    "sai-lda": ("edge.vision.lda.model", "SaiLda"),
    "sa-lda": ("edge.vision.lda.model", "sa_lda"),
    "lda": ("edge.vision.lda.model", "plain_lda"),
}
_KINDS: dict[str, Callable[[ModelFile], Model]] = {
    "pixel-forest": PixelForest,
    "context-forest": ContextForest,
    "network": Network,
    "tree": TreeModel,
}


def open_model(model: str | PathLike[str], threads: int) -> Model:
    if threads < 1:
        raise OrchardError(f"threads must be 1 or more, not {threads}")
    cv2.setNumThreads(threads)
    if isinstance(model, str) and model in _METHODS:
        module, name = _METHODS[model]
        method: Model = getattr(import_module(module), name)()
        return method
    path = BUNDLED_FOLDER / BUNDLED[model] if isinstance(model, str) and model in BUNDLED else Path(model)
    if not path.is_file():
        raise OrchardError(
            f"no model {model}; give the path of an .onnx file, or one of {', '.join([*BUNDLED, *_METHODS])}"
        )
    return model_from(ModelFile.from_path(path, threads))


def model_from(file: ModelFile) -> Model:
    kind = str(file.fields.get("kind"))
    if kind == "leaf":
        raise OrchardError(f"{file.name} names leaves and does not segment; use it with `orchard leaf identify`")
    if kind not in _KINDS:
        raise OrchardError(f"{file.name} is a model of the unknown kind {kind!r}; upgrade orchard-edge")
    model = _KINDS[kind](file)
    model.sha256, model.provenance = hashlib.sha256(file.content).hexdigest(), file.fields["provenance"]
    return model
