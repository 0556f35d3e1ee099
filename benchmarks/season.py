"""The usual number of photos, log hours and labels, and ten times as many."""

import os
import shutil
import tempfile
from pathlib import Path

from benchmarks.commands import Cost, cost_of
from benchmarks.interfaces import enlarged, photo_folder, segmenting
from benchmarks.timing import Tables, frames_in
from edge.logs.reading import runs_in
from edge.record.timeline import read_timeline


def _photos(frames, scratch: Path, times: int) -> dict[str, Cost]:
    photos = photo_folder(scratch / "photos", frames, 2000 * times)
    return {
        "segment 2,000 photos, with COCO": segmenting(photos, scratch, "--labels", "coco"),
        "the same again": cost_of("segment", photos, "--out", scratch / "out", "--labels", "coco"),
    }


def _logs(one_run: Path, scratch: Path, times: int) -> dict[str, Cost]:
    """One simulated minute, again and again."""
    [run] = runs_in(one_run)
    timeline = read_timeline(run)
    for copy in range(round(times * 3600e9 / (timeline.ended_ns - timeline.times_ns[0]))):
        shutil.copytree(run.folder, scratch / "logs" / f"run-{copy:06}-000000", copy_function=os.link)
    return {
        "logs summary, 1 hour": cost_of("logs", "summary", scratch / "logs"),
        "logs export, 1 hour": cost_of("logs", "export", scratch / "logs", "--out", scratch / "export"),
    }


def _labels(frames, scratch: Path, times: int) -> dict[str, Cost]:
    costs = {}
    for name, count, pictures in (("50 photos", 50, frames), ("5 of 12 MP", 5, enlarged(frames[:5], (4000, 3000)))):
        photos = photo_folder(scratch / name / "images", pictures, count * times)
        cost_of("segment", photos, "--out", photos.parent, "--labels", "coco", "--no-overlays")
        costs[f"fit, COCO, {name}"] = cost_of("calibrate", "fit", photos.parent, "--out", scratch / f"{name}.onnx")
        costs[f"evaluate, COCO, {name}"] = cost_of("evaluate", photos.parent)
    return costs


def tables(data: Path) -> Tables:
    frames, table = frames_in(data / "apples-fuji" / "test" / "images"), {}
    with tempfile.TemporaryDirectory() as folder:
        cost_of("demo", "--length", 75, "--out", demo := Path(folder, "demo"))
        for times in (1, 10):
            scratch = Path(folder, str(times))
            costs = _photos(frames, scratch, times) | _logs(demo, scratch, times) | _labels(frames, scratch, times)
            for name, cost in costs.items():
                table.setdefault(name, {}).update({f"{times}× s": round(cost.seconds, 1), f"{times}× MB": cost.peak_mb})
    yield "A season", table
