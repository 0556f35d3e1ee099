"""Our time outside onnxruntime's call against Ultralytics' own, on the same exports and frames.

It needs Ultralytics, so `make bench-peers` runs it. Ours is timed from the frame to full-size labels and separate
fruit, and theirs from the frame to their result. The clock is the thread's own, which other work does not move.
"""

import time
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import onnxruntime
import torch
from ultralytics import YOLO

import edge
from edge.arrays import Image
from edge.cli.output import print_table
from tests.support.real_exports import COCO_NAMES, Recipe, exported, photos_of_many_shapes

_CROPS = "apple", "pear", "person"
_RECIPES = (
    Recipe("yolo11n", {"imgsz": 640}, COCO_NAMES),
    Recipe("yolo26n", {"imgsz": 640, "nms": False}, _CROPS),
    Recipe("yolo26n-seg", {"imgsz": (320, 416)}, _CROPS),
)
_FRAME_SIZES = (400, 300), (640, 480), (1920, 1080)


class _Stopwatch:
    """Leaves out the time inside every onnxruntime session."""

    def __init__(self) -> None:
        self._inside_s = 0.0
        for method in ("run", "run_with_iobinding"):
            timed = self._timed(getattr(onnxruntime.InferenceSession, method))
            setattr(onnxruntime.InferenceSession, method, timed)

    def _timed(self, run: Callable[..., Any]) -> Callable[..., Any]:
        def timed_run(*arguments: Any, **named: Any) -> Any:
            start = time.thread_time()
            outputs = run(*arguments, **named)
            self._inside_s += time.thread_time() - start
            return outputs

        return timed_run

    def outside_ms(self, call: Callable[[Image], int], frame: Image) -> float:
        self._inside_s = 0.0
        start = time.thread_time()
        call(frame)
        return 1000 * (time.thread_time() - start - self._inside_s)


def _compare(recipe: Recipe, stopwatch: _Stopwatch) -> dict[str, dict[str, Any]]:
    our_model, their_model = edge.load(exported(recipe)), YOLO(exported(recipe))
    torch.set_num_threads(1)

    def ours(frame: Image) -> int:
        result = our_model.segment(frame)
        _ = result.labels
        return len(result.fruit)

    def theirs(frame: Image) -> int:
        return len(their_model(frame, verbose=False)[0])

    rows = {}
    for width, height in _FRAME_SIZES:
        frames = [cv2.resize(photo, (width, height)) for photo in photos_of_many_shapes()]
        ours(frames[0])
        box_counts = [theirs(frame) for frame in frames]
        turns = [[stopwatch.outside_ms(call, frame) for call in (ours, theirs)] for frame in frames * 2]
        our_ms, their_ms = np.median(turns, axis=0)
        rows[f"{recipe}, {width}×{height}"] = {
            "boxes": round(np.median(box_counts)),
            "our_ms": round(our_ms, 2),
            "their_ms": round(their_ms, 2),
            "share": round(our_ms / their_ms, 2),
        }
    return rows


if __name__ == "__main__":
    watch = _Stopwatch()
    print_table({name: row for recipe in _RECIPES for name, row in _compare(recipe, watch).items()})
