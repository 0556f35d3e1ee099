"""Watch and STOP in Chromium. The control socket is the loop's own, and the tests set what it says."""

from dataclasses import asdict

import pytest
from playwright.sync_api import expect

import edge
from calibration.page.access import page_token
from edge.faults import FaultKind
from edge.logs.job import job_file_of, read_job
from edge.logs.records import image_fields
from edge.loop.robot import Robot
from edge.reports import Mounting
from edge.rig.file import read_rig
from edge.service.control_server import serving
from edge.service.page_output import state_answer
from firmware_bridge.stop import StopLatch
from tests.support.field import look, open_tab, tap

pytestmark = pytest.mark.slow
DOUBT = (
    'TREES MAY BE LEFT DRY: camera "right" sees something along the row that is not being sprayed as canopy; '
    'teach the model this canopy, or set mode = "all"'
)
KNOCK = 'camera "left" has been knocked out of place, by about 6°; check its mounting, then reload the rig'


@pytest.fixture
def latch():
    return StopLatch()


@pytest.fixture
def frame(rendered):
    picture, mask = rendered[0]
    pictures = {"picture": image_fields(picture, "jpeg", 0, 0)["data"], "mask": image_fields(mask, "png", 0, 0)["data"]}
    return pictures | {"age_s": 0, "size": [400, 300], "boxes": [], "classes": []}


@pytest.fixture
def state(spraying, latch, frame):
    """Of a machine that is spraying on its left."""
    model = edge.load("sai-lda")
    robot = Robot(read_rig(spraying), [model, model], None, [])
    state = state_answer(robot, None, dry_run=False, lent=False)
    state |= {
        "armed": True,
        "spraying": [True, True, False],
        "odometer_m": 80.0,
        "speed_m_s": 2.0,
        "fruit_counted": 412,
    }
    state["nozzles"] = [{"nozzle": output, "metres": {"sprayed": 50, "no target": 30}} for output in (1, 2, 3)]
    with serving(spraying, {"state": lambda _: state, "frame": lambda _: frame}, latch):
        yield state


@pytest.fixture
def page(page, site, state):
    page.goto(f"{site.link}#watch")
    expect(page.locator("#status")).to_have_text("Armed: spraying")
    return page


def test_stop_stays_and_is_sent_again_until_the_controller_confirms(page, latch):
    page.route("**/api/**", lambda route: route.abort())
    page.clock.install()
    page.locator("#big-stop").tap()
    expect(page.locator("#stop-pending")).to_contain_text("NOT CONFIRMED")
    page.clock.fast_forward(60_000)
    page.reload()
    expect(page.locator("#stop-pending")).to_contain_text("check the Wi-Fi")
    look(page, "40 stop without Wi-Fi")
    assert latch.presses == 0 and page.locator("#stop-give-up").is_hidden()

    page.unroute("**/api/**")
    expect(page.locator("#stop-pending")).to_contain_text("the controller does not answer")
    look(page, "41 stop without the controller")
    assert latch.is_set and page.locator("#toast.good").is_hidden()

    latch.confirmed = 10**6
    expect(page.locator("#toast.good")).to_contain_text("Stopped")
    expect(page.locator("#stop-pending")).to_be_hidden()


@pytest.mark.parametrize("link", ["Wi-Fi", "controller"])
def test_the_figures_stay_and_are_marked_while_a_link_is_down(page, state, link):
    figures = page.locator("#figures").inner_text()
    if link == "Wi-Fi":
        page.context.set_offline(True)
    else:
        state |= {"armed": False, "odometer_m": None, "speed_m_s": None, "fruit_counted": 0}
    expect(page.locator("#figures-age")).to_contain_text("Not live")
    assert "412" in figures and page.locator("#figures.stale").inner_text() == figures
    expect(page.locator(".nozzles li")).to_have_text(["1 ?", "2 ?", "3 ?"])
    assert page.locator("header.lost").is_visible()
    look(page, f"42 no {link}")


def test_an_open_page_is_shut_out_by_a_new_token(page, site):
    page_token(site.rig_file, renew=True)
    expect(page.locator("#status")).to_have_text("Old link: scan the new QR code")
    page.reload()
    expect(page.get_by_role("heading")).to_have_text("This link no longer works")
    look(page, "43 old link")


def test_a_model_cannot_be_changed_while_armed(page, site):
    open_tab(page, "Model")
    page.get_by_label("Compare with").select_option("apple-open")
    tap(page, "Put it to work")
    expect(page.locator("#toast.bad")).to_contain_text("only while disarmed")
    assert read_rig(site.rig_file).model == "sai-lda"


def test_alarms_show_on_every_tab_and_stay_until_they_are_seen(page, state):
    calm = dict(state)
    left, right = state["cameras"]
    mounting = asdict(Mounting(yaw_deg=2.1, roll_deg=-0.4, distance_m=1.62, bumps_deg=0.8))
    state |= {
        "doubtful_m": 3.2,
        "faults": [KNOCK, DOUBT],
        "fault_kinds": [FaultKind.KNOCKED.value, FaultKind.DOUBTFUL.value],
        "cameras": [left | {"faults": [KNOCK]}, right | {"faults": [DOUBT], "mounting": mounting}],
    }
    expect(page.locator("article").last).to_contain_text("Row at 1.62 m, yaw 2.1°, roll -0.4°, bumps 0.8°")
    expect(page.locator("article").first).to_contain_text("knocked")
    expect(page.locator("#figures .worrying", has_text="In doubt")).to_contain_text("3.2 m")
    for tab in ("Set up", "Teach", "Model", "Watch"):
        open_tab(page, tab)
        for words in ("knocked", "TREES MAY BE LEFT DRY"):
            expect(page.locator("#alarms.standing li", has_text=words)).to_be_in_viewport(ratio=1)
        look(page, f"44 alarms {tab}")

    state |= calm
    expect(page.locator("#alarms")).to_contain_text("Earlier: TREES")
    look(page, "45 earlier")
    tap(page, "I have seen it")
    expect(page.locator("#alarms")).to_be_hidden()
    page.get_by_text("Each nozzle's metres").tap()
    expect(page.locator("#reason-list li")).to_have_count(3)


def test_own_classes_show_by_name_and_each_fruit_class_apart(page, state, frame):
    frame["classes"] = [{"id": 0, "name": "other"}, {"id": 4, "name": "<b>blossom"}, {"id": 5, "name": "person"}]
    state |= {"fruit_by_class": {"fruit": 400, "<b>blossom": 12}}
    expect(page.locator(".legend").first.locator("li")).to_have_text(["<b>blossom", "person"])
    expect(page.locator("#figures div", has_text="blossom")).to_have_text("<b>blossom12")
    expect(page.locator("#figures div", has_text="Fruit")).to_have_text("Fruit400")


def test_keeping_clear_is_shown_and_a_failed_guard_is_an_alarm(page, state):
    line = "keeping clear: person on the left"
    state |= {"kept_clear_m": 3.2, "litres": 41.5, "faults": [line], "fault_kinds": [FaultKind.KEEPING_CLEAR.value]}
    expect(page.locator("#status")).to_have_text("Armed: keeping clear")
    expect(page.locator("#figures div", has_text="Kept clear")).to_contain_text("3.2 m")
    assert page.locator("#alarms").is_hidden()
    look(page, "46 keeping clear")
    open_tab(page, "Set up")
    state |= {"faults": ["the guard has stalled; restart the loop"], "fault_kinds": [FaultKind.GUARD.value]}
    expect(page.locator("#alarms.standing")).to_contain_text("The guard has stalled")


def test_the_job_is_entered_while_armed_and_questioned_on_another_day(page, site):
    page.get_by_text("Enter block, product and rate").tap()
    for label, text in {"Block": "<b>North 3", "Product": "Captan 80", "Rate": "1,5 kg/ha"}.items():
        page.get_by_label(label).fill(text)
    tap(page, "Save the job")
    expect(page.locator("#job-summary")).to_have_text("<b>North 3, Captan 80, 1,5 kg/ha")
    look(page, "47 job")
    job = read_job(site.rig_file)
    job_file_of(site.rig_file).write_text(
        job.model_copy(update={"entered": job.entered - 3 * 86_400}).model_dump_json()
    )
    page.reload()
    expect(page.locator("#job-summary")).to_contain_text("Entered 3 days ago. Still right?")
