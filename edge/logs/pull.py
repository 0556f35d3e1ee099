"""Fetches a robot's logs through one SSH session. The robot needs only a shell and coreutils."""

import hashlib
import os
import re
import select
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from edge.errors import OrchardError
from edge.logs.records import SEGMENT_NAME

ROBOT_LOGS = "/var/lib/orchard/logs"
_PATIENCE_S = 30
_PIECE = 1 << 16
_MOST_SEGMENTS, _LARGEST_SEGMENT = 500_000, 8 << 30
_SSH_OPTIONS = ("BatchMode=yes", "StrictHostKeyChecking=yes", "ConnectTimeout=10", "ServerAliveInterval=5")
_END = "end-of-answer"


@dataclass(frozen=True)
class PullSettings:
    to: Path
    folder: str = ROBOT_LOGS
    results_only: bool = False
    delete: bool = False
    limit_bytes_s: int | None = None
    ssh_config: Path | None = None


@dataclass
class Pulled:
    segments: int = 0
    bytes: int = 0
    up_to_date: int = 0
    deleted: int = 0
    error: str | None = None


class _Shell:
    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin and process.stdout
        self._in, self._out, self._unread = process.stdin, process.stdout, b""

    def send(self, command: str) -> None:
        self._in.write(f"{command}\n".encode())

    def some(self, most: int) -> bytes:
        if not self._unread and select.select([self._out], [], [], _PATIENCE_S)[0]:
            self._unread = os.read(self._out.fileno(), _PIECE)
        if not self._unread:
            raise ConnectionError
        data, self._unread = self._unread[:most], self._unread[most:]
        return data

    def lines(self, command: str) -> Iterator[str]:
        self.send(f"{command}; echo; echo {_END}")
        pending = b""
        for _ in range(_MOST_SEGMENTS):
            *lines, pending = (pending[-4096:] + self.some(_PIECE)).split(b"\n")
            for line in lines:
                if line == _END.encode():
                    return
                yield line.decode(errors="replace")
        raise ConnectionError

    def answer(self, command: str) -> str:
        return "".join(self.lines(command))


@contextmanager
def _shell(host: str, config: Path | None) -> Iterator[_Shell]:
    command = [
        "ssh",
        *(["-F", str(config)] if config else []),
        *(f"-o{option}" for option in _SSH_OPTIONS),
        "-T",
        "--",
        host,
        "sh",
    ]
    with (
        tempfile.TemporaryFile() as complaints,
        subprocess.Popen(
            command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=complaints
        ) as process,
    ):
        try:
            yield _Shell(process)
        except ConnectionError as error:
            complaints.seek(0)
            last = [*filter(None, complaints.read(1 << 16).decode(errors="replace").splitlines()), ""][-2:][0]
            cause = "".join(filter(str.isprintable, last)) or "the link was lost"
            raise OrchardError(f"{cause}; check that `ssh {host}` works without a prompt, then pull again") from error
        finally:
            process.kill()


def robot_folder(host: str) -> str:
    return re.sub(r"[^\w@.-]|^\.", "_", host)


def pull_robot(host: str, settings: PullSettings, on_bytes: Callable[[int], object] = lambda count: None) -> Pulled:
    """Never raises for the robot's sake: `error` says what stopped it. What arrived is kept for the next pull."""
    pulled = Pulled()
    try:
        with _shell(host, settings.ssh_config) as shell:
            if not shell.answer(f"cd -- {shlex.quote(settings.folder)} && echo there").endswith("there"):
                raise OrchardError(f"it has no folder {settings.folder} that this user may read; give --from")
            listing = shell.lines("find . -mindepth 2 -maxdepth 2 -type f -name '*.mcap' -printf '%s %P\\n'")
            # Only names that we would have written ourselves become paths or commands.
            found = [
                match for line in listing if (match := re.fullmatch(rf"(\d+) ({SEGMENT_NAME.pattern})", line, re.ASCII))
            ]
            for size, name, kind in sorted((m.groups() for m in found), key=lambda one: (one[2] != "results", one[1])):
                if (kind == "results" or not settings.results_only) and int(size) <= _LARGEST_SEGMENT:
                    _pull_segment(
                        shell, name, int(size), settings.to / robot_folder(host) / name, settings, pulled, on_bytes
                    )
    except OrchardError as error:
        pulled.error = str(error)
    return pulled


def _pull_segment(
    shell: _Shell,
    name: str,
    size: int,
    path: Path,
    settings: PullSettings,
    pulled: Pulled,
    on_bytes: Callable[[int], object],
) -> None:
    have = path.stat().st_size if path.exists() else -1
    if have >= size and not settings.delete:
        pulled.up_to_date += 1
        return
    if have > size:  # the robot's copy has been cut since; ours is the better one
        return
    wanted = shell.answer(f"head -c {size} {name} | sha256sum")[:64]
    if have != size or _sha256(path) != wanted:
        part = path.with_name(f".{path.name}.part")
        path.parent.mkdir(parents=True, exist_ok=True)
        if 0 < have < size and not part.exists():  # a segment only ever grows
            part.write_bytes(path.read_bytes())
        for _ in range(2):  # the second time from the start, in case what we had was damaged
            _fetch(shell, name, size, part, settings, pulled, on_bytes)
            if _sha256(part) == wanted:
                break
            part.unlink()
        else:
            pulled.error = f"{name} failed its checksum twice; pull again"
            return
        part.replace(path)
        pulled.segments += 1
    # The lock fails while the segment is being written, and the size shows whether it has grown since.
    remove = (
        f"flock -n {name} sh -c '[ $(wc -c < {name}) -eq {size} ] && rm {name} && rm -f {name}.pulled && echo gone'"
    )
    if settings.delete and shell.answer(f"[ -f {name} ] && {remove}") == "gone":
        pulled.deleted += 1
    else:
        shell.answer(f"echo {size} > {name}.pulled")


def _fetch(
    shell: _Shell,
    name: str,
    size: int,
    part: Path,
    settings: PullSettings,
    pulled: Pulled,
    on_bytes: Callable[[int], object],
) -> None:
    with part.open("ab") as file:
        left = max(size - file.tell(), 0)
        while left:  # under a limit, in pieces, since SSH would else fill its buffers at full speed
            asked = min(left, max(settings.limit_bytes_s // 4, 1024)) if settings.limit_bytes_s else left
            due = time.monotonic() + (asked / settings.limit_bytes_s if settings.limit_bytes_s else 0)
            # Padded, so that a file that vanishes fails its checksum and does not leave us waiting.
            shell.send(f"{{ tail -c +{size - left + 1} {name}; cat /dev/zero; }} 2>/dev/null | head -c {asked}")
            left -= asked
            while asked:
                count = file.write(shell.some(min(asked, _PIECE)))
                asked, pulled.bytes = asked - count, pulled.bytes + count
                on_bytes(count)
            time.sleep(max(0, due - time.monotonic()))
        file.flush()
        os.fsync(file.fileno())


def _sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while piece := file.read(1 << 20):
            digest.update(piece)
    return digest.hexdigest()
