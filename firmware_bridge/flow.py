"""For how long liquid has flowed from each nozzle."""

from dataclasses import dataclass

from firmware_bridge.messages import Flow, Hello, Plan, Status
from firmware_bridge.packets import wrapped

# Valves shut when the link is silent, so a counter that moves further between two reports belongs to a reboot.
_LONGEST_STEP_MS = 1000


@dataclass(frozen=True)
class FlowTimes:
    seconds: tuple[float, ...]
    """By nozzle."""
    is_measured: bool
    """The controller counted them. Otherwise they are worked out from its windows, the doses and the speed."""


def _extra_pulses(duty: float) -> float:
    """A window begins and ends on a whole pulse, which adds about this many least pulses. Fitted to our own core."""
    return (1 - duty) * (1.5 + 2 * duty)


class FlowMeter:
    """It outlives sessions, as the controller's counters do, so a STOP loses nothing."""

    def __init__(self, settings: Hello) -> None:
        self._settings = settings
        self._counters: tuple[int, ...] | None = None
        self._flow_ms = [0.0 for _ in settings.lags_ms]
        self._doses = dict.fromkeys(range(len(settings.lags_ms)), 1.0)

    @property
    def times(self) -> FlowTimes:
        seconds = tuple(max(flow_ms, 0) / 1000 for flow_ms in self._flow_ms)
        return FlowTimes(seconds, is_measured=self._counters is not None)

    def take_flow(self, flow: Flow) -> None:
        if len(flow.flow_ms) != len(self._flow_ms):
            return
        earlier = self._counters or flow.flow_ms
        steps_ms = [wrapped(now - before, 16) for now, before in zip(flow.flow_ms, earlier, strict=True)]
        self._counters = flow.flow_ms
        has_rebooted = not any(flow.flow_ms) or any(abs(step_ms) > _LONGEST_STEP_MS for step_ms in steps_ms)
        if not has_rebooted:
            self._flow_ms = [total + step for total, step in zip(self._flow_ms, steps_ms, strict=True)]

    def note_plan(self, plan: Plan) -> None:
        for window in reversed(plan.windows):  # so that each nozzle's nearest window has the last word
            self._doses[window.nozzle] = (window.dose + 1) / 256

    def take_status(self, earlier: Status, status: Status) -> None:
        """The estimate, for firmware that does not count."""
        if self._counters is not None:
            return
        elapsed_ms = wrapped(status.clock_ms - earlier.clock_ms, 32)
        for nozzle, (open_lag_ms, close_lag_ms) in enumerate(self._settings.lags_ms):
            if not status.spraying >> nozzle & 1:
                continue
            duty = self._duty(nozzle, status.speed_mm_s)
            self._flow_ms[nozzle] += duty * elapsed_ms
            is_new_window = not earlier.spraying >> nozzle & 1
            if is_new_window:
                self._flow_ms[nozzle] += _extra_pulses(duty) * self._settings.least_pulse_ms
                self._flow_ms[nozzle] += duty * (close_lag_ms - open_lag_ms)

    def _duty(self, nozzle: int, speed_mm_s: int) -> float:
        full_duty_speed_mm_s = self._settings.full_duty_speed_mm_s
        if not full_duty_speed_mm_s:
            return 1.0
        return min(self._doses[nozzle] * speed_mm_s / full_duty_speed_mm_s, 1.0)
