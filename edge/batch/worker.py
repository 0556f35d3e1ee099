"""Segments one file and writes all that belongs to it. This runs in every worker, here or on a cluster."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path

import edge
from edge.arrays import Image
from edge.atomic import write_atomically
from edge.batch.dataset_photos import JPEG_QUALITY, photo_for_dataset, refuse_to_overwrite
from edge.batch.datasets import coco_annotation, yolo_text
from edge.batch.jobs import Job, frame_stem
from edge.batch.mask_file import mask_png
from edge.batch.outlines import outlines
from edge.batch.receipts import RECEIPT_FORMAT, Receipt, files_written, valid_receipt, write_receipt
from edge.batch.tables import Lens, table_rows
from edge.errors import OrchardError
from edge.media.files import is_video
from edge.media.photos import jpeg_bytes, read_reduced
from edge.media.videos import read_video
from edge.vision.catalog import is_name
from edge.vision.classes import MODEL_LABELLED
from edge.vision.model import Model
from edge.vision.overlay import overlay
from edge.vision.segmentation import Segmentation


@dataclass(frozen=True)
class Order:
    """What is wanted of every file. Its paths are absolute."""

    out: Path
    model: str
    model_sha256: str
    version: str
    overlays: bool
    lens: Lens | None
    labels: tuple[str, ...]

    @classmethod
    def of(cls, out: Path, model: str, overlays: bool, lens: Lens | None, labels: Sequence[str]) -> "Order":
        if not is_name(model) and Path(model).exists():
            model = str(Path(model).absolute())
        loaded_model.cache_clear()
        sha256 = loaded_model(model).sha256
        formats = tuple(sorted(set(labels)))
        return cls(out.resolve(), model, sha256, version("orchard-edge"), overlays, lens, formats)

    @property
    def source(self) -> str:
        return f"{MODEL_LABELLED} by {Path(self.model).name}"


@dataclass(frozen=True)
class Outcome:
    masks: int = 0
    done_before: int = 0
    problem: str | None = None


@dataclass(frozen=True)
class _DatasetImage:
    name: str
    """Under images/."""
    content: bytes | None
    """None if it is there already."""


loaded_model = lru_cache(maxsize=2)(edge.load)


def model_for(order: Order) -> Model:
    if loaded_model(order.model).sha256 != order.model_sha256:  # a cluster's worker outlives a model's file
        loaded_model.cache_clear()
    model = loaded_model(order.model)
    if model.sha256 != order.model_sha256:
        raise OrchardError(f"a worker has another {order.model} than this machine; give all the same one")
    return model


def segment_some(jobs: Sequence[Job], order: Order) -> list[Outcome]:
    model = model_for(order)
    return [_FileSegmenter(job, order, model).segment() for job in jobs]


class _FileSegmenter:
    def __init__(self, job: Job, order: Order, model: Model) -> None:
        self._job = job
        self._order = order
        self._model = model
        self._masks = 0
        self._done_before = 0
        self._digest = ""

    def segment(self) -> Outcome:
        try:
            self._digest = self._input_digest()
            if is_video(self._job.path):
                self._video()
            else:
                self._photo()
        except OrchardError as problem:
            return Outcome(self._masks, self._done_before, str(problem))
        return Outcome(self._masks, self._done_before)

    def _input_digest(self) -> str:
        """Without the folders, so that inputs and outputs can be moved."""
        job = self._job
        order = replace(self._order, out=Path(), model=Path(self._order.model).name)
        try:
            status = job.path.stat()
        except OSError as error:
            raise OrchardError(f"{job.path} cannot be read ({error.strerror}); check the path") from error
        state = ascii((RECEIPT_FORMAT, job.label, status.st_size, status.st_mtime_ns, order))
        return hashlib.sha256(state.encode()).hexdigest()

    def _is_done(self, stem: str) -> bool:
        return valid_receipt(self._order.out, stem, self._digest) is not None

    def _photo(self) -> None:
        job, order = self._job, self._order
        if self._is_done(job.stem):
            self._done_before = 1
        else:
            frame, size = read_reduced(job.path, self._model.decoded_pixels)
            image = self._place_photo() if order.labels else None
            result = replace(self._model.segment(frame), size=size)
            self._write(job.stem, None, frame, result, image)
        self._masks = 1

    def _place_photo(self) -> _DatasetImage:
        job, out = self._job, self._order.out
        name, content = photo_for_dataset(out, job.path, job.stem)
        if content is not None:
            if f"images/{name}" not in files_written(out, job.stem):
                refuse_to_overwrite(out / "images" / name, content)
            link = out / "images" / f"{job.stem}{job.path.suffix}"  # as release 0.1.0 made them
            if link.is_symlink():
                link.unlink()
        return _DatasetImage(name, content)

    def _video(self) -> None:
        job, out = self._job, self._order.out
        stream = self._model.stream()
        whole = valid_receipt(out, job.stem, self._digest)
        if whole and all(self._is_done(frame_stem(job.stem, number)) for number in range(whole.frames)):
            self._masks = self._done_before = whole.frames
            return
        for number, (frame, _) in enumerate(read_video(job.path)):
            stem = frame_stem(job.stem, number)
            if not self._is_done(stem):
                image = _DatasetImage(f"{stem}.jpg", jpeg_bytes(frame, JPEG_QUALITY)) if self._order.labels else None
                self._write(stem, number, frame, stream.segment(frame), image)
            else:
                self._done_before += 1
                if stream is not self._model:  # later frames need its state
                    stream.segment(frame)
            self._masks += 1
        write_receipt(out, job.stem, Receipt(self._digest, {}, frames=self._masks))

    def _write(
        self, stem: str, number: int | None, frame: Image, result: Segmentation, image: _DatasetImage | None
    ) -> None:
        """`number` is a frame's in its video. `image` is given if a data set is wanted."""
        order = self._order
        mask = f"{stem}.png"
        files = {}  # in the order of writing, so the mask is last
        shapes = list(outlines(result)) if order.labels else []
        if order.overlays:
            files[f"overlays/{stem}.jpg"] = jpeg_bytes(overlay(frame, result))
        if image and image.content is not None:
            files[f"images/{image.name}"] = image.content
        if image and "yolo" in order.labels:
            text = yolo_text(shapes, result.size, self._model.classes)
            files[f"labels/{Path(image.name).with_suffix('.txt')}"] = text.encode()
        files[mask] = mask_png(result.working_labels, result.size, order.source, result.class_table)
        receipt = Receipt(
            order=self._digest,
            files={name: len(content) for name, content in files.items()},
            tables=table_rows(self._model, result, order.lens, self._job.label, number, mask),
            image={"file_name": image and image.name, "width": result.size[0], "height": result.size[1]},
            annotations=[coco_annotation(shape) for shape in shapes] if "coco" in order.labels else [],
        )
        (order.out / mask).unlink(missing_ok=True)
        write_receipt(order.out, stem, receipt)
        for name, content in files.items():
            write_atomically(order.out / name, content)
