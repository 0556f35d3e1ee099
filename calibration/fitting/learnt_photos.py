"""What a calibrated model keeps about the photos that it learnt, so that the next one can be compared with it fairly.

A model does far too well on those photos. So it keeps a thumbnail to know each by, and for those that it was tested
on, what its trial found there without having learnt them.
"""

import base64
from collections.abc import Mapping, Sequence

import cv2
import numpy as np
import onnx
from pydantic import Base64Bytes, Field, ValidationError

from calibration.fitting.validation import Found
from calibration.labels.photos import TrainingPhoto
from edge.arrays import Array, Image
from edge.errors import OrchardError
from edge.vision.model_file import Record, Tensor
from edge.vision.scaling import resize_labels, size_of

METADATA_KEY = "orchard-photos"
_THUMBNAIL_PX = 8
_SAME_WITHIN = 2  # grey levels: the same photo saved again differs by less
_MOST_TESTS = 40


class _Test(Record):
    labels_png: Base64Bytes
    fruit: Tensor


class _Photo(Record):
    thumbnail: str = Field(pattern=f"^[0-9a-f]{{{2 * _THUMBNAIL_PX**2}}}$")
    """Grey levels, in hexadecimal."""
    test: _Test | None = None

    def found_in(self, frame: Image) -> Found | None:
        """By the trial, if this photo was held out from one."""
        if self.test is None:
            return None
        labels = cv2.imdecode(np.frombuffer(self.test.labels_png, np.uint8), cv2.IMREAD_GRAYSCALE)
        if labels is None:
            return None
        return Found(resize_labels(labels, size_of(frame)), self.test.fruit.array().reshape(-1, 5))


class LearntPhotos(Record):
    photos: tuple[_Photo, ...] = Field(min_length=1)

    @classmethod
    def of(cls, photos: Sequence[TrainingPhoto], held_out: Mapping[int, Found]) -> "LearntPhotos":
        kept = list(held_out)[:: len(held_out) // _MOST_TESTS + 1]
        tests = {index: _test_of(held_out[index]) for index in kept}
        thumbnails = [_thumbnail(photo.frame).tobytes().hex() for photo in photos]
        return cls(photos=tuple(_Photo(thumbnail=one, test=tests.get(index)) for index, one in enumerate(thumbnails)))

    @classmethod
    def in_model(cls, name: str, content: bytes) -> "LearntPhotos | None":
        metadata = {entry.key: entry.value for entry in onnx.load_from_string(content).metadata_props}
        try:
            return cls.model_validate_json(metadata[METADATA_KEY]) if METADATA_KEY in metadata else None
        except ValidationError as error:
            raise OrchardError(f"{name} has a damaged list of its photos; copy it again") from error

    def added_to(self, content: bytes) -> bytes:
        model = onnx.load_from_string(content)
        model.metadata_props.add(key=METADATA_KEY, value=self.model_dump_json(exclude_none=True))
        with_photos: bytes = model.SerializeToString()
        return with_photos

    def among(self, photos: Sequence[TrainingPhoto]) -> dict[int, Found | None]:
        """By index, those of `photos` that were learnt, each with what a trial found in it, if that was kept."""
        known = np.array([list(bytes.fromhex(one.thumbnail)) for one in self.photos], np.int16)
        learnt = {}
        for index, photo in enumerate(photos):
            differences = np.abs(known - _thumbnail(photo.frame)).max(axis=1)
            if differences.min() <= _SAME_WITHIN:
                learnt[index] = self.photos[differences.argmin()].found_in(photo.frame)
        return learnt


def _thumbnail(frame: Image) -> Array:
    grey = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
    return cv2.resize(grey, (_THUMBNAIL_PX,) * 2, interpolation=cv2.INTER_AREA).ravel()


def _test_of(found: Found) -> _Test:
    _, png = cv2.imencode(".png", found.labels, [cv2.IMWRITE_PNG_COMPRESSION, 6])
    return _Test(labels_png=base64.b64encode(png.tobytes()), fruit=Tensor.from_array(found.fruit, 1))
