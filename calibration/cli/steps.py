"""The field page's steps, as commands."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import click

from calibration.rig.bands import set_bands, with_bands
from calibration.rig.checkerboard import Board, BoardView, board_pdf, find_board
from calibration.rig.encoder import check_distance, counting_ticks, measure_encoder
from calibration.rig.focus import measure_exposure, measure_focus
from calibration.rig.grey_card import measure_white_balance
from calibration.rig.lens import LEAST_VIEWS, measure_lens, with_view
from calibration.rig.machine import CAMERA_KEYS, add_camera, choices, remove_camera, set_machine
from calibration.rig.measurement import Measurement, chosen_camera
from calibration.rig.outputs import RewiringNeededError
from calibration.rig.saving import save
from calibration.rig.scale import measure_live_scale, measure_scale, set_distance
from calibration.rig.timing import Pass, timing_correction
from calibration.rig.viewfinder import Viewfinder
from edge.arrays import Image
from edge.atomic import write_atomically
from edge.cli.output import ANY_PATH, FILE, json_option, report, say
from edge.errors import OrchardError, naming
from edge.media.files import media_at
from edge.media.photos import read_reduced, write_picture
from edge.rig.file import read_rig

_rig_argument = click.argument("rig_file", type=FILE)
_photos_argument = click.argument("photos", nargs=-1, type=ANY_PATH)
_camera_option = click.option("--camera", "camera_name", metavar="NAME", help="Which camera, if there are several.")
_source_option = click.option("--source", help="A camera, video or photo, if not the rig's.")
_corners_option = click.option(
    "--corners", type=(click.IntRange(3, 50),) * 2, default=(Board.across, Board.down), help="Inner corners."
)
_square_option = click.option("--square-mm", type=float, default=Board.square_mm, help="As measured on the print.")
_rewired_option = click.option(
    "--rewired", is_flag=True, help="The valves after those that are removed have been moved to the freed outputs."
)


def _save(rig_file: Path, measurement: Measurement, as_json: bool, viewfinder: Viewfinder | None = None) -> None:
    saved = save(rig_file, measurement, viewfinder)
    if as_json:
        report(_fields_of(saved, rig_file), as_json)
    else:
        click.echo(saved.words)
    if saved.warning:
        say(saved.warning)


def _fields_of(saved: Measurement, rig_file: Path) -> dict[str, Any]:
    fields = {"found": saved.words, **saved.changes}
    for key in fields.keys() & {"camera", "nozzle"}:
        fields[key] = [block for block in fields[key] if block is not None]
    cameras = read_rig(rig_file).cameras
    if saved.camera is not None and len(cameras) > 1:
        fields["camera.name"] = cameras[saved.camera].name
    if saved.warning:
        fields["warning"] = saved.warning
    return fields


@contextmanager
def _looking(rig_file: Path, camera_name: str | None, source: str | None = None) -> Iterator[tuple[Viewfinder, int]]:
    """A viewfinder, and the place of the chosen camera."""
    camera = chosen_camera(read_rig(rig_file), camera_name)
    other_sources = {camera: source} if source else {}
    with closing(Viewfinder(rig_file, other_sources)) as viewfinder:
        yield viewfinder, camera


def _wait_for_enter(task: str) -> None:
    click.prompt(f"{task}, then press Enter", default="", show_default=False, err=True)


@contextmanager
def _skipping() -> Iterator[None]:
    try:
        yield
    except OrchardError as problem:
        say(f"Left out: {problem}")


@contextmanager
def _offering_rewired() -> Iterator[None]:
    try:
        yield
    except RewiringNeededError as problem:
        raise OrchardError(f"{problem}, and add --rewired") from None


def _read(paths: tuple[Path, ...]) -> Iterator[tuple[Path, Image]]:
    for given in paths:
        for path in media_at(given):
            frame, _ = read_reduced(path, None, may_be_grey=True)
            yield path, frame


@click.command()
@_rig_argument
@_camera_option
@click.option("--add-camera", "added", metavar="NAME", help="Add a camera. It needs --source and --side.")
@click.option("--remove-camera", "removed", metavar="NAME", help="Remove a camera, and its nozzles.")
@_rewired_option
@click.option("--name", help="A new name for the camera.")
@click.option("--source", help="The camera's device.")
@click.option("--side", type=click.Choice(["left", "right"]), help="Where it looks, facing forward.")
@click.option("--rotation", "rotation_deg", type=click.Choice([0, 90, 180, 270]), help="To make its picture upright.")
@click.option("--height", "height_m", type=float, help="Of the lens above the ground, in metres.")
@click.option("--tilt", "tilt_deg", type=float, help="In degrees. Up is positive.")
@click.option("--yaw", "yaw_deg", type=float, help="In degrees. Turned towards the front is positive.")
@click.option("--roll", "roll_deg", type=float, help="In degrees. Raised on the side that faces the front is positive.")
@click.option("--port", help="The controller's serial port.")
@click.option("--robot-name", help="For logs, records and the field page.")
@click.option("--row-spacing", "row_spacing_m", type=float, help="Between rows, in metres, for litres a hectare.")
@click.option("--model", help="A bundled model or an .onnx file, as the rig would name it. For all, or for --camera.")
@click.option("--mode", type=click.Choice(["targets", "canopy", "fruit", "all"]))
@json_option
def machine(
    rig_file: Path,
    camera_name: str | None,
    added: str | None,
    removed: str | None,
    rewired: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Set what needs no measuring. With no option, list the cameras, ports and models to choose from."""
    given = {key: value for key, value in options.items() if value is not None}
    if not given and added is None and removed is None:
        report(choices(rig_file), as_json)
        return
    rig = read_rig(rig_file)
    if removed is not None:
        if given or added is not None or camera_name is not None:
            raise OrchardError("--remove-camera does nothing else; give the other options in a command of their own")
        with _offering_rewired():
            measurement = remove_camera(rig, chosen_camera(rig, removed), rewired)
    elif added is not None:
        if camera_name is not None or "name" in given:
            raise OrchardError("--add-camera names the new camera itself; leave out --camera and --name")
        measurement = add_camera(rig, given | {"name": added})
    else:
        is_for_a_camera = camera_name is not None or any(key in given for key in CAMERA_KEYS)
        camera = chosen_camera(rig, camera_name) if is_for_a_camera else None
        measurement = set_machine(rig, camera, given)
    _save(rig_file, measurement, as_json)


@click.command()
@_rig_argument
@_camera_option
@click.option("--top-speed", type=float, default=2.0, help="In m/s. It sets the longest exposure.")
@click.option("--watch", type=click.FloatRange(0, 600), default=0, help="First show the meter for this many seconds.")
@_source_option
@json_option
def focus(
    rig_file: Path, camera_name: str | None, top_speed: float, watch: float, source: str | None, as_json: bool
) -> None:
    """Check that the row is sharp and well exposed, and cap the exposure against motion blur."""
    with _looking(rig_file, camera_name, source) as (viewfinder, camera):
        end = time.monotonic() + watch
        while time.monotonic() < end:
            now = measure_focus(viewfinder.picture(camera))
            say(f"{'#' * (now.sharpness // 2):50} {now.sharpness:3}, {now.burnt_out:.0%} burnt out")
            time.sleep(0.25)
        measurement = measure_exposure(viewfinder, camera, top_speed)
    _save(rig_file, measurement, as_json, viewfinder)


@click.command()
@_rig_argument
@_camera_option
@_source_option
@json_option
def grey_card(rig_file: Path, camera_name: str | None, source: str | None, as_json: bool) -> None:
    """Set the white balance from a grey card that fills the middle of the picture."""
    with _looking(rig_file, camera_name, source) as (viewfinder, camera):
        measurement = measure_white_balance(viewfinder, camera)
    _save(rig_file, measurement, as_json, viewfinder)


@click.command()
@click.option("--out", type=FILE, default="checkerboard.pdf")
def board(out: Path) -> None:
    """Write the checkerboard, to print at 100%."""
    write_atomically(out, board_pdf())
    click.echo(f"Wrote {out}.")


@click.command()
@_rig_argument
@_photos_argument
@_camera_option
@_corners_option
@json_option
def lens(
    rig_file: Path, photos: tuple[Path, ...], camera_name: str | None, corners: tuple[int, int], as_json: bool
) -> None:
    """Measure the lens from views of the checkerboard: PHOTOS by the rig's camera, or else taken now."""
    pattern = Board(*corners)
    with _looking(rig_file, camera_name) as (viewfinder, camera):
        settings = viewfinder.rig().cameras[camera]
        views: list[BoardView] = []
        for path, frame in _read(photos):
            with _skipping(), naming(path):
                views = with_view(views, find_board(frame, pattern, settings))
        measurement = measure_lens(views, pattern, camera) if photos else _lens_by_hand(viewfinder, camera, pattern)
    _save(rig_file, measurement, as_json, viewfinder)


def _lens_by_hand(viewfinder: Viewfinder, camera: int, pattern: Board) -> Measurement:
    """Asks for views until the user has had enough, and they are."""
    settings = viewfinder.rig().cameras[camera]
    views: list[BoardView] = []
    while True:
        _wait_for_enter(f"View {len(views) + 1}: hold the board close, tilted, in a new part of the picture")
        frame = viewfinder.picture(camera)
        with _skipping():
            views = with_view(views, find_board(frame, pattern, settings))
        if len(views) >= LEAST_VIEWS and click.confirm("Enough?", default=True, err=True):
            try:
                return measure_lens(views, pattern, camera)
            except OrchardError as problem:
                say(f"Not yet: {problem}")


@click.command()
@_rig_argument
@_photos_argument
@_camera_option
@_corners_option
@_square_option
@click.option("--distance", type=float, help="In metres, by a level tape, instead of the board. The tilt stays.")
@json_option
def scale(
    rig_file: Path,
    photos: tuple[Path, ...],
    camera_name: str | None,
    corners: tuple[int, int],
    square_mm: float,
    distance: float | None,
    as_json: bool,
) -> None:
    """Measure the distance to the row, and the tilt, from the checkerboard held upright against it.

    The board is looked for in PHOTOS, or else now.
    """
    pattern = Board(*corners, square_mm)
    with _looking(rig_file, camera_name) as (viewfinder, camera):
        rig = viewfinder.rig()
        if distance is not None:
            measurement = set_distance(rig, camera, distance)
        elif photos:
            views = []
            for path, frame in _read(photos):
                with naming(path):
                    views.append(find_board(frame, pattern, rig.cameras[camera]))
            measurement = measure_scale(views, pattern, rig, camera)
        else:
            measurement = measure_live_scale(viewfinder, camera, pattern)
    _save(rig_file, measurement, as_json, viewfinder)


@click.command()
@_rig_argument
@_camera_option
@click.option("--band", "bands_m", type=(float, float), multiple=True, help="Bottom and top in metres; one a nozzle.")
@click.option("--offset", type=float, help="How far the nozzles are behind the camera, in metres.")
@click.option("--flow", type=float, help="Of each nozzle while it is open, in litres a minute.")
@click.option("--picture", type=FILE, help="Draw the bands over the camera's picture into this .jpg.")
@_source_option
@_rewired_option
@json_option
def bands(
    rig_file: Path,
    camera_name: str | None,
    bands_m: tuple[tuple[float, float], ...],
    offset: float | None,
    flow: float | None,
    picture: Path | None,
    source: str | None,
    rewired: bool,
    as_json: bool,
) -> None:
    """Set the heights that one camera's nozzles wet, in the order of the controller's outputs."""
    if picture and picture.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        raise OrchardError(f"{picture} must end in .jpg or .png")
    frame = None
    with _looking(rig_file, camera_name, source) as (viewfinder, camera), _offering_rewired():
        rig = viewfinder.rig()
        measurement = set_bands(rig, camera, bands_m, offset, rewired, flow)
        if picture:
            frame = viewfinder.picture(camera)
        else:
            viewfinder.learn_size(camera)
    _save(rig_file, measurement, as_json, viewfinder)
    if picture and frame is not None:
        write_picture(picture, with_bands(frame, read_rig(rig_file), camera))


@click.command()
@_rig_argument
@click.option("--metres", type=float, required=True, help="The measured distance between two marks.")
@json_option
def encoder(rig_file: Path, metres: float, as_json: bool) -> None:
    """Count the encoder's ticks from the mark where the machine stands to another."""
    check_distance(metres)
    with counting_ticks(rig_file) as ticks:
        _wait_for_enter(f"Counting. Drive {metres:g} m forward and stop")
        measurement = measure_encoder(ticks(), metres)
    _save(rig_file, measurement, as_json)


@click.command()
@_rig_argument
@click.option("--slow", type=(float,) * 3, required=True, metavar="M_S BEFORE_M AFTER_M")
@click.option("--fast", type=(float,) * 3, required=True, metavar="M_S BEFORE_M AFTER_M")
@click.option("--camera", "camera_name", metavar="NAME", help="Correct only this camera's nozzles.  [default: all]")
@click.option("--nozzle", type=click.IntRange(1), help="Correct only this one.  [default: all]")
@json_option
def timing(
    rig_file: Path,
    slow: tuple[float, float, float],
    fast: tuple[float, float, float],
    camera_name: str | None,
    nozzle: int | None,
    as_json: bool,
) -> None:
    """Correct the lags and offsets from two passes with water.

    For each, give the speed, how far before the target the wet patch began, and how far after it the patch ended.
    Spray that began late, or stopped early, is negative.
    """
    rig = read_rig(rig_file)
    camera = None if camera_name is None else chosen_camera(rig, camera_name)
    _save(rig_file, timing_correction(rig_file, Pass(*slow), Pass(*fast), nozzle, camera), as_json)
