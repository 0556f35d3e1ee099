"""The requests of the Teach tab."""

from functools import cache
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from flask import Blueprint, Response, request

from calibration.page.brushes import Guess, Stroke, Undo
from calibration.page.camera_photos import photo_name
from calibration.page.exchange import (
    BRUSH_COLOURS,
    Message,
    css_colour,
    holding,
    jpeg_response,
    layer_url,
    received,
    requested_camera,
)
from calibration.page.own_classes import add_class
from calibration.page.painted_folder import KEPT_PX, PaintedFolder
from calibration.rig.viewfinder import Viewfinder
from edge.arrays import Array, Image
from edge.errors import OrchardError
from edge.media.photos import read_reduced
from edge.rig.lens import corrected
from edge.vision.classes import FOLIAGE, OTHER, UNLABELLED, Role
from edge.vision.exposure import exposure_fault
from edge.vision.scaling import fitted_size, resize_labels

if TYPE_CHECKING:
    from calibration.page.preview import Preview

_THUMBNAIL_PX = 160
_INSIDE_OPACITIES = {OTHER: 0, FOLIAGE: 70}
_YELLOW = np.array([(255, 235, 0)], np.uint8)


class _Photo(Message):
    photo: str


class _Brush(Message):
    name: str
    role: Role


def _overlay_url(labels: Array) -> str:
    """Lightly tinted inside and solid at the outline, which shows in sunlight and leaves the fruit visible."""
    class_count = int(labels.max()) + 1
    inside = cv2.erode(labels, np.ones((3, 3), np.uint8)) == labels
    indices = labels + inside * np.uint8(class_count)  # each class's outline, and then each one's inside
    colours = np.tile(BRUSH_COLOURS[:class_count], (2, 1))
    outline_opacities = [0 if class_id == OTHER else 255 for class_id in range(class_count)]
    inside_opacities = [_INSIDE_OPACITIES.get(class_id, 95) for class_id in range(class_count)]
    return layer_url(indices, colours, bytes(outline_opacities + inside_opacities))


def _unsure_url(unsure: Array) -> str:
    """Without the thin lines, since it is always unsure along an outline."""
    areas = cv2.morphologyEx(unsure.view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    return layer_url(1 - areas, _YELLOW, b"\xff")


def _check_exposure(frame: Image, name: str) -> None:
    fault = exposure_fault(frame)
    if fault:
        raise OrchardError(f"{name} is too {'dark' if fault == 'dark' else 'glaring'} to learn from; take another")


def teach_routes(painted: PaintedFolder, viewfinder: Viewfinder) -> Blueprint:
    routes = Blueprint("teach", __name__)

    @cache
    def preview() -> "Preview":
        """Made when the first photo is opened, so that STOP and set-up never wait for it to load."""
        from calibration.page.preview import Preview

        return Preview(painted)

    @routes.get("/photos")
    def photos() -> dict[str, Any]:
        with holding(painted.lock):
            painted.refresh()
            with_strokes = set(painted.painted_stems)
            listed = [
                {
                    "photo": stem,
                    "name": name,
                    "painted": stem in with_strokes,
                    "version": str(painted.photo_version(stem)),
                }
                for stem, name in painted.names.items()
            ]
        brushes = [{"id": one.id, "name": one.name, "colour": css_colour(one.id)} for one in painted.class_table]
        return {"photos": listed, "brushes": brushes, "cameras": [camera.name for camera in viewfinder.rig().cameras]}

    @routes.get("/photo")
    def photo() -> Response:
        longest_px = _THUMBNAIL_PX if "small" in request.args else KEPT_PX
        frame, _ = painted.photo(request.args["photo"], least_pixels=longest_px**2 // 2)
        response = jpeg_response(frame, longest_px)
        if "version" in request.args:  # so that a photo that has been seen opens without Wi-Fi
            response.headers["Cache-Control"] = "private, max-age=86400, immutable"
        return response

    @routes.post("/take")
    def take() -> dict[str, str]:
        rig = viewfinder.rig()
        camera = requested_camera(rig)
        frame = corrected(viewfinder.picture(camera), rig.cameras[camera])
        _check_exposure(frame, "the picture")
        with holding(painted.lock):
            return {"photo": painted.add(frame, photo_name(rig, camera))}

    @routes.post("/upload")
    def upload() -> dict[str, str]:
        file = request.files["photo"]
        name = file.filename or "photo"
        frame, _ = read_reduced(file.stream, KEPT_PX**2, name)
        _check_exposure(frame, name)
        with holding(painted.lock):
            same = painted.same_as(frame)
            if same:
                return {"photo": same, "note": f"{name} is here already, as {painted.names[same]}"}
            return {"photo": painted.add(frame, name)}

    @routes.post("/remove")
    def remove() -> dict[str, Any]:
        with holding(painted.lock):
            painted.remove(received(_Photo).photo)
        return {}

    @routes.post("/brush")
    def brush() -> dict[str, int]:
        given = received(_Brush)
        with holding(painted.lock):
            added = add_class(painted.folder, given.name, given.role)
            painted.refresh()
        return {"brush": added.id}

    @routes.get("/layers")
    def layers() -> dict[str, Any]:
        """Nothing, if the phone already shows this revision of the photo's strokes."""
        stem = request.args["photo"]
        with holding(painted.lock):
            revision = str(painted.revision(stem))
            if revision == request.args.get("shown"):
                return {}
            size = painted.size(stem)
            guess = preview().guess(stem)
            mask = resize_labels(painted.mask(stem, size), fitted_size(size, KEPT_PX))
        return {
            "revision": revision,
            "strokes": layer_url(mask, BRUSH_COLOURS, b"\xff" * len(BRUSH_COLOURS)),
            "overlay": guess and _overlay_url(guess[0]),
            "unsure": guess and _unsure_url(guess[1]),
            "painted": bool((mask != UNLABELLED).any()),
        }

    @routes.post("/stroke")
    def stroke() -> dict[str, Any]:
        given = received(Stroke)
        if len(painted.class_table) <= given.brush < UNLABELLED:
            raise OrchardError("the robot has no such brush; reload the page")
        with holding(painted.lock):
            painted.paint(given)
        return {}

    @routes.post("/guess")
    def guess() -> dict[str, Any]:
        given = received(Guess)
        with holding(painted.lock):
            if not painted.has(given):  # on a slow robot, a phone would give up on each repeat in turn
                painted.paint(given.dabs(preview().features(given.photo).frame))
        return {}

    @routes.post("/undo")
    def undo() -> dict[str, Any]:
        given = received(Undo)
        with holding(painted.lock):
            painted.undo(given.photo, given.edit)
        return {}

    @routes.get("/next")
    def next_photo() -> dict[str, str | None]:
        with holding(painted.lock):
            painted.refresh()
            return {"photo": preview().most_uncertain(besides=request.args["photo"])}

    return routes
