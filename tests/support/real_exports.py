"""Files that Ultralytics really exported, kept under build/. It is under the AGPL, so only `make test-peers` has it.

Nothing is downloaded. Each network is built from its YAML file, and then given weights that find many boxes of many
sizes in real photos. Such boxes mean nothing, and move at the least change to the input, which makes a strict test.
"""

import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
import torch
from ultralytics import YOLO
from ultralytics.data.augment import LetterBox
from ultralytics.nn.tasks import yaml_model_load
from ultralytics.utils import ASSETS, ROOT, YAML

from tests.support import needs

FOLDER = needs.ROOT / "build" / "exports"
OWN_NAMES = "quince", "medlar", "sloe"
COCO_NAMES = tuple(YAML.load(ROOT / "cfg" / "datasets" / "coco.yaml")["names"].values())
_SHARE_THAT_PASSES = 0.03  # of the candidates in a photo
_PASSING_LOGIT = -1.1  # a confidence of 0.25


@dataclass(frozen=True)
class Recipe:
    architecture: str
    options: dict = field(default_factory=dict)
    """Of the export."""
    names: tuple = OWN_NAMES

    def __str__(self):
        options = [f"{name}={value}".replace(" ", "") for name, value in self.options.items()]
        return "-".join([self.architecture, *options, f"{len(self.names)}-classes"])

    @property
    def imgsz(self):
        return self.options.get("imgsz", 320)


def photos_of_many_shapes():
    """Made of the two that come with Ultralytics."""
    bus, players = (cv2.imread(str(ASSETS / name)) for name in ("bus.jpg", "zidane.jpg"))
    crops = bus[300:600, 200:600], players[100:433, 500:1001], players[200:500], bus[:, 300:551], bus[400:520, 90:250]
    return [bus, players, cv2.resize(players, (3000, 2001)), *map(np.ascontiguousarray, crops)]


def exported(recipe):
    path = FOLDER / f"{recipe}.onnx"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as folder:
            model = _built(recipe, Path(folder))
            if model.task in ("detect", "segment"):
                _enliven(model.model, recipe.imgsz)
            model.save(Path(folder) / "best.pt")
            made = YOLO(Path(folder) / "best.pt").export(format="onnx", **({"imgsz": recipe.imgsz} | recipe.options))
            shutil.move(made, path)
    return path


def _built(recipe, folder):
    torch.manual_seed(0)
    layers = yaml_model_load(f"{recipe.architecture}.yaml") | {"nc": len(recipe.names)}
    YAML.save(folder / f"{recipe.architecture}.yaml", layers)
    model = YOLO(folder / f"{recipe.architecture}.yaml")
    model.model.names = dict(enumerate(recipe.names))
    return model


@torch.no_grad()
def _enliven(network, imgsz):
    """Fresh weights give the same answer to every picture. Scaled to what real photos give, they do not."""
    pictures = [LetterBox(imgsz)(image=photo) for photo in photos_of_many_shapes()]
    batch = torch.from_numpy(cv2.dnn.blobFromImages(pictures, 1 / 255, swapRB=True))
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            layer.weight.fill_(0.5)
    head = network.model[-1]
    for prefix in ("", "one2one_"):
        for branch in getattr(head, f"{prefix}cv2", None) or ():
            _make_boxes_small(branch[-1], head.reg_max)
        for branch in getattr(head, f"{prefix}cv3", None) or ():
            branch[-1].register_forward_hook(_make_some_pass)
    network.train()(batch)
    for layer in network.modules():
        layer._forward_hooks.clear()
    network.eval()


def _make_boxes_small(convolution, bins):
    """Each side reaches about two cells. It is one number, or else a choice among bins."""
    convolution.weight *= 3
    convolution.bias[:] = 2.0 if bins == 1 else -0.5 * torch.arange(bins).repeat(4)


def _make_some_pass(convolution, _, logits):
    logits = logits - convolution.bias[:, None, None]
    means = logits.mean(dim=(0, 2, 3))
    scale = 1 / logits.std()
    best = ((logits - means[:, None, None]) * scale).amax(dim=1)
    convolution.weight *= scale
    convolution.bias[:] = _PASSING_LOGIT - means * scale - best.quantile(1 - _SHARE_THAT_PASSES)
