"""The report and the record in Chromium, at a phone's size and on paper."""

import re

import numpy as np
import pytest

from edge.logs import records
from edge.logs.segments import Series
from edge.reports import Reason
from edge.simulator.drive import demo_rig
from tests.support.field import phone
from tests.support.spray_days import JOB, Day

pytestmark = pytest.mark.slow


def write_day(folder):
    """Each picture's red tells how far the machine had come, and its blue which camera took it."""

    def take_pictures(day):
        for camera in range(2):
            picture = np.full((30, 40, 3), (200 * camera, 0, round(2 * day.driven_m)), np.uint8)
            for topic, image, kind in ((records.PICTURES, picture, "jpeg"), (records.MASKS, picture[..., 1], "png")):
                pictures.add(topic[camera], records.image_fields(image, kind, 0, day.now_ns), day.now_ns)
        pictures.flush(to_disk=False)

    job = JOB.model_copy(update={"block": "</script><img src=x onerror=alert(1)>" + "W" * 40})
    with Day(folder, demo_rig("canopy", sides=2), job=job, on_second=take_pictures) as day:
        pictures = Series(folder / day.name, "pictures", day.about)
        day.straight(40)
        day.turn(-180, paused=True)
        day.straight(18)
        day.straight(4, Reason.KEPT_CLEAR, nozzles=(5, 6, 7, 8))
        day.straight(18)
        pictures.close()


@pytest.fixture(scope="module")
def browser_page():
    with phone() as page:
        yield page


@pytest.fixture
def page(browser_page, orchard, tmp_path):
    write_day(tmp_path)
    orchard("logs", "summary", tmp_path)
    browser_page.goto((tmp_path / "report.html").as_uri())
    yield browser_page
    assert browser_page.faults == []


def test_it_opens_with_the_dry_stretch_and_fits_the_phone(page):
    assert "4 m of row 2 stayed dry, because a person" in page.locator(".concern").first.inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def test_a_tap_names_the_reason_and_shows_that_cameras_picture_of_that_ground(page):
    strip = page.locator(".strip").nth(1)
    box = strip.bounding_box()
    strip.tap(position={"x": box["width"] / 2, "y": box["height"] - 8})
    page.wait_for_function("document.getElementById('picture').width === 40")
    red, _, blue = page.evaluate("[...picture.getContext('2d').getImageData(5, 5, 1, 1).data.slice(0, 3)]")
    seen_at_m = 40 + 5.5 + 20 - 1.2
    assert re.search("Row 2 at (20|19).*nozzle 5.*kept clear", page.inner_text("#spot"))
    assert red / 2 == pytest.approx(seen_at_m, abs=1.8) and blue > 150


def test_a_days_record_prints_on_one_page(page, orchard, tmp_path):
    orchard("logs", "record", tmp_path)
    page.goto((tmp_path / "spray-record.html").as_uri())
    assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(prefer_css_page_size=True))) == 1
