"""Fetches a robot's logs through one SSH session. The robot needs only a shell and coreutils.

rsync would copy them somewhat faster, but it must be on the robot, and its deleting ignores the lock on a segment that
is still being written. sftp verifies nothing. With either, the SHA-256 check, the receipts and the deleting would still
need this shell, and only `_fetch` would go.
"""

import hashlib
import os
import re
import secrets
import shlex
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from edge.errors import OrchardError
from edge.logs.deletions import DELETIONS_NAME, deleted_names, names_in, note_deleted
from edge.logs.records import SEGMENT_NAME
from edge.logs.remote_shell import RemoteShell, remote_shell

ROBOT_LOGS = "/var/lib/orchard/logs"
_LARGEST_SEGMENT_BYTES = 8 << 30
_LISTED_SEGMENT = re.compile(rf"(\d+) ({SEGMENT_NAME.pattern})", re.ASCII)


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


@dataclass(frozen=True)
class _Segment:
    name: str
    size: int
    is_results: bool


def robot_folder(host: str) -> str:
    return re.sub(r"[^\w@.-]|^\.", "_", host)


def pull_robot(host: str, settings: PullSettings, on_bytes: Callable[[int], object] = lambda count: None) -> Pulled:
    """Never raises: `error` says what stopped it. What arrived is kept for the next pull."""
    pulled = Pulled()
    try:
        with remote_shell(host, settings.ssh_config) as shell:
            transfer = _Transfer(shell, settings, pulled, on_bytes)
            folder, segments = settings.to / robot_folder(host), _wanted_segments(shell, settings)
            if settings.delete:
                _refuse_own_folder(shell, folder, segments)
            _pull_deletions(shell, folder)
            for segment in segments:
                transfer.pull(segment, folder / segment.name)
    except OrchardError as error:
        pulled.error = str(error)
    except OSError as error:
        pulled.error = f"cannot write {error.filename or settings.to} ({error.strerror}); free or mend that disk"
    return pulled


def _refuse_own_folder(shell: RemoteShell, folder: Path, segments: list[_Segment]) -> None:
    """Leaves a file wherever a copy would go, and looks for it on the robot. Names alone miss links and mounts."""
    folder.mkdir(parents=True, exist_ok=True)
    places = {folder, *((folder / segment.name).resolve().parent for segment in segments)}
    probe_name = f".probe-{secrets.token_hex(8)}"
    runs = sorted({segment.name.partition("/")[0] for segment in segments})
    with ExitStack() as probes:
        for place in filter(Path.is_dir, places):
            (place / probe_name).touch()
            probes.callback((place / probe_name).unlink, missing_ok=True)
        # By name too, since a network mount may list a folder from its cache.
        by_name = f"for run in . {' '.join(runs)}; do [ -e $run/{probe_name} ] && echo seen; done"
        is_seen = shell.answer(f"{by_name}; find . -name {probe_name}")
    if is_seen:
        raise OrchardError(
            f"{folder} is in the robot's own log folder, so --delete would remove the only copy; give another --to"
        )


def _pull_deletions(shell: RemoteShell, folder: Path) -> None:
    """Adds to our list, so that a robot's new image does not erase what its old one lost."""
    new_names = names_in(shell.lines(f"cat {DELETIONS_NAME} 2>/dev/null")) - deleted_names(folder)
    if new_names:
        folder.mkdir(parents=True, exist_ok=True)
        note_deleted(folder, sorted(new_names))


def _wanted_segments(shell: RemoteShell, settings: PullSettings) -> list[_Segment]:
    """Results first. It leaves the shell in the logs' folder."""
    answer = shell.answer(f"cd -- {shlex.quote(settings.folder)} && echo there")
    if not answer.endswith("there"):
        raise OrchardError(f"it has no folder {settings.folder} that this user may read; give --from")
    segments = []
    for line in shell.lines("find . -mindepth 2 -maxdepth 2 -type f -name '*.mcap' -printf '%s %P\\n'"):
        # Only names that we would have written ourselves become paths or commands.
        match = _LISTED_SEGMENT.fullmatch(line)
        if not match:
            continue
        size, name, kind = match.groups()
        segment = _Segment(name, int(size), is_results=kind == "results")
        is_wanted = segment.is_results or not settings.results_only
        if is_wanted and segment.size <= _LARGEST_SEGMENT_BYTES:
            segments.append(segment)
    return sorted(segments, key=lambda segment: (not segment.is_results, segment.name))


class _Transfer:
    """Brings segments from one robot, and counts them in `pulled`."""

    def __init__(
        self, shell: RemoteShell, settings: PullSettings, pulled: Pulled, on_bytes: Callable[[int], object]
    ) -> None:
        self._shell = shell
        self._settings = settings
        self._pulled = pulled
        self._on_bytes = on_bytes

    def pull(self, segment: _Segment, path: Path) -> None:
        size_here = path.stat().st_size if path.exists() else -1
        if size_here >= segment.size and not self._settings.delete:
            self._pulled.up_to_date += 1
            return
        if size_here > segment.size:  # the robot's copy has been cut since; ours is the better one
            return
        checksum = self._shell.answer(f"head -c {segment.size} {segment.name} | sha256sum")[:64]
        is_here = size_here == segment.size and _sha256(path) == checksum
        if not is_here:
            if not self._fetch_verified(segment, checksum, path):
                self._pulled.error = f"{segment.name} failed its checksum twice; pull again"
                return
            self._pulled.segments += 1
        if self._settings.delete and self._delete_on_robot(segment):
            self._pulled.deleted += 1
        else:
            self._shell.answer(f"echo {segment.size} > {segment.name}.pulled")

    def _fetch_verified(self, segment: _Segment, checksum: str, path: Path) -> bool:
        part = path.with_name(f".{path.name}.part")
        path.parent.mkdir(parents=True, exist_ok=True)
        has_start = path.exists() and path.stat().st_size < segment.size
        if has_start and not part.exists():  # a segment only ever grows
            part.write_bytes(path.read_bytes())
        for _ in range(2):  # the second time from the start, in case what we had was damaged
            self._fetch(segment, part)
            if _sha256(part) == checksum:
                part.replace(path)
                return True
            part.unlink()
        return False

    def _fetch(self, segment: _Segment, part: Path) -> None:
        """Appends what `part` lacks."""
        limit_bytes_s = self._settings.limit_bytes_s
        with part.open("ab") as file:
            while file.tell() < segment.size:
                count = segment.size - file.tell()
                due = time.monotonic()
                if limit_bytes_s:  # a quarter of a second at a time, since SSH would fill its buffers at full speed
                    count = min(count, max(limit_bytes_s // 4, 1024))
                    due += count / limit_bytes_s
                # Padded, so that a file that vanishes fails its checksum and does not leave us waiting.
                padded_rest = f"{{ tail -c +{file.tell() + 1} {segment.name}; cat /dev/zero; }} 2>/dev/null"
                self._shell.send(f"{padded_rest} | head -c {count}")
                while count:
                    written = file.write(self._shell.read(count))
                    count -= written
                    self._pulled.bytes += written
                    self._on_bytes(written)
                time.sleep(max(0, due - time.monotonic()))
            file.flush()
            os.fsync(file.fileno())

    def _delete_on_robot(self, segment: _Segment) -> bool:
        """The lock fails while the segment is being written, and the size shows whether it has grown since."""
        name = segment.name
        has_not_grown = f"[ $(wc -c < {name}) -eq {segment.size} ]"
        remove = f"{has_not_grown} && rm {name} && rm -f {name}.pulled && echo gone"
        return self._shell.answer(f"[ -f {name} ] && flock -n {name} sh -c '{remove}'") == "gone"


def _sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while piece := file.read(1 << 20):
            digest.update(piece)
    return digest.hexdigest()
