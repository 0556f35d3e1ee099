"""The host's end of the line: keeps a dialect talking over a port, within the baud rate and without a backlog."""

import threading
import time
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Protocol

from firmware_bridge.messages import Result, Status
from firmware_bridge.packets import line_time_ns
from firmware_bridge.port import Port
from firmware_bridge.receipts import Receipts
from firmware_bridge.session import Session, SprayPlan
from firmware_bridge.sharing import LineShares
from firmware_bridge.travel import Progress, Travel

PATIENCE_S = 10.0
_POLL_S = 0.004
_LONGEST_BACKLOG_NS = 60_000_000
_RESEND_NS = 300_000_000
_MOST_TARGETS = 1000
_SLOWEST_CLOCK = 0.97  # a UART still works at this share of its baud rate, and must then build no queue


class LinkError(Exception):
    """Its message is one line that names the cause and the remedy."""


class Dialect(Protocol):
    @property
    def longest_result_ns(self) -> int:
        """The most line time that one result may take."""

    @property
    def problem(self) -> str | None:
        """Why results cannot be sent now."""

    def restart(self) -> None: ...
    def receive(self, data: bytes, now_ns: int) -> None: ...
    def upkeep(self, now_ns: int) -> bytes: ...
    def farewell(self) -> bytes: ...
    def result_bytes(self, result: Result) -> int: ...
    def encode_result(self, result: Result) -> bytes: ...
    def has_received(self, frame: int) -> bool: ...


@dataclass
class LinkCounts:
    bytes_sent: int = 0
    results_sent: int = 0
    results_skipped: int = 0
    targets_sent: int = 0
    targets_left_out: int = 0


def _aged(result: Result, waited_ns: int) -> Result:
    waited_ms = waited_ns // 10**6
    return replace(result, age_ms=min(result.age_ms + waited_ms, 0xFFFF)) if waited_ms else result


class Link:
    """`service` must run every few milliseconds: `serviced` gives it a thread, and a simulator calls it itself."""

    def __init__(self, port: Port, dialect: Dialect, clock: Callable[[], int] = time.monotonic_ns) -> None:
        self.port, self.dialect, self.clock = port, dialect, clock
        self.session = dialect if isinstance(dialect, Session) else None
        self.counts = LinkCounts()
        self._changed = threading.Condition()
        self._is_closed = False
        self._unwritten = b""
        self._line_free_ns = 0
        self._receipts = Receipts()
        self._shares = LineShares()
        self._waiting: dict[int, tuple[Result, int]] = {}  # each camera's newest result and its time, oldest first
        self._result_through_ns = 0

    @property
    def problem(self) -> str | None:
        stuck = f"nothing reads the serial port {self.port.path}; start the other end" if self._unwritten else None
        return self.port.problem or self.dialect.problem or stuck

    def service(self) -> None:
        with self._changed:
            if not self._is_closed and self.port.reopen(self.clock()):
                self._unwritten, self._line_free_ns = b"", 0
                self._receipts = Receipts()
                self.dialect.restart()
            if data := self.port.read():
                self.dialect.receive(data, self.clock())
                self._receipts.confirm(self.dialect.has_received, self.clock())
            if self.dialect.problem:  # the next session knows nothing of this one's results
                self._receipts = Receipts()
            upkeep = self.dialect.upkeep(self.clock())
            self._write_urgent(upkeep if self._has_room() else b"")
            self._send_waiting()
            self._changed.notify_all()

    @contextmanager
    def serviced(self) -> Iterator["Link"]:
        """Disarms the controller and closes the port on the way out."""
        stop = threading.Event()

        def keep_up() -> None:
            while not stop.is_set():
                self.port.wait(_POLL_S)
                self.service()

        self.service()
        thread = threading.Thread(target=keep_up, name="link", daemon=True)
        thread.start()
        try:
            yield self
        finally:
            stop.set()
            thread.join(1)
            self._write(self.dialect.farewell())
            time.sleep(min(self._backlog_ns() / 1e9, self.dialect.longest_result_ns / 1e9) + 0.02)
            with self._changed:
                self._is_closed = True
                self.port.close()
                self.dialect.restart()

    @property
    def status(self) -> Status | None:
        return self.session.status if self.session else None

    def travel_at(self, host_ns: int) -> Travel | None:
        with self._changed:
            return self.session.travel.at(host_ns) if self.session else None

    def progress_at(self, host_ns: int) -> Progress | None:
        with self._changed:
            return self.session.travel.progress(host_ns) if self.session else None

    def send_plan(self, plan: SprayPlan) -> None:
        with self._changed:
            if self.session and self._has_room():
                self._write_urgent(self.session.encode_plan(plan, self.clock()))

    def offer(self, result: Result) -> None:
        """For live frames: never waits. The result goes out in its turn, with as many targets as its share holds."""
        with self._changed:
            now_ns = self.clock()
            self._shares.note_frame(result.camera, now_ns)
            if self._waiting.pop(result.camera, None):
                self.counts.results_skipped += 1
            self._waiting[result.camera] = result, now_ns
            self._send_waiting()

    def deliver(self, result: Result, patience_s: float = PATIENCE_S) -> None:
        """For files: waits for the line, and sends the result again until the other end has it."""
        start_ns = self.clock()
        sent_ns, sent = None, 0
        with self._changed:
            while sent_ns is None or self._unwritten or not self.dialect.has_received(result.frame):
                now_ns = self.clock()
                if now_ns - start_ns > patience_s * 1e9:
                    raise LinkError(self.problem or f"results do not get through {self.port.path}; check the cable")
                due = sent_ns is None or now_ns - sent_ns > _RESEND_NS
                if due and not self.problem and self._backlog_ns() <= _POLL_S * 1e9:
                    aged = _aged(result, now_ns - start_ns)
                    sent_ns, sent = now_ns, self._send(aged, self.dialect.longest_result_ns)
                else:
                    self._changed.wait(_POLL_S)
                if self.port.problem and not self.session:  # without receipts, a write into a lost port is in doubt
                    sent_ns = None
            self._count(result, sent)

    def _send_waiting(self) -> None:
        """One at a time, so that a plan or a heartbeat never queues behind more than one result."""
        while self._waiting:
            now_ns = self.clock()
            is_blocked = self.problem or self._receipts.is_behind(now_ns)
            if not is_blocked and self._result_through_ns > now_ns + _POLL_S * 1e9:
                return
            result, offered_at_ns = self._waiting.pop(next(iter(self._waiting)))
            if is_blocked:
                self.counts.results_skipped += 1
                continue
            share_ns = self._shares.room_ns(result.camera, now_ns)
            room_ns = min(share_ns, self.dialect.longest_result_ns - self._backlog_ns())
            self._count(result, self._send(_aged(result, now_ns - offered_at_ns), room_ns))
            self._result_through_ns = self._line_free_ns
            self._receipts.expect(result.frame, self._line_free_ns)

    def _send(self, result: Result, room_ns: int) -> int:
        def cut_to(count: int) -> Result:
            return result if count == len(result.targets) else replace(result, targets=result.targets[:count])

        def line_ns(count: int) -> int:
            return self._line_time_ns(self.dialect.result_bytes(cut_to(count)))

        count = min(len(result.targets), _MOST_TARGETS)
        if line_ns(count) > room_ns:
            count = bisect_right(range(1, count), room_ns, key=line_ns)
        self._write(self.dialect.encode_result(cut_to(count)))
        return count

    def _count(self, result: Result, sent: int) -> None:
        self.counts.results_sent += 1
        self.counts.targets_sent += sent
        self.counts.targets_left_out += result.found - sent

    def _backlog_ns(self) -> int:
        """By the baud rate alone. What a driver says of its queue cannot be trusted; see `receipts`."""
        written_ns = max(self._line_free_ns - self.clock(), 0)
        return written_ns + self._line_time_ns(len(self._unwritten))

    def _line_time_ns(self, size: int) -> int:
        return line_time_ns(size, round(self.port.baud * _SLOWEST_CLOCK))

    def _has_room(self) -> bool:
        return not self._unwritten and self._backlog_ns() < _LONGEST_BACKLOG_NS

    def _write_urgent(self, data: bytes) -> None:
        self._write(data)
        if data:
            self._shares.note_urgent(self._line_time_ns(len(data)), self.clock())

    def _write(self, data: bytes) -> None:
        """What the port does not take is finished later, so that no packet or line is ever cut."""
        if pending := self._unwritten + data:
            taken = self.port.write(pending)
            self._unwritten = b"" if self.port.problem else pending[taken:]
            self.counts.bytes_sent += taken
            self._line_free_ns = max(self._line_free_ns, self.clock()) + self._line_time_ns(taken)
