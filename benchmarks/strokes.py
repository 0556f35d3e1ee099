"""From a stroke's end to its overlay, in Chromium, while the loop runs."""

import os
import tempfile
from pathlib import Path

import cv2
import numpy as np

from benchmarks.timing import Tables, frames_in
from edge.media.files import media_at
from tests.support.field import Field, on_photo, phone, swipe
from tests.support.wires import Board, eventually, started, state_of

_STOPWATCH = """() => {
  window.times = [];
  let lifted;
  document.getElementById("stage").addEventListener("pointerup", (event) => (lifted = event.timeStamp));
  document.getElementById("overlay").addEventListener("load", () =>
    requestAnimationFrame(() => { if (lifted) times.push(performance.now() - lifted); lifted = null; }));
}"""


def _strokes(link: str, photos: list[Path]) -> dict[str, dict[str, float]]:
    random, table = np.random.default_rng(0), {}
    with phone() as page:
        page.goto(f"{link}#teach")
        page.set_input_files("#files", photos)
        page.wait_for_selector("#guesses:visible")
        page.evaluate(_STOPWATCH)
        for number in range(len(photos)):
            page.locator("#thumbnails button").nth(number).tap()
            page.wait_for_selector("#guesses:visible")
            page.locator("#guesses button").first.tap()
            page.wait_for_selector("#overlay")
            for count in range(20 * (number + 1 in (1, 5, len(photos)))):
                page.locator("#brushes button").nth(count % 4).tap()
                x, y = random.uniform(0.1, 0.7, 2)
                swipe(page, (on_photo(page, x, y), on_photo(page, x + 0.1, y + 0.05)))
                eventually(lambda count=count: page.evaluate("times.length") > count)
            if times := page.evaluate("times.splice(0)"):
                table[f"{number + 1} photos"] = {"median_ms": round(np.median(times)), "slowest_ms": round(max(times))}
    return table


def tables(data: Path) -> Tables:
    photos = data / "apples-fuji" / "test" / "images"
    with tempfile.TemporaryDirectory() as folder:
        field = Field(Path(folder))
        field.show(cv2.resize(frames_in(photos)[0], (640, 480)))
        os.environ.update(field.environment)
        with Board(field.port), started("run", field.rig), field.page_server() as server:
            eventually(lambda: state_of(field.rig).get("frames"), 90)
            yield "From a stroke's end to the new overlay", _strokes(server.link, media_at(photos)[:24])
