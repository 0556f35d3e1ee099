"""A machine in the field: a Pi camera's double that films what it is shown, a controller, and the page."""

import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from playwright.sync_api import expect, sync_playwright

from edge.rig.file import TEMPLATE
from tests.support.controllers import HERE
from tests.support.needs import ROOT, need
from tests.support.wires import started

PHONE = {
    "viewport": {"width": 390, "height": 720},
    "device_scale_factor": 2 if "ORCHARD_SHOTS" in os.environ else 1,
    "is_mobile": True,
    "has_touch": True,
}

expect.set_options(timeout=90_000)


class Field:
    def __init__(self, folder):
        self.folder, self.rig, self.port = folder, folder / "rig.toml", folder / "port"
        self.environment = {"PYTHONPATH": f"{HERE / 'doubles'}:{ROOT}", "SCENE_FILE": str(folder / "scene.npy")}
        text = TEMPLATE.read_text().replace('"/dev/video0"', '"picamera2"')
        text = text.replace('model = "orchard"', 'model = "apple"')  # it lacks foliage, so there is a class to teach
        self.rig.write_text(text.replace('# port = "/dev/ttyUSB0"', f'port = "{self.port}"'))

    def show(self, frame):
        np.save(self.folder / "draft.npy", frame[..., ::-1])
        (self.folder / "draft.npy").replace(self.folder / "scene.npy")

    @contextmanager
    def page_server(self, *options):
        with started("calibrate", self.rig, "--port", 0, *options) as server:
            server.link = next(match[0] for line in server.stdout if (match := re.match(r"http://\S+", line)))
            yield server


@contextmanager
def chromium():
    need(program := shutil.which("chromium"), "Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])
        yield browser
        browser.close()


def new_tab(phone_context):
    page = phone_context.new_page()
    page.set_default_timeout(90_000)
    page.faults = []
    page.on("pageerror", lambda error: page.faults.append(str(error)))
    page.on("console", lambda line: "Content Security" in line.text and page.faults.append(line.text))
    page.touch = phone_context.new_cdp_session(page)
    return page


@contextmanager
def phone():
    with chromium() as browser:
        yield new_tab(browser.new_context(**PHONE))


def look(page, name):
    """Checks that no script has failed and nothing is too wide. Screenshots go to $ORCHARD_SHOTS."""
    assert not page.faults
    assert page.evaluate("[...document.querySelectorAll('main')].every(main => main.scrollWidth <= 390)")
    if folder := os.environ.get("ORCHARD_SHOTS"):
        page.wait_for_timeout(700)
        page.screenshot(path=Path(folder, f"{name}.png"))


def tap(page, name):
    page.get_by_role("button", name=name, exact=True).tap()


def open_tab(page, name):
    page.get_by_role("link", name=name).tap()


def submit(page, name, words):
    """A set-up step's form. Its outcome must hold those words."""
    tap(page, name)
    expect(page.locator("#outcome")).not_to_contain_text("Working")
    outcome = page.locator("#outcome").inner_text()
    assert words in outcome, outcome


def drag_last_top_grip(page, share_down):
    grip = page.locator(".grip.top").last.bounding_box()
    picture = page.locator("#live-picture").bounding_box()
    x, y = grip["x"] + 22, grip["y"] + 22
    swipe(page, ((x, y), (x, picture["y"] + share_down * picture["height"])))


def touch(page, kind, *places):
    points = [{"x": x, "y": y, "id": number} for number, (x, y) in enumerate(np.array(places).tolist())]
    page.touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})


def swipe(page, *fingers, steps=3):
    """Each finger goes from one point of the screen to another."""
    for step in range(steps + 1):
        places = [np.add(start, np.subtract(end, start) * step / steps) for start, end in fingers]
        touch(page, "touchMove" if step else "touchStart", *places)
    touch(page, "touchEnd")


def on_photo(page, x, y):
    """From shares of the photo being taught to the screen."""
    expect(page.locator("#sheet")).to_be_visible()
    box = page.locator("#sheet").bounding_box()
    return box["x"] + x * box["width"], box["y"] + y * box["height"]
