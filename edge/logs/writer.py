"""Puts queued records on the disk, from a thread of its own."""

import contextlib
import errno
import re
import secrets
import shutil
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from pathlib import Path

from edge.atomic import write_atomically
from edge.logs.deletions import note_deleted
from edge.logs.retention import make_room
from edge.logs.segments import Series

Write = Callable[[Series], None]

_MOST_QUEUED = {"results": 5000, "pictures": 60}
_FLUSH_S, _SYNC_S, _RETRY_S, _TIDY_S = 0.2, 0.8, 2.0, 5.0
# Each flush ends a compressed chunk, and longer chunks take less room. So after records of more than this many bytes
# each, which is 18 MB an hour at 30 frames a second, the next flush waits longer.
_RECORD_BYTES, _SLOW_FLUSH_S = 170, 0.4
_FRAME_S = 0.03
_LOSS_SHOWN_S = 60.0
_CLOSING_S = 5.0
_LAST_ORDER_NAME = ".last-run"


class LogWriter:
    def __init__(self, folder: Path, free_floor_mb: int, about: Mapping[str, str]) -> None:
        self._folder, self._free_floor_mb, self._about = folder, free_floor_mb, about
        self._queues: dict[str, deque[Write]] = {kind: deque() for kind in _MOST_QUEUED}
        self._series: dict[str, Series] = {}
        self._wake, self._closing = threading.Event(), False
        self._thread = threading.Thread(target=self._keep_writing, name="log", daemon=True)
        self._sync_due = self._tidy_due = self._retry_at = 0.0
        self._flush_s, self._flushed_at = _FLUSH_S, 0.0
        self._trouble: tuple[str, float] = "", 0.0
        self._deleted_kinds: frozenset[str] = frozenset()
        self._deleted_shown_until = 0.0
        self._unnoted: list[str] = []  # deleted, but not yet in the list on the disk
        self.records_lost = 0
        self.run: Path | None = None

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._closing = True
        self._wake.set()
        self._thread.join(_CLOSING_S)

    @property
    def problem(self) -> str | None:
        """Deleted logs come first, and no other trouble hides them."""
        now, (trouble, until) = time.monotonic(), self._trouble
        lines = [trouble] if now < until else []
        if now < self._deleted_shown_until:
            kinds = " and ".join(sorted(self._deleted_kinds))
            lines.insert(0, f"the disk is full, and {kinds} that were never pulled have been deleted; pull the logs")
        return ". Also, ".join(lines) or None

    def queue(self, kind: str, write: Write) -> None:
        """`kind` is "results" or "pictures". It never waits: what does not fit is lost, and reported."""
        if len(self._queues[kind]) < _MOST_QUEUED[kind]:
            self._queues[kind].append(write)
        else:
            self.records_lost += 1
            self._report("the disk is too slow, and logs are being lost; use a faster one", _RETRY_S)

    def between_frames(self) -> None:
        """Now is a good moment to write, if it is nearly time."""
        now = time.monotonic()
        if now >= self._flushed_at + self._flush_s - _FRAME_S:
            self._flushed_at = now
            self._wake.set()

    def _report(self, message: str, lasts_s: float) -> None:
        self._trouble = message, time.monotonic() + lasts_s

    def _keep_writing(self) -> None:
        closing = False
        while not closing:
            self._wake.wait(self._flush_s + _FRAME_S)
            self._wake.clear()
            closing, now = self._closing, time.monotonic()
            if now < self._retry_at:
                self._drop_queued()
                continue
            try:
                self._write_queued(now, closing)
            except OSError as error:
                self._report(f"cannot log to {self._folder} ({error.strerror}); free or mend that disk", 2 * _RETRY_S)
                self._retry_at = self._tidy_due = now + _RETRY_S
                self.records_lost += 1
                self._drop_queued()
                for series in self._series.values():
                    series.abandon()

    def _write_queued(self, now: float, closing: bool) -> None:
        if now >= self._tidy_due:
            self._tidy()
            self._tidy_due = now + _TIDY_S
        if not self._series:
            self.run = self._new_run_folder()
            about = {**self._about, "order_ns": str(self._next_order_ns())}
            self._series = {kind: Series(self.run, kind, about) for kind in self._queues}
        is_sync_due = now + _SLOW_FLUSH_S >= self._sync_due
        results, record_count = self._series["results"], len(self._queues["results"])
        bytes_before = results.open_bytes
        for kind, queue in self._queues.items():
            series = self._series[kind]
            for _ in range(len(queue)):
                queue.popleft()(series)
            if closing:
                series.close()
            else:
                series.flush(to_disk=is_sync_due)
        if is_sync_due:
            self._sync_due = now + _SYNC_S
        is_bulky = bytes_before and results.open_bytes - bytes_before > _RECORD_BYTES * record_count
        self._flush_s = _SLOW_FLUSH_S if is_bulky else _FLUSH_S

    def _drop_queued(self) -> None:
        for queue in self._queues.values():
            self.records_lost += len(queue)
            queue.clear()

    def _tidy(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        floor_bytes = self._free_floor_mb << 20
        for segment in make_room(self._folder, floor_bytes):
            self._note_deleted(segment)
        self._write_deleted()
        if shutil.disk_usage(self._folder).free < floor_bytes * 0.9:
            raise OSError(errno.ENOSPC, f"less than {self._free_floor_mb} MB is free")

    def _note_deleted(self, segment: Path) -> None:
        self._deleted_kinds |= {segment.suffixes[0][1:]}
        self._deleted_shown_until = time.monotonic() + _LOSS_SHOWN_S
        self._unnoted.append(segment.relative_to(self._folder).as_posix())
        with contextlib.suppress(OSError):  # there may be room only after the next
            self._write_deleted()

    def _write_deleted(self) -> None:
        if self._unnoted:
            note_deleted(self._folder, self._unnoted)
            self._unnoted.clear()

    def _next_order_ns(self) -> int:
        """The time, but always after that of the last run here, since an offline computer may boot with any date."""
        path, last_ns = self._folder / _LAST_ORDER_NAME, 0
        with contextlib.suppress(FileNotFoundError, ValueError):
            last_ns = int(path.read_text())
        order_ns = max(time.time_ns(), last_ns + 1)
        write_atomically(path, str(order_ns).encode())
        return order_ns

    def _new_run_folder(self) -> Path:
        """The suffix keeps a reused number apart."""
        matches = [re.fullmatch(r"run-(\d+)-.*", path.name) for path in self._folder.iterdir()]
        last_number = max((int(match[1]) for match in matches if match), default=0)
        return self._folder / f"run-{last_number + 1:06}-{secrets.token_hex(3)}"
