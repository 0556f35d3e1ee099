"""The Teach and Model tabs in Chromium, by touch."""

import re

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

import edge
from calibration.page.fitting import Fitter
from edge.rig.file import read_rig
from tests.support.field import look, new_tab, on_photo, open_tab, swipe, tap, touch
from tests.support.pictures import iou, write_turned
from tests.support.wires import eventually

pytestmark = pytest.mark.slow


@pytest.fixture
def page(page, site, rendered):
    """With the photo "row" open."""
    (site.folder / "images").mkdir(parents=True)
    cv2.imwrite(str(site.folder / "images/row.png"), rendered[0][0])
    page.goto(f"{site.link}#teach")
    expect(page.locator("#guesses")).to_be_visible()
    return page


def mask_of(site, name="row"):
    path = site.folder / "masks" / f"{name}.png"
    return cv2.imread(str(path), cv2.IMREAD_UNCHANGED) if path.exists() else np.full((300, 400), 255, np.uint8)


def rows_painted(site):
    """Tenths of the way down, in the photo's middle."""
    return [tenth for tenth in range(1, 9) if mask_of(site)[30 * tenth, 200] != 255]


def draw_across(page, tenth):
    swipe(page, (on_photo(page, 0.45, tenth / 10), on_photo(page, 0.55, tenth / 10)))


def wait_until_sent(page):
    page.wait_for_function("() => !Object.keys(localStorage).some((key) => key.includes('waiting'))")
    expect(page.locator("#pending polyline")).to_have_count(0)


def test_undo_takes_back_only_this_phones_last_stroke(page, site, new_phone):
    other = new_phone()
    other.goto(f"{site.link}#teach")
    for painter, tenth in ((page, 1), (page, 2), (other, 3)):
        draw_across(painter, tenth)
        wait_until_sent(painter)
    tap(page, "Undo")
    wait_until_sent(page)
    assert rows_painted(site) == [1, 3]

    tap(page, "Eraser")
    draw_across(page, 8)  # it changes nothing
    tap(page, "Undo")
    wait_until_sent(page)
    assert rows_painted(site) == [1, 3]


def test_undo_works_without_wifi(page, site):
    page.context.set_offline(True)
    draw_across(page, 4)
    draw_across(page, 5)
    tap(page, "Undo")
    expect(page.locator("#pending polyline")).to_have_count(1)
    expect(page.locator("#stage-note")).to_contain_text("kept in this phone")
    look(page, "20 offline")
    page.context.set_offline(False)
    wait_until_sent(page)
    assert rows_painted(site) == [4]


def test_waiting_strokes_outlast_a_disk_error_a_second_tab_and_a_restart(page, site):
    (site.folder / "masks").write_text("a file, where the folder should be")
    second_tab = new_tab(page.context)
    second_tab.goto(f"{site.link}#teach")
    draw_across(second_tab, 2)
    draw_across(page, 3)
    expect(page.locator("#stage-note")).to_contain_text(re.compile("2 changes are kept.*disk"))
    second_tab.close()
    page.reload()
    expect(page.locator("#pending polyline")).to_have_count(2)
    (site.folder / "masks").unlink()
    site.restart()
    wait_until_sent(page)
    assert rows_painted(site) == [2, 3]


def test_strokes_that_waited_under_the_first_release_are_sent(page, site):
    waiting = [{"photo": "row", "brush": 1, "radius": 0.01, "points": [[0.5, 0.6]]}]
    page.evaluate("(strokes) => localStorage.setItem('strokes', JSON.stringify(strokes))", waiting)
    page.reload()
    assert eventually(lambda: rows_painted(site), 90) == [6]


def test_a_second_finger_keeps_a_stroke_but_a_pinch_paints_nothing(page, site):
    start, end = on_photo(page, 0.4, 0.2), on_photo(page, 0.6, 0.2)
    touch(page, "touchStart", start)
    touch(page, "touchMove", end)
    touch(page, "touchStart", end, on_photo(page, 0.2, 0.7))
    touch(page, "touchEnd")
    wait_until_sent(page)
    assert rows_painted(site) == [2]

    before = mask_of(site)
    x, y = on_photo(page, 0.5, 0.5)
    swipe(page, ((x - 20, y), (x - 80, y)), ((x + 20, y), (x + 80, y)))
    assert page.locator("#sheet").bounding_box()["width"] == pytest.approx(4 * 378, rel=0.05)
    draw_across(page, 5)
    wait_until_sent(page)
    y, x = np.nonzero(mask_of(site) != before)
    assert (x.min(), x.max(), y.mean()) == pytest.approx((179, 220, 150), abs=3) and np.ptp(y) < 5


def test_without_wifi_a_photo_opens_or_says_why_not(page, site, rendered):
    for name in ("a", "b"):
        cv2.imwrite(str(site.folder / f"images/{name}.png"), rendered[1][0])
    open_tab(page, "Watch")
    open_tab(page, "Teach")
    page.get_by_alt_text("a", exact=True).tap()
    expect(page.locator("#guesses")).to_be_visible()
    page.context.set_offline(True)
    page.get_by_alt_text("row", exact=True).tap()
    expect(page.locator("#stage-note")).to_contain_text("Strokes and result may be missing")
    assert page.locator("#photo").is_visible()
    page.get_by_alt_text("b", exact=True).tap()
    expect(page.locator("#stage-note")).to_contain_text("cannot be shown: the robot does not answer")
    look(page, "21 no photo")
    page.context.set_offline(False)
    expect(page.locator("#photo")).to_be_visible()


def test_uploads_guesses_and_the_next_photo(page, site, rendered, tmp_path):
    hostile = tmp_path / "<img src=x onerror=alert(1)> बाग़ीचा.JPG"
    write_turned(hostile, rendered[1][0], 6)
    (tmp_path / "<b>cut.jpg").write_bytes(hostile.read_bytes()[:5000])
    cv2.imwrite(str(tmp_path / "again.jpg"), rendered[0][0])
    cv2.imwrite(str(tmp_path / "unlike.png"), rendered[2][0][..., [1, 2, 0]])
    page.set_input_files("#files", [tmp_path / n for n in (hostile.name, "<b>cut.jpg", "again.jpg", "unlike.png")])
    expect(page.locator("#toast")).to_contain_text(re.compile("<b>cut.jpg is broken.*again.jpg is here already"))
    name = "001 img src x onerror alert(1) बाग़ीचा"
    expect(page.locator("#photo-name")).to_have_text(name)
    page.locator("#toast").tap()

    tap(page, "Any crop")
    expect(page.locator("#overlay")).to_be_visible()
    tap(page, "Undo")
    tap(page, "Orchard")
    expect(page.locator("#overlay")).to_be_visible()
    assert (rendered[1][1][mask_of(site, name) == 1] == 1).mean() > 0.8
    look(page, "22 guess")

    tap(page, "Next")
    expect(page.locator("#photo-name")).to_have_text("002 unlike")
    expect(page.locator("#unsure")).to_be_visible()
    look(page, "23 unsure")
    page.once("dialog", lambda dialog: dialog.accept())
    tap(page, "Remove")
    expect(page.locator("#thumbnails button")).to_have_count(2)


def test_a_fit_waits_for_the_strokes_and_says_if_a_restart_cuts_it_short(page, site, monkeypatch):
    rows_at_fit = []
    monkeypatch.setattr(Fitter, "_fit", lambda *_: rows_at_fit.append(rows_painted(site)))  # and it never ends
    page.route("**/api/stroke", lambda route: route.abort())
    draw_across(page, 4)
    open_tab(page, "Model")
    tap(page, "Make a model from my strokes")
    expect(page.locator("#fit-waits")).to_be_visible()
    page.unroute("**/api/stroke")
    expect(page.locator("#fitting")).to_be_visible()
    assert eventually(lambda: rows_at_fit) == [[4]]

    site.restart()
    expect(page.locator("#fit-problem")).to_contain_text("restarted before the model was finished")
    look(page, "24 interrupted")
    tap(page, "Make the model again")
    expect(page.locator("#fitting")).to_be_visible()


def teach(page, truth):
    """All strokes wait in the phone, so that the preview is made only once."""
    page.route("**/api/stroke", lambda route: route.abort())
    for brush, class_id, width, count in (("Red apple", 1, 9, 3), ("Foliage", 2, 31, 2), ("Other", 0, 31, 4)):
        room = cv2.erode((truth == class_id).view(np.uint8), np.ones((9, width), np.uint8), borderValue=0)
        reach = (width - 9) / 2
        tap(page, brush)
        for y, x in np.random.default_rng(0).permutation(np.argwhere(room))[:count]:
            swipe(
                page, (on_photo(page, (x - reach) / 400, y / 300), on_photo(page, (x + reach) / 400, y / 300)), steps=1
            )
    page.unroute("**/api/stroke")
    wait_until_sent(page)


def test_teaching_an_own_class_putting_it_to_work_and_going_back(page, site, rendered):
    site.rig_file.write_text('model = "apple"')  # it lacks foliage, so there is a class to teach
    cv2.imwrite(str(site.folder / "images/second.png"), rendered[1][0])
    tap(page, "New brush")
    page.get_by_label("Its name").fill("red apple")
    page.get_by_label("Like fruit").tap()
    look(page, "25 new brush")
    tap(page, "Add the brush")
    expect(page.locator("#brushes [aria-pressed=true]")).to_have_text("Red apple")
    teach(page, rendered[0][1])
    expect(page.locator("#overlay")).to_be_visible()
    look(page, "25 painted")
    tap(page, "Next")
    expect(page.locator("#photo-name")).to_have_text("second")
    teach(page, rendered[1][1])

    open_tab(page, "Model")
    tap(page, "Make a model from my strokes")
    expect(page.locator("#verdict")).to_contain_text("Too little is labelled as red apple", timeout=400_000)
    page.wait_for_function("() => ['new', 'old'].every(n => document.getElementById(`${n}-result`).naturalWidth)")
    look(page, "26 compare")
    page.locator("#wipe").tap(position={"x": 40, "y": 60})
    assert page.locator("#divider").bounding_box()["width"] < 100
    tap(page, "Put it to work")
    expect(page.locator("#in-use")).to_have_text("field-1")
    model = edge.load(read_rig(site.rig_file).model)
    tap(page, "Go back to apple")
    expect(page.locator("#in-use")).to_have_text("apple")

    frame, truth = rendered[4]
    result = model.segment(frame)
    assert iou(result.labels == 2, truth == 2) > 0.7
    assert {result.class_table[fruit.class_id].name for fruit in result.fruit} == {"red apple"}
