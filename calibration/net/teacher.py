"""What a large pretrained network sees in the atlas. Predicting it keeps the student's inner layers general."""

import cv2
import numpy as np
import torch
from sklearn.decomposition import PCA
from tqdm import tqdm
from transformers import Dinov2Model

from edge.arrays import Array, Image

HINT_STRIDE = 10
HINT_CHANNELS = 24
_PATCH = 14
_TILE = 400
_MEAN, _SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


def hints(picture: Image, pretrained: str) -> Array:
    """The leading principal components of DINOv2's features, at `HINT_STRIDE`."""
    backbone = Dinov2Model.from_pretrained(pretrained).eval().bfloat16()
    cells = _TILE // HINT_STRIDE
    padded = np.pad(picture, [(0, -side % _TILE) for side in picture.shape[:2]] + [(0, 0)], "reflect")
    rows, columns = (side // _TILE for side in padded.shape[:2])
    tokens = np.empty((rows, cells, columns, cells, backbone.config.hidden_size), np.float32)
    for row, column in tqdm(list(np.ndindex(rows, columns)), desc="teacher", mininterval=30):
        tile = cv2.resize(padded[row * _TILE :, column * _TILE :][:_TILE, :_TILE], (cells * _PATCH,) * 2)
        pixels = torch.from_numpy((tile[..., ::-1] / np.float32(255) - _MEAN) / _SPREAD).permute(2, 0, 1)
        with torch.no_grad():
            states = backbone(pixels[None].bfloat16()).last_hidden_state
        tokens[row, :, column] = states[0, 1:].float().view(cells, cells, -1).numpy()
    flat = tokens.reshape(-1, tokens.shape[-1])
    components = PCA(HINT_CHANNELS, random_state=0).fit(flat[::11]).transform(flat)
    scaled: Array = (components / components.std()).astype(np.float32).reshape(rows * cells, columns * cells, -1)
    return scaled
