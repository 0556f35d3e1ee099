from pathlib import Path

import click

from edge.atomic import write_atomically
from edge.cli.output import FILE
from edge.errors import OrchardError
from edge.rig.file import TEMPLATE


@click.command()
@click.argument("rig_file", type=FILE)
def init(rig_file: Path) -> None:
    """Write a commented rig file that runs as it is."""
    if rig_file.exists():
        raise OrchardError(f"{rig_file} exists already; choose another name, or remove it first")
    write_atomically(rig_file, TEMPLATE.read_bytes(), durable=True)
    click.echo(f"Wrote {rig_file}. Try: orchard run {rig_file} --source PHOTOS")
