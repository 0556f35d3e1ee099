"""What commands share in how they take options and report."""

import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from edge import DEFAULT_MODEL
from edge.errors import OrchardError

ANY_PATH = click.Path(path_type=Path)
FOLDER = click.Path(path_type=Path, file_okay=False)
EXISTING_FOLDER = click.Path(path_type=Path, file_okay=False, exists=True)
EXISTING_PATH = click.Path(path_type=Path, exists=True)
INSTALLED_RIG = "/var/lib/orchard/rig.toml"
FILE = click.Path(path_type=Path, dir_okay=False)

json_option = click.option("--json", "as_json", is_flag=True, help="Print only JSON on standard output.")
model_option = click.option("--model", default=DEFAULT_MODEL, help="A bundled model's name, or an .onnx file.")
class_option = click.option(
    "--class", "classes", multiple=True, metavar="NAME=CLASS", help="Map a class name of yours, as in pomme=fruit."
)
new_class_option = click.option(
    "--new-class",
    "new_classes",
    multiple=True,
    metavar="NAME=ROLE",
    help="Add a class of your own, as in blossom=fruit. The roles are fruit, canopy, avoid and other.",
)


def say(message: str) -> None:
    """On standard error, above any progress bar."""
    tqdm.write(message, file=sys.stderr)


def report(figures: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(figures, indent=2))
        return
    lines = dict(_lines(figures))
    width = max(map(len, lines), default=0)
    for name, value in lines.items():
        click.echo(f"{name:{width}}  {_plain(value)}")


def _lines(figures: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each camera and each nozzle gets a line of its own."""
    for name, value in figures.items():
        if name == "cameras" and isinstance(value, list | tuple):
            for camera in value:
                yield f"camera {camera['name']}".strip(), {k: v for k, v in camera.items() if k != "name" and v != []}
        elif name == "nozzles" and isinstance(value, list | tuple):
            for nozzle in value:
                metres = {why: f"{m:.1f} m" for why, m in nozzle["metres"].items() if m >= 0.05}
                litres = {} if nozzle["litres"] is None else {"litres": round(nozzle["litres"], 3)}
                yield f"nozzle {nozzle['nozzle']}", metres | litres
        else:
            yield name, value


def _plain(value: Any) -> str:
    if isinstance(value, Mapping):
        value = [f"{name}: {_plain(inner)}" for name, inner in value.items()]
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value)) or "none"
    return "-" if value is None else str(value)


def print_table(rows: Mapping[str, Mapping[str, Any]]) -> None:
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    cells = [["", *columns], *([name, *(_plain(row.get(column)) for column in columns)] for name, row in rows.items())]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for line in cells:
        click.echo("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


class Problems:
    """Names each broken input as it comes up, so that the others can be finished before the command fails."""

    def __init__(self) -> None:
        self.count = 0

    def __call__(self, problem: OrchardError) -> None:
        self.count += 1
        say(f"Error: {problem}")

    @contextmanager
    def noted(self) -> Iterator[None]:
        try:
            yield
        except OrchardError as problem:
            self(problem)

    def exit_if_any(self) -> None:
        if self.count:
            raise click.exceptions.Exit(1)
