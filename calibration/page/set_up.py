"""The requests of the Set up tab. With several cameras, each names its own in the query, as `?camera=left`."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from flask import Blueprint, Response, request
from pydantic import Field

from calibration.page.done_steps import DoneSteps
from calibration.page.encoder_drive import EncoderDrive
from calibration.page.exchange import Message, data_url, jpeg, received, requested_camera
from calibration.rig.bands import height_ruler, set_bands
from calibration.rig.checkerboard import Board, BoardView, board_pdf, find_board
from calibration.rig.encoder import measure_encoder
from calibration.rig.focus import LEAST_SHARPNESS, measure_exposure, measure_focus, with_clipping
from calibration.rig.grey_card import CARD_SHARE, measure_white_balance
from calibration.rig.lens import LEAST_VIEWS, measure_lens, with_view
from calibration.rig.machine import CAMERA_KEYS, add_camera, choices, remove_camera, set_machine
from calibration.rig.measurement import Measurement
from calibration.rig.saving import save
from calibration.rig.scale import measure_live_scale, set_distance
from calibration.rig.timing import Pass, timing_correction
from calibration.rig.viewfinder import Viewfinder
from edge.errors import OrchardError
from edge.rig.file import read_rig
from edge.rig.lens import corrected
from edge.rig.settings import Rig
from edge.rig.view import View
from edge.vision.scaling import size_of
from firmware_bridge.messages import MAX_CAMERAS

_SHOWN_PX = 800


class _Machine(Message):
    name: str | None = None
    source: str | None = None
    side: str | None = None
    rotation_deg: int | None = None
    height_m: float | None = None
    tilt_deg: float | None = None
    yaw_deg: float | None = None
    roll_deg: float | None = None
    port: str | None = None
    robot_name: str | None = None
    row_spacing_m: float | None = None


class _Mode(Message):
    mode: str


class _Removal(Message):
    rewired: bool = False


class _Focus(Message):
    top_speed_m_s: float


class _Scale(Message):
    square_mm: float = Board.square_mm
    distance_m: float | None = None


class _Bands(Message):
    bands_m: list[tuple[float, float]] = Field(min_length=1, max_length=100)
    offset_m: float | None = None
    flow_l_min: float | None = None
    rewired: bool = False


class _Drive(Message):
    driven_m: float


class _Timing(Message):
    slow: Pass
    fast: Pass
    every_camera: bool = False


def _machine_settings(rig_file: Path) -> dict[str, Any]:
    """Those of the request. A source or port must be one that this machine offers."""
    given = received(_Machine).model_dump(exclude_none=True)
    for name, offered in choices(rig_file).items():
        if name in given and given[name] not in offered:
            raise OrchardError(f"that {name} is not on this machine; reload, and choose one from the list")
    return given


def _check_can_spray(rig: Rig) -> None:
    """The rig file's own checks name its keys, where the page has steps."""
    if not rig.nozzle:
        raise OrchardError("spraying needs nozzles; first do step 6, Nozzle bands")
    if rig.speed.source == "none":
        raise OrchardError("spraying needs the machine's speed; first do step 7, Wheel encoder")


def setup_routes(viewfinder: Viewfinder) -> Blueprint:
    routes = Blueprint("setup", __name__)
    rig_file = viewfinder.rig_file
    done_steps = DoneSteps(rig_file)
    drive = EncoderDrive(rig_file)
    views_by_source: dict[str, list[BoardView]] = defaultdict(list)

    def chosen() -> int:
        return requested_camera(read_rig(rig_file))

    def lens_views(camera: int) -> list[BoardView]:
        return views_by_source[read_rig(rig_file).cameras[camera].source]

    def saved(step: str, measurement: Measurement) -> dict[str, Any]:
        measurement = save(rig_file, measurement, viewfinder)
        with suppress(OSError):  # the change is made, and only its tick is missing
            done_steps.note(step, measurement.camera)
        return {"words": measurement.words, "warning": measurement.warning}

    @routes.get("/rig")
    def settings() -> dict[str, Any]:
        """With the first camera's, if the one that is asked for is gone."""
        rig = read_rig(rig_file)
        offered = choices(rig_file)
        names = [camera.name for camera in rig.cameras]
        asked = request.args.get("camera")
        camera = names.index(asked) if asked in names else 0
        camera_values = rig.cameras[camera].model_dump(include=set(CAMERA_KEYS))
        source = camera_values["source"].removesuffix(":0")
        camera_values["source"] = source if source in offered["source"] else None  # another may hold a password
        view = View.of(rig, camera, viewfinder.upright_size(rig, camera))
        return rig.model_dump(include={"mode", "link", "spray"}) | {
            "robot_name": rig.robot_name,
            "row_spacing_m": rig.row.spacing_m,
            "cameras": names,
            "most_cameras": MAX_CAMERAS,
            "camera": camera_values,
            "distance_m": rig.distance_m(camera),
            "done": done_steps.of(rig, camera, view),
            "nozzles": [rig.nozzle[place].model_dump() | {"output": place + 1} for place in rig.nozzles_of(camera)],
            "first_free_output": len(rig.nozzle) + 1,
            "ruler": height_ruler(view),
            "choices": offered,
            "card_share": CARD_SHARE,
            "lens_views": len(lens_views(camera)),
            "least_lens_views": LEAST_VIEWS,
            "least_sharpness": LEAST_SHARPNESS,
        }

    @routes.get("/live")
    def live() -> dict[str, Any]:
        """With what the step named in the query needs."""
        rig = viewfinder.rig()
        camera = requested_camera(rig)
        step = request.args.get("step")
        frame = viewfinder.picture(camera)
        answer: dict[str, Any] = {}
        if step == "focus":
            answer["focus"] = asdict(measure_focus(frame))
            frame = with_clipping(frame)
        picture = corrected(frame, rig.cameras[camera])
        if step == "bands":
            answer["ruler"] = height_ruler(View.of(rig, camera, size_of(picture)))
        return answer | {"picture": data_url(jpeg(picture, _SHOWN_PX), "jpeg")}

    @routes.post("/machine")
    def machine() -> dict[str, Any]:
        given = _machine_settings(rig_file)
        rig = read_rig(rig_file)
        answer = saved("machine", set_machine(rig, requested_camera(rig), given))
        return answer | {"camera": given.get("name")}

    @routes.post("/camera-add")
    def camera_add() -> dict[str, Any]:
        given = _machine_settings(rig_file)
        rig = read_rig(rig_file)
        answer = saved("machine", replace(add_camera(rig, given), camera=len(rig.cameras)))
        return answer | {"camera": given["name"]}

    @routes.post("/mode")
    def mode() -> dict[str, Any]:
        rig = read_rig(rig_file)
        given = received(_Mode)
        if given.mode != "targets":
            _check_can_spray(rig)
        return saved("mode", set_machine(rig, None, given.model_dump()))

    @routes.post("/camera-remove")
    def camera_remove() -> dict[str, Any]:
        camera = chosen()
        removal = save(rig_file, remove_camera(read_rig(rig_file), camera, received(_Removal).rewired), viewfinder)
        viewfinder.note_removal(camera)
        return {"words": removal.words, "warning": removal.warning, "camera": read_rig(rig_file).cameras[0].name}

    @routes.post("/focus")
    def focus() -> dict[str, Any]:
        return saved("focus", measure_exposure(viewfinder, chosen(), received(_Focus).top_speed_m_s))

    @routes.post("/grey-card")
    def grey_card() -> dict[str, Any]:
        return saved("grey-card", measure_white_balance(viewfinder, chosen()))

    @routes.get("/checkerboard.pdf")
    def board() -> Response:
        return Response(board_pdf(), mimetype="application/pdf")

    @routes.post("/lens-view")
    def lens_view() -> dict[str, Any]:
        camera = chosen()
        view = find_board(viewfinder.picture(camera), Board(), viewfinder.rig().cameras[camera])
        views = lens_views(camera)
        views[:] = with_view(views, view)
        return {"words": f"View {len(views)} is good. Move the board and tilt it another way."}

    @routes.post("/lens-forget")
    def lens_forget() -> dict[str, Any]:
        lens_views(chosen()).clear()
        return {"words": "The views are forgotten."}

    @routes.post("/lens")
    def lens() -> dict[str, Any]:
        camera = chosen()
        answer = saved("lens", measure_lens(lens_views(camera), Board(), camera))
        lens_views(camera).clear()
        return answer

    @routes.post("/scale")
    def scale() -> dict[str, Any]:
        given = received(_Scale)
        if given.distance_m is not None:
            return saved("scale", set_distance(read_rig(rig_file), chosen(), given.distance_m))
        return saved("scale", measure_live_scale(viewfinder, chosen(), Board(square_mm=given.square_mm)))

    @routes.post("/bands")
    def bands() -> dict[str, Any]:
        given = received(_Bands)
        viewfinder.learn_size(chosen())
        return saved(
            "bands",
            set_bands(read_rig(rig_file), chosen(), given.bands_m, given.offset_m, given.rewired, given.flow_l_min),
        )

    @routes.get("/ticks")
    def ticks() -> dict[str, Any]:
        return {"ticks": drive.ticks()}

    @routes.post("/encoder-start")
    def encoder_start() -> dict[str, Any]:
        drive.start()
        return {"words": "Counting. Drive to the second mark and stop."}

    @routes.post("/encoder-cancel")
    def encoder_cancel() -> dict[str, Any]:
        drive.end()
        return {"words": "Counting has stopped."}

    @routes.post("/encoder")
    def encoder() -> dict[str, Any]:
        counted = drive.finish()
        if counted is None:
            raise OrchardError("nothing is being counted; stand at the first mark, and tap Start")
        answer = saved("encoder", measure_encoder(counted, received(_Drive).driven_m))
        drive.end()
        return answer

    @routes.post("/timing")
    def timing() -> dict[str, Any]:
        given = received(_Timing)
        camera = None if given.every_camera else chosen()
        return saved("timing", timing_correction(rig_file, given.slow, given.fast, camera=camera))

    return routes
