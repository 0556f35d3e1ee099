from datetime import timedelta

import numpy as np
import pynmea2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.counting import clocks
from edge.errors import OrchardError
from edge.odometry.gps_track import read_track
from tests.support.pictures import write_video
from tests.support.tracks import STARTED, fixes, gpx_text

PLACES_M = [(second, 2 * second) for second in range(60)]
GPX = gpx_text(PLACES_M)


def nmea_text(kind):
    lines = []
    for time, latitude, longitude in fixes(PLACES_M):
        place = f"{int(latitude):02}{latitude % 1 * 60:09.6f},N,{int(longitude):03}{longitude % 1 * 60:09.6f},E"
        fields = f"A,{place},4.3,26,{time:%d%m%y},,,A" if kind == "RMC" else f"{place},1,9,0.9,250,M,47,M,,"
        lines.append(str(pynmea2.parse(f"$GN{kind},{time:%H%M%S}.00,{fields}")))
    return "\r\n".join(["half a sentence*00", str(pynmea2.parse(f"$GN{kind},235957.00,V,,,,,,,,,,N")), *lines])


@pytest.fixture
def saved(tmp_path):
    def write(content):
        (tmp_path / "track").write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "track"

    return write


@pytest.mark.parametrize(
    "content",
    [
        GPX,
        GPX.encode("utf-8-sig"),
        GPX.encode("utf-16"),
        GPX.replace("Z<", ".000+00:00<"),
        *map(nmea_text, ("RMC", "GGA")),
    ],
    ids=["GPX", "with a BOM", "UTF-16", "with a zone", "RMC", "GGA"],
)
def test_each_kind_gives_the_same_track_across_midnight(saved, content):
    track = read_track(saved(content))
    assert track.at(np.arange(60)) == pytest.approx(np.array(PLACES_M), abs=0.01)
    assert track.seconds_until(STARTED + timedelta(seconds=7)) == 7


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (GPX[:900], "neither whole GPX"),
        (GPX.replace("time>", "name>"), "no places with times"),
        (GPX.replace('lat="4', 'lat="94'), "point 1"),
    ],
    ids=["cut", "a planned route", "off the Earth"],
)
def test_an_unusable_track_is_refused_with_the_cause(saved, content, cause):
    with pytest.raises(OrchardError, match=cause):
        read_track(saved(content))


@given(st.integers(0, 600), st.binary(max_size=4), st.sampled_from([GPX, nmea_text("RMC")]))
def test_a_damaged_track_is_read_or_refused(tmp_path_factory, place, damage, text):
    (path := tmp_path_factory.getbasetemp() / "damaged").write_bytes(
        text[:place].encode() + damage + text[place + 2 :].encode()
    )
    try:
        assert np.isfinite(read_track(path).places_m).all()
    except OrchardError as error:
        assert "damaged" in str(error)


@pytest.fixture
def offset_of(saved, tmp_path, monkeypatch):
    def find(camera_s=None, given=None):
        write_video(tmp_path / "a.avi", [np.zeros((16, 16, 3), np.uint8)] * 10, fps=1)
        monkeypatch.setattr(clocks, "filmed_at", lambda _: camera_s and STARTED + timedelta(seconds=camera_s))
        return clocks.track_offset(tmp_path / "a.avi", read_track(saved(GPX)), given, is_only_video=True).seconds

    return find


@pytest.mark.parametrize(
    ("camera_s", "given", "seconds"),
    [(None, None, 0), (30, None, 30), (30, "12.5", 12.5), (None, "2026-09-02T02:00:10+02:00", 12)],
)
def test_the_clocks_are_lined_up(offset_of, camera_s, given, seconds):
    assert offset_of(camera_s, given) == seconds


@pytest.mark.parametrize(("camera_s", "given"), [(7200, None), (None, "58"), (None, "nan"), (None, "noon")])
def test_a_video_that_does_not_fall_within_the_track_is_refused(offset_of, camera_s, given):
    with pytest.raises(OrchardError, match="--video-start"):
        offset_of(camera_s, given)
