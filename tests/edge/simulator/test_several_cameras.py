import json
import re

import pytest

from edge.simulator.conditions import Conditions, wavering
from edge.simulator.drawn_row import rendered_row
from edge.simulator.drive import demo_rig, drive
from edge.simulator.scoring import spray_scores
from edge.spray import spans
from tests.support.drives import assert_on_target, faults_of
from tests.support.lichtblick import checked_topics

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def rows(scene):
    return {"left": scene, "right": rendered_row(1.5, length_m=8, seed=1)}


@pytest.fixture(scope="module")
def both_sides(canopy_model, rows, tmp_path_factory):
    logs = tmp_path_factory.mktemp("logs")
    return drive(demo_rig("canopy", sides=2), canopy_model, rows, Conditions(wavering(2)), logs=logs), logs


@pytest.mark.parametrize("side", ["left", "right"])
def test_each_side_is_sprayed_by_its_own_row(both_sides, side):
    assert_on_target(both_sides[0], side)


def test_every_result_of_both_cameras_reaches_the_controller(both_sides):
    done, _ = both_sides
    frames = [camera.frames for camera in done.summary.totals.cameras]
    assert [done.machine.results[0], done.machine.results[1]] == pytest.approx(frames, abs=2)


def test_a_log_of_two_cameras_replays_exactly(orchard, both_sides):
    replayed = json.loads(orchard("replay", both_sides[1], "--json").stdout)
    assert replayed["identical"] and replayed["replayed"] == replayed["logged"]


def test_a_log_of_two_cameras_has_each_ones_pictures_and_figures(orchard, both_sides, tmp_path):
    [run] = json.loads(orchard("logs", "summary", both_sides[1], "--json", "--out", tmp_path / "r.html").stdout)["runs"]
    assert [camera["name"] for camera in run["cameras"]] == ["left", "right"] and len(run["nozzles"]) == 8
    page = (tmp_path / "r.html").read_text()
    pictures = re.findall(r'\{[^{}]*"photo": ?"data:[^{}]*\}', page)
    assert {json.loads(picture)["camera"] for picture in pictures} == {0, 1}
    assert {"/picture", "/picture/1", "/health"} <= checked_topics(next(both_sides[1].iterdir()))


def test_a_camera_that_fails_shuts_only_its_own_nozzles_and_is_named(orchard, canopy_model, rows, tmp_path):
    conditions = Conditions(lambda _: 2, spoil=lambda time_s, image: None if time_s > 2 else image, troubled_camera=1)
    done = drive(demo_rig("canopy", sides=2), canopy_model, rows, conditions, logs=tmp_path)
    assert_on_target(done, "left")
    assert {fault.message for fault in faults_of(done, "camera")} == {'camera "right" has stalled'}
    right = [span for nozzle in range(4, 8) for span in done.machine.sprayed(nozzle)]
    assert right and not spans.after(right, 3.4)
    assert [nozzle.metres["not seen"] > 4 for nozzle in done.summary.totals.spray.nozzles] == [False] * 4 + [True] * 4
    assert json.loads(orchard("replay", tmp_path, "--json").stdout)["identical"]


def test_fruit_that_two_cameras_on_one_side_see_counts_once(apple, scene):
    level = demo_rig("fruit").cameras[0].model_dump()
    cameras = [level | {"name": "low", "height_m": 0.9}, level | {"name": "high", "height_m": 1.6, "tilt_deg": -10}]
    nozzles = [n.model_dump() | {"camera": "low" if n.top_m < 1.2 else "high"} for n in demo_rig("fruit").nozzle]
    done = drive(demo_rig("fruit", camera=cameras, nozzle=nozzles), apple, scene, Conditions(wavering(2)))
    assert done.summary.totals.fruit_counted == pytest.approx(scene.fruit_count, abs=1)
    assert spray_scores(done).fruit_hit == 1
