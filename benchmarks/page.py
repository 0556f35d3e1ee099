"""The field page's cost to the loop, and what the checkerboard steps recover."""

import os
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

import cv2
import numpy as np

from benchmarks.timing import Tables, frames_in
from calibration.rig.checkerboard import Board as Checkerboard
from calibration.rig.checkerboard import find_board
from calibration.rig.lens import measure_lens
from calibration.rig.scale import measure_scale
from edge.errors import OrchardError
from edge.logs.reading import runs_in
from edge.logs.records import FRAME
from edge.rig.settings import Camera, Rig
from tests.support.boards import LENS_POSES, BoardCamera, focal_px
from tests.support.field import Field
from tests.support.wires import Board, eventually, started, state_of

_SPRAYING = """mode = "fruit"
camera = {{source = "picamera2"}}
link = {{port = "{port}"}}
speed = {{source = "fixed", fixed_m_s = 1.0}}
nozzle = [{{bottom_m = 0.7, top_m = 1.2, offset_m = 1.2}}, {{bottom_m = 1.2, top_m = 1.7, offset_m = 1.2}}]
"""
_ROUNDS, _ROUND_S = 30, 4


@contextmanager
def _viewers(link: str, count: int) -> Iterator[None]:
    """They ask as often as the page does. Their browsers would be on phones, so none runs here."""
    done = threading.Event()

    def view() -> None:
        while not done.wait(0.2):
            with urlopen(link.replace("/?", "/api/watch?picture&")) as answer:
                answer.read()

    for _ in range(count):
        threading.Thread(target=view).start()
        time.sleep(0.07)
    yield
    done.set()


def _watching(field: Field, link: str) -> dict[str, dict[str, float]]:
    """With and without viewers by turns, in one run."""
    frames = {0: [], 3: []}
    for _ in range(_ROUNDS):
        for count, numbers in frames.items():
            with _viewers(link, count):
                first = state_of(field.rig)["frames"]
                time.sleep(_ROUND_S)
                numbers += range(first, state_of(field.rig)["frames"])
    time.sleep(1)
    logged = runs_in(field.folder / "logs")[-1].records("results")
    work_ms = {record.fields["n"]: record.fields["work_us"] / 1000 for record in logged if record.topic == FRAME}
    return {
        f"{count} viewers": {
            name: round(np.quantile([work_ms[number] for number in numbers], share), 2)
            for name, share in (("median_ms", 0.5), ("p99_ms", 0.99))
        }
        for count, numbers in frames.items()
    }


def _measured_camera(lens: BoardCamera, field_deg: float) -> Camera:
    further = focal_px(field_deg) / focal_px(74)
    pictures = [lens.picture(x, y, z * further, a, b) for x, y, z, a, b in LENS_POSES]
    views = [find_board(picture, Checkerboard(), Camera()) for picture in pictures]
    changes = measure_lens(views, Checkerboard(), 0).changes
    return Camera(field_of_view_deg=changes["camera.field_of_view_deg"], distortion=changes["camera.distortion"])


def _measured_row(picture: np.ndarray, camera: Camera) -> tuple[float, float]:
    """The distance and the tilt."""
    view = find_board(picture, Checkerboard(), camera)
    changes = measure_scale([view], Checkerboard(), Rig(camera=camera), 0).changes
    return changes["row.distance_m"], changes["camera.tilt_deg"]


def _checkerboards() -> dict[str, dict[str, float]]:
    """Each lens is measured, and then the row: once level, and once tilted by 10° to 45° either way."""
    random = np.random.default_rng(1)
    errors = {"focal length, %": [], "level: scale, %": [], "tilted: distance, %": [], "tilted: tilt, degrees": []}
    for seed in range(20):
        field_deg, k1 = random.uniform(55, 85), random.uniform(-0.22, 0.04)
        lens = BoardCamera(field_deg, (k1, -k1 / 4), random.uniform(-5, 5, 2), random.uniform(2, 8), seed)
        right_m, up_m, away_m = *random.uniform(-0.2, 0.2, 2), random.uniform(0.8, 2.5)
        swing_deg, lean_deg = random.uniform(-15, 15), random.uniform(-3, 3)
        tilt_deg, near_m = random.choice((-1, 1)) * random.uniform(10, 45), random.uniform(0.8, 1.5)
        with suppress(OrchardError):  # the table counts what was refused
            camera = _measured_camera(lens, field_deg)
            focal_ratio = focal_px(camera.field_of_view_deg) / focal_px(field_deg)
            errors["focal length, %"].append(100 * (focal_ratio - 1))

            level = lens.picture_of_row((right_m, up_m, away_m), lean_deg=lean_deg, swing_deg=swing_deg)
            found_m, _ = _measured_row(level, camera)
            errors["level: scale, %"].append(100 * (found_m / away_m / focal_ratio - 1))

            on_axis_m = near_m * np.tan(np.radians(tilt_deg))
            tilted = lens.picture_of_row((right_m, 0.8 * on_axis_m, near_m), tilt_deg, swing_deg=swing_deg)
            found_m, found_deg = _measured_row(tilted, camera)
            errors["tilted: distance, %"].append(100 * (found_m / near_m - 1))
            errors["tilted: tilt, degrees"].append(found_deg - tilt_deg)
    sizes = {name: np.abs(values) for name, values in errors.items()}
    return {
        name: {"median": round(np.median(off), 2), "worst": round(off.max(), 2), "refused_of_20": 20 - len(off)}
        for name, off in sizes.items()
    }


def tables(data: Path) -> Tables:
    yield "Rendered checkerboards with noise", _checkerboards()
    photos = data / "apples-fuji" / "test" / "images"
    with tempfile.TemporaryDirectory() as folder:
        field = Field(Path(folder))
        field.rig.write_text(_SPRAYING.format(port=field.port))
        field.show(cv2.resize(frames_in(photos)[0], (640, 480)))
        os.environ.update(field.environment)
        with Board(field.port), started("run", field.rig), field.page_server() as server:
            eventually(lambda: state_of(field.rig).get("frames"))
            yield "The loop while it is watched", _watching(field, server.link)
