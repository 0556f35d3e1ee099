"""The controller's clock and odometer, as the host knows them."""

from collections import deque
from dataclasses import dataclass
from itertools import islice

from firmware_bridge.messages import Shut, Status
from firmware_bridge.packets import wrapped

_CLOCK_SAMPLES = 12  # a quarter of a second, in which a ceramic resonator drifts about a millisecond
_HISTORY = 150  # three seconds
_LONGEST_GUESS_MS = 100
_BREAKS_THE_ROW = Shut.NO_SPEED | Shut.PAUSED


@dataclass(frozen=True)
class Travel:
    """Where the vehicle was at one moment. Readings can be compared only within one `stretch`."""

    stretch: int
    odometer_m: float
    speed_m_s: float


@dataclass(frozen=True)
class _Reading:
    clock_ms: int
    host_minus_clock_ns: int
    odometer_mm: int
    speed_mm_s: int
    stretch: int | None


class TravelLog:
    """A new session, a pause or a lapse of speed starts a new stretch."""

    def __init__(self) -> None:
        self._readings: deque[_Reading] = deque(maxlen=_HISTORY)
        self._offset_ns = 0
        self._stretch = 0

    def clear(self) -> None:
        self._readings.clear()
        self._stretch += 1

    def add(self, status: Status, sent_at_ns: int) -> None:
        clock_ms, odometer_mm = status.clock_ms, status.odometer_mm
        if self._readings:
            last = self._readings[-1]
            clock_ms = last.clock_ms + wrapped(clock_ms - last.clock_ms, 32)
            odometer_mm = last.odometer_mm + wrapped(odometer_mm - last.odometer_mm, 32)
        broken = bool(status.shut & _BREAKS_THE_ROW.value)
        self._stretch += broken
        stretch = None if broken else self._stretch
        self._readings.append(
            _Reading(clock_ms, sent_at_ns - clock_ms * 10**6, odometer_mm, status.speed_mm_s, stretch)
        )
        # Delays only ever add, so the least difference is the truest.
        self._offset_ns = min(r.host_minus_clock_ns for r in islice(reversed(self._readings), _CLOCK_SAMPLES))

    def clock_ms(self, host_ns: int) -> int:
        """What the controller's clock shows at that moment."""
        return (host_ns - self._offset_ns) // 10**6 & 0xFFFF_FFFF

    def at(self, host_ns: int) -> Travel | None:
        clock_ms = (host_ns - self._offset_ns) / 1e6
        later = None
        for reading in reversed(self._readings):
            if reading.clock_ms <= clock_ms:
                break
            later = reading
        else:
            return None
        since_ms = clock_ms - reading.clock_ms
        if reading.stretch is None or since_ms > _LONGEST_GUESS_MS or (later and later.stretch != reading.stretch):
            return None
        speed_m_s = reading.speed_mm_s / 1000
        slope = (later.odometer_mm - reading.odometer_mm) / (later.clock_ms - reading.clock_ms) if later else speed_m_s
        return Travel(reading.stretch, (reading.odometer_mm + slope * since_ms) / 1000, speed_m_s)
