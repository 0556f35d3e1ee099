"""What logging costs, what a kill loses, how a camera stall ends, and whether memory grows."""

import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from itertools import count
from pathlib import Path

import numpy as np

import edge
from benchmarks.loop import latency_ms
from benchmarks.timing import Tables, frames_in
from edge.cameras.frame import CameraFault, Frame
from edge.cameras.live import LiveCamera
from edge.logs.reading import runs_in
from edge.logs.recorder import Recorder
from edge.loop.link_output import LinkOutput
from edge.loop.robot import Robot
from edge.rig.settings import Camera
from edge.rig.view import View
from edge.service.parts import open_link
from edge.simulator.drawn_row import rendered_row
from edge.simulator.drive import demo_rig
from tests.support.controllers import HERE
from tests.support.wires import Board

_SOAK_FRAMES = 500_000
_SIZED_FRAMES = 1790  # just under one segment, whose header then counts in its true share


def _megabytes_an_hour(folder: Path, frames: int) -> dict[str, float]:
    sizes = {
        kind: sum(path.stat().st_size for path in folder.glob(f"*/*.{kind}.mcap")) for kind in ("results", "pictures")
    }
    return {
        "results_mb": round(sizes["results"] * 0.108 / frames, 1),
        "with_pictures_mb": round(sum(sizes.values()) * 0.108 / frames),
    }


def _drive_in_real_time(folder: Path, mode: str, model, images, frames: int) -> None:
    with Board(folder / "port", ticks_a_ms=1) as board:
        rig = demo_rig(mode, link={"port": str(board.path)})
        with Recorder(folder, rig, [model]) as log, open_link(rig, armed=True) as link:
            robot, start = Robot(rig, [model], link, [LinkOutput(rig, link), log]), time.monotonic()
            for number in range(frames):
                time.sleep(max(0, start + number / 30 - time.monotonic()))
                robot.handle(Frame(number, images[number % len(images)], time.monotonic_ns()))


def _lost_at_a_kill(folder: Path, images) -> dict[str, float]:
    """A killed process leaves exactly what it had written, so the file's size at 200 random moments tells the loss."""
    rig, model, chance, looks = demo_rig("targets"), edge.load("apple-paper"), random.Random(0), []
    with Recorder(folder, rig, [model]) as log:
        robot, start = Robot(rig, [model], None, [log]), time.monotonic()
        for number in range(230):
            robot.handle(Frame(number, images[number % len(images)], time.monotonic_ns()))
            time.sleep(chance.uniform(0, 1 / 30))
            if number >= 30:
                looks.append((number, (Path(log.counts()["logs"]) / "000000.results.mcap").stat().st_size))
            time.sleep(max(0, start + (number + 1) / 30 - time.monotonic()))
    whole, lost = (Path(log.counts()["logs"]) / "000000.results.mcap").read_bytes(), []
    for number, size in looks:
        (folder / "cut.results.mcap").write_bytes(whole[:size])
        lost.append(
            number
            - max(record.fields.get("n", 0) for record in runs_in(folder / "cut.results.mcap")[0].records("results"))
        )
    return {"worst_s": round(max(lost) / 30, 2)}


def _stalls(folder: Path) -> dict[str, float]:
    """With the picamera2 double, whose capture and close both hang."""
    os.environ.update(PYTHONPATH=str(HERE / "doubles"), STALL_FILE=str(stall := folder / "stall"))
    shut_ms, back_s = [], []
    with Board(folder / "port") as board, closing(LiveCamera(Camera(source="picamera2")).frames()) as frames:
        rig = demo_rig(
            "all", link={"port": str(board.path)}, speed={"source": "fixed", "fixed_m_s": 2}, spray={"pwm": False}
        )
        with open_link(rig, armed=True) as link:
            robot = Robot(rig, [edge.load("apple-paper")], link, [LinkOutput(rig, link)])
            for trial in range(6):
                for number in count():
                    robot.handle(next(frames))
                    board.arm = number > 20 or trial > 0
                    if board.controller.pins and number > 45:
                        break
                stall.touch()
                end = time.monotonic() + 0.3 + 0.1 * trial
                while time.monotonic() < end:
                    robot.handle(next(frames))
                shut_ms.append(board.open_ms - board.result_ms)
                stall.unlink()
                start = time.monotonic()
                while isinstance(frame := next(frames), CameraFault):
                    robot.handle(frame)
                back_s.append(time.monotonic() - start)
    return {"valves_shut_ms": max(shut_ms), "frames_again_s": round(max(back_s), 2)}


def _resident_mb() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20


def soak(folder: Path) -> None:
    """The whole loop at full tilt, on small frames, with dark frames, camera faults, drops and unplugging."""
    model, scene = edge.load("apple-paper"), rendered_row(1.5, 6)
    model.working_pixels = 64 * 48
    images = [np.zeros((48, 64, 3), np.uint8) for _ in range(60)]
    for number, image in enumerate(images[5:]):
        image[:] = scene.picture(View.of(demo_rig("fruit")), 2)[100:148, 100:164]
        image[10:24, number : number + 14] = (150, 140, 200)
    with Board(folder / "port", ticks_a_ms=1) as board:
        rig = demo_rig("fruit", link={"port": str(board.path)})
        with Recorder(folder, rig, [model]) as log, open_link(rig, armed=True) as link:
            robot = Robot(rig, [model], link, [LinkOutput(rig, link), log])
            for number in range(_SOAK_FRAMES + 30_000):
                robot.handle(Frame(number + number // 50, images[number % 60], time.monotonic_ns()))
                if number % 1000 == 0:
                    robot.handle(CameraFault("the camera has stalled"))
                if number % 25_000 == 24_999:
                    board.unplug()
                    board.plug()
                if number % 1000 == 999:  # the test board's own records
                    board.results.clear()
                    board.tape.clear()
                if number == 29_999:
                    before_mb = _resident_mb()
            print(round(_resident_mb() - before_mb, 1))


def tables(data: Path) -> Tables:
    photos, view = frames_in(data / "apples-fuji" / "test" / "images"), View.of(demo_rig("canopy"))
    scene = rendered_row(1.5)
    row = [scene.picture(view, step / 15) for step in range(300)]
    with tempfile.TemporaryDirectory() as name:
        folders = (Path(tempfile.mkdtemp(dir=name)) for _ in count())
        sizes = {}
        for title, mode, model, images in (
            ("real photos, fruit mode", "fruit", edge.load("apple"), photos),
            ("rendered row, canopy mode", "canopy", edge.load(), row),
        ):
            _drive_in_real_time(folder := next(folders), mode, model, images, _SIZED_FRAMES)
            sizes[title] = _megabytes_an_hour(folder, _SIZED_FRAMES)
        yield "Log size an hour at 30 frames a second", sizes

        times = {"without logs": [], "with logs": []}
        for _ in range(6):
            times["without logs"] += latency_ms(photos, "apple", 150)[5:]
            with Recorder(next(folders), demo_rig("fruit"), [edge.load("apple")]) as log:
                times["with logs"] += latency_ms(photos, "apple", 150, [log])[5:]
        yield (
            "Logging's cost",
            {
                name: {"median_ms": round(np.median(ms), 2), "p99_ms": round(np.quantile(ms, 0.99), 2)}
                for name, ms in times.items()
            },
        )
        yield "Lost at a kill", {"200 moments": _lost_at_a_kill(next(folders), photos)}
        yield "Camera stalls", {"worst of 6": _stalls(next(folders))}
        growth = subprocess.check_output([sys.executable, "-m", "benchmarks.logs", next(folders)], text=True)
        yield "Memory over 500,000 frames of 64×48", {"growth": {"mb": float(growth)}}


if __name__ == "__main__":
    soak(Path(sys.argv[1]))
