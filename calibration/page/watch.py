"""The requests of the Watch tab, the robot's name, and the stop button."""

import threading
import time
from pathlib import Path
from typing import Any

from flask import Blueprint, request

from calibration.page.exchange import css_colour, data_url, jpeg, received
from calibration.rig.viewfinder import STALE_S
from edge.errors import OrchardError
from edge.faults import FaultKind
from edge.logs.job import Job, read_job, save_job
from edge.logs.records import image_from
from edge.rig.file import read_rig
from edge.service.control import Answer, NotRunningError, ask
from edge.vision.classes import OTHER
from edge.vision.overlay import tinted

_PERIOD_S = 0.2
_PATIENCE_S = 1.5
_SHOWN_PX, _SHOWN_SIDE_BY_SIDE_PX = 640, 400
# The machine stays armed through these, so nothing else would tell a driver that trees are being missed.
_ALARMS = FaultKind.DOUBTFUL.value, FaultKind.KNOCKED.value, FaultKind.GUARD.value


class _LoopNews:
    """However many are watching, the loop is asked at most five times a second."""

    def __init__(self, rig_file: Path) -> None:
        self._rig_file = rig_file
        self._lock = threading.Lock()
        self._news: Answer = {}
        self._due = 0.0
        self._pictures_wanted_until = 0.0

    def latest(self, with_pictures: bool) -> Answer:
        with self._lock:
            if with_pictures:
                self._pictures_wanted_until = time.monotonic() + 1
            if time.monotonic() >= self._due:
                self._news = self._fetch()
                self._due = time.monotonic() + _PERIOD_S
            return self._news if with_pictures else self._news | {"views": []}

    def _fetch(self) -> Answer:
        try:
            state = ask(self._rig_file, "state", _PATIENCE_S)
        except OrchardError as error:
            loop = "none" if isinstance(error, NotRunningError) else "unknown"
            return {"loop": loop, "faults": [str(error)], "alarms": [], "cameras": [], "views": []}
        views = []
        if time.monotonic() < self._pictures_wanted_until:
            shown_px = _SHOWN_PX if len(state["cameras"]) == 1 else _SHOWN_SIDE_BY_SIDE_PX
            views = [self._view(camera["name"], shown_px) for camera in state["cameras"]]
        return state | {
            "loop": "running",
            "is_controller_lost": _is_controller_lost(state),
            "alarms": _alarms(state),
            "views": views,
        }

    def _view(self, camera_name: str, shown_px: int) -> Answer | None:
        try:
            frame = ask(self._rig_file, "frame", _PATIENCE_S, camera=camera_name)
        except OrchardError:  # the camera's faults say why
            return None
        if frame["age_s"] > STALE_S:
            return None
        picture = tinted(image_from(frame["picture"]), image_from(frame["mask"]))
        address = data_url(jpeg(picture, shown_px, 75), "jpeg")
        found = [one for one in frame["classes"] if one["id"] != OTHER]
        legend = [{"name": one["name"], "colour": css_colour(one["id"])} for one in found]
        return {"picture": address, "size": frame["size"], "boxes": frame["boxes"], "legend": legend}


def _is_controller_lost(state: Answer) -> bool:
    """Then nobody knows what the valves do, or how far the machine has gone."""
    needs_controller = state["mode"] != "targets" or FaultKind.LINK.value in state["fault_kinds"]
    return needs_controller and state["odometer_m"] is None and not state["lent"]


def _alarms(state: Answer) -> list[dict[str, str]]:
    """An alarm keeps its id while its words change."""
    camera_of = {line: camera["name"] for camera in state["cameras"] for line in camera["faults"]}
    faults = zip(state["faults"], state["fault_kinds"], strict=True)
    return [{"id": f"{kind} {camera_of.get(line, '')}", "words": line} for line, kind in faults if kind in _ALARMS]


def watch_routes(rig_file: Path) -> Blueprint:
    routes = Blueprint("watch", __name__)
    news = _LoopNews(rig_file)

    @routes.get("/watch")
    def watch() -> dict[str, Any]:
        return news.latest(with_pictures="picture" in request.args)

    @routes.get("/job")
    def job() -> dict[str, Any]:
        """Its age is by the robot's clock, which may differ from the phone's."""
        job = read_job(rig_file)
        return {
            "job": job.model_dump(exclude={"entered"}),
            "age_s": None if job.is_blank else time.time() - job.entered,
        }

    @routes.post("/job")
    def enter_job() -> dict[str, Any]:
        save_job(rig_file, received(Job))
        return {}

    @routes.get("/name")
    def name() -> dict[str, str]:
        return {"name": read_rig(rig_file).robot_name}

    @routes.post("/stop")
    def stop() -> dict[str, Any]:
        return ask(rig_file, "disarm", _PATIENCE_S)

    return routes
