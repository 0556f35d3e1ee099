"""From position windows to valve pins, as in orchard_valves.c."""

from firmware_bridge.messages import Hello, Plan
from firmware_bridge.packets import wrapped

_FULL_DUTY = 1024
_START_SLACK_MM = 20  # a renewed plan may move a start that has just passed


def _distance_mm(speed_mm_s: int, time_ms: int) -> int:
    return (speed_mm_s * 131 >> 7) * time_ms >> 10  # within 0.1% of dividing by 1000, which an AVR does slowly


class Valves:
    def __init__(self, settings: Hello) -> None:
        self._settings = settings
        self.pins = self.spraying = 0
        self.saturated = False
        self._off_ms = [0] * len(settings.lags_ms)
        self._owed = [0] * len(settings.lags_ms)

    def step(self, plan: Plan | None, position_mm: int, speed_mm_s: int, elapsed_ms: int) -> None:
        """With no plan, all valves shut."""
        settings = self._settings
        pulse_ms = settings.least_pulse_ms
        was_spraying, was_open = self.spraying, self.pins
        self.pins = self.spraying = 0
        for nozzle, (open_lag_ms, close_lag_ms) in enumerate(settings.lags_ms):
            bit = 1 << nozzle
            self._off_ms[nozzle] = 0 if was_open & bit else min(self._off_ms[nozzle] + elapsed_ms, 255)
            if plan is None or not (was_spraying & bit or self._off_ms[nozzle] >= pulse_ms):
                continue
            here_mm = wrapped(position_mm - plan.origin_mm, 32)
            opens_at = here_mm + _distance_mm(speed_mm_s, open_lag_ms) + (_START_SLACK_MM if was_spraying & bit else 0)
            closes_at = here_mm + _distance_mm(speed_mm_s, close_lag_ms)
            for window in plan.windows:
                if window.nozzle == nozzle and window.start_mm <= opens_at and closes_at < window.end_mm:
                    self.spraying |= bit
                    if not was_spraying & bit:
                        self._owed[nozzle] = 0
                    duty = self._duty(window.dose, speed_mm_s)
                    pulses_left = 1 + bool(was_open & bit)
                    last_pulse = window.end_mm - closes_at <= pulses_left * _distance_mm(speed_mm_s, pulse_ms)
                    if self._pulse(
                        nozzle, bool(was_open & bit), duty, elapsed_ms if was_spraying & bit else 0, last_pulse
                    ):
                        self.pins |= bit
                    break

    def _duty(self, dose: int, speed_mm_s: int) -> int:
        if not self._settings.full_duty_speed_mm_s:
            return _FULL_DUTY
        duty = (dose + 1) * (speed_mm_s * _FULL_DUTY // self._settings.full_duty_speed_mm_s) >> 8
        self.saturated |= duty > _FULL_DUTY
        return min(duty, _FULL_DUTY)

    def _pulse(self, nozzle: int, was_open: bool, duty: int, elapsed_ms: int, last_pulse: bool) -> bool:
        """Open when liquid is owed, and shut once a least pulse's worth ahead: the mean flow is then the duty."""
        pulse_ms = self._settings.least_pulse_ms
        open_lag_ms, close_lag_ms = self._settings.lags_ms[nozzle]
        self._owed[nozzle] += (duty - _FULL_DUTY * was_open) * elapsed_ms
        if was_open:
            is_open = last_pulse or self._owed[nozzle] > -pulse_ms * _FULL_DUTY
        else:
            is_open = self._off_ms[nozzle] >= pulse_ms and (last_pulse or self._owed[nozzle] >= 0)
        # Unequal lags shorten or lengthen each pulse. Making up for it on this edge keeps both least times.
        if is_open != was_open and is_open == (open_lag_ms > close_lag_ms):
            self._owed[nozzle] += (open_lag_ms - close_lag_ms) * _FULL_DUTY
        return is_open
