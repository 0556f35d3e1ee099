"""The whole of `orchard count`, start-up included, against OpenCV's reading of the same video. It needs ffmpeg."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.counting import VIEW, photo_rows
from benchmarks.timing import Tables
from tests.support.filming import IN_THE_HAND, film, walk_m
from tests.support.pictures import write_video

_READ = "import cv2, sys\nvideo = cv2.VideoCapture(sys.argv[1])\nwhile video.read()[0]: pass"
_FILMED_S = 6
# As a phone saves it: 17 Mbit/s, with a sensor's grain.
_ENLARGED = "crop=400:225,scale=1920:1080,noise=alls=5:allf=t"
_AS_BY_A_PHONE = f"-vf {_ENLARGED} -c:v libx264 -preset superfast -b:v 17M -g 30 -pix_fmt yuv420p"


def _seconds(*command: object) -> tuple[float, float]:
    """On the clock, and of the processor."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - started, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def tables(data: Path) -> Tables:
    scene, _ = photo_rows(data / "apples-fuji" / "test")[1]
    figures = {}
    with tempfile.TemporaryDirectory() as name:
        small, short, long, out = (Path(name, part) for part in ("small.avi", "short.mp4", "long.mp4", "out"))
        write_video(small, film(scene, VIEW, walk_m([0, _FILMED_S], 1, 30), 30, IN_THE_HAND))
        _seconds("ffmpeg", "-i", small, *_AS_BY_A_PHONE.split(), short)
        count = sys.executable, "-m", "edge.cli", "count", "--out", out, "--speed", 1
        _seconds(*count, small)  # compiles the kernels
        for length_s in (18, 60):
            _seconds("ffmpeg", "-y", "-stream_loop", length_s // _FILMED_S - 1, "-i", short, "-c", "copy", long)
            (read_s, read_cpu_s), (count_s, count_cpu_s) = (
                _seconds(sys.executable, "-c", _READ, long),
                _seconds(*count, long),
            )
            figures[f"{length_s} s"] = {
                "read_s": round(read_s, 2),
                "count_s": round(count_s, 2),
                "ratio": round(count_s / read_s, 2),
                "cpu_ratio": round(count_cpu_s / read_cpu_s, 2),
            }
    yield "A 1080p H.264 video at 30 frames a second, walked at 1 m/s", figures
