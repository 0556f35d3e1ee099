"""What `orchard calibrate fit` makes: `orchard`, trained further on a user's photos and for their classes."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import Field

from edge.arrays import Array, Image
from edge.vision.classes import Role
from edge.vision.fruit import separate_each_class
from edge.vision.fruit_boxes import BoxRules, fruit_from_cells, logit
from edge.vision.model import Labelling, Model
from edge.vision.model_file import Description, ModelFile
from edge.vision.network import ALIGNMENT_PX, fastest_session
from edge.vision.providers import provider_of
from edge.vision.scaling import size_of

_BOX_RULES = BoxRules(least_fill=0.1, px_a_vote=55)
_CHANCE_A_LOGIT = 255 / 6  # in 255ths: a straight line stands in for the logistic curve


class TunedNetworkDescription(Description):
    kind: Literal["tuned-network"] = "tuned-network"
    separated_classes: tuple[str, ...]
    """The classes of fruit whose boxes it gives. Any others are split by their shape."""
    box_threshold: Annotated[float, Field(gt=0, lt=1)]


def network_frame(frame: Image) -> Image:
    """Stretched or squeezed to the nearest whole blocks."""
    width, height = (ALIGNMENT_PX * max(1, round(side / ALIGNMENT_PX)) for side in size_of(frame))
    return cv2.resize(frame, (width, height))


@dataclass(frozen=True)
class Decoder:
    """From the network's outputs to labels and fruit."""

    classes: tuple[int, ...]
    """One for each plane of logits."""
    fruit_classes: tuple[int, ...]
    separated_classes: tuple[int, ...]
    threshold: float
    box_threshold: float

    def labelling(self, size: tuple[int, int], logits: Array, cells: Array | None = None) -> Labelling:
        """The logits are against 0 for "other"."""
        labels = np.zeros(size[::-1], np.uint8)
        best = np.zeros(size[::-1], np.float32)
        for class_id, plane in zip(self.classes, logits, strict=True):
            handicap = logit(self.threshold) if class_id in self.fruit_classes else 0
            score = cv2.resize(plane - np.float32(handicap), size)
            cv2.copyTo(np.full_like(labels, class_id), (score > best).view(np.uint8), labels)
            cv2.max(best, score, dst=best)
        return labels, partial(self._fruit, labels, best, cells)

    def _fruit(self, labels: Array, scores: Array, cells: Array | None) -> Array:
        votes = cv2.convertScaleAbs(scores, alpha=_CHANCE_A_LOGIT, beta=128)
        unseparated = {class_id: votes for class_id in self.fruit_classes if class_id not in self.separated_classes}
        by_shape = separate_each_class(labels, unseparated)
        if cells is None:
            return by_shape
        is_separated = np.zeros(256, np.uint8)
        is_separated[list(self.separated_classes)] = 1
        by_boxes = fruit_from_cells(cells, cv2.LUT(labels, is_separated), self.box_threshold, _BOX_RULES)
        classes = [self._class_in(box, labels) for box in by_boxes[:, :4]]
        return np.concatenate([np.column_stack([by_boxes, classes]), by_shape])

    def _class_in(self, box: Array, labels: Array) -> int:
        """The class that has most of the box."""
        if len(self.separated_classes) == 1:
            return self.separated_classes[0]
        x0, y0, x1, y1 = np.rint(box).astype(int)
        inside = labels[y0:y1, x0:x1]
        return max(self.separated_classes, key=lambda class_id: np.count_nonzero(inside == class_id))


class TunedNetwork(Model):
    def __init__(self, file: ModelFile) -> None:
        self.description = description = file.describe(TunedNetworkDescription)
        self.classes = description.class_ids
        table = description.class_table
        fruit = tuple(class_id for class_id in self.classes if table[class_id].role == Role.FRUIT)
        separated = tuple(class_id for class_id in fruit if table[class_id].name in description.separated_classes)
        self._decoder = Decoder(self.classes, fruit, separated, description.threshold, description.box_threshold)

        plane_counts = {"mask": len(self.classes)}
        if separated:
            plane_counts["boxes"] = 5
        checked_counts = {name: output.shape[1:2] for name, output in description.reference.outputs.items()}
        if any(checked_counts.get(name) != (count,) for name, count in plane_counts.items()):
            raise file.failed_check()
        self._outputs = list(plane_counts)
        self._session = fastest_session(file, file.content, description.reference, file.session)

    @property
    def provider(self) -> str:
        return provider_of(self._session)

    def label(self, frame: Image) -> Labelling:
        outputs = self._session.run(self._outputs, {"frame": network_frame(frame)[None]})
        return self._decoder.labelling(size_of(frame), *(output[0] for output in outputs))
