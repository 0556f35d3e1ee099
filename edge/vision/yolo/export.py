"""What an Ultralytics export says about itself, and why it cannot be run if it cannot."""

import ast
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from edge.errors import OrchardError, first_problem
from edge.vision.model_file import HOW_TO_EXPORT, ModelFile

_LONGEST_SIDE_PX = 4096
_OTHER_TASKS = {
    "pose": "a pose model, which finds key points",
    "classify": "a classification model, which names a whole picture",
    "obb": "an OBB model, which finds rotated boxes",
    "semantic": "a semantic segmentation model, which finds no separate things",
    "depth": "a depth model",
}


def _python_literal(text: str) -> Any:
    """Ultralytics stores each value as Python would print it. Reading a literal runs no code."""
    try:
        return ast.literal_eval(text)
    except (SyntaxError, TypeError, ValueError, MemoryError, RecursionError) as error:
        raise ValueError("it cannot be read") from error


_Side = Annotated[int, Field(ge=1, le=_LONGEST_SIDE_PX)]


class Export(BaseModel):
    """The entries of its metadata that we use, under Ultralytics' own keys."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, defer_build=True)

    task: str
    names: Annotated[dict[int, str], BeforeValidator(_python_literal), Field(min_length=1)]
    imgsz: Annotated[tuple[_Side, _Side], BeforeValidator(_python_literal)]
    """Height and width."""
    stride: _Side = 32
    channels: int = 3
    end2end: bool = True
    """Whether it is trained to need no suppression. Older exports, which do not say, are taken to be."""
    head: str = ""
    description: str = ""
    version: str = ""
    license: str = ""

    @property
    def class_names(self) -> list[str]:
        return [self.names[index] for index in sorted(self.names)]


def read_export(file: ModelFile) -> Export:
    metadata = file.session.get_modelmeta().custom_metadata_map
    if "task" not in metadata:
        raise OrchardError(
            f"{file.name} is an export of the old YOLOv5 kind, which states no task; "
            f"train YOLOv5u or later with the ultralytics package, and export that with {HOW_TO_EXPORT}"
        )
    try:
        export = Export.model_validate(metadata)
    except ValidationError as error:
        raise OrchardError(f"{file.name} is damaged ({first_problem(error)}); export it again") from error

    kind = _unusable_kind(export)
    if kind is not None:
        raise OrchardError(
            f"{file.name} is {kind}; train a YOLO detection or segmentation model on colour photos, "
            f"and export that with {HOW_TO_EXPORT}"
        )
    return export


def _unusable_kind(export: Export) -> str | None:
    if export.task not in ("detect", "segment"):
        return _OTHER_TASKS.get(export.task, f"a model for the task {export.task!r}")
    # Older exports state no head. Their description begins with the architecture, and goes on to the data.
    architecture = export.head or export.description.partition(" model")[0]
    if "detr" in architecture.casefold():
        return "an RT-DETR model"
    if export.channels != 3:
        return "a model for grey pictures" if export.channels == 1 else f"a model for {export.channels} channels"
    return None
