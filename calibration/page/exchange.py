"""What goes to and from the browser."""

import base64
import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
from flask import Response, request
from PIL import Image as Pillow
from pydantic import BaseModel, ConfigDict

from calibration.rig.measurement import chosen_camera
from edge.arrays import Array, Image
from edge.media.photos import jpeg_bytes
from edge.rig.settings import Rig
from edge.vision.overlay import CLASS_COLOURS
from edge.vision.scaling import fitted_size, resize_frame, size_of

_MOST_JSON_BYTES = 200_000
_LOCK_PATIENCE_S = 5
BRUSH_COLOURS = np.array([(255, 255, 255), *CLASS_COLOURS[1:, ::-1]], np.uint8)
"""Red, green and blue for each class."""


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


_Message = TypeVar("_Message", bound=BaseModel)


def received(kind: type[_Message]) -> _Message:
    request.max_content_length = _MOST_JSON_BYTES
    return kind.model_validate_json(request.get_data())


def css_colour(class_id: int) -> str:
    return f"#{BRUSH_COLOURS[class_id].tobytes().hex()}"


def requested_camera(rig: Rig) -> int:
    """The place of the one that the query names. It needs to name none if the rig has only one."""
    return chosen_camera(rig, request.args.get("camera") or None, how_to_choose=", or reload the page")


@contextmanager
def holding(lock: threading.Lock) -> Iterator[None]:
    """After a short wait the phone is told that the robot is busy, and asks again."""
    if not lock.acquire(timeout=_LOCK_PATIENCE_S):
        raise TimeoutError
    try:
        yield
    finally:
        lock.release()


def jpeg(picture: Image, longest_px: int, quality: int = 85) -> bytes:
    size = fitted_size(size_of(picture), longest_px)
    return jpeg_bytes(resize_frame(picture, size), quality)


def jpeg_response(picture: Image, longest_px: int) -> Response:
    return Response(jpeg(picture, longest_px), mimetype="image/jpeg")


def data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def layer_url(indices: Array, colours: Array, opacities: bytes) -> str:
    """A see-through picture. Indices past the colours are clear."""
    picture = Pillow.fromarray(np.minimum(indices, len(colours)).astype(np.uint8))
    picture.putpalette([*colours.ravel().tolist(), 0, 0, 0])
    content = io.BytesIO()
    picture.save(content, "PNG", transparency=opacities + b"\0", compress_level=1)
    return data_url(content.getvalue(), "png")
