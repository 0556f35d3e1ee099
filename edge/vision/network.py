"""A small convolutional network that gives masks, and a box from each cell that lies on a fruit."""

from copy import copy
from functools import partial
from typing import Annotated, Any, Literal

import cv2
import numpy as np
from pydantic import Field, model_validator

from edge.arrays import Array, Image, kernel
from edge.vision.classes import FOLIAGE, OTHER, TRUNK, Role
from edge.vision.fruit_boxes import BoxRules, fruit_from_cells, logit
from edge.vision.model import Labelling, Model
from edge.vision.model_file import Description, ModelFile, Reference, takes_bytes
from edge.vision.providers import fastest_session_that, provider_of
from edge.vision.scaling import size_of

ALIGNMENT_PX = 32
_LARGEST_PX = 100  # of a fruit that the network can take in
_LENIENT_THRESHOLD, _LENIENT_PX_A_VOTE = 0.625, 150  # the first is a share of the usual one
_COVERED = 0.6  # a box with this much of itself inside those of large fruit is a part of them


class NetworkDescription(Description):
    kind: Literal["network"] = "network"
    features: Literal["BGR / 255", "BGR bytes"] = "BGR / 255"
    box_threshold: Annotated[float, Field(gt=0, lt=1)]
    foliage_threshold: Annotated[float, Field(gt=0, lt=1)] = 0.5
    box_rules: BoxRules = BoxRules()

    @model_validator(mode="after")
    def _has_an_output_for_each_class(self) -> "NetworkDescription":
        if not self.class_ids or set(self.class_ids) - {self.mask_class, FOLIAGE, TRUNK}:
            raise ValueError("a network finds foliage, trunk, and one class more")
        return self

    @property
    def mask_class(self) -> int:
        """What its `mask` and `boxes` are of: fruit, or a class of its own. "Other" if it declares neither."""
        return next((class_id for class_id in self.class_ids if class_id not in (FOLIAGE, TRUNK)), OTHER)


def fastest_session(file: ModelFile, content: bytes, reference: Reference, on_cpu: Any) -> Any:
    """On the first GPU provider that starts and passes the self-check, or else the given session."""

    def passes_self_check(session: Any) -> bool:
        file.check(session, reference)
        return True

    return fastest_session_that(passes_self_check, content, file.threads, on_cpu)


def network_input(frame: Image) -> Array:
    height, width = (side + -side % ALIGNMENT_PX for side in frame.shape[:2])
    planes = np.empty((1, 3, height, width), np.float32)
    _fill_planes(frame.reshape(len(frame), -1), planes[0])
    return planes


def input_for(session: Any, frame: Image) -> Array:
    """Padded to whole blocks. An 8-bit network takes the frame's own bytes, and a float one takes planes."""
    if not takes_bytes(session):
        return network_input(frame)
    below, beside = (-side % ALIGNMENT_PX for side in frame.shape[:2])
    if below or beside:
        frame = cv2.copyMakeBorder(frame, 0, below, 0, beside, cv2.BORDER_REPLICATE)
    return frame[None]


class Network(Model):
    def __init__(self, file: ModelFile) -> None:
        self.description = file.describe(NetworkDescription)
        self.classes = self.description.class_ids
        self._mask_class = self.description.mask_class
        self._finds_fruit = self.description.class_table[self._mask_class].role == Role.FRUIT
        self._outputs = ["mask", "boxes", "canopy"] if {FOLIAGE, TRUNK} & set(self.classes) else ["mask", "boxes"]
        if not self.description.reference.outputs.keys() >= set(self._outputs):
            raise file.failed_check()
        self._session = fastest_session(file, file.content, self.description.reference, file.session)

    @property
    def provider(self) -> str:
        return provider_of(self._session)

    def lenient(self) -> "Network":
        rules = self.description.box_rules
        rules = rules.model_copy(update={"least_fill": 0, "px_a_vote": _LENIENT_PX_A_VOTE})
        threshold = _LENIENT_THRESHOLD * self.description.box_threshold
        network = copy(self)
        network.description = self.description.model_copy(update={"box_threshold": threshold, "box_rules": rules})
        return network

    def label(self, frame: Image) -> Labelling:
        outputs = self._run(frame)
        fruit_logits = cv2.resize(outputs["mask"][0], size_of(frame))
        fruit_mask = (fruit_logits > logit(self.description.threshold)).view(np.uint8)
        find_fruit = partial(self._fruit, frame, outputs["boxes"], fruit_mask)
        if "canopy" not in outputs:
            return fruit_mask * np.uint8(self._mask_class), find_fruit
        foliage, trunk = (cv2.resize(logits, size_of(frame)) for logits in outputs["canopy"])
        least_foliage = np.float32(logit(self.description.foliage_threshold))
        for class_id, logits in (FOLIAGE, foliage), (TRUNK, trunk):
            if class_id not in self.classes:
                logits.fill(-np.inf)
        return _with_canopy(fruit_mask, self._mask_class, foliage, trunk, least_foliage), find_fruit

    def _run(self, frame: Image) -> dict[str, Array]:
        """Stretched to whole blocks, not padded: the network knows fruit that the frame's own edge cuts."""
        width, height = size_of(frame)
        aligned = cv2.resize(frame, (width + -width % ALIGNMENT_PX, height + -height % ALIGNMENT_PX))
        outputs = self._session.run(self._outputs, {"frame": input_for(self._session, aligned)})
        return {name: output[0] for name, output in zip(self._outputs, outputs, strict=True)}

    def _fruit(self, frame: Image, cells: Array, mask: Array) -> Array:
        """A fruit larger than the network can take in is looked at again from twice as far."""
        if not self._finds_fruit:
            return np.zeros((0, 6))
        threshold, rules = self.description.box_threshold, self.description.box_rules
        fruit = fruit_from_cells(cells, mask, threshold, rules)
        largest_px = _LARGEST_PX
        while min(frame.shape[:2]) >= 2 * ALIGNMENT_PX and _has_one_over(largest_px, fruit, mask):
            frame = cv2.pyrDown(frame)
            from_afar = fruit_from_cells(self._run(frame)["boxes"], mask, threshold, rules)
            large = from_afar[_longer_sides(from_afar) > 0.8 * largest_px]
            fruit = np.concatenate([large, fruit[~_covered_by(large, fruit)]])
            largest_px *= 2
        return np.column_stack([fruit, np.full(len(fruit), self._mask_class)])


def _longer_sides(fruit: Array) -> Array:
    sides: Array = (fruit[:, 2:4] - fruit[:, :2]).max(axis=1)
    return sides


def _covered_by(large: Array, fruit: Array) -> Array:
    common_sides = np.minimum(fruit[:, None, 2:4], large[:, 2:4]) - np.maximum(fruit[:, None, :2], large[:, :2])
    common_areas = common_sides.clip(0).prod(axis=2).sum(axis=1)
    own_areas = (fruit[:, 2:4] - fruit[:, :2]).prod(axis=1)
    covered: Array = common_areas > _COVERED * own_areas
    return covered


def _has_one_over(size_px: int, fruit: Array, mask: Array) -> bool:
    """By a box, or by a solid part of the mask, since too large a fruit may get only small boxes or none."""
    solid = cv2.erode(mask[::8, ::8], np.ones((size_px // 10,) * 2, np.uint8))
    return bool((_longer_sides(fruit) > size_px).any() or solid.any())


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
def _with_canopy(fruit_mask: Array, mask_class: int, foliage: Array, trunk: Array, least_foliage: np.float32) -> Array:
    """Class ids. Fruit comes first, then the likelier of foliage and trunk, whose logits are against "other"."""
    labels = np.empty_like(fruit_mask)
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            label = FOLIAGE if foliage[y, x] > least_foliage else OTHER
            label = TRUNK if trunk[y, x] > max(foliage[y, x], np.float32(0)) else label
            labels[y, x] = mask_class if fruit_mask[y, x] and mask_class != OTHER else label
    return labels
