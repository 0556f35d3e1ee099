"""The requests of the Model tab. They are for all cameras, unless the query names one."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from flask import Blueprint, Response, request

import edge
from calibration.page.exchange import Message, jpeg_response, received, requested_camera
from calibration.page.fitting import Fitter
from calibration.page.painted_folder import PaintedFolder
from calibration.rig.machine import choices
from calibration.rig.model_history import ModelHistory
from edge.errors import OrchardError
from edge.rig.file import read_rig
from edge.vision.model import Model
from edge.vision.overlay import overlay

_SHOWN_PX = 900


class _Choice(Message):
    model: str


def model_routes(rig_file: Path, painted: PaintedFolder) -> Blueprint:
    routes = Blueprint("models", __name__)
    history = ModelHistory(rig_file)
    fitter = Fitter(rig_file, painted, history)

    def chosen() -> int | None:
        return requested_camera(read_rig(rig_file)) if request.args.get("camera") else None

    def known_models() -> list[str]:
        rig = read_rig(rig_file)
        states = [history.state(camera) for camera in range(len(rig.cameras))]
        used = [state[when] for state in states for when in ("in_use", "previous") if state[when]]
        each_once = dict.fromkeys([*choices(rig_file)["model"], *used])
        return list(each_once)

    def checked(model: str) -> str:
        if model not in known_models():
            raise OrchardError("that model is not on this machine; choose one from the list")
        return model

    @lru_cache(maxsize=2)
    def opened(model: str) -> Model:
        is_file = model.lower().endswith(".onnx")
        return edge.load(rig_file.parent / model if is_file else model)

    def in_use() -> dict[str, Any]:
        return {"in_use_by_camera": history.state(chosen())["in_use_by_camera"]}

    @routes.get("/models")
    def state() -> dict[str, Any]:
        fit_state = fitter.state()  # first, so that a finished fit never lacks its result
        models = history.state(chosen())
        return (
            fit_state
            | models
            | {"all": known_models(), "has_newer_strokes": fitter.has_newer_strokes(models["newest"])}
        )

    @routes.post("/fit")
    def fit() -> dict[str, Any]:
        fitter.start(chosen())
        return {}

    @routes.post("/use")
    def use() -> dict[str, Any]:
        model = checked(received(_Choice).model)
        history.use(model, chosen())
        return in_use()

    @routes.post("/go-back")
    def go_back() -> dict[str, Any]:
        history.go_back(chosen())
        return in_use()

    @routes.get("/result")
    def result() -> Response:
        frame, _ = painted.photo(request.args["photo"], _SHOWN_PX**2 // 2)
        model = opened(checked(request.args["model"]))
        picture = overlay(frame, model.segment(frame))
        return jpeg_response(picture, _SHOWN_PX)

    return routes
