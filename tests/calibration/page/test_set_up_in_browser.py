"""The Set up tab in Chromium, with mistakes, bad Wi-Fi and a second phone."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from edge.rig.file import read_rig
from edge.rig.view import View
from tests.support.field import drag_last_top_grip, look, submit, tap

pytestmark = pytest.mark.slow
ONE_NOZZLE = 'model = "sai-lda"\n[[nozzle]]\nbottom_m = 0.7\ntop_m = 1.2\noffset_m = 1.2\n'


@pytest.fixture
def page(page, site):
    site.rig_file.write_text(ONE_NOZZLE)
    page.goto(site.link)
    expect(page.locator("#machine")).not_to_have_attribute("inert", "")
    return page


def type_passes(page, before="3,5", after="6,5"):
    for speed in ("slow", "fast"):
        page.locator(f'[name="{speed}.before_m"]').fill(before)
        page.locator(f'[name="{speed}.after_m"]').fill(after)


def set_band(page, output, bottom, top):
    page.get_by_label(f"Nozzle {output} bottom").fill(bottom)
    page.get_by_label(f"Nozzle {output} top").fill(top)


def test_a_comma_marks_the_decimals(page, site):
    page.get_by_label("Lens above ground").clear()
    page.get_by_label("Lens above ground").press_sequentially("0,9")
    submit(page, "Save", "Saved")
    tap(page, "6")
    set_band(page, 1, "0,5", "1,25")
    page.get_by_label("Behind the camera").fill(",5")
    submit(page, "Save", "from 0.50 to 1.25 m")
    rig = read_rig(site.rig_file)
    assert (rig.cameras[0].height_m, rig.nozzle[0].offset_m) == (0.9, 0.5)
    assert not page.locator("input[type=number]").count()


def test_the_records_settings_are_saved(page, site):
    page.get_by_text("For the spray record").tap()
    page.get_by_label("Robot's name").fill("sprayer 2")
    page.get_by_label("Between rows").fill("3,5")
    submit(page, "Save", "Saved")
    tap(page, "6")
    page.get_by_label("Flow of each").fill("0,8")
    submit(page, "Save", "One nozzle wets")
    rig = read_rig(site.rig_file)
    assert (rig.name, rig.row.spacing_m, rig.nozzle[0].flow_l_min) == ("sprayer 2", 3.5, 0.8)
    page.reload()
    expect(page.locator("#robot-name")).to_have_text("sprayer 2")


def test_a_mistake_is_named_by_the_fields_own_label_and_unit(page):
    page.get_by_label("Lens above ground").fill("120")
    submit(page, "Save", "Lens above ground must be from 0 to 12 m; if 120 is centimetres, type 1.2.")
    tap(page, "2")
    page.get_by_label("Your top speed").fill("50")
    submit(page, "Check and save", "Your top speed must be from 0.36 to 36 km/h.")
    tap(page, "6")
    set_band(page, 1, "1", "0.8")
    submit(page, "Save", "Nozzle 1: its top must be above its bottom.")
    tap(page, "9")
    type_passes(page, before="1.000,5")
    submit(page, "Correct and save", "The slow pass: Wet before the tree needs a number, in cm.")
    look(page, "30 mistakes")


def test_timing_corrects_once_though_it_is_retried_and_typed_again(page, site):
    page.route("**/api/timing*", lambda route: route.fetch() and route.abort(), times=1)
    tap(page, "9")
    for words in ("Nozzle 1 lags", "already allowed for"):
        type_passes(page)
        submit(page, "Correct and save", words)
    assert read_rig(site.rig_file).nozzle[0].offset_m == 1.185


def test_a_dropped_save_shows_on_its_own_step(page):
    submit(page, "Save", "Saved")
    expect(page.locator("#steps .done")).to_have_count(1)
    page.route("**/api/machine*", lambda route: route.abort())
    page.get_by_label("Lens above ground").fill("1.1")
    tap(page, "Save")
    tap(page, "5")
    expect(page.locator("#steps .failed")).to_have_text("1!")
    assert not page.locator("#steps .done").count() and page.locator("#outcome").is_hidden()
    tap(page, "1")
    expect(page.locator("#outcome.bad")).to_contain_text("may not have been saved")
    expect(page.get_by_label("Lens above ground")).to_have_value("1.1")
    look(page, "31 dropped")


def test_a_save_keeps_what_another_phone_has_changed(page, site, new_phone):
    page.locator("[name=side]").select_option("left")
    other = new_phone()
    other.goto(site.link)
    expect(other.locator("#machine")).not_to_have_attribute("inert", "")
    other.get_by_label("Lens above ground").fill("1.1")
    submit(other, "Save", "Saved")
    submit(page, "Save", "Saved")
    [camera] = read_rig(site.rig_file).cameras
    assert (camera.side, camera.height_m) == ("left", 1.1)


def test_the_tape_step_gives_the_new_figure_each_time(page):
    tap(page, "5")
    for metres in ("1.6", "1.8"):
        page.get_by_label("Or by tape").fill(metres)
        submit(page, "Measure and save", f"{metres}00 m away")
        expect(page.locator("#distance-now")).to_contain_text(f"{metres} m")
    tap(page, "Measure and save")  # with no new figure it looks for the board, and does not save the old one again
    expect(page.locator("#steps .failed")).to_have_text("5!")


def test_bands_show_gaps_and_overlaps_and_go_by_the_real_picture(page):
    tap(page, "6")
    page.locator("#nozzle-count").select_option("3")
    for output, band in enumerate([("0.7", "1"), ("1.1", "1.5"), ("1.4", "1.93")], 1):
        set_band(page, output, *band)
    expect(page.locator("#bands-misfit")).to_have_text(
        "A gap between nozzles 1 and 2 stays dry, from 1.00 to 1.10 m. "
        "An overlap of nozzles 2 and 3 gets a double dose, from 1.40 to 1.50 m."
    )
    submit(page, "Save", "sees only 0.64 to 1.76 m")
    look(page, "32 gaps")


def test_a_camera_can_be_raised_off_its_bands_and_then_the_bands_moved(page):
    tap(page, "6")
    submit(page, "Save", "One nozzle wets")
    tap(page, "1")
    page.get_by_label("Lens above ground").fill("2")
    submit(page, "Save", "Set the bands again")
    expect(page.locator("#steps .done")).to_have_text(["1✓"])
    tap(page, "6")
    tap(page, "Spread them over the picture")
    submit(page, "Save", "One nozzle wets from 1.")


def test_adding_a_tilted_camera_and_removing_the_first(page, site):
    tap(page, "Add a camera")
    page.locator("[name=source]").select_option("picamera2:1")
    page.get_by_text("Angles, if you know them").tap()
    page.get_by_label("Tilted up").fill("25")
    page.get_by_label("Front side raised").fill("−4")
    look(page, "33 adding")
    submit(page, "Add it", 'Added camera "left"')
    expect(page.locator("#setup-cameras [aria-pressed=true]")).to_have_text("left")

    with page.expect_response(re.compile("live.*camera=left.*bands")):
        tap(page, "6")
    page.wait_for_function("() => document.getElementById('live-picture').naturalWidth")
    page.locator("#nozzle-count").select_option("2")
    page.locator("#steps").scroll_into_view_if_needed()
    drag_last_top_grip(page, 1 / 4)
    look(page, "34 tilted bands")
    page.get_by_label("Behind the camera").fill("1.2")
    submit(page, "Save", "outputs 2, 3")
    rig = read_rig(site.rig_file)
    dragged_to_m = View.of(rig, 1, (400, 225)).on_row(np.array([(0.77 * 400, 225 / 4)]))
    assert rig.nozzle[2].top_m == pytest.approx(dragged_to_m[0, 1], abs=0.03)

    tap(page, "5")
    page.get_by_label("Or by tape").fill("2")
    tap(page, "right")
    expect(page.get_by_label("Or by tape")).to_be_empty()
    tap(page, "1")
    expect(page.get_by_label("Name", exact=True)).to_have_value("right")
    questions = []
    page.on("dialog", lambda dialog: questions.append(dialog.message) or dialog.accept())
    submit(page, "Remove it", 'Removed camera "right"')
    assert "from output 2 to 1, 3 to 2" in questions[1]
    expect(page.locator("#setup-cameras")).to_be_hidden()
