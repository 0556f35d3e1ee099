import json
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from edge.cli.output import FILE, INSTALLED_RIG, Problems, json_option, print_table, report, say
from edge.errors import OrchardError
from edge.fleet import push as pushing
from edge.fleet import receiving
from edge.fleet.robots import Access, on_each
from edge.fleet.status import RobotStatus, robot_status
from edge.rig.file import read_rig
from edge.rig.settings import Rig

_hosts = click.argument("hosts", nargs=-1, required=True)
_camera = click.option("--camera", help="Only for the camera of this name.  [default: all]")


def _access_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        json_option,
        click.option("--ssh-config", type=click.Path(path_type=Path, exists=True), help="Instead of ~/.ssh/config."),
        click.option("--command", default="orchard", help="What runs orchard-edge on the robots."),
        click.option("--rig", "rig_file", default=INSTALLED_RIG, help="The rig file on the robots."),
    ):
        command = option(command)
    return command


@click.group()
def fleet() -> None:
    """See several robots at once, and send them models, over SSH."""


@fleet.command()
@_hosts
@_access_options
def status(hosts: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Print one line for each robot."""
    access = Access(**options)
    _print(on_each(hosts, access, lambda shell: robot_status(shell, access)), _status_line, as_json)


@fleet.command()
@click.argument("model")
@_hosts
@_camera
@_access_options
def push(model: str, hosts: tuple[str, ...], camera: str | None, as_json: bool, **options: Any) -> None:
    """Put MODEL, a file or a bundled model's name, to work on each robot that is disarmed."""
    access, parcel = Access(**options), pushing.Parcel.of(model)
    total_bytes = len(parcel.content) * len(set(hosts))
    with tqdm(total=total_bytes, unit="B", unit_scale=True, disable=None, leave=False) as progress:
        outcomes = on_each(hosts, access, lambda shell: pushing.push(shell, access, parcel, camera, progress.update))
    _print(outcomes, _swap_line, as_json)


@fleet.command()
@_hosts
@_camera
@_access_options
def undo(hosts: tuple[str, ...], camera: str | None, as_json: bool, **options: Any) -> None:
    """Give each robot back the model that it had before."""
    access = Access(**options)
    _print(on_each(hosts, access, lambda shell: pushing.undo(shell, access, camera)), _swap_line, as_json)


def _status_line(robot: RobotStatus) -> dict[str, Any]:
    free = None if robot.free_mb is None else f"{robot.free_mb / 1024:.1f} GB"
    faults = "; ".join(fault.partition("; ")[0] for fault in robot.faults)
    known = {"name": robot.name, "software": robot.software, "model": robot.model, "state": robot.state}
    return known | {"free": free, "faults": faults or "none"}


def _swap_line(swap: pushing.Swap) -> dict[str, Any]:
    if swap.warning:
        say(f"Warning: on {swap.name}, {swap.warning}.")
    return {"name": swap.name, "model": swap.model, "state": f"was {swap.before}" if swap.changed else "unchanged"}


def _print(outcomes: Mapping[str, Any], line_of: Callable[[Any], dict[str, Any]], as_json: bool) -> None:
    errors = {host: outcome for host, outcome in outcomes.items() if isinstance(outcome, OrchardError)}
    good = {host: outcome for host, outcome in outcomes.items() if host not in errors}
    if as_json:
        fields = {host: asdict(outcome) | {"error": None} for host, outcome in good.items()}
        report({host: fields.get(host) or {"error": str(errors[host])} for host in outcomes}, as_json)
    else:
        lines = {host: line_of(outcome) for host, outcome in good.items()}
        print_table(lines | {host: {"state": "FAILED"} for host in errors})
    problems = Problems()
    for host, error in errors.items():
        problems(OrchardError(f"{host}: {error}"))
    problems.exit_if_any()


# The two commands below run on a robot, for `push` and `undo`.


@fleet.command(hidden=True)
@click.argument("rig_file", type=FILE)
@click.argument("name")
@click.option("--size", type=click.IntRange(1))
@click.option("--sha256", default="")
@_camera
def receive(rig_file: Path, name: str, size: int | None, sha256: str, camera: str | None) -> None:
    """With --size, the file of that name comes on standard input."""
    from calibration.rig.model_history import ModelHistory
    from calibration.rig.saving import refuse_if_armed

    os.umask(0o007)  # the loop and the page run as another user of our group
    rig, history = read_rig(rig_file), ModelHistory(rig_file)
    chosen = _camera_number(rig, camera)
    cameras = list(range(len(rig.cameras))) if chosen is None else [chosen]
    refuse_if_armed(rig_file)
    with receiving.only_push(history.folder) as incoming:
        file = history.folder / Path(name).name
        is_new = not file.exists()
        if size and not receiving.has_checksum(file, sha256):
            click.echo(f"\n{receiving.SEND_IT}")
            receiving.receive_file(sys.stdin.fileno(), size, sha256, incoming, file)
        try:
            warning = receiving.try_model(rig, cameras, str(file) if size else name)
            history.use(f"{history.folder.name}/{file.name}" if size else name, chosen)
        except (OrchardError, OSError):
            if is_new and str(file) not in _models(read_rig(rig_file), None):
                file.unlink(missing_ok=True)
            raise
    _answer(rig, read_rig(rig_file), chosen, warning)


@fleet.command("go-back", hidden=True)
@click.argument("rig_file", type=FILE)
@_camera
def go_back(rig_file: Path, camera: str | None) -> None:
    """Only once, so that an undo can be repeated for a whole fleet after one robot has failed."""
    from calibration.rig.model_history import ModelHistory

    os.umask(0o007)
    rig, history = read_rig(rig_file), ModelHistory(rig_file)
    chosen = _camera_number(rig, camera)
    with receiving.only_push(history.folder):
        if not history.has_gone_back:
            history.go_back(chosen)
            history.remember(has_gone_back=True)
    _answer(rig, read_rig(rig_file), chosen, warning=None)


def _camera_number(rig: Rig, name: str | None) -> int | None:
    try:
        return None if name is None else rig.camera_number(name)
    except ValueError as error:
        raise OrchardError(str(error)) from error


def _models(rig: Rig, camera: int | None) -> list[str]:
    return [rig.model_of(number) for number in range(len(rig.cameras)) if camera in (None, number)]


def _answer(before: Rig, after: Rig, camera: int | None, warning: str | None) -> None:
    def names(rig: Rig) -> str:
        return ", ".join(dict.fromkeys(Path(model).name for model in _models(rig, camera)))

    changed = _models(before, camera) != _models(after, camera)
    click.echo(json.dumps(asdict(pushing.Swap(after.robot_name, names(after), names(before), changed, warning))))
