"""python -m edge.diagnosis.compile_kernels: fills Numba's cache, so that the first real run starts at once."""

import numpy as np

import edge
from edge.loop.robot import warm_up
from edge.simulator.drive import demo_rig
from edge.vision.catalog import BUNDLED
from edge.vision.forest.context_forest import context_votes
from edge.vision.yolo.detections import from_candidates
from edge.vision.yolo.letterbox import InputShape, Letterbox
from edge.vision.yolo.painting import paint_boxes, paint_masks, placed


def compile_kernels() -> None:
    for name in (*BUNDLED, "sai-lda"):
        model = edge.load(name)
        warm_up(demo_rig("canopy" if name in ("tree", "sai-lda") else "fruit"), [model])
    maps = ((np.zeros((4, 4, 4), np.float32), 8),)
    mixtures = np.zeros((4, 1), np.float32)
    context_votes(maps, (32, 32), mixtures, lambda rows: np.ascontiguousarray(rows[:, :4]), (1,))
    _compile_for_exports()


def _compile_for_exports() -> None:
    """No YOLO export is bundled, so its kernels are called with blank arrays of the same types."""
    letterbox = Letterbox(InputShape((32, 32), 32, is_free=False, batch=1, is_half=False), (32, 32))
    letterbox.input_for(np.zeros((32, 32, 3), np.uint8))
    flags, labels, class_ids = np.zeros(1, bool), np.zeros((32, 32), np.uint8), np.zeros(0, np.uint8)
    found = from_candidates(np.zeros((6, 21), np.float32), 0.5, flags)
    _, turns, _ = placed(found.boxes, class_ids, np.zeros(1, int), letterbox.corner, letterbox.picture_size)
    paint_boxes(labels, found.boxes, class_ids, flags, turns.argsort())
    paint_masks(labels, found.boxes, class_ids, found.mask_weights, np.zeros((1, 8, 8), np.float32), turns.argsort())


if __name__ == "__main__":
    compile_kernels()
