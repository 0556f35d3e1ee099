"""Puts the page together."""

import threading
from pathlib import Path
from typing import Any

from flask import Flask, g, render_template, request
from pydantic import ValidationError
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge, ServiceUnavailable

from calibration.page.access import guard
from calibration.page.album import Album
from calibration.page.exchange import BRUSH_COLOURS
from calibration.page.models import model_routes
from calibration.page.set_up import setup_routes
from calibration.page.teach import teach_routes
from calibration.page.watch import watch_routes
from calibration.rig.viewfinder import Viewfinder
from edge.errors import OrchardError, first_problem
from edge.vision.classes import CLASS_NAMES

MAX_UPLOAD_BYTES = 40 * 10**6
THREADS = 24
_KEPT_FOR_STOPPING = 4


def make_app(viewfinder: Viewfinder, folder: Path, token: str) -> Flask:
    app, album = Flask(__name__, template_folder="."), Album(folder)
    app.config["MAX_CONTENT_LENGTH"] = MAX_UPLOAD_BYTES
    guard(app, token)
    _keep_room_for_stopping(app)
    rig_file = viewfinder.rig_file
    tabs = teach_routes(album, viewfinder), model_routes(rig_file, album), setup_routes(viewfinder)
    for routes in (*tabs, watch_routes(rig_file)):
        app.register_blueprint(routes, url_prefix="/api")

    @app.get("/")
    def index() -> str:
        brushes = [
            (class_id, name, BRUSH_COLOURS[class_id].tobytes().hex()) for class_id, name in enumerate(CLASS_NAMES)
        ]
        return render_template("index.html", brushes=brushes[1:] + brushes[:1], max_upload_bytes=MAX_UPLOAD_BYTES)

    for kind in (OrchardError, ValidationError, OSError, HTTPException):
        app.register_error_handler(kind, _refusal)
    return app


def _keep_room_for_stopping(app: Flask) -> None:
    """Other requests are turned away before they can take the server's last threads."""
    seats = threading.Semaphore(THREADS - _KEPT_FOR_STOPPING)

    @app.before_request
    def sit() -> None:
        if request.endpoint != "watch.stop":
            g.seated = seats.acquire(blocking=False)
            if not g.seated:
                raise TimeoutError

    @app.teardown_request
    def leave(_: BaseException | None) -> None:
        if g.pop("seated", False):
            seats.release()


def _refusal(error: Exception) -> tuple[dict[str, Any], int]:
    if isinstance(error, TimeoutError):
        error = ServiceUnavailable("the robot is busy; try again")
    if isinstance(error, RequestEntityTooLarge):
        return {"error": f"that is too large; a photo may have up to {MAX_UPLOAD_BYTES // 10**6} MB"}, 413
    if isinstance(error, HTTPException):
        return {"error": error.description}, error.code or 500
    if isinstance(error, OSError):
        return {"error": f"{error.strerror or error}; check the robot's disk and the folder's rights"}, 500
    return {"error": first_problem(error) if isinstance(error, ValidationError) else str(error)}, 400
