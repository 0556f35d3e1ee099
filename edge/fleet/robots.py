"""How the robots of a fleet are reached, and what their answers look like."""

import json
import shlex
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from edge.errors import OrchardError
from edge.logs.remote_shell import RemoteShell, printable, remote_shell

Outcome = TypeVar("Outcome")

_ROBOTS_AT_ONCE = 16
_PATIENCE_S = 300  # a small computer may have to compile a model's kernels


@dataclass(frozen=True)
class Access:
    rig_file: str
    """On the robots."""
    command: str
    """What runs orchard-edge there, as the user would type it."""
    ssh_config: Path | None

    @property
    def quoted_rig_file(self) -> str:
        return quoted_path(self.rig_file)


def quoted_path(path: str) -> str:
    """For a robot's shell, where ~ is the home there."""
    return f'"$HOME"/{shlex.quote(path[2:])}' if path.startswith("~/") else shlex.quote(path)


def on_each(
    hosts: Sequence[str], access: Access, work: Callable[[RemoteShell], Outcome]
) -> dict[str, Outcome | OrchardError]:
    """Side by side. One that fails has its error in place of an outcome."""

    def on_one(host: str) -> Outcome | OrchardError:
        try:
            with remote_shell(host, access.ssh_config) as shell:
                shell.patience_s = _PATIENCE_S
                return work(shell)
        except OrchardError as error:
            return error

    distinct = list(dict.fromkeys(hosts))
    with ThreadPoolExecutor(_ROBOTS_AT_ONCE) as pool:
        return dict(zip(distinct, pool.map(on_one, distinct), strict=True))


def answer_in(lines: Iterable[str]) -> dict[str, Any]:
    """The JSON that an `orchard` command printed on a robot, perhaps amid warnings. Otherwise its error is raised."""
    text = "\n".join(lines)
    _, brace, rest = f"\n{text}".partition("\n{")
    try:
        answer: dict[str, Any] = json.JSONDecoder().raw_decode("{" + rest if brace else "")[0]
    except ValueError:
        raise OrchardError(_explained(text.strip().rpartition("\n")[2])) from None
    return answer


def _explained(last_line: str) -> str:
    line = printable(last_line).removeprefix("Error: ")
    if "No such command" in line:
        return "its orchard-edge is too old to take models; run the installer there again"
    if line.endswith("not found"):
        return f"{line}; install orchard-edge there, or give --command"
    return line or "orchard-edge ended there without a word, perhaps for lack of memory; try a smaller model"
