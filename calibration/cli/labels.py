"""What the commands that read labels share."""

from collections.abc import Callable
from typing import Any, get_args

import click

from calibration.labels.folder import LabelledFolder
from calibration.labels.splits import Split
from calibration.labels.summary import summary_lines
from edge.cli.output import say


def split_option(default: Split) -> Callable[[Any], Any]:
    return click.option(
        "--split", type=click.Choice(get_args(Split)), default=default, help="Which photos, if the set is split."
    )


def print_understood(folder: LabelledFolder, as_json: bool) -> None:
    click.echo("\n".join([*summary_lines(folder), ""]), err=as_json)
    for note in folder.notes:
        say(note)
