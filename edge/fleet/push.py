"""Sends a model to a robot, where `receiving` takes it."""

import hashlib
import re
import shlex
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import edge
from edge.errors import OrchardError
from edge.fleet.receiving import SEND_IT
from edge.fleet.robots import Access, answer_in
from edge.logs.remote_shell import END_OF_ANSWER, RemoteShell, printable
from edge.vision.catalog import is_name

_PIECE_BYTES = 1 << 16
_LONGEST_STEM = 40


@dataclass(frozen=True)
class Parcel:
    name: str
    """A bundled model's, or the file's on the robots. That ends in its checksum, so no file there is overwritten."""
    content: bytes = b""
    sha256: str = ""

    @classmethod
    def of(cls, model: str) -> "Parcel":
        """Refuses here what every robot would refuse."""
        loaded = edge.load(model)
        if is_name(model):
            return cls(model)
        content = Path(model).read_bytes()
        if hashlib.sha256(content).hexdigest() != loaded.sha256:
            raise OrchardError(f"{model} is still being written; push it once it is whole")
        stem = re.sub(r"[^A-Za-z0-9]+", "-", Path(model).stem).strip("-")[:_LONGEST_STEM] or "model"
        checksum = loaded.sha256[:8]
        return cls(f"{stem.removesuffix(f'-{checksum}')}-{checksum}.onnx", content, loaded.sha256)


@dataclass(frozen=True)
class Swap:
    name: str
    """The robot's."""
    model: str
    before: str
    changed: bool
    warning: str | None


def push(
    shell: RemoteShell, access: Access, parcel: Parcel, camera: str | None, on_bytes: Callable[[int], object]
) -> Swap:
    arguments = [parcel.name]
    if parcel.content:
        arguments += [f"--size={len(parcel.content)}", f"--sha256={parcel.sha256}"]
    lines = shell.lines(_command(access, "receive", camera, arguments))
    earlier = []
    for line in lines:
        if line == SEND_IT:
            with suppress(BrokenPipeError):  # the robot may have said why it stopped reading
                for start in range(0, len(parcel.content), _PIECE_BYTES):
                    piece = parcel.content[start : start + _PIECE_BYTES]
                    shell.write(piece)
                    on_bytes(len(piece))
            break
        earlier.append(line)
    return _swap_in(answer_in(chain(earlier, lines)))


def undo(shell: RemoteShell, access: Access, camera: str | None) -> Swap:
    return _swap_in(answer_in(shell.lines(_command(access, "go-back", camera, []))))


def _command(access: Access, verb: str, camera: str | None, arguments: list[str]) -> str:
    """The shell ends with it. Otherwise it would take what a failed command left unread of a model for commands."""
    options = shlex.join([*arguments, *([f"--camera={camera}"] if camera else [])])
    run = f"{access.command} fleet {verb} {access.quoted_rig_file} {options} 2>&1"
    return f"{run}; echo; echo {END_OF_ANSWER}; exit"


def _swap_in(answer: dict[str, str]) -> Swap:
    name, model, before = (printable(answer[key]) for key in ("name", "model", "before"))
    warning = printable(answer["warning"]) if answer.get("warning") else None
    return Swap(name, model, before, bool(answer["changed"]), warning)
