"""The requests of the Model tab."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from flask import Blueprint, Response, request

import edge
from calibration.page.album import Album
from calibration.page.exchange import Message, jpeg_response, received
from calibration.page.shelf import Shelf
from calibration.rig.machine import choices
from edge.errors import OrchardError
from edge.vision.model import Model
from edge.vision.overlay import overlay

_SHOWN_PX = 900


class _Choice(Message):
    model: str


def model_routes(rig_file: Path, album: Album) -> Blueprint:
    routes, shelf = Blueprint("models", __name__), Shelf(rig_file, album)

    def checked(model: str) -> str:
        if model not in state()["all"]:
            raise OrchardError("that model is not on this machine; choose one from the list")
        return model

    @lru_cache(maxsize=2)
    def opened(model: str) -> Model:
        return edge.load(rig_file.parent / model if model.lower().endswith(".onnx") else model)

    @routes.get("/models")
    def state() -> dict[str, Any]:
        now = shelf.state()
        known = [*choices(rig_file)["model"], now["in_use"], now["previous"]]
        return now | {"all": list(dict.fromkeys(filter(None, known)))}

    @routes.post("/fit")
    def fit() -> dict[str, Any]:
        shelf.start_fit()
        return state()

    @routes.post("/use")
    def use() -> dict[str, Any]:
        shelf.use(checked(received(_Choice).model))
        return state()

    @routes.get("/result")
    def result() -> Response:
        frame, _ = album.photo(request.args["photo"], _SHOWN_PX**2 // 2)
        return jpeg_response(overlay(frame, opened(checked(request.args["model"])).segment(frame)), _SHOWN_PX)

    return routes
