"""Recorded tracks, from a place in metres east and north for each second."""

from datetime import datetime, timedelta, timezone

import numpy as np

from edge.maps import places_from

ORIGIN = 46.5, 11.3
STARTED = datetime(2026, 9, 1, 23, 59, 58, tzinfo=timezone.utc)


def fixes(places_m):
    places = places_from(ORIGIN, np.array(places_m, float))
    return [(STARTED + timedelta(seconds=second), *place) for second, place in enumerate(places)]


def gpx_text(places_m):
    points = "\n".join(
        f'<trkpt lat="{latitude}" lon="{longitude}"><ele>250</ele><time>{time:%Y-%m-%dT%H:%M:%S}Z</time></trkpt>'
        for time, latitude, longitude in fixes(places_m)
    )
    return f'<?xml version="1.0"?>\n<gpx xmlns="http://www.topografix.com/GPX/1/1"><trk><trkseg>{points}</trkseg></trk></gpx>'
