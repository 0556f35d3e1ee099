"""Labels for free: SAI-LDA's sure pixels, with the rest left unlabelled."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from calibration.labels.photos import LabelledPhoto
from edge.arrays import Array, Image
from edge.errors import OrchardError
from edge.media.files import files_in
from edge.media.photos import PHOTO_ENDINGS, read_reduced
from edge.vision.classes import MODEL_LABELLED, UNLABELLED
from edge.vision.forest.votes import ALL_VOTES
from edge.vision.lda.model import SaiLda
from edge.vision.scaling import DECODED_PIXELS, resize_labels, size_of, to_working_size

_SURE = 0.7
_MOST_PHOTOS = 200  # spread over the folder; more teach a model nothing new


def sure_labels(frame: Image) -> Array:
    teacher = SaiLda()
    planes = teacher.votes(to_working_size(frame, teacher.working_pixels)).astype(int)
    votes = np.concatenate([ALL_VOTES - planes.sum(axis=0, keepdims=True), planes])
    labels = np.where(votes.max(axis=0) >= _SURE * ALL_VOTES, votes.argmax(axis=0), UNLABELLED).astype(np.uint8)
    on_an_outline = cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0
    labels[on_an_outline] = UNLABELLED
    return resize_labels(labels, size_of(frame))


class TaughtFolder:
    """The photos of FOLDER/images, or else of the folder itself. Masks beside them are not read."""

    origin = f"{MODEL_LABELLED} by sai-lda"

    def __init__(self, folder: Path) -> None:
        paths = files_in(folder / "images" if (folder / "images").is_dir() else folder, PHOTO_ENDINGS)
        if not paths:
            raise OrchardError(f"{folder} holds no photos; check the path")
        self._paths = paths[:: -(-len(paths) // _MOST_PHOTOS)]

    def __len__(self) -> int:
        return len(self._paths)

    def __iter__(self) -> Iterator[LabelledPhoto]:
        for path in self._paths:
            frame = to_working_size(read_reduced(path, DECODED_PIXELS)[0])
            yield LabelledPhoto(path.name, frame, sure_labels(frame), None)
