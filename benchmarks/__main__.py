from importlib import import_module
from pathlib import Path

import click
import cv2

from edge.cli.output import EXISTING_FOLDER, print_table

PARTS = (
    "speed",
    "accuracy",
    "calibrating",
    "fitting",
    "spraying",
    "clearance",
    "frame_work",
    "loop",
    "logs",
    "record",
    "litres",
    "lda",
    "trees",
    "leaves",
    "page",
    "strokes",
    "interfaces",
    "season",
    "masks",
    "installing",
    "counting",
    "tracking",
    "count_speed",
    "labels",
)


@click.command()
@click.argument("data", type=EXISTING_FOLDER)
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
def main(data: Path, parts: tuple[str, ...]) -> None:
    """DATA holds the photo sets that docs/figures.md lists."""
    cv2.setNumThreads(1)
    for part in parts or PARTS:
        for title, table in import_module(f"benchmarks.{part}").tables(data):
            click.echo(f"\n{title}")
            print_table(table)


if __name__ == "__main__":
    main()
