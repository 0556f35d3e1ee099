"""The tree model against OpenCV's mean shift filter. Its accuracy comes from `python -m calibration.tree_training`."""

from pathlib import Path

import cv2
import numpy as np

import edge
from benchmarks.timing import Tables, frames_in, milliseconds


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
