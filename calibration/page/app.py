"""Puts the page together."""

import threading
from pathlib import Path

from flask import Flask, g, render_template, request

from calibration.page.access import guard, robot_id
from calibration.page.change_log import ChangeLog
from calibration.page.models import model_routes
from calibration.page.number_fields import NUMBER_FIELDS
from calibration.page.painted_folder import PaintedFolder
from calibration.page.refusals import MAX_UPLOAD_BYTES, REFUSED_ERRORS, refusal
from calibration.page.set_up import setup_routes
from calibration.page.teach import teach_routes
from calibration.page.watch import watch_routes
from calibration.rig.viewfinder import Viewfinder

THREADS = 24
_RESERVED_FOR_STOP = 4
# STOP must never wait, and does no harm twice. The others carry ids, which each photo's stroke history keeps.
_SAFE_TO_REPEAT = "watch.stop", "teach.stroke", "teach.guess", "teach.undo"


def make_app(viewfinder: Viewfinder, folder: Path) -> Flask:
    rig_file = viewfinder.rig_file
    app = Flask(__name__, template_folder=".")
    app.config["MAX_CONTENT_LENGTH"] = MAX_UPLOAD_BYTES
    guard(app, rig_file)
    _reserve_threads_for_stop(app)
    painted = PaintedFolder(folder)
    tabs = [
        teach_routes(painted, viewfinder),
        model_routes(rig_file, painted),
        setup_routes(viewfinder),
        watch_routes(rig_file),
    ]
    for routes in tabs:
        app.register_blueprint(routes, url_prefix="/api")
    _make_changes_once(app, ChangeLog(rig_file, folder / "images"))

    @app.get("/")
    def index() -> str:
        return render_template(
            "index.html", robot_id=robot_id(folder), number_fields=NUMBER_FIELDS, max_upload_bytes=MAX_UPLOAD_BYTES
        )

    for kind in REFUSED_ERRORS:
        app.register_error_handler(kind, refusal)
    return app


def _make_changes_once(app: Flask, log: ChangeLog) -> None:
    for rule in app.url_map.iter_rules():
        is_a_change = "POST" in (rule.methods or ())
        if is_a_change and rule.endpoint not in _SAFE_TO_REPEAT:
            app.view_functions[rule.endpoint] = log.once(app.view_functions[rule.endpoint])


def _reserve_threads_for_stop(app: Flask) -> None:
    """Other requests are turned away before they can take the server's last threads."""
    free_threads = threading.Semaphore(THREADS - _RESERVED_FOR_STOP)

    @app.before_request
    def take_thread() -> None:
        if request.endpoint != "watch.stop":
            g.has_thread = free_threads.acquire(blocking=False)
            if not g.has_thread:
                raise TimeoutError

    @app.teardown_request
    def release_thread(_: BaseException | None) -> None:
        if g.pop("has_thread", False):
            free_threads.release()
