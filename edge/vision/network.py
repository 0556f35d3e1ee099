"""A small convolutional network that gives a fruit mask, and a box from each cell that lies on a fruit."""

import contextlib
from functools import partial
from typing import Annotated, Any, Literal

import cv2
import numpy as np
import onnxruntime
from pydantic import Field

from edge.arrays import Array, Image, kernel
from edge.vision.model import Labelling, Model
from edge.vision.model_file import Description, ModelFile, Reference, start_session
from edge.vision.scaling import size_of

ALIGNMENT_PX = 32
_LARGEST_PX = 100
_LEAST_FILL = 0.1  # of a box, by the mask
_PX_A_VOTE = 30  # a box needs a full vote from the cells for each this much of its size
_ONE_CELL_PX = 20  # a fruit this small may get a single vote, so a solid mask backs it instead
_SOLID_FILL = 0.5
_GPU_PROVIDERS = ("CUDAExecutionProvider", "TensorrtExecutionProvider")  # TensorRT needs minutes for each new size
_VOTING_SHARE = 0.5  # of the box threshold: weaker cells only help to place a box
_SAME_FRUIT_OVERLAP = 0.35
_VOTING_OVERLAP = 0.4
_INSIDE = 0.75  # a box with this much of itself inside a surer one is a part of that fruit
_MOST_CELLS = 1500


class NetworkDescription(Description):
    kind: Literal["network"] = "network"
    features: Literal["BGR / 255"] = "BGR / 255"
    box_threshold: Annotated[float, Field(gt=0, lt=1)]


def fastest_session(file: ModelFile, content: bytes, reference: Reference, on_cpu: Any) -> Any:
    """On the first GPU provider that starts and passes the self-check, or else the given session."""
    for provider in _GPU_PROVIDERS:
        if provider in onnxruntime.get_available_providers():
            with contextlib.suppress(Exception):  # a build may list a provider whose libraries are missing
                session = start_session(content, file.threads, provider)
                file.check(session, reference)
                if session.get_providers()[0] == provider:
                    return session
    return on_cpu


def provider_of(session: Any) -> str:
    """Asked each time, since onnxruntime falls back to the CPU by itself when a provider fails."""
    return str(session.get_providers()[0]).removesuffix("ExecutionProvider")


def network_input(frame: Image) -> Array:
    height, width = (side + -side % ALIGNMENT_PX for side in frame.shape[:2])
    planes = np.empty((1, 3, height, width), np.float32)
    _fill_planes(frame.reshape(len(frame), -1), planes[0])
    return planes


def _logit(probability: float) -> float:
    return float(np.log(probability / (1 - probability)))


class Network(Model):
    def __init__(self, file: ModelFile) -> None:
        self.description = file.describe(NetworkDescription)
        self.classes = self.description.class_ids
        self._session = fastest_session(file, file.content, self.description.reference, file.session)

    @property
    def provider(self) -> str:
        return provider_of(self._session)

    def label(self, frame: Image) -> Labelling:
        mask, cells = self._run(frame, *size_of(frame))
        labels = (cv2.resize(mask, size_of(frame)) > _logit(self.description.threshold)).view(np.uint8)
        return labels, partial(self._fruit, frame, cells, labels)

    def _run(self, frame: Image, width: int, height: int) -> tuple[Array, Array]:
        """Stretched to whole blocks, not padded: the network knows fruit that the frame's own edge cuts."""
        aligned = cv2.resize(frame, (width + -width % ALIGNMENT_PX, height + -height % ALIGNMENT_PX))
        mask, cells = self._session.run(["mask", "boxes"], {"frame": network_input(aligned)})
        return mask[0, 0], cells[0]

    def _fruit(self, frame: Image, cells: Array, labels: Array) -> Array:
        """A fruit larger than the network can take in is looked at again from twice as far."""
        fruit = _fruit_from(cells, labels, self.description.box_threshold)
        largest_px = _LARGEST_PX
        while min(frame.shape[:2]) >= 2 * ALIGNMENT_PX and _has_one_over(largest_px, fruit, labels):
            frame = cv2.pyrDown(frame)
            afar = _fruit_from(self._run(frame, *size_of(frame))[1], labels, self.description.box_threshold)
            large = afar[_sides(afar) > 0.8 * largest_px]
            common = np.minimum(fruit[:, None, 2:4], large[:, 2:4]) - np.maximum(fruit[:, None, :2], large[:, :2])
            covered = common.clip(0).prod(axis=2).sum(axis=1) > 0.6 * (fruit[:, 2:4] - fruit[:, :2]).prod(axis=1)
            fruit = np.concatenate([large, fruit[~covered]])
            largest_px *= 2
        return fruit


def _sides(fruit: Array) -> Array:
    sides: Array = (fruit[:, 2:4] - fruit[:, :2]).max(axis=1)
    return sides


def _has_one_over(size_px: int, fruit: Array, labels: Array) -> bool:
    """By a box, or by a solid part of the mask, since too large a fruit may get only small boxes or none."""
    solid = cv2.erode(labels[::8, ::8], np.ones((size_px // 10,) * 2, np.uint8))
    return bool((_sides(fruit) > size_px).any() or solid.any())


def _fruit_from(cells: Array, labels: Array, threshold: float) -> Array:
    y, x = np.nonzero(cells[0] > _logit(_VOTING_SHARE * threshold))
    surest = np.argsort(-cells[0, y, x], kind="stable")[:_MOST_CELLS]
    y, x = y[surest], x[surest]
    reaches = np.exp(np.minimum(cells[1:, y, x].T, 6)) * (-1, -1, 1, 1)
    shares = (np.column_stack([x, y, x, y]) + 0.5 + reaches) / (cells.shape[:0:-1] * 2)
    boxes = np.ascontiguousarray(shares.clip(0, 1) * (size_of(labels) * 2))
    return _merge_boxes(boxes, 1 / (1 + np.exp(-cells[0, y, x].astype(float))), labels, threshold)


@kernel
def _fill_planes(rows: Array, planes: Array) -> None:
    """BGR / 255, with the last column and row repeated to fill the planes."""
    width, scale = rows.shape[1] // 3, np.float32(1 / 255)
    for y in range(planes.shape[1]):
        row, blue, green, red = rows[min(y, len(rows) - 1)], planes[0, y], planes[1, y], planes[2, y]
        for x in range(width):
            blue[x], green[x], red[x] = row[3 * x] * scale, row[3 * x + 1] * scale, row[3 * x + 2] * scale
        for plane in (blue, green, red):
            plane[width:] = plane[width - 1]


@kernel
def _merge_boxes(boxes: Array, scores: Array, labels: Array, threshold: float) -> Array:
    """The surest free box founds a fruit. Those much like it vote on its edges; those that overlap it are spent."""
    areas = np.maximum((boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1]), 1e-6)
    spent = np.zeros(len(boxes), np.bool_)
    fruit = np.zeros((len(boxes), 6))
    count = 0
    for first in range(len(boxes)):
        if spent[first] or scores[first] < threshold:
            continue
        box, votes = fruit[count, :4], 1e-9
        for other in range(first, len(boxes)):
            across = min(boxes[first, 2], boxes[other, 2]) - max(boxes[first, 0], boxes[other, 0])
            down = min(boxes[first, 3], boxes[other, 3]) - max(boxes[first, 1], boxes[other, 1])
            if across > 0 and down > 0 and not spent[other]:
                overlap = across * down / (areas[first] + areas[other] - across * down)
                spent[other] = overlap > _SAME_FRUIT_OVERLAP or across * down > _INSIDE * areas[other]
                if overlap > _VOTING_OVERLAP:
                    box += boxes[other] * scores[other] ** 2
                    votes += scores[other] ** 2
        box /= votes
        fruit[count, 4] = labels[round(box[1]) : round(box[3]), round(box[0]) : round(box[2])].sum()
        fruit[count, 5] = scores[first]
        fill, size_px = fruit[count, 4] / areas[first], np.sqrt(areas[first])
        plain_and_small = size_px <= _ONE_CELL_PX and fill > _SOLID_FILL
        count += plain_and_small or (fill > _LEAST_FILL and votes >= size_px / _PX_A_VOTE)
        fruit[count : count + 1] = 0
    return fruit[:count]
