"""python -m edge.diagnosis.compile_kernels: fills Numba's cache, so that the first real run starts at once."""

import numpy as np

import edge
from edge.loop.robot import warm_up
from edge.simulator.drive import demo_rig
from edge.vision.catalog import BUNDLED
from edge.vision.forest.context_forest import context_votes


def compile_kernels() -> None:
    for name in (*BUNDLED, "sai-lda"):
        model = edge.load(name)
        warm_up(demo_rig("canopy" if name in ("tree", "sai-lda") else "fruit"), [model])
    maps = ((np.zeros((4, 4, 4), np.float32), 8),)
    mixtures = np.zeros((4, 1), np.float32)
    context_votes(maps, (32, 32), mixtures, lambda rows: np.ascontiguousarray(rows[:, :4]), (1,))


if __name__ == "__main__":
    compile_kernels()
