"""Ground speed and position from an NMEA receiver."""

from dataclasses import dataclass

import pynmea2

from firmware_bridge.session import SpeedReading

LONGEST_INTERVAL_NS = 300_000_000  # a 5 Hz receiver, with room for jitter
_KNOT_M_S = 1852 / 3600
_LONGEST_SENTENCE = 256
_UNFIT_MODES = ("N", "E", "M", "S")  # no fix, dead reckoning, typed in, simulated


@dataclass(frozen=True)
class Fix:
    latitude_deg: float
    longitude_deg: float


class NmeaDecoder:
    """Reads RMC and VTG. A speed is passed on only while fixes come quickly enough to spray by."""

    def __init__(self) -> None:
        self.speed: SpeedReading | None = None
        self.fix: Fix | None = None
        self._unfinished = b""
        self._heard_ns: dict[str, int] = {}
        self._rmc_time: object = None

    def feed(self, data: bytes, now_ns: int) -> None:
        *lines, rest = (self._unfinished + data).split(b"\n")
        self._unfinished = rest[-_LONGEST_SENTENCE:]
        for line in lines:
            try:
                self._take(pynmea2.parse(line[max(line.rfind(b"$"), 0) :].decode("ascii").strip(), check=True), now_ns)
            except (ValueError, TypeError, IndexError):  # noise, or a sentence with fields missing
                continue

    def _take(self, sentence: pynmea2.NMEASentence, now_ns: int) -> None:
        if isinstance(sentence, pynmea2.RMC):
            if sentence.timestamp == self._rmc_time and sentence.timestamp is not None:
                return  # the same fix again, under another constellation's name
            self._rmc_time = sentence.timestamp
            valid = sentence.status == "A" and getattr(sentence, "mode_indicator", "") not in _UNFIT_MODES
            knots = sentence.spd_over_grnd
            self.fix = Fix(sentence.latitude, sentence.longitude) if valid and sentence.lat else None
        elif isinstance(sentence, pynmea2.VTG):
            valid, knots = sentence.faa_mode not in _UNFIT_MODES, sentence.spd_over_grnd_kts
        else:
            return
        earlier_ns = self._heard_ns.get(sentence.sentence_type)
        self._heard_ns[sentence.sentence_type] = now_ns
        if not valid or knots is None:
            self.speed = None
        elif earlier_ns is not None and 0 < now_ns - earlier_ns <= LONGEST_INTERVAL_NS:
            self.speed = SpeedReading(abs(float(knots)) * _KNOT_M_S, now_ns + LONGEST_INTERVAL_NS)
