"""One robot's state. It asks only what the first release could answer, so that a mixed fleet shows whole."""

from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from edge.errors import OrchardError
from edge.fleet.robots import Access, answer_in, quoted_path
from edge.logs.remote_shell import RemoteShell, printable
from edge.rig.settings import Logs

_NOT_RUNNING = "no loop is running"
_NO_FAULT = "valves shut"  # the state says as much


@dataclass(frozen=True)
class RobotStatus:
    name: str
    software: str
    model: str
    state: str
    free_mb: int | None
    """On the disk of its logs."""
    faults: list[str]


def robot_status(shell: RemoteShell, access: Access) -> RobotStatus:
    version = shell.answer(f"{access.command} --version 2>&1 </dev/null")
    if ", version " not in version:
        raise OrchardError(f"{printable(version)}; install orchard-edge there, or give --command")
    rig = _rig_fields(shell, access)
    try:
        loop = answer_in(shell.lines(f"{access.command} status {access.quoted_rig_file} --json 2>&1 </dev/null"))
        state, faults = _state_in_words(loop), [line for line in loop["faults"] if not line.startswith(_NO_FAULT)]
    except OrchardError as error:
        is_stopped = str(error).startswith(_NOT_RUNNING)
        loop, state, faults = {}, "not running" if is_stopped else "unknown", [] if is_stopped else [str(error)]
    return RobotStatus(
        name=printable(loop.get("name") or str(rig.get("name", "")) or shell.answer("uname -n")),
        software=printable(version.rpartition(" ")[2]),
        model=printable(_models(loop or rig)),
        state=state,
        free_mb=_free_mb(shell, access, rig),
        faults=list(map(printable, faults)),
    )


def _rig_fields(shell: RemoteShell, access: Access) -> dict[str, Any]:
    """Unchecked, since the robot's version may know other keys than ours."""
    if shell.answer(f"[ -f {access.quoted_rig_file} ] && [ -r {access.quoted_rig_file} ] && echo there") != "there":
        raise OrchardError(f"it has no rig file {access.rig_file} that this user may read; give --rig")
    text = "\n".join(shell.lines(f"head -c 1000000 -- {access.quoted_rig_file}"))
    try:
        return tomlkit.parse(text.removeprefix("\ufeff")).unwrap()
    except TOMLKitError as error:
        raise OrchardError(f"its {access.rig_file} is not valid TOML: {printable(str(error))}; mend it") from error


def _state_in_words(loop: dict[str, Any]) -> str:
    if loop.get("lent"):
        return "being set up"
    if loop["mode"] == "targets":
        return "counting"
    if loop["armed"]:
        return "armed"
    return "dry run" if loop.get("dry_run") else "disarmed"


def _models(fields: dict[str, Any]) -> str:
    """Of a loop's state or of a rig file: each camera's, without its folder."""
    cameras = fields.get("cameras") or fields.get("camera") or {}
    shared = fields.get("model", "the default")
    models = [camera.get("model") or shared for camera in (cameras if isinstance(cameras, list) else [cameras])]
    return ", ".join(dict.fromkeys(PurePosixPath(str(model)).name for model in models))


def _free_mb(shell: RemoteShell, access: Access, rig: dict[str, Any]) -> int | None:
    """Until the first run has made the folder of logs, it is that of the rig file's disk."""
    logs = quoted_path(str(rig.get("logs", {}).get("folder", Logs().folder)))
    beside_rig = f'cd -- "$(dirname -- {access.quoted_rig_file})"'
    answer = shell.answer(f"({beside_rig}; cd -- {logs}; df -m --output=avail .) 2>/dev/null | tail -n 1").strip()
    return int(answer) if answer.isdecimal() else None
