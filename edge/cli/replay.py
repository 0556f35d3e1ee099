from pathlib import Path

import click

import edge
from edge.cli.output import EXISTING_PATH, FILE, json_option, report, say
from edge.logs.reading import runs_in
from edge.logs.replay import needs_pictures, replay_run, try_on_samples
from edge.rig.file import read_rig


@click.command()
@click.argument("logs", type=EXISTING_PATH)
@click.option("--rig", "rig_file", type=FILE, help="See what this rig file would have changed.")
@click.option("--model", help="Try this model on the logged pictures.")
@json_option
def replay(logs: Path, rig_file: Path | None, model: str | None, as_json: bool) -> None:
    """Feed a logged run through the tracker and planner again. It never opens a port.

    With no other rig or model, it fails unless every command comes out as it was logged.
    """
    *earlier, run = runs_in(logs)
    if earlier:
        say(f"Replaying the last run, {run.folder}. To choose another, give its folder.")
    rig = read_rig(rig_file) if rig_file else run.rig
    if model and not run.rig.logs.every_frame and not rig_file:
        report(try_on_samples(run, edge.load(model)), as_json)
        return
    figures = replay_run(run, rig, edge.load(model or rig.model) if model or needs_pictures(run, rig) else None)
    report(figures, as_json)
    if figures["gaps"]:
        say("Part of the log is missing, so the replay may differ after each gap.")
    elif not (figures["identical"] or rig_file or model):
        raise edge.OrchardError(f"the replay differs from the log, which version {run.about['software']} wrote")
