"""The tree model against OpenCV's mean shift filter. Its accuracy comes from `python -m calibration.tree_training`."""

import tempfile
from pathlib import Path

import cv2
import numpy as np

import edge
from benchmarks.timing import Tables, frames_in, milliseconds
from edge.batch.jobs import plan_jobs
from edge.batch.segment import segment_files


def tables(data: Path) -> Tables:
    model = edge.load("tree")
    frames = [cv2.resize(frame, (300, 400)) for frame in frames_in(data / "trees" / "test" / "images")[::3]]
    calls = {
        "pyrMeanShiftFiltering": lambda frame: cv2.pyrMeanShiftFiltering(frame, 30, 20),
        "tree": lambda frame: model.segment(frame).labels,
    }
    times = {name: np.median(milliseconds(call, frames)) for name, call in calls.items()}
    yield (
        "300×400",
        {
            name: {"ms": round(ms, 1), "times_opencv": round(times["pyrMeanShiftFiltering"] / ms, 1)}
            for name, ms in times.items()
        },
    )

    with tempfile.TemporaryDirectory() as folder:
        for number, frame in enumerate(frames[:5]):
            large = cv2.resize(frame, (3120, 4160), interpolation=cv2.INTER_CUBIC)
            grain = np.random.default_rng(0).integers(0, 8, large.shape, np.uint8)  # as much to decode as a real photo
            cv2.imwrite(f"{folder}/{number}.jpg", cv2.add(large, grain))
        jobs = plan_jobs([Path(folder)], out := Path(folder, "out"), print)
        calls = {
            "cv2.imread": lambda job: cv2.imread(str(job.path)),
            "cv2.imread and tree": lambda job: model.segment(cv2.imread(str(job.path))).labels,
            "orchard segment, with all outputs": lambda job: segment_files([job], model, out, True, None, print),
        }
        yield "3120×4160", {name: {"ms": round(np.median(milliseconds(call, jobs)), 1)} for name, call in calls.items()}
