"""An Ultralytics export as one of our models."""

import threading
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from edge.arrays import Array, Image
from edge.errors import OrchardError
from edge.vision.classes import OTHER, Role
from edge.vision.model import Labelling, Model, Stream
from edge.vision.model_file import HOW_TO_EXPORT, ModelFile
from edge.vision.providers import fastest_session_that, provider_of
from edge.vision.scaling import size_of
from edge.vision.segmentation import Segmentation
from edge.vision.yolo.description import YoloDescription
from edge.vision.yolo.detections import Detections, distinct, from_candidates, from_finished_rows
from edge.vision.yolo.export import Export, read_export
from edge.vision.yolo.letterbox import InputShape, Letterbox, scaled
from edge.vision.yolo.painting import paint_boxes, paint_masks, placed

# Where detections overlap, the higher layer is painted over the lower.
_LAYERS = {Role.CANOPY: 0, Role.OTHER: 0, Role.FRUIT: 1, Role.AVOID: 2}
_PIXELS_A_CANDIDATE = 1 / (1 / 8**2 + 1 / 16**2 + 1 / 32**2)  # one for each cell of its three grids
_GPU_TOLERANCE = 0.05


class YoloModel(Model):
    decoded_pixels = None  # a photo that was decoded smaller gives other boxes than Ultralytics finds

    def __init__(self, file: ModelFile) -> None:
        export = read_export(file)
        self.description = file.read_fields(YoloDescription)
        table = self.description.class_table
        self._class_ids = np.array([table.id_of(name) for name in self.description.mapped_to], np.uint8)
        self.classes = tuple(sorted(set(self._class_ids.tolist()) - {OTHER}))
        self._layers = np.array([_LAYERS[one.role] for one in table])
        self._is_fruit = np.array([one.role == Role.FRUIT for one in table])
        self._is_avoided = table.is_avoided
        self._index_is_avoided = table.is_avoided[self._class_ids]

        self._session = file.session
        self._input_name = file.session.get_inputs()[0].name
        self._shape = _input_shape(file, export)
        self._of_this_thread = threading.local()
        self._check(file, export)
        self.name_mappings = _name_mappings(export, self.description)

    def _check(self, file: ModelFile, export: Export) -> None:
        """Runs it once, to learn which layout its outputs have and whether a GPU gives the same."""
        black = Letterbox(self._shape, self._shape.size).input_for(np.zeros((*self._shape.size[::-1], 3), np.uint8))
        try:
            outputs = self._run(file.session, black)
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise _unknown_layout(file) from error
        dimensions = [output.ndim for output in outputs]
        if dimensions != ([2, 3] if export.task == "segment" else [2]) or len(self._class_ids) != len(export.names):
            raise _unknown_layout(file)
        weight_count = len(outputs[1]) if export.task == "segment" else 0
        self._suppresses_itself = outputs[0].shape[1] == 6 + weight_count
        if not self._suppresses_itself and len(outputs[0]) != 4 + len(export.names) + weight_count:
            raise _unknown_layout(file)
        if self._suppresses_itself and export.end2end:  # it picks its rows from the candidates, and fails with too few
            self._shape = replace(self._shape, least_pixels=round(len(outputs[0]) * _PIXELS_A_CANDIDATE))

        def agrees(session: Any) -> bool:
            return abs(self._top_score(self._run(session, black)) - self._top_score(outputs)) < _GPU_TOLERANCE

        self._session = fastest_session_that(agrees, file.content, file.threads, file.session)

    def _top_score(self, outputs: list[Array]) -> float:
        scores = outputs[0][:, 4] if self._suppresses_itself else outputs[0][4 : 4 + len(self._class_ids)]
        return float(scores.max(initial=0))

    def _run(self, session: Any, planes: Array) -> list[Array]:
        return [output[0] for output in session.run(None, {self._input_name: planes})]

    @property
    def provider(self) -> str:
        return provider_of(self._session)

    def working_size(self, size: tuple[int, int]) -> tuple[int, int]:
        return self._shape.fitted(size)

    def to_working_size(self, frame: Image) -> Image:
        return scaled(frame, self.working_size(size_of(frame)))

    def stream(self) -> Stream:
        names_for_fruit = self._is_fruit[self._class_ids].sum()
        return _EachFruitOnce(self) if names_for_fruit > 1 else self

    def label(self, frame: Image) -> Labelling:
        letterbox = self._letterbox_for(size_of(frame))
        outputs = self._run(self._session, letterbox.input_for(frame))
        if self._suppresses_itself:
            found = from_finished_rows(outputs[0], self.description.threshold)
        else:
            found = from_candidates(outputs[0], self.description.threshold, self._index_is_avoided)
        labels, fruit = self._paint(letterbox, found, outputs[1] if len(outputs) > 1 else None)
        return labels, lambda: fruit

    def _letterbox_for(self, size: tuple[int, int]) -> Letterbox:
        """Threads may share a model, as those of a Dask worker do, but not the input that it fills."""
        letterbox: Letterbox | None = getattr(self._of_this_thread, "letterbox", None)
        if letterbox is None or letterbox.picture_size != size:
            letterbox = self._of_this_thread.letterbox = Letterbox(self._shape, size)
        return letterbox

    def _paint(self, letterbox: Letterbox, found: Detections, prototypes: Array | None) -> tuple[Array, Array]:
        """The picture's labels, and the rows of its fruit. They are painted on the whole input, and then cut out."""
        labels = np.zeros(letterbox.size[::-1], np.uint8)
        boxes, class_ids = found.boxes, self._class_ids[found.indices]
        in_picture, turns, count = placed(boxes, class_ids, self._layers, letterbox.corner, letterbox.picture_size)
        order = turns.argsort(kind="stable")[:count]

        if prototypes is None:
            areas = paint_boxes(labels, boxes, class_ids, self._is_fruit, order)
        else:
            prototypes = prototypes.astype(np.float32, copy=False)
            areas = paint_masks(labels, boxes, class_ids, found.mask_weights, prototypes, order)
            has_mask = areas[order] > 0
            unmasked = order[~has_mask & self._is_avoided[class_ids[order]]]  # such a person is still there
            paint_boxes(labels, boxes, class_ids, self._is_fruit, unmasked)
            order = order[has_mask]
        rows = np.empty((len(boxes), 7))
        rows[:, :4], rows[:, 4], rows[:, 5], rows[:, 6] = in_picture, areas, found.confidences, class_ids
        fruit = order[self._is_fruit[class_ids[order]]]
        return np.ascontiguousarray(labels[letterbox.picture_area]), rows[fruit]


@dataclass(frozen=True)
class _EachFruitOnce:
    """A model in doubt between two names, such as ripe and unripe, boxes a fruit twice. It must be counted once."""

    model: YoloModel

    def segment(self, frame: Image) -> Segmentation:
        result = self.model.segment(frame)
        rows = result.find_fruit()
        kept = distinct(rows[:, :4], confidences=rows[:, 5])
        return replace(result, find_fruit=lambda: rows[kept])


def _name_mappings(export: Export, description: YoloDescription) -> tuple[str, ...]:
    mappings = []
    for name, our_name in zip(export.class_names, description.mapped_to, strict=True):
        is_a_word = bool(name.strip(" 0123456789"))  # a bare number would be taken for a value in a mask
        if is_a_word and name.casefold() != our_name.casefold():
            mappings.append(f"{name}={our_name}")
    return tuple(mappings)


def _input_shape(file: ModelFile, export: Export) -> InputShape:
    [images, *further] = file.session.get_inputs()
    if further or len(images.shape) != 4:
        raise _unknown_layout(file)
    batch, _, height, _ = images.shape  # a free one has a name instead of a number
    return InputShape(
        size=export.imgsz[::-1],
        stride=export.stride,
        is_free=not isinstance(height, int),
        batch=batch if isinstance(batch, int) else 1,
        is_half=images.type == "tensor(float16)",
    )


def _unknown_layout(file: ModelFile) -> OrchardError:
    return OrchardError(
        f"{file.name} does not take and give what its metadata says; export it again with {HOW_TO_EXPORT}, "
        "and change nothing in it"
    )
