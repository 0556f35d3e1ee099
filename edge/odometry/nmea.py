"""Ground speed and position from a GNSS receiver's NMEA sentences: a true one, or none and the cause."""

import datetime
from dataclasses import dataclass

import pynmea2

from edge.odometry.nmea_line import DEFAULT_BAUD, NmeaLine
from firmware_bridge.session import SpeedReading

LONGEST_INTERVAL_NS = 300_000_000  # a 5 Hz receiver, with room for jitter
FIX_LIFETIME_NS = 1_500_000_000  # positions are only logged, so one a second will do
PARKED_M_S = 0.15  # a parked receiver's noise is mostly under this

_SURELY_MOVING_M_S = 0.3
_STARTING_NS = 350_000_000  # three fixes at 5 Hz
_TOP_SPEED_M_S = 30
_SAME_FIX_NS = 20_000_000  # sentences closer together than this say nothing of the rate
_SECOND_NS = 10**9
_CLOCK_DRIFT = 0.001  # the most that our clock gains on the receiver's
_KNOT_M_S = 1852 / 3600
_KM_H_M_S = 1000 / 3600
_UNFIT_MODES = ("N", "E", "M", "S")  # no fix, dead reckoning, typed in, simulated
_UNFIT_QUALITIES = (None, 0, 6, 7, 8)  # none given, and the same four in GGA's numbers

_VOID = "the GNSS receiver has no fix; give its antenna a clear view of the sky"
_LATE = "the GNSS receiver's fixes come late; raise its baud rate, or restart it"
_TOO_FEW = "the GNSS receiver sends too few fixes a second; set it to 5 or 10"
_NO_SPEED = "the GNSS receiver sends no speed; turn its RMC or VTG sentence on"
_NO_POSITION = "the GNSS receiver sends no position; turn its RMC or GGA sentence on"


@dataclass(frozen=True)
class Fix:
    latitude_deg: float
    longitude_deg: float


class NmeaDecoder:
    """Reads RMC, VTG and GGA. One thread feeds it, also when a read brought nothing, and any other may ask.

    `speed` is set only while fixes come quickly enough to spray by. Under `parked_m_s` it reads 0.
    """

    def __init__(self, baud: int = DEFAULT_BAUD, parked_m_s: float = PARKED_M_S) -> None:
        self.line = NmeaLine(baud)
        self.speed: SpeedReading | None = None
        self._standstill = _Standstill(min(parked_m_s, PARKED_M_S))
        self._fix: tuple[Fix, int] | None = None  # and when it expires
        self._speed_heard_ns: int | None = None
        # By type of sentence. An objection stands until its own type lifts it, so a VTG cannot revive a void RMC.
        self._objections: dict[str, str] = {}
        # By talker and type, since one fix may be sent under the name of each constellation.
        self._streams: dict[str, _Stream] = {}

    def feed(self, data: bytes, now_ns: int) -> None:
        if self.line.is_silent(now_ns):  # what speaks next may be another receiver
            self._objections = {}
            self._streams = {}
        for text in self.line.sentences(data, now_ns):
            talker, kind = text[1:3], text[3:7]
            is_standard = talker.isalpha() and not talker.startswith("P")  # Garmin's own PGRMC is no RMC
            if is_standard and kind in ("RMC,", "VTG,", "GGA,"):
                self._take(pynmea2.parse(text), now_ns)
        if self.line.is_full:
            self.speed = self._fix = None

    def fix_at(self, now_ns: int) -> Fix | None:
        fix, expires_at_ns = self._fix or (None, 0)
        return fix if now_ns < expires_at_ns else None

    def problem(self, now_ns: int) -> str | None:
        """Why there is no speed, with the remedy. None while there is one."""
        speed = self.speed
        if speed and now_ns < speed.expires_at_ns:
            return None
        heard_ns = self._speed_heard_ns
        sends_speed = heard_ns is not None and now_ns - heard_ns < 3 * _SECOND_NS
        return self._cause(now_ns) or (_TOO_FEW if sends_speed else _NO_SPEED)

    def position_problem(self, now_ns: int) -> str | None:
        """Why there is no position, for a receiver that is not the speed source."""
        if self.fix_at(now_ns):
            return None
        return self._cause(now_ns) or _NO_POSITION

    def _cause(self, now_ns: int) -> str | None:
        objections = list(self._objections.values())
        line_problem = self.line.problem(now_ns)
        if _VOID in objections and self.line.is_understood(now_ns):
            return _VOID
        return line_problem or (objections[0] if objections else None)

    def _take(self, sentence: pynmea2.TalkerSentence, now_ns: int) -> None:
        kind = sentence.sentence_type
        stream = self._streams.setdefault(sentence.talker + kind, _Stream())
        if is_void(sentence):
            stream.forget_clock()  # a receiver sets its time anew when it finds the satellites
            self._objections[kind] = _VOID
        elif kind != "VTG" and stream.is_late(sentence.timestamp, now_ns):
            self._objections[kind] = _LATE
        else:
            self._objections.pop(kind, None)

        speed_m_s = _speed_m_s(sentence)
        if speed_m_s is not None:
            self._speed_heard_ns = now_ns
            stream.count(now_ns)
        if self._objections:
            self.speed = self._fix = None
            return
        if speed_m_s is not None and stream.is_quick:
            speed_m_s = self._standstill.without_noise(speed_m_s, now_ns)
            self.speed = SpeedReading(speed_m_s, now_ns + LONGEST_INTERVAL_NS)
        fix = fix_in(sentence)
        if fix:
            self._fix = fix, now_ns + FIX_LIFETIME_NS


class _Stream:
    """The timing of one talker's sentences of one type."""

    def __init__(self) -> None:
        self.is_quick = False
        self._counted_ns: int | None = None
        self._has_fractions = False
        self._last_fix_ns: int | None = None  # the receiver's time of day
        self._last_arrival_ns = 0
        self._delay_ns = 0  # beyond that of the promptest sentence so far

    def count(self, now_ns: int) -> None:
        """The rate is judged by arrival, since some receivers give ten fixes the same whole second."""
        if self._counted_ns is not None:
            interval_ns = now_ns - self._counted_ns
            if interval_ns < _SAME_FIX_NS:
                return
            self.is_quick = interval_ns <= LONGEST_INTERVAL_NS
        self._counted_ns = now_ns

    def forget_clock(self) -> None:
        self._last_fix_ns = None

    def is_late(self, time: object, now_ns: int) -> bool:
        """Whether the receiver's time has fallen behind ours: its sentences queue, or it repeats an old fix."""
        if not isinstance(time, datetime.time):  # pynmea2 hands over a field that it cannot read as text
            return False
        fix_ns = (time.hour * 3600 + time.minute * 60 + time.second) * _SECOND_NS + time.microsecond * 1000
        self._has_fractions |= time.microsecond != 0
        if self._last_fix_ns is None or fix_ns < self._last_fix_ns:  # the first, midnight, or a leap second
            self._delay_ns = 0
        else:
            our_step_ns = round((now_ns - self._last_arrival_ns) * (1 - _CLOCK_DRIFT))
            its_step_ns = fix_ns - self._last_fix_ns
            self._delay_ns = max(0, self._delay_ns + our_step_ns - its_step_ns)
        self._last_fix_ns, self._last_arrival_ns = fix_ns, now_ns
        rounding_ns = 0 if self._has_fractions else _SECOND_NS
        return self._delay_ns > LONGEST_INTERVAL_NS + rounding_ns


class _Standstill:
    """NMEA speed has no sign, so a parked receiver's noise does not cancel: it would add up on the odometer."""

    def __init__(self, parked_m_s: float) -> None:
        self._parked_m_s = parked_m_s
        self._moving = False
        self._above_since_ns: int | None = None

    def without_noise(self, speed_m_s: float, now_ns: int) -> float:
        if speed_m_s < self._parked_m_s:
            self._above_since_ns = None
        elif self._above_since_ns is None:
            self._above_since_ns = now_ns
        has_lasted = self._above_since_ns is not None and now_ns - self._above_since_ns >= _STARTING_NS

        if has_lasted or speed_m_s >= _SURELY_MOVING_M_S:
            self._moving = True
        elif speed_m_s < self._parked_m_s / 2:  # lower than to start, so that a crawl does not flicker
            self._moving = False
        return speed_m_s if self._moving else 0.0


def is_void(sentence: pynmea2.TalkerSentence) -> bool:
    if sentence.sentence_type == "GGA":
        return sentence.gps_qual in _UNFIT_QUALITIES
    if sentence.sentence_type == "VTG":
        return sentence.faa_mode in _UNFIT_MODES
    # Not pynmea2's is_valid, which heeds the navigational status: u-blox always sends V there.
    return sentence.status != "A" or sentence.mode_indicator in _UNFIT_MODES


def _speed_m_s(sentence: pynmea2.TalkerSentence) -> float | None:
    if sentence.sentence_type == "RMC":
        fields = [(sentence.spd_over_grnd, _KNOT_M_S)]
    elif sentence.sentence_type == "VTG":  # either may be empty
        fields = [(sentence.spd_over_grnd_kts, _KNOT_M_S), (sentence.spd_over_grnd_kmph, _KM_H_M_S)]
    else:
        return None
    for value, unit_m_s in fields:
        try:
            speed_m_s = abs(float(value)) * unit_m_s
        except (TypeError, ValueError):
            continue
        if speed_m_s < _TOP_SPEED_M_S:  # which "nan" and "inf" are not
            return speed_m_s
    return None


def fix_in(sentence: pynmea2.TalkerSentence) -> Fix | None:
    if sentence.sentence_type == "VTG":
        return None
    # pynmea2 reads a missing number or hemisphere as 0°.
    has_latitude = sentence.lat and sentence.lat_dir in ("N", "S")
    has_longitude = sentence.lon and sentence.lon_dir in ("E", "W")
    if not (has_latitude and has_longitude):
        return None
    try:
        fix = Fix(sentence.latitude, sentence.longitude)
    except ValueError:
        return None
    is_on_earth = abs(fix.latitude_deg) <= 90 and abs(fix.longitude_deg) <= 180
    return fix if is_on_earth else None
