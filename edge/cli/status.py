from pathlib import Path

import click

from edge.cli.output import FILE, INSTALLED_RIG, json_option, report
from edge.loop.control import ask


@click.command()
@click.argument("rig_file", type=FILE, default=INSTALLED_RIG)
@click.option("--disarm", is_flag=True, help="Shut the valves until the arm switch has been turned off and on.")
@click.option("--reload", is_flag=True, help="Take up the rig file and its model anew. Only while disarmed.")
@json_option
def status(rig_file: Path, disarm: bool, reload: bool, as_json: bool) -> None:
    """Show the state of the loop that runs on RIG_FILE, by default the installed one."""
    if disarm:
        ask(rig_file, "disarm")
    report(ask(rig_file, "reload", patience_s=120) if reload else ask(rig_file, "state"), as_json)
