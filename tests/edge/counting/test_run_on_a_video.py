"""The robot's own loop counts by the same parts."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest

from edge.cameras.recorded import Recording
from edge.logs.recorder import Recorder
from edge.loop.robot import Robot
from edge.outputs import Output
from edge.simulator.drive import demo_rig
from edge.vision.classes import BUILT_IN
from firmware_bridge.json_lines import result_fields
from tests.support.filming import apples_in

pytestmark = pytest.mark.slow


class Listener(Output):
    def __init__(self):
        self.targets, self.plans = [], []

    def act(self, decision):
        self.targets += result_fields(decision.result)["fruit"]
        self.plans += [decision.plan] if decision.plan else []


def play(video, rig, model, *outputs):
    robot = Robot(rig, [model], None, outputs)
    for frame in Recording(video, pytest.fail).frames():
        robot.handle(frame)
    robot.finish()
    return robot.totals()


def median_diameter_m(targets):
    return np.median([target["diameter_m"] for target in targets if target["measured"]])


@pytest.mark.parametrize(
    "settings",
    [{"speed": {"source": "fixed", "fixed_m_s": 1.5}, "link": {}}, {"speed": {}, "link": {"places": True}}],
    ids=["by a fixed speed and the video's own time", "by the pictures"],
)
def test_json_lines_has_places_without_a_controller(once, apple, scene, settings):
    play(once, demo_rig("targets", **settings), apple, listener := Listener())
    assert median_diameter_m(listener.targets) == pytest.approx(np.median(apples_in(scene)[:, 2]), rel=0.2)


def test_the_pictures_alone_are_never_sprayed_by(once, apple):
    totals = play(once, demo_rig("fruit"), apple, listener := Listener())
    assert totals.fruit_counted > 10 and not listener.plans and "ahead_m" not in listener.targets[0]


def test_a_log_of_there_and_back_has_each_fruit_once_by_its_class(filmed, apple, scene, orchard, tmp_path, monkeypatch):
    table = replace(BUILT_IN, classes=(BUILT_IN[0], replace(BUILT_IN[1], name="apple"), *BUILT_IN.classes[2:]))
    monkeypatch.setattr(apple, "class_table", table)
    rig = demo_rig("targets", speed={}, link={})
    with Recorder(tmp_path / "logs", rig, [apple]) as recorder:
        totals = play(filmed("a.avi", [2, 7.5, 2]), rig, apple, recorder, listener := Listener())
    assert totals.fruit_by_class == {"apple": pytest.approx(scene.fruit_count, abs=2)}
    assert {target["class"] for target in listener.targets} == {"apple"}

    orchard("logs", "export", tmp_path / "logs", "--out", tmp_path / "out")
    rows = list(csv.DictReader((tmp_path / "out/fruit.csv").read_text().splitlines()))
    assert len(rows) == len({row["id"] for row in rows}) == totals.fruit_counted and rows[0]["class"] == "apple"
    replayed = json.loads(orchard("replay", tmp_path / "logs", "--json").stdout)
    assert replayed["identical"] and replayed["replayed"]["fruit_counted"] == totals.fruit_counted
