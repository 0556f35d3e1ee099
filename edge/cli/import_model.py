from pathlib import Path

import click
import onnx

from edge.atomic import write_atomically
from edge.cli.output import EXISTING_PATH, FILE, class_option, json_option, new_class_option, print_table, report
from edge.errors import OrchardError
from edge.vision.catalog import model_from
from edge.vision.class_names import ClassNames
from edge.vision.classes import BUILT_IN, OTHER
from edge.vision.model_file import METADATA_KEY, ModelFile
from edge.vision.yolo.description import DEFAULT_CONFIDENCE, YoloDescription, describe_export
from edge.vision.yolo.export import Export, read_export


@click.command("import")
@click.argument("theirs", type=EXISTING_PATH)
@click.option("--out", required=True, type=FILE, help="The .onnx file to write.")
@class_option
@new_class_option
@click.option("--rest-other", is_flag=True, help="Leave out every class whose name is still unknown.")
@click.option(
    "--confidence",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=DEFAULT_CONFIDENCE,
    help="How sure of a box the model must be.",
)
@json_option
def import_(
    theirs: Path,
    out: Path,
    classes: tuple[str, ...],
    new_classes: tuple[str, ...],
    rest_other: bool,
    confidence: float,
    as_json: bool,
) -> None:
    """Say what the classes of an Ultralytics ONNX export mean, and write a copy that every command can use."""
    if out.suffix.lower() != ".onnx":
        raise OrchardError(f"a model's name must end in .onnx, and {out} does not")
    file = ModelFile.from_path(theirs, threads=1)
    if file.fields.get("kind", "ultralytics") != "ultralytics":
        raise OrchardError(f"{theirs} is already an orchard-edge model; give it to --model as it is")
    if out.exists() and out.samefile(theirs):
        raise OrchardError(f"--out would overwrite {theirs}; choose another name")
    export = read_export(file)
    names = ClassNames(classes, BUILT_IN.extended(new_classes))
    _refuse_misspelt(theirs, export, names)
    description = describe_export(str(theirs), export, names, rest_other, confidence)

    content = _with_description(file.content, description)
    model_from(ModelFile.from_bytes(str(theirs), content, threads=1))  # runs, or raises
    write_atomically(out, content, durable=True)
    _print(out, export, description, as_json)


def _refuse_misspelt(theirs: Path, export: Export, names: ClassNames) -> None:
    """An option that matched nothing would leave the class that it was meant for in another role."""
    its_names = {name.strip().casefold() for name in export.class_names}
    used_ids = {names.known(name) for name in export.class_names}
    unmatched = [name for name in names.given_names if name not in its_names]
    unmatched += [own.name for own in names.table.own if own.id not in used_ids]
    if unmatched:
        listed = ", ".join(map(repr, export.class_names))
        raise OrchardError(f"{theirs} has no class {unmatched[0]!r}; use one of its names: {listed}")


def _with_description(content: bytes, description: YoloDescription) -> bytes:
    """Ultralytics' own metadata stays, so the copy still works there."""
    graph = onnx.load_from_string(content)
    entries = {entry.key: entry.value for entry in graph.metadata_props}
    onnx.helper.set_model_props(graph, entries | {METADATA_KEY: description.model_dump_json()})
    described: bytes = graph.SerializeToString()
    return described


def _print(out: Path, export: Export, description: YoloDescription, as_json: bool) -> None:
    table = description.class_table
    rows, left_out = {}, []
    for name, our_name in zip(export.class_names, description.mapped_to, strict=True):
        ours = table[table.id_of(our_name)]
        if ours.id == OTHER:
            left_out.append(name)
        else:
            rows[name] = {"class": ours.name, "id": ours.id, "role": ours.role.value}
    summary = {"model": str(out), "task": export.task, "confidence": description.threshold, "left_out": left_out}
    if as_json:
        report(summary | {"classes": rows}, as_json)
        return
    print_table(rows)
    click.echo()
    report(summary, as_json)
