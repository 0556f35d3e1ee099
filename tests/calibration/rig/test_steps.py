import json
import math
import shutil
import stat
import subprocess

import cv2
import numpy as np
import pytest

from calibration.rig import grey_card
from calibration.rig.checkerboard import Board as Checkerboard
from calibration.rig.checkerboard import find_board
from calibration.rig.focus import measure_focus
from calibration.rig.lens import measure_lens
from calibration.rig.measurement import Measurement
from calibration.rig.saving import save
from calibration.rig.scale import measure_scale
from calibration.rig.timing import Pass, measure_timing
from edge import OrchardError
from edge.rig.file import TEMPLATE, read_rig
from edge.rig.lens import corrected
from edge.rig.settings import Camera, Rig
from edge.service.control import HANDOVER_S, ask
from edge.simulator.conditions import Conditions
from edge.simulator.drive import demo_rig, drive
from edge.simulator.scoring import true_targets
from tests.support.boards import LENS_POSES, focal_px
from tests.support.doubles.picamera2 import NEUTRAL_GAINS
from tests.support.needs import need
from tests.support.wires import Board, eventually, started, state_of

NOZZLES = "--band", 0.6, 1.0, "--band", 1.0, 1.4, "--offset", 1.2
GREY = np.full((480, 640, 3), 120, np.uint8)


@pytest.fixture(params=["plain", "windows"])
def written_rig(request, rig_file):
    text = TEMPLATE.read_text()
    if request.param == "windows":
        text = "\ufeff" + text.replace("\n", "\r\n")
    rig_file.write_bytes(text.encode())
    return rig_file


def test_saving_keeps_the_previous_version(step, written_rig):
    before = written_rig.read_bytes()
    step("bands", *NOZZLES)
    assert written_rig.with_name("rig.previous.toml").read_bytes() == before


def test_saving_keeps_the_comments(step, written_rig):
    step("bands", *NOZZLES)
    step("machine", "--height", 1.0, "--rotation", 180)
    camera, text = read_rig(written_rig).cameras[0], written_rig.read_text()
    assert (camera.height_m, camera.rotation_deg) == (1.0, 180)
    assert all(line.partition("#")[2] in text for line in TEMPLATE.read_text().splitlines())


def test_saving_keeps_a_private_file_private(step, rig_file):
    rig_file.chmod(0o600)
    step("bands", *NOZZLES)
    files = rig_file, rig_file.with_name("rig.previous.toml")
    assert {stat.S_IMODE(path.stat().st_mode) for path in files} == {0o600}


def test_a_new_band_keeps_the_rest_of_its_block(step, rig_file):
    step("bands", *NOZZLES)
    rig_file.write_text(rig_file.read_text().replace("\ntop_m = 1.0", "\ntop_m = 1.0  # bent\nopen_lag_s = 0.1"))
    step("bands", "--band", 0.5, 0.9)
    [nozzle] = read_rig(rig_file).nozzle
    assert (nozzle.bottom_m, nozzle.top_m, nozzle.offset_m, nozzle.open_lag_s) == (0.5, 0.9, 1.2, 0.1)
    assert "# bent" in rig_file.read_text()


@pytest.mark.parametrize(
    "text",
    ["threads = 1", "camera.fps = 20", "camera = {fps = 20}\nnozzle = [{bottom_m = 1, top_m = 1.2, offset_m = 1}]"],
)
def test_any_way_of_writing_toml_can_be_changed(rig_file, text):
    rig_file.write_text(text)
    nozzle = {"bottom_m": 1.0, "top_m": 1.5, "offset_m": 2.0}
    changes = {"camera.height_m": 1.1, "row.distance_m": 2.0, "nozzle": [nozzle] * 2, "model": "sai-lda"}
    save(rig_file, Measurement("", changes, camera=0))
    rig = read_rig(rig_file)
    assert (rig.cameras[0].height_m, rig.row.distance_m, rig.nozzle[1].top_m, rig.model) == (1.1, 2, 1.5, "sai-lda")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("machine --height 120", "is centimetres, write 1.2"),
        ("machine --mode fruit", "needs a speed"),
        ("machine --model pear", "no model pear"),
        ("bands --band 1.5 3 --offset 1", "camera sees only"),
        ("bands --band 1.2 0.8 --offset 1", "above bottom_m"),
        ("scale --distance 150", "is centimetres"),
        ("scale --distance nan", "finite"),
        ("scale --square-mm 3", "in millimetres"),
        ("focus --top-speed 0", "km/h"),
        ("encoder --metres 1", "no good measure"),
        ("encoder --metres 20", "choose its port"),
        ("timing --slow 1 0 0 --fast 1.2 0 0", "too alike"),
        ("timing --slow 1 5 5 --fast 2 -3 8", "check the unit"),
        ("timing --slow 1 0 0 --fast 2 0.3 -0.3", "no valve lags"),
        ("timing --slow 1 0 0 --fast 2 0 0 --nozzle 3", "has 2 nozzles"),
    ],
)
def test_a_bad_input_is_refused_and_changes_nothing(step, rig_file, arguments, words):
    step("bands", *NOZZLES)
    before = rig_file.read_bytes()
    done = step(*arguments.split())
    assert done.exit_code == 1 and words in done.stderr and rig_file.read_bytes() == before


@pytest.fixture(scope="module")
def measured_camera(lens):
    views = [find_board(lens.picture(*pose), Checkerboard(), Camera()) for pose in LENS_POSES]
    changes = measure_lens(views, Checkerboard(), 0).changes
    return Camera(field_of_view_deg=changes["camera.field_of_view_deg"], distortion=changes["camera.distortion"])


def test_the_lens_is_recovered_from_the_photos_that_show_the_board(step, rig_file, saved, lens):
    done = step("lens", saved(*(lens.picture(*pose) for pose in LENS_POSES), GREY))
    assert "7.png: no board" in done.stderr
    assert focal_px(read_rig(rig_file).cameras[0].field_of_view_deg) == pytest.approx(focal_px(74), rel=0.005)


def test_the_distance_is_recovered_through_a_measured_lens(measured_camera, lens):
    view = find_board(lens.picture(0.1, -0.1, 1.8, 0, 10), Checkerboard(), measured_camera)
    changes = measure_scale([view], Checkerboard(), Rig(camera=measured_camera), 0).changes
    assert changes["row.distance_m"] == pytest.approx(1.8, rel=0.005)


def test_frames_come_straight_through_a_measured_lens(measured_camera, lens):
    def bent_px(picture):
        corners = find_board(picture, Checkerboard(), measured_camera).corners
        flat = Checkerboard().points_m[None, :, :2]
        homography, _ = cv2.findHomography(flat, corners)
        return np.abs(cv2.perspectiveTransform(flat, homography)[0] - corners).max()

    picture = lens.picture(0.05, 0.03, 0.3)
    assert bent_px(corrected(picture, measured_camera)) < 0.4 < 1 < bent_px(picture)


@pytest.mark.parametrize(
    ("poses", "words"),
    [
        (LENS_POSES[:3] * 3, "needs 6 views of the board, and there are 3"),
        ([(x, y, z) for x, y, z, _, _ in LENS_POSES], "tilted"),
        ([(x / 9, y / 9, 0.7, a, b) for x, y, _, a, b in LENS_POSES], "stayed in the middle"),
    ],
)
def test_views_that_say_too_little_are_refused(step, saved, lens, poses, words):
    assert words in step("lens", saved(*(lens.picture(*pose) for pose in poses))).stderr


def test_a_board_that_is_turned_away_is_refused(step, saved, lens):
    assert "turned away" in step("scale", saved(lens.picture(0, 0, 1, 0, 45))).stderr


def test_a_picture_from_another_camera_is_refused(step, saved, lens):
    assert "is 480×480" in step("scale", saved(lens.picture(0, 0, 1)[:, 80:560])).stderr


def test_the_printed_board_is_the_one_that_is_looked_for(orchard, tmp_path):
    need(shutil.which("pdftoppm"), "poppler-utils")
    orchard("calibrate", "board", "--out", tmp_path / "b.pdf")
    subprocess.run(["pdftoppm", "-r", "101.6", "-png", "-singlefile", tmp_path / "b.pdf", tmp_path / "b"], check=True)
    page = cv2.imread(str(tmp_path / "b.png"))
    corners = find_board(page, Checkerboard(), Camera(width_px=297, height_px=210)).corners
    assert np.linalg.norm(corners[6] - corners[0]) / 4 == pytest.approx(6 * 30, abs=0.3)


def test_sharpness_falls_with_blur_and_not_with_contrast(rendered):
    frame = rendered[0][0]
    meter = [measure_focus(cv2.GaussianBlur(frame, (0, 0), blur)).sharpness for blur in (0.3, 1, 2, 4)]
    assert meter == sorted(set(meter), reverse=True)
    assert measure_focus(frame // 3).sharpness == pytest.approx(measure_focus(frame).sharpness, abs=4)


@pytest.mark.parametrize(
    ("name", "spoil", "words"),
    [
        ("focus", lambda frame: frame, "hold the exposure to 8 ms"),
        ("focus", lambda frame: cv2.GaussianBlur(frame, (0, 0), 3), "blurred"),
        ("focus", lambda frame: frame // 10, "dark"),
        ("focus", lambda frame: np.vstack([frame[:150] | 255, frame[150:]]), "burnt out"),
        ("grey-card", lambda frame: GREY, "looks grey"),
        ("grey-card", lambda frame: frame, "not one even card"),
        ("grey-card", lambda frame: GREY | 255, "burnt out"),
        ("grey-card", lambda frame: GREY // 5, "too dark"),
        ("grey-card", lambda frame: GREY + np.uint8([0, 0, 40]), "looks red"),
    ],
)
def test_the_picture_is_checked(step, saved, rendered, name, spoil, words):
    done = step(name, "--source", saved(spoil(rendered[0][0])))
    assert words in done.output and done.exit_code == (words not in ("hold the exposure to 8 ms", "looks grey"))


@pytest.mark.parametrize("light_k", [3000, 5000, 6800])
@pytest.mark.parametrize("strength", [0.004, 0.012])
def test_a_webcams_white_balance_is_found(light_k, strength):
    def cast_with(white_balance_k):
        warmth = strength * (1e6 / light_k - 1e6 / white_balance_k)
        return warmth / 2, -warmth / 2

    assert math.isclose(1e6 / grey_card._neutral_kelvin(cast_with), 1e6 / light_k, abs_tol=0.08 / strength)


def test_a_green_card_is_refused():
    with pytest.raises(OrchardError, match="use a grey card"):
        grey_card._neutral_gains(lambda colour_gains: tuple(np.log(np.divide(colour_gains, (4.5, 4.0)))))


def test_a_camera_that_ignores_its_white_balance_is_refused():
    with pytest.raises(OrchardError, match="does not go that far"):
        grey_card._neutral_kelvin(lambda white_balance_k: (0.2, -0.2))


@pytest.fixture
def controller(field):
    """With a loop running on it. No valve may ever open."""
    with Board(field.port) as board, started("run", field.rig):
        eventually(lambda: state_of(field.rig).get("frames"), 90)
        yield board
    assert not board.pins_seen


@pytest.mark.slow
def test_a_running_loop_lends_its_camera_for_the_grey_card(orchard, field, controller):
    field.show(GREY)
    done = orchard("calibrate", "grey-card", field.rig, "--json")
    assert json.loads(done.stdout)["camera.colour_gains"] == pytest.approx(NEUTRAL_GAINS, rel=0.04)


@pytest.mark.slow
def test_a_running_loop_lends_its_port_and_takes_up_the_encoder(field, controller):
    for ticks, words in ((-4000, "counted backward"), (0, "check the distance"), (6300, "630 ticks a metre")):
        options = {"stdin": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with started("calibrate", "encoder", field.rig, "--metres", 10, **options) as command:
            assert command.stdout.read(8) == "Counting" and state_of(field.rig)["lent"]
            controller.roll(ticks)
            assert words in command.communicate("\n", timeout=60)[0]
    assert read_rig(field.rig).speed.source == "encoder"
    eventually(lambda: state_of(field.rig).get("speed_m_s") == 0)


@pytest.mark.slow
def test_a_loop_takes_its_devices_back_from_a_step_that_has_died(field, controller):
    ask(field.rig, "lend")
    assert state_of(field.rig)["lent"]
    eventually(lambda: state_of(field.rig).get("lent") is False, HANDOVER_S + 60)


@pytest.mark.slow
def test_two_passes_put_the_spray_back_on_the_target(scene, canopy_model):
    """In truth the camera is 60 ms later, and the nozzles 10 cm further back, than the rig says."""
    rig = demo_rig("canopy", spray={"pwm": False})

    def measured(rig, speed_m_s):
        machine = drive(rig, canopy_model, scene, Conditions(lambda _: speed_m_s, camera_delay_s=0.14)).machine
        start_m, end_m = max(true_targets(rig, scene)[1].targets, key=lambda span: span[1] - span[0])
        said = rig.nozzle[1]  # the simulated machine is built as its rig says
        patches = np.array(machine.sprayed(1)) + said.offset_m - 1.3
        patches -= speed_m_s * (np.array([said.open_lag_s, said.close_lag_s]) - 0.04)
        wet = patches[np.abs(patches.mean(axis=1) - (start_m + end_m) / 2).argmin()]
        return Pass(speed_m_s, start_m - wet[0], wet[1] - end_m)

    slow, fast = measured(rig, 1.2), measured(rig, 3.0)
    changes = measure_timing(rig, fast, slow, list(range(len(rig.nozzle))), None).changes["nozzle"]
    nozzles = [nozzle.model_dump() | own for nozzle, own in zip(rig.nozzle, changes, strict=True)]
    after = measured(demo_rig("canopy", spray={"pwm": False}, nozzle=nozzles), 2.2)
    assert fast.before_m < 0 and (after.before_m, after.after_m) == pytest.approx((0.05, 0.05), abs=0.015)
    assert (changes[1]["offset_m"], changes[1]["open_lag_s"]) == pytest.approx((1.3, 0.1), abs=0.02)
