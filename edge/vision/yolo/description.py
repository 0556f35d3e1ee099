"""Which of our classes each class of an export is. `orchard import` stores this in the file."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from edge.errors import OrchardError
from edge.vision.class_names import ClassNames, is_person_or_animal
from edge.vision.classes import OTHER, UNLABELLED, ClassTable, Role
from edge.vision.model_file import FORMAT_VERSION, OwnClass, Record, own_classes_of, table_with
from edge.vision.yolo.export import Export

DEFAULT_CONFIDENCE = 0.25
_COCO_CLASS_COUNT = 80
_COCO_SAMPLE = {"person", "traffic light", "frisbee", "apple", "toothbrush"}
_MOST_NAMES_SHOWN = 12


class YoloDescription(Record):
    format_version: int = FORMAT_VERSION
    kind: Literal["ultralytics"] = "ultralytics"
    provenance: dict[str, Any]
    own_classes: tuple[OwnClass, ...] = ()
    mapped_to: tuple[str, ...]
    """The name of our class, for each of the export's in its order."""
    threshold: Annotated[float, Field(gt=0, lt=1)]
    """The confidence that a box must pass."""

    @model_validator(mode="after")
    def _maps_to_classes_that_exist(self) -> "YoloDescription":
        if not set(self.mapped_to) <= set(self.class_table.names):
            raise ValueError("it maps to a class that it does not declare")
        return self

    @property
    def class_table(self) -> ClassTable:
        return table_with(self.own_classes)


def describe_export(
    path: str, export: Export, names: ClassNames, rest_is_other: bool = False, threshold: float = DEFAULT_CONFIDENCE
) -> YoloDescription:
    """Each person or animal becomes a class of its own, to avoid. Refuses names that mean nothing to us."""
    rest_is_other = rest_is_other or _is_coco(export.class_names)
    table = names.table
    mapped_to, unknown = [], []
    for name in export.class_names:
        class_id = names.known(name)
        if class_id is None and is_person_or_animal(name):
            table = table.with_class(name, Role.AVOID)
            mapped_to.append(table.names[table.id_of(name)])
        elif class_id is None and not rest_is_other:
            unknown.append(name)
        elif class_id is None or class_id == UNLABELLED:
            mapped_to.append(table[OTHER].name)
        else:
            mapped_to.append(table[class_id].name)
    if unknown:
        raise OrchardError(_how_to_import(path, unknown, names, is_its_only_class=len(export.names) == 1))
    if set(mapped_to) == {table[OTHER].name}:
        raise OrchardError(f"every class of {path} is left out; keep one with `orchard import --new-class NAME=ROLE`")

    software = f"Ultralytics {export.version}".strip()
    provenance = {"description": export.description.strip(), "software": software, "licence": export.license}
    return YoloDescription(
        provenance=provenance, own_classes=own_classes_of(table), mapped_to=tuple(mapped_to), threshold=threshold
    )


def _is_coco(names: Sequence[str]) -> bool:
    return len(names) == _COCO_CLASS_COUNT and set(names) >= _COCO_SAMPLE


def _how_to_import(path: str, unknown: Sequence[str], names: ClassNames, is_its_only_class: bool) -> str:
    """Of several classes any may be a person, so the line suggests the role that is never a target."""
    role = Role.FRUIT if is_its_only_class else Role.OTHER
    shown = unknown[:_MOST_NAMES_SHOWN]
    out = Path(path).with_name(f"{Path(path).stem}-orchard.onnx")
    words = ["orchard", "import", path, "--out", str(out)]
    for own in names.table.own:  # what the user has already said
        words += ["--new-class", f"{own.name}={own.role.value}"]
    for mapping in names.mappings:
        words += ["--class", mapping]
    for name in shown:
        words += ["--new-class", f"{name}={role.value}"]

    listed = ", ".join(map(repr, shown))
    if len(shown) < len(unknown):
        listed += f" and {len(unknown) - len(shown)} more"
        words.append("--rest-other")
    return (
        f"{path} has classes that we do not know: {listed}. Give each its role (fruit is counted and sprayed, "
        f"canopy is sprayed, avoid is kept dry, other is only reported) in this line: {shlex.join(words)}"
    )
