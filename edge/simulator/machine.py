"""The vehicle, its encoder, its controller and its valves, at the far end of a pty, on simulated time."""

import contextlib
import math
import os
import tty
from collections import Counter
from dataclasses import dataclass, field

from edge.odometry.nmea import Fix
from edge.rig.settings import Rig
from edge.rig.view import View
from edge.simulator.conditions import Conditions
from edge.simulator.ground import Ride
from edge.spray.spans import Span, length_m, merged
from firmware_bridge.simulated.controller import Controller, Inputs
from firmware_bridge.simulated.line import Line

STEP_NS = 1_000_000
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

    def __init__(self, rig: Rig, conditions: Conditions) -> None:
        self._rig, self._conditions = rig, conditions
        self.ride = Ride(conditions.ground, conditions.seed)
        self.now_ns = 0
        self.positions_m = [0.0]
        """The camera's place along the row at each millisecond."""
        self._wheel_ticks = 0.0
        self.controller = conditions.controller or Controller(now_ms=_CLOCK_START_MS)
        self.results: Counter[int] = Counter()
        """How many reached the controller, by camera."""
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
        conditions = self._conditions
        speed_m_s = conditions.speed_m_s(now_s)
        self.positions_m.append(self.positions_m[-1] + speed_m_s * STEP_NS / 1e9)
        wheel_m_s = conditions.wheel_m_s(now_s, speed_m_s) * self.ride.wheel_share(self.positions_m[-1])
        ticks_before = math.floor(self._wheel_ticks)
        self._wheel_ticks += wheel_m_s * STEP_NS / 1e9 * (self._rig.speed.ticks_per_m or 0)
        ticks = math.floor(self._wheel_ticks) - ticks_before

        controller = self.controller
        if arrived := self.to_controller.read(self.now_ns):
            self.results.update(result.camera for result in controller.receive(arrived))
        was_spraying, was_open = controller.spraying, controller.pins
        reading = round(wheel_m_s * 1000) if now_ms % 50 == 0 else None
        inputs = Inputs(conditions.arm_switch(now_s), conditions.paused(now_s), speed_m_s >= 0, ticks, reading)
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

    def fix(self) -> Fix | None:
        return self._conditions.fix(self.positions_m[-1])

    def flows_ms(self, nozzle: int) -> list[list[range]]:
        """For each window and each of its pulses: the milliseconds in which liquid reached the row."""
        setting = self._rig.nozzle[nozzle]
        open_lag_ms, close_lag_ms = round(setting.open_lag_s * 1000), round(setting.close_lag_s * 1000)
        end_ms = len(self.positions_m)  # the drive may end within a lag
        windows = [
            [range(on_ms + open_lag_ms, min(off_ms + close_lag_ms + 1, end_ms)) for on_ms, off_ms in window]
            for window in self.flows[nozzle].windows
        ]
        return [list(filter(None, window)) for window in windows if any(window)]

    def landings_m(self, nozzle: int) -> list[list[list[float]]]:
        """Likewise: where the middle of the fan was in each of those milliseconds."""
        setting = self._rig.nozzle[nozzle]
        view = View.of(self._rig, self._rig.camera_number(setting.camera))

        def landed_m(time_ms: int) -> float:
            camera_m = self.positions_m[time_ms]
            return camera_m - setting.offset_m + self.ride.landing_shift_m(view, camera_m)

        return [[list(map(landed_m, pulse)) for pulse in window] for window in self.flows_ms(nozzle)]

    def flow_s(self, nozzle: int) -> float:
        """For how long liquid truly flowed, from the valve's pin and its lags."""
        setting = self._rig.nozzle[nozzle]
        pulses_ms = [pulse for window in self.flows[nozzle].windows for pulse in window]
        flows_s = [(on / 1000 + setting.open_lag_s, off / 1000 + setting.close_lag_s) for on, off in pulses_ms]
        return length_m(merged(flow_s for flow_s in flows_s if flow_s[0] < flow_s[1]))

    def litres(self) -> float:
        """The true volume, of the nozzles that have a `flow_l_min`."""
        flows_l_min = [setting.flow_l_min or 0 for setting in self._rig.nozzle]
        return sum(flow_l_min * self.flow_s(nozzle) / 60 for nozzle, flow_l_min in enumerate(flows_l_min))

    def pulses(self, nozzle: int) -> list[list[Span]]:
        """Where each window's pulses began and ended on the row."""
        return [[(pulse[0], pulse[-1]) for pulse in window] for window in self.landings_m(nozzle)]

    def sprayed(self, nozzle: int) -> list[Span]:
        """The envelopes: from each window's first liquid to its last."""
        return [(pulses[0][0], pulses[-1][1]) for pulses in self.pulses(nozzle)]
