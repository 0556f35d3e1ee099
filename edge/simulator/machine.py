"""The vehicle, its encoder, its controller and its valves, at the far end of a pty, on simulated time."""

import contextlib
import math
import os
import tty
from collections.abc import Callable
from dataclasses import dataclass, field

from edge.rig.settings import Rig
from edge.spray.spans import Span
from firmware_bridge.simulated.controller import Controller, Inputs
from firmware_bridge.simulated.line import Line

STEP_NS = 1_000_000
_ARM_AT_S = 0.3
_CLOCK_RATE = 1.003  # a ceramic resonator is this far out
_CLOCK_START_MS = 2**32 - 3000  # so that every run crosses the wrap


@dataclass
class Flow:
    """One nozzle's spraying, as pulses in simulated milliseconds. Each list of pulses is one window."""

    windows: list[list[list[int]]] = field(default_factory=list)

    def record(self, now_ms: int, was_spraying: bool, spraying: bool, was_open: bool, is_open: bool) -> None:
        if spraying and not was_spraying:
            self.windows.append([])
        if is_open and not was_open:
            self.windows[-1].append([now_ms, now_ms])
        if is_open:
            self.windows[-1][-1][1] = now_ms + 1


class Machine:
    """The host opens `port_path`. Use it as a context manager, which closes the pty."""

    def __init__(self, rig: Rig, speed_m_s: Callable[[float], float], controller: Controller | None = None) -> None:
        self._rig, self._speed_m_s = rig, speed_m_s
        self.now_ns = 0
        self.positions_m = [0.0]
        """The camera's place along the row at each millisecond."""
        self.paused = False
        self.encoder_works = True
        self.controller = controller or Controller(now_ms=_CLOCK_START_MS)
        self.results_received = 0
        self.to_controller, self._to_host = Line(rig.link.baud), Line(rig.link.baud)
        self.flows = [Flow() for _ in rig.nozzle]
        self._far_end, self._near_end = os.openpty()
        tty.setraw(self._near_end)
        os.set_blocking(self._far_end, False)
        self.port_path = os.ttyname(self._near_end)

    def __enter__(self) -> "Machine":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._far_end)
        os.close(self._near_end)

    def step(self) -> bool:
        """Advance a millisecond. True if the host has something new to read."""
        with contextlib.suppress(BlockingIOError):
            self.to_controller.write(os.read(self._far_end, 4096), self.now_ns)
        self.now_ns += STEP_NS
        now_s, now_ms = self.now_ns / 1e9, self.now_ns // STEP_NS
        speed_m_s = self._speed_m_s(now_s)
        before_m = self.positions_m[-1]
        self.positions_m.append(before_m + speed_m_s * STEP_NS / 1e9)
        per_m = (self._rig.speed.ticks_per_m or 0) * self.encoder_works
        ticks = math.floor(self.positions_m[-1] * per_m) - math.floor(before_m * per_m)

        controller = self.controller
        if arrived := self.to_controller.read(self.now_ns):
            self.results_received += len(controller.receive(arrived))
        was_spraying, was_open = controller.spraying, controller.pins
        reading = round(speed_m_s * 1000) if now_ms % 50 == 0 else None
        inputs = Inputs(now_s > _ARM_AT_S, self.paused, speed_m_s >= 0, ticks, reading)
        if reply := controller.step((_CLOCK_START_MS + int(now_ms * _CLOCK_RATE)) % 2**32, inputs):
            self._to_host.write(reply, self.now_ns)
        for nozzle, flow in enumerate(self.flows if controller.spraying else ()):
            states = (
                bits >> nozzle & 1 == 1 for bits in (was_spraying, controller.spraying, was_open, controller.pins)
            )
            flow.record(now_ms, *states)
        if answer := self._to_host.read(self.now_ns):
            os.write(self._far_end, answer)
        return bool(answer)

    def pulses(self, nozzle: int) -> list[list[Span]]:
        """Where the liquid of each window's pulses landed on the row."""
        setting = self._rig.nozzle[nozzle]

        def landed_m(signal_ms: int, lag_s: float) -> float:
            return self.positions_m[min(signal_ms + round(lag_s * 1000), len(self.positions_m) - 1)] - setting.offset_m

        return [
            [(landed_m(on_ms, setting.open_lag_s), landed_m(off_ms, setting.close_lag_s)) for on_ms, off_ms in window]
            for window in self.flows[nozzle].windows
            if window
        ]

    def sprayed(self, nozzle: int) -> list[Span]:
        """The envelopes: from each window's first liquid to its last."""
        return [(pulses[0][0], pulses[-1][1]) for pulses in self.pulses(nozzle)]
