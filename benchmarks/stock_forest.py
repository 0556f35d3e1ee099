"""The yardstick: the apple paper's forest as standard tools give it, on the 120,000 rows of one frame."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestClassifier

from calibration.forest.selection import PAPER_FEATURES
from calibration.labels.folder import LabelledFolder
from edge.arrays import Array, Image
from edge.vision.forest.colour import colour_channels
from edge.vision.forest.texture import texture
from edge.vision.model_file import start_session


def paper_rows(frame: Image) -> Array:
    planes = [
        texture(frame, glcm.measure, glcm.offset, glcm.window) if glcm else colour_channels(frame, [name])[..., 0]
        for name, glcm in PAPER_FEATURES.items()
    ]
    return np.dstack(planes).reshape(-1, len(planes))


@cache
def stock_forest(data: Path) -> tuple[Any, Any]:
    """The scikit-learn forest, and its onnxruntime session on one thread."""
    random = np.random.default_rng(0)
    rows, labels = [], []
    for photo in LabelledFolder(data / "apples-fuji" / "train"):
        at = random.choice(photo.mask.size, 1500, replace=False)
        rows.append(paper_rows(photo.frame)[at])
        labels.append(photo.mask.ravel()[at].astype(int))
    forest = RandomForestClassifier(20, max_depth=12, min_samples_leaf=10, n_jobs=-1, random_state=0)
    forest.fit(np.concatenate(rows), np.concatenate(labels)).set_params(n_jobs=1)
    graph = to_onnx(forest, rows[0], options={"zipmap": False}, target_opset={"": 17, "ai.onnx.ml": 1})
    return forest, start_session(graph.SerializeToString(), threads=1)
