"""A recorded track, from a phone's GPX file or a receiver's NMEA log."""

import datetime
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pynmea2
from pydantic import TypeAdapter

from edge.arrays import Array
from edge.errors import OrchardError
from edge.maps import Place, metres_from
from edge.odometry.nmea import fix_in, is_void
from edge.odometry.nmea_line import DEFAULT_BAUD, NmeaLine

MAX_MB = 100
_DAY_S = 86_400
_MOMENT = TypeAdapter(datetime.datetime)
_Point = tuple[float, float, float]


@dataclass(frozen=True, eq=False)
class GpsTrack:
    origin: Place
    """Its first place."""
    started_at_s: float
    """In Unix time. If the file has no date, that of 1 January 1970."""
    times_s: Array
    """Of each fix, since the first."""
    places_m: Array
    """Likewise, east and north of the origin."""

    @property
    def lasts_s(self) -> float:
        return float(self.times_s[-1])

    def at(self, times_s: Array) -> Array:
        """Rows of metres east and north."""
        return np.column_stack([np.interp(times_s, self.times_s, axis_m) for axis_m in self.places_m.T])

    def seconds_until(self, moment: datetime.datetime) -> float:
        """From the track's start."""
        seconds = moment.timestamp() - self.started_at_s
        has_date = self.started_at_s >= _DAY_S
        return seconds if has_date else (seconds + _DAY_S / 2) % _DAY_S - _DAY_S / 2


def moment_in(text: str) -> datetime.datetime:
    """ISO 8601. Without a zone it is UTC, as in GPX. Raises `ValueError`."""
    moment = _MOMENT.validate_python(text.strip())
    return moment if moment.tzinfo else moment.replace(tzinfo=datetime.timezone.utc)


def read_track(path: Path) -> GpsTrack:
    if path.stat().st_size > MAX_MB * 10**6:
        raise OrchardError(f"{path} is over the limit of {MAX_MB} MB; cut the track to the time of the videos")
    content = path.read_bytes()
    points = np.array(list(_nmea_points(content)) or _gpx_points(path, content)).reshape(-1, 3)
    _, firsts = np.unique(points[:, 0], return_index=True)
    points = points[firsts]
    if len(points) < 2:
        raise OrchardError(f"{path} has no places with times; give a recorded GPX track, or NMEA with RMC or GGA")
    origin = float(points[0, 1]), float(points[0, 2])
    return GpsTrack(origin, float(points[0, 0]), points[:, 0] - points[0, 0], metres_from(origin, points[:, 1:]))


def _gpx_points(path: Path, content: bytes) -> list[_Point]:
    try:
        root = ElementTree.fromstring(content.lstrip())
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise OrchardError(f"{path} is neither whole GPX ({error}) nor NMEA with a fix; export it again") from error
    points = []
    for number, element in enumerate(root.iterfind(".//{*}trkpt"), 1):
        time = element.findtext("{*}time")
        if not time:
            continue
        try:
            latitude, longitude = float(element.get("lat", "")), float(element.get("lon", ""))
            if not (abs(latitude) <= 90 and abs(longitude) <= 180):
                raise ValueError
            points.append((moment_in(time).timestamp(), latitude, longitude))
        except ValueError as error:
            raise OrchardError(f"point {number} of {path} has no valid place or time; export it again") from error
    return points


def _nmea_points(content: bytes) -> Iterator[_Point]:
    """RMC has the date. GGA has none, and is used only where there is no RMC."""
    texts = NmeaLine(DEFAULT_BAUD).sentences(content, now_ns=0)
    standard = [text for text in texts if text[1:3].isalpha() and text[1] != "P"]
    chosen = [text for text in standard if text[3:7] == "RMC,"] or [text for text in standard if text[3:7] == "GGA,"]
    midnight_s = earlier_s = 0.0
    for sentence in map(pynmea2.parse, chosen):
        fix, time = fix_in(sentence), sentence.timestamp
        if is_void(sentence) or not fix or not isinstance(time, datetime.time):
            continue
        time_of_day_s = time.hour * 3600 + time.minute * 60 + time.second + time.microsecond / 1e6
        date = getattr(sentence, "datestamp", None)
        if isinstance(date, datetime.date):
            midnight_s = (date - datetime.date(1970, 1, 1)).days * _DAY_S
        elif time_of_day_s < earlier_s - _DAY_S / 2:
            midnight_s += _DAY_S
        earlier_s = time_of_day_s
        yield midnight_s + time_of_day_s, fix.latitude_deg, fix.longitude_deg
