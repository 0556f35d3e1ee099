"""Every model through the library, `segment` and `run`, by frame size and by threads."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import cv2
import numpy as np

import edge
from benchmarks.commands import cost_of
from benchmarks.timing import Tables, frames_in, milliseconds
from edge.arrays import Image
from edge.vision.catalog import BUNDLED

_SIZES = {"400×300": ((400, 300), 200), "1080p": ((1920, 1080), 100), "12 MP": ((4000, 3000), 60)}
_DISTINCT = 10


def enlarged(frames: Sequence[Image], size: tuple[int, int], noise: float = 4) -> list[Image]:
    """With a sensor's grain, without which a JPEG is several times smaller and quicker than a camera's."""
    grain = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 2 * noise, (*size[::-1], 3)), (0, 0), 0.8)
    return [cv2.add(cv2.resize(frame, size, interpolation=cv2.INTER_CUBIC), grain, dtype=cv2.CV_8U) for frame in frames]


def photo_folder(folder: Path, frames: Sequence[Image], count: int) -> Path:
    folder.mkdir(parents=True)
    for number in range(count):
        if number < len(frames):
            cv2.imwrite(str(folder / f"{number}.jpg"), frames[number], (cv2.IMWRITE_JPEG_QUALITY, 92))
        else:
            os.link(folder / f"{number % len(frames)}.jpg", folder / f"{number}.jpg")
    return folder


def segmenting(photos: Path, scratch: Path, *options: object):
    shutil.rmtree(scratch / "out", ignore_errors=True)
    return cost_of("segment", photos, "--out", scratch / "out", *options)


def _row(model: str, threads: int, frames: Sequence[Image], photos: Path, scratch: Path) -> dict[str, float]:
    stream, count = edge.load(model, threads).stream(), len(list(photos.iterdir()))
    library_ms = np.median(milliseconds(lambda frame: stream.segment(frame).fruit, [*frames] * 3)[len(frames) :])
    (rig := scratch / "rig.toml").write_text(f"threads = {threads}\nmodel = '{model}'")
    row = {"library_ms": round(library_ms, 1)}
    for name, command in {
        "segment": lambda source: segmenting(source, scratch, "--model", model, "--workers", threads),
        "run": lambda source: cost_of("run", rig, "--source", source),
    }.items():
        one, many = min(command(photos / "0.jpg") for _ in range(2)), command(photos)
        each_ms = 1000 * (many.seconds - one.seconds) / (count - 1)
        row |= {f"{name}_ms": round(each_ms, 1), f"{name}_start_s": round(one.seconds, 1), f"{name}_mb": many.peak_mb}
    return row


def _targets(frames: Sequence[Image], scratch: Path) -> dict[str, dict[str, float]]:
    table = {"orchard --help, s": {"value": round(np.median([cost_of("--help").seconds for _ in range(9)]), 3)}}
    for name, noise in (("grainy", 4), ("smooth", 0)):
        photos = photo_folder(scratch / name, enlarged(frames[::5], (4000, 3000), noise), 200)
        ratios = []
        for _ in range(3):
            read_ms = np.mean(milliseconds(cv2.imread, [str(photos / f"{number}.jpg") for number in range(40)]))
            ratios.append(1000 * segmenting(photos, scratch, "--workers", 1).seconds / 200 / read_ms)
        table[f"segment over imread, 200 {name} 12 MP photos"] = {"value": round(np.median(ratios), 2)}
    for name, size, rounds in (("400×300", (400, 300), 5), ("12 MP", (4000, 3000), 1)):
        photos = photo_folder(scratch / f"1000 of {name}", enlarged(frames[::5], size), 1000)
        times = np.array([[segmenting(photos, scratch, "--workers", w).seconds for w in (1, 2)] for _ in range(rounds)])
        table[f"two workers over one, 1,000 of {name}"] = {"value": round(np.median(times[:, 0] / times[:, 1]), 2)}
    apple, sets = edge.load("apple"), [frames, enlarged(frames, (1920, 1080))]
    times = [[milliseconds(lambda frame: apple.segment(frame).fruit, one) for one in sets] for _ in range(10)]
    small_ms, large_ms = np.median(times, axis=(0, 2))
    return table | {"1080p over 400×300, to fruit": {"value": round(large_ms / small_ms, 2)}}


def tables(data: Path) -> Tables:
    frames = frames_in(data / "apples-fuji" / "test" / "images")
    with tempfile.TemporaryDirectory() as folder:
        scratch, own = Path(folder), f"{folder}/own.onnx"
        yield "Ratios", _targets(frames, scratch)
        cost_of("calibrate", "fit", data / "apples-fuji" / "five", "--out", own)
        for name, (size, count) in _SIZES.items():
            sized = enlarged(frames[:: len(frames) // _DISTINCT][:_DISTINCT], size)
            photos = photo_folder(scratch / name, sized, count)
            rows = {
                f"{Path(model).stem}, {threads}": _row(model, threads, sized, photos, scratch)
                for model, threads in product([*BUNDLED, "sai-lda", own], (1, 2))
            }
            yield f"{name}, by model and threads", rows
    cv2.setNumThreads(1)
