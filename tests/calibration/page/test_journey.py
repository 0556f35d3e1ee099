"""From a new rig to a two-camera machine that sprays, by phone alone, with the page and the loop as they really run."""

import re

import cv2
import pytest
from playwright.sync_api import expect

from edge.rig.file import TEMPLATE, read_rig
from tests.support.boards import LENS_POSES, BoardCamera, focal_px
from tests.support.field import drag_last_top_grip, look, open_tab, submit, tap
from tests.support.wires import Board, eventually, started, state_of

# A pty is no serial port to pyserial, so the page's process is told of this one.
LISTING_THE_PORT = """from serial.tools import list_ports, list_ports_common
list_ports.comports = lambda: [list_ports_common.ListPortInfo("{port}", skip_link_detection=True)]
"""


def hold_up(field, frame):
    """Until the loop has surely seen it."""
    field.show(frame)
    counts = set()
    eventually(lambda: counts.add(state_of(field.rig).get("frames")) or len(counts) > 7, 90)


def choose_camera_and_controller(page, field):
    expect(page.locator("#status")).to_have_text("The robot is not running")
    expect(page.locator("#live-problem")).to_contain_text("no camera")
    page.locator("[name=source]").select_option("picamera2")
    page.locator("[name=port]").select_option(str(field.port))
    page.get_by_label("Lens above ground").fill("1")
    page.get_by_text("For the spray record").tap()
    page.get_by_label("Robot's name").fill("sprayer-1")
    submit(page, "Save", "Saved")
    expect(page.locator("#live-problem")).to_be_hidden()
    look(page, "01 machine")


def measure_the_camera(page, field, row):
    tap(page, "Next step")
    hold_up(field, cv2.GaussianBlur(row, (0, 0), 5))
    submit(page, "Check and save", "blurred")
    hold_up(field, row)
    submit(page, "Check and save", "exposure is held to 8.2 ms")
    look(page, "02 focus")

    tap(page, "Next step")
    hold_up(field, cv2.rectangle(row.copy(), (220, 160), (420, 320), (120, 120, 120), -1))
    submit(page, "Measure and save", "colour gains")
    look(page, "03 grey card")

    tap(page, "Next step")
    lens = BoardCamera()
    for number, pose in enumerate(LENS_POSES, 1):
        hold_up(field, lens.picture(*pose))
        submit(page, "Take a view", f"View {number} is good")
    submit(page, "Take a view", "where it was before")
    submit(page, "Save", "field of view is 7")
    look(page, "04 lens")

    tap(page, "Next step")
    hold_up(field, lens.picture(0, 0, 1.5))
    submit(page, "Measure and save", "m away")
    look(page, "05 scale")
    assert read_rig(field.rig).row.distance_m == pytest.approx(1.5, rel=0.02)


def drag_the_bands(page, field, row):
    tap(page, "Next step")
    hold_up(field, row)
    page.locator("#nozzle-count").select_option("2")
    page.locator("#steps").scroll_into_view_if_needed()
    drag_last_top_grip(page, 1 / 4)
    page.get_by_label("Behind the camera").fill("1.2")
    page.get_by_label("Flow of each").fill("0.8")
    submit(page, "Save", "2 nozzles wet")
    page.locator("#steps").scroll_into_view_if_needed()
    look(page, "06 bands")
    assert read_rig(field.rig).nozzle[1].top_m == pytest.approx(1 + 1.5 * 120 / focal_px(74), abs=0.03)


def count_the_encoder(page, field, board):
    tap(page, "Next step")
    expect(page.locator("#encoder")).not_to_have_attribute("inert", "")
    page.locator("#encoder-start").dblclick()
    expect(page.locator("#status")).to_have_text("Paused for set-up")
    submit(page, "Finish", "0 ticks")
    expect(page.locator("#status")).to_have_text("Counting fruit, no spray")

    submit(page, "Start", "Counting")
    expect(page.locator("#status")).to_have_text("Paused for set-up")
    tap(page, "8")
    expect(page.locator("#status")).to_have_text("Counting fruit, no spray")

    tap(page, "7")
    submit(page, "Start", "Counting")
    board.roll(10_000)
    expect(page.locator("#ticks")).to_have_text(re.compile("1000[01] ticks"))
    look(page, "07 encoder")
    page.get_by_label("Between the marks").fill("500")
    submit(page, "Finish", "check the distance")
    page.get_by_label("Between the marks").fill("20")
    submit(page, "Finish", "500 ticks a metre")
    eventually(lambda: state_of(field.rig).get("lent") is False)


def add_the_other_side(page):
    tap(page, "1")
    tap(page, "Add a camera")
    page.locator("[name=source]").select_option("picamera2:1")
    submit(page, "Add it", 'Added camera "left"')
    tap(page, "5")
    page.get_by_label("Or by tape").fill("1,5")
    submit(page, "Measure and save", "1.500 m away")
    tap(page, "Next step")
    page.locator("#nozzle-count").select_option("1")
    page.get_by_label("Behind the camera").fill("1.2")
    submit(page, "Save", "output 3")


def choose_mode_and_timing(page):
    tap(page, "8")
    page.get_by_label("Everything").tap()
    submit(page, "Save", "Saved")
    look(page, "08 mode")
    tap(page, "Next step")
    for name, value in {"slow.before_m": 3, "slow.after_m": 7, "fast.before_m": 0, "fast.after_m": 10}.items():
        page.locator(f'[name="{name}"]').fill(str(value))
    page.get_by_label("Correct the other").tap()
    submit(page, "Correct and save", "lags 67 ms in opening")
    tap(page, "right")
    expect(page.locator("#steps .done")).to_have_count(9)
    look(page, "09 timing")


def spray_and_stop(page, field, board):
    open_tab(page, "Watch")
    board.ticks_a_ms = 1
    expect(page.locator("#figures")).to_contain_text("7.2 km/h")
    board.cycle_arm_until(lambda: page.locator(".nozzles .open").count() == 3)
    expect(page.locator("#camera-cards img:visible")).to_have_count(2)
    expect(page.locator(".legend").first).to_contain_text("foliage")
    look(page, "10 watch")
    assert 0b111 in board.pins_seen

    page.locator("#big-stop").tap()
    expect(page.locator("#toast.good")).to_contain_text("Stopped")
    assert board.arm and not board.controller.pins
    expect(page.locator("#faults")).to_contain_text("turn the arm switch off and on")
    look(page, "11 stopped")


@pytest.mark.slow
def test_from_a_new_rig_to_two_cameras_that_spray(page, field, rendered, monkeypatch):
    field.rig.write_text(TEMPLATE.read_text().replace("/dev/video0", "/dev/video90"))  # whatever this machine has
    (field.folder / "sitecustomize.py").write_text(LISTING_THE_PORT.format(port=field.port))
    monkeypatch.setenv("PYTHONPATH", f"{field.environment['PYTHONPATH']}:{field.folder}")
    monkeypatch.setenv("PI_CAMERAS", "2")
    row = cv2.resize(rendered[0][0], (640, 480))

    with Board(field.port) as board, field.page_server() as server:
        page.goto(server.link)
        choose_camera_and_controller(page, field)
        with started("run", field.rig):
            measure_the_camera(page, field, row)
            drag_the_bands(page, field, row)
            count_the_encoder(page, field, board)
            add_the_other_side(page)
            choose_mode_and_timing(page)
        assert not board.pins_seen

        monkeypatch.setenv("SCENE_SLIDE_PX_S", str(2.0 / 1.5 * focal_px(74)))  # the row passes at the encoder's speed
        with started("run", field.rig, "--arm"):
            spray_and_stop(page, field, board)
