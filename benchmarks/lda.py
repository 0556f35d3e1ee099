"""SAI-LDA: what each stage adds, and its speed beside tomotopy and scikit-image."""

import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import tomotopy
from skimage.segmentation import quickshift

from benchmarks.calibrating import fitted
from benchmarks.light_changes import LIGHT_CHANGES
from benchmarks.timing import Tables, against_stock, frames_in, milliseconds
from calibration.evaluation import evaluate
from calibration.labels.folder import LabelledFolder
from edge.vision.classes import FOLIAGE
from edge.vision.forest.votes import labelling
from edge.vision.lda import codebook, documents, gibbs
from edge.vision.lda.features import close_features
from edge.vision.lda.model import SaiLda, Stages, in_standard_light, plain_lda, sa_lda
from edge.vision.lda.quickshift import quick_shift
from edge.vision.lda.seeds import TOPIC_CLASSES, cues, ripeness_threshold, seeds
from edge.vision.lda.shot import CLOSE_ABOVE, closeness, colour_rule
from edge.vision.scaling import to_working_size


class _Rule(SaiLda):
    def label(self, frame):
        return labelling(np.uint8(colour_rule(frame)) * np.uint8(255), self.classes, 0.5)


class _Seeds(SaiLda):
    def label(self, frame):
        planes = cues(in_standard_light(frame))
        priors = seeds(planes.reshape(4, -1), ripeness_threshold(planes))
        votes = np.stack([priors[:, class_id == TOPIC_CLASSES].sum(axis=1) for class_id in self.classes])
        return labelling(np.uint8(255 * votes).reshape(-1, *frame.shape[:2]), self.classes, 0.5)


def _in_other_light(data: Path):
    models = {"colour rule": _Rule(), "uncorrected": SaiLda(Stages(corrects_light=False)), "SAI-LDA": SaiLda()}
    ripe = list(LabelledFolder(data / "tomato-ripe" / "test"))
    table = {name: {} for name in models}
    for column, change in LIGHT_CHANGES.items():
        changed = [replace(photo, frame=change(photo.frame)) for photo in ripe]
        for name, figures in evaluate(models, changed).items():
            table[name][column] = figures["fruit_iou"]
    return table


def _foliage_shares(data: Path):
    model, table = SaiLda(), {}
    for name in ("apples-dull", "apples-harsh", "dormant"):
        shares = [model.segment(frame).coverage[FOLIAGE] for frame in frames_in(data / name / "test" / "images")]
        table[name] = {f"p{percent}": round(np.percentile(shares, percent), 3) for percent in (10, 50, 90)}
    return table


def _stages(data: Path):
    models = {
        "colour rule": _Rule(),
        "plain LDA": plain_lda(),
        "the paper's SAI-LDA: 3 topics, no seeds": SaiLda(Stages(seeded=False)),
        "our seeds alone": _Seeds(),
        "seeds, words and shape, no sampling": SaiLda(Stages(((1, 0),), adaptive=False)),
        "seeded LDA on a grid": SaiLda(Stages(((1, 12),), adaptive=False)),
        "SA-LDA": sa_lda(),
        "SAI-LDA": SaiLda(),
    }
    ripe = list(LabelledFolder(data / "tomato-ripe" / "test"))
    tuned_on = {path.name for path in (data / "tomato" / "train" / "images").iterdir()}
    columns = {
        "tomato_ripe_iou": (ripe, "fruit_iou"),
        "not_in_train_iou": ([photo for photo in ripe if photo.name not in tuned_on], "fruit_iou"),
        "tomato_iou": (LabelledFolder(data / "tomato" / "test"), "fruit_iou"),
        "vineyard_ia": (LabelledFolder(data / "vineyard" / "test"), "ia"),
        "trees_canopy_found": (LabelledFolder(data / "trees" / "test"), "canopy_found"),
    }
    table = {name: {} for name in models}
    for column, (photos, figure) in columns.items():
        for name, figures in evaluate(models, photos).items():
            table[name][column] = figures[figure]
    trees, tomato = frames_in(data / "trees" / "test" / "images"), list(LabelledFolder(data / "tomato" / "test"))
    green = [(photo.mask == 1) & (photo.frame[..., 1] > photo.frame[..., 2]) for photo in tomato]
    for name, model in models.items():
        table[name]["trees_fruit_share"] = round(np.mean([model.segment(frame).coverage[1] for frame in trees]), 4)
        found = np.concatenate(
            [model.segment(photo.frame).labels[where] for photo, where in zip(tomato, green, strict=True)]
        )
        table[name]["green_fruit_found"] = round((found == 1).mean(), 3)
    return table


def _samplers(frame):
    """One photo's words in 25-pixel documents, 8 topics, 100 sweeps from a random start."""
    features = close_features(frame).reshape(17, -1)
    centres = codebook.first_centres(features[:, ::37], np.zeros(len(features[0, ::37])))
    for _ in range(5):
        centres = codebook.improved(centres, features[:, ::37])[0]
    words, homes = codebook.nearest(features, centres)[0], documents.grid(frame.shape[:2], 25).ravel()
    peer = tomotopy.LDAModel(k=8, alpha=0.1, eta=0.01, seed=1)
    peer.optim_interval = 0
    for home in range(homes.max() + 1):
        peer.add_doc([str(word) for word in words[homes == home]])
    peer.train(0, workers=1)
    priors = np.full((homes.max() + 1, 8), 0.1), np.full((codebook.WORDS, 8), 0.01)
    start = np.random.default_rng(0).integers(0, 8, len(words), np.uint8)
    gibbs.sample(words, homes, start.copy(), *priors, 1)
    runs = {
        "tomotopy": lambda: peer.train(100, workers=1),
        "ours": lambda: gibbs.sample(words, homes, start, *priors, 100),
    }
    times = {}
    for name, run in runs.items():
        began = time.perf_counter()
        run()
        times[name] = {"ns_a_token": round((time.perf_counter() - began) * 1e9 / (100 * len(words)), 1)}
    return times


def tables(data: Path) -> Tables:
    yield "What each stage adds", _stages(data)
    yield "Ripe tomato IoU under simulated changes of light", _in_other_light(data)
    yield "Foliage share of a photo", _foliage_shares(data)
    yield (
        "A model taught by SAI-LDA",
        {name: fitted(data, data / name / "train", name, "--teacher", "sai-lda") for name in ("tomato", "vineyard")},
    )

    model = SaiLda()
    photos = [*frames_in(data / "tomato-ripe" / "test" / "images"), *frames_in(data / "vineyard" / "test" / "images")]
    speeds = {}
    for name, close in (("close shot", True), ("distant shot", False)):
        frames = [frame for frame in photos if (closeness(in_standard_light(frame)) > CLOSE_ABOVE + 0.03) == close]
        speeds[name] = against_stock(data, {"": lambda frame: model.segment(frame).labels}, frames)[""]
    stream = model.stream()
    row = frames_in(data / "moving-row" / "images")
    speeds["stream"] = against_stock(data, {"": lambda frame: stream.segment(frame).labels}, row)[""]
    speeds["stream, through cuts"] = against_stock(
        data, {"": lambda frame: stream.segment(frame).labels}, row[:9] + photos
    )[""]
    yield "SAI-LDA speed", speeds

    small = [to_working_size(frame, model.working_pixels) for frame in photos[:9]]
    yield "Gibbs sampling", _samplers(small[0])
    coarse = [cv2.resize(frame, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA) for frame in small]
    shifts = {
        "scikit-image": lambda frame: quickshift(frame[..., ::-1], 0.5, kernel_size=3, max_dist=10),
        "ours": quick_shift,
    }
    yield (
        "Quick shift, 21×21 window",
        {name: {"ms": round(np.median(milliseconds(call, coarse)), 1)} for name, call in shifts.items()},
    )
