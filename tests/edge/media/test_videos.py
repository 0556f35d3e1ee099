import shutil
import struct
import subprocess
from datetime import datetime, timezone

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.errors import OrchardError
from edge.media.containers import filmed_at, is_whole
from edge.media.videos import read_video
from tests.support.needs import need
from tests.support.pictures import write_video

FRAMES = 60
H264 = "-c:v libx264 -preset ultrafast -bf 2 -g 50 -crf 5 -pix_fmt yuv420p"
KINDS = {
    "a.mp4": f"{H264} -movflags faststart",
    "fragments.mp4": f"{H264} -movflags frag_keyframe+empty_moov",
    "a.mov": "-c:v mjpeg -q:v 1 -movflags faststart",
    "a.mkv": H264,
    "streamed.mkv": f"{H264} -live 1",
    "a.webm": "-c:v libvpx -deadline realtime -b:v 2M",
    "a.avi": "-c:v mjpeg",
    "h264.avi": H264,
    "a.mts": H264,
    "a.ts": H264,
    "a.mjpeg": "",
}


def ffmpeg(path, options, source=f"-f lavfi -i testsrc2=320x240:d={FRAMES / 30}:r=30"):
    need(shutil.which("ffmpeg"), "ffmpeg")
    subprocess.run(["ffmpeg", "-v", "error", *source.split(), *options.split(), path], check=True)
    return path


def times_of(path):
    return [time_s for _, time_s in read_video(path)]


def frames_before_it_is_named(path):
    count = 0
    with pytest.raises(OrchardError, match=f"{path.name} is broken after"):
        for _ in read_video(path):
            count += 1
    return count


@pytest.fixture(scope="module", params=KINDS)
def sound_video(request, tmp_path_factory):
    return ffmpeg(tmp_path_factory.mktemp("videos") / request.param, KINDS[request.param])


def test_a_sound_video_is_read_whole_and_evenly(sound_video):
    period_s = 1 / 25 if sound_video.suffix == ".mjpeg" else 1 / 30  # a bare stream states no rate
    assert times_of(sound_video) == pytest.approx(np.arange(FRAMES) * period_s, abs=0.002)


@pytest.mark.parametrize("padded", [False, True], ids=["cut", "ending in zeros"])
def test_half_a_video_gives_its_frames_and_is_then_named(sound_video, tmp_path, padded):
    content = sound_video.read_bytes()
    half = content[: len(content) // 2 + 1]
    (path := tmp_path / sound_video.name).write_bytes(half.ljust(len(content), b"\0") if padded else half)
    assert 10 < frames_before_it_is_named(path) < FRAMES


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_a_hole_in_the_middle_is_named(tmp_path, name):
    content = bytearray(ffmpeg(path := tmp_path / name, KINDS[name]).read_bytes())
    tenth = len(content) // 10
    content[4 * tenth : 5 * tenth] = bytes(tenth)
    path.write_bytes(content)
    assert frames_before_it_is_named(path) > 20


def test_a_trim_without_re_encoding_is_sound(tmp_path):
    whole = ffmpeg(tmp_path / "whole.mp4", H264)
    assert len(times_of(ffmpeg(tmp_path / "trimmed.mp4", "-c copy", f"-ss 1.5 -i {whole}"))) == 15


def test_sound_that_outlasts_the_pictures_is_no_fault(tmp_path):
    assert len(times_of(ffmpeg(tmp_path / "a.mkv", f"-f lavfi -i sine=d=9 {H264}"))) == FRAMES


def test_a_cameras_own_data_after_the_video_is_no_fault(tmp_path):
    path = ffmpeg(tmp_path / "a.mp4", H264)
    path.write_bytes(path.read_bytes() + b"gyroscope readings" * 9)
    assert len(times_of(path)) == FRAMES


@pytest.mark.parametrize("name", ["a.avi", "a.mp4", "a.mkv"])
def test_skipped_frames_leave_their_gap_in_time(tmp_path, name):
    path = ffmpeg(tmp_path / name, f"-vf select='not(between(n,10,39))' -vsync passthrough {KINDS[name]}")
    assert times_of(path) == pytest.approx(np.r_[0:10, 40:FRAMES] / 30, abs=0.002)


def test_the_time_of_filming_is_read(tmp_path):
    path = ffmpeg(tmp_path / "a.mp4", f"{H264} -metadata creation_time=2026-09-01T10:20:30Z")
    assert filmed_at(path) == datetime(2026, 9, 1, 10, 20, 30, tzinfo=timezone.utc)


@settings(derandomize=True, deadline=None)
@given(st.sampled_from([b"\0\0\0\x08ftyp", b"\0\0\0\0moov", b"\x1aE\xdf\xa3", b"RIFF", b"G", b""]), st.binary())
def test_any_bytes_get_an_answer(tmp_path_factory, start, rest):
    (path := tmp_path_factory.getbasetemp() / "any.mp4").write_bytes(start + rest)
    assert is_whole(path) in (True, False) and isinstance(filmed_at(path), datetime | None)


@pytest.mark.parametrize(("turns", "matrix"), [(1, (0, 1, -1, 0)), (2, (-1, 0, 0, -1)), (3, (0, -1, 1, 0))])
def test_a_phones_video_comes_upright(tmp_path, rendered, turns, matrix):
    """A phone stores the frames as its sensor lies, and the clockwise turn in the track's header."""
    frame, path = rendered[0][0], tmp_path / "VID.MP4"
    write_video(path, [np.rot90(frame, turns).copy()] * 3, codec="mp4v")
    content = bytearray(path.read_bytes())
    a, b, c, d = (value << 16 for value in matrix)
    struct.pack_into(">5i", content, content.rindex(b"tkhd") + 44, a, b, 0, c, d)
    path.write_bytes(content)
    assert [cv2.absdiff(read, frame).mean() < 8 for read, _ in read_video(path)] == [True] * 3
