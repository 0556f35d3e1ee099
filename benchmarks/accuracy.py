"""The bundled models and the paper's baselines on real photos, as they are and spoiled."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from sklearn.metrics import roc_auc_score

import edge
from benchmarks.timing import Tables
from calibration.baselines import BASELINES
from calibration.evaluation import evaluate
from calibration.labels.folder import LabelledFolder
from calibration.labels.photos import LabelledPhoto


def _lamp(frame):
    y, x = np.indices(frame.shape[:2]) / np.array(frame.shape[:2])[:, None, None] - 0.5
    light = 0.9 * np.exp(-(x * x + y * y) / 0.18)[..., None] * (0.85, 1, 1.1)
    return (
        (255 * (frame / 255) ** 1.5 * light + np.random.default_rng(0).normal(0, 4, frame.shape))
        .clip(0, 255)
        .astype(np.uint8)
    )


_SPOILED = {
    "as it is": lambda frame: frame,
    "a third of the light": lambda frame: frame // 3,
    "warm white balance": lambda frame: cv2.transform(frame, np.diag([0.8, 1, 1.15])),
    "cool white balance": lambda frame: cv2.transform(frame, np.diag([1.15, 1, 0.8])),
    "7 px of motion blur": lambda frame: cv2.blur(frame, (7, 1)),
    "a lamp in the dark": _lamp,
}


def _far(photos: list[LabelledPhoto]):
    """Nine photos in one, which makes the fruit about 4% of the frame wide."""
    for first in range(0, len(photos) - 8, 9):
        nine = photos[first : first + 9]
        frame, mask = (
            np.vstack([np.hstack([getattr(p, part) for p in nine[row::3]]) for row in range(3)])
            for part in ("frame", "mask")
        )
        yield LabelledPhoto(
            "", frame, mask, np.vstack([p.boxes + (n // 3 * 400, n % 3 * 300) * 2 for n, p in enumerate(nine)])
        )


def _close(photos: list[LabelledPhoto]):
    """A third of the width around each photo's largest fruit."""
    for photo in (photo for photo in photos if len(photo.boxes)):
        largest = max(photo.boxes, key=lambda box: (box[2:] - box[:2]).prod())
        x, y = np.clip((largest[:2] + largest[2:]) / 2 - (66, 50), 0, (268, 200)).astype(int)
        boxes = np.clip(photo.boxes - (x, y, x, y), 0, (132, 100, 132, 100))
        area = np.s_[y : y + 100, x : x + 132]
        yield LabelledPhoto(
            "", photo.frame[area], photo.mask[area], boxes[(boxes[:, 2:] - boxes[:, :2]).min(axis=1) > 3]
        )


def _ranking(model, photos: list[LabelledPhoto]) -> float:
    """The chance that a fruit which is mostly true fruit has more confidence than one which is not."""
    found = [
        (f, p.mask[f.box[1] : f.box[3], f.box[0] : f.box[2]].mean() > 0.3)
        for p in photos
        for f in model.segment(p.frame).fruit
    ]
    return round(roc_auc_score([true for _, true in found], [fruit.confidence for fruit, _ in found]), 3)


def tables(data: Path) -> Tables:
    models = {name: edge.load(name) for name in ("apple", "apple-open", "apple-paper")} | BASELINES
    fuji = list(LabelledFolder(data / "apples-fuji" / "test"))
    table = {
        name: {key: figures[key] for key in ("fruit_iou", "af", "fpr", "fnr", "f1")}
        for name, figures in evaluate(models, fuji).items()
    }
    for kind in ("ripe", "green"):
        for name, figures in evaluate(models, LabelledFolder(data / f"apples-{kind}" / "test"), 0.3).items():
            table[name][f"{kind}_f1"] = figures["f1"]
    for name, model in models.items():
        table[name]["ranking"] = _ranking(model, fuji)
    yield "Accuracy on the test photos", table

    variants = {name: [replace(photo, frame=spoil(photo.frame)) for photo in fuji] for name, spoil in _SPOILED.items()}
    variants |= {"three times as far": _far(fuji), "three times as close": _close(fuji)}
    figures = {name: evaluate({"": models["apple"]}, photos)[""] for name, photos in variants.items()}
    yield (
        "apple on apples-fuji, with simulated changes",
        {name: {key: row[key] for key in ("fruit_iou", "f1")} for name, row in figures.items()},
    )
