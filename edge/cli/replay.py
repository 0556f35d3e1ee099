from dataclasses import asdict
from pathlib import Path

import click

import edge
from edge.cli.output import EXISTING_PATH, FILE, json_option, report, say
from edge.logs.reading import runs_in
from edge.loop.replay import needs_pictures, replay_run, try_on_samples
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
        say(f"Replaying the newest run, {run.title}. To choose another than {run.folder}, give its folder.")
    rig = read_rig(rig_file) if rig_file else run.rig
    if model and not run.rig.logs.every_frame and not rig_file:
        report(asdict(try_on_samples(run, edge.load(model))), as_json)
        return
    names = [model or rig.model_of(camera) for camera in range(len(rig.cameras))]
    models = [edge.load(name) for name in names] if model or needs_pictures(run, rig) else []
    figures = replay_run(run, rig, models)
    report(asdict(figures), as_json)
    for what in figures.not_compared:
        say(f"Not compared: {what}.")
    if figures.identical is not False or figures.gaps or rig_file or model:
        return
    if run.is_current_format:
        raise edge.OrchardError(f"the replay differs from the log, which version {run.about['software']} wrote")
    say("This log has an earlier format, whose planner had other rules. These are today's commands.")
