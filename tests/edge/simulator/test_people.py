"""Whole drives past drawn people, scored by where each truly was."""

import json
from dataclasses import replace

import numpy as np
import pytest

from edge import OrchardError
from edge.logs import records
from edge.logs.reading import runs_in
from edge.simulator.clearance import clearance_scores
from edge.simulator.conditions import Conditions, wavering
from edge.simulator.drive import demo_rig, drive
from edge.simulator.people import PERSON, OverallsFinder, person_met_at
from edge.simulator.scoring import true_targets
from edge.spray import spans
from edge.vision.classes import BUILT_IN, Role
from edge.vision.model import Model
from tests.support.drives import assert_every_metre_is_booked, faults_of, mean_metres
from tests.support.lichtblick import checked_topics

pytestmark = pytest.mark.slow
GUARD = {"model": "the stand-in"}
BRISK = Conditions(wavering(2.5))


def with_person(scene, along_m=2.5, range_m=1.3, speed_m_s=0):
    return replace(scene, people=[person_met_at(along_m, BRISK.speed_m_s, range_m, speed_m_s)])


def assert_kept_clear(done):
    scores = clearance_scores(done)
    assert scores.flow_within_clearance_ms == 0 and scores.nearest_liquid_m >= done.rig.spray.keep_clear_m
    beyond = spans.shared(true_targets(done.rig, next(iter(done.scenes.values())))[1].targets, [(5, 8)])
    assert spans.length_m(spans.shared(beyond, done.machine.sprayed(1))) > 0.95 * spans.length_m(beyond) > 1


def last_flow_s(done):
    return max(pulse[-1] for nozzle in range(4) for window in done.machine.flows_ms(nozzle) for pulse in window) / 1000


class OwnClasses(Model):
    """Another model's foliage under the name "vine", and people."""

    class_table = BUILT_IN.with_class("person", Role.AVOID).with_class("vine", Role.CANOPY)
    classes = (4, 5)

    def __init__(self, other):
        self._other = other

    def label(self, frame):
        people, no_fruit = OverallsFinder().label(frame)
        vines = np.where(BUILT_IN.is_canopy[self._other.label(frame)[0]], 5, 0).astype(np.uint8)
        return np.where(people == PERSON, people, vines), no_fruit


@pytest.fixture(scope="module")
def guarded(canopy_model, scene, tmp_path_factory):
    """Both sides are sprayed, and somebody stands on the left."""
    logs, rows = tmp_path_factory.mktemp("logs"), {"left": with_person(scene), "right": scene}
    rig = demo_rig("canopy", sides=2, guard=GUARD, logs={"picture_every_s": 0})
    return drive(rig, canopy_model, rows, BRISK, logs=logs, guard=OverallsFinder()), logs


def test_no_liquid_comes_near_somebody_who_stands(guarded):
    assert_kept_clear(guarded[0])


def test_it_is_booked_as_kept_clear_on_that_side_only(guarded):
    done, _ = guarded
    kept_clear_m = [nozzle.metres["kept clear"] for nozzle in done.summary.totals.spray.nozzles]
    assert kept_clear_m == [pytest.approx(3.7, abs=0.6)] * 4 + [0] * 4
    assert_every_metre_is_booked(done, within_m=0.3)


def test_the_operator_is_told_once(guarded):
    assert [fault.line for fault in faults_of(guarded[0], "keeping clear")] == ["keeping clear: person on the left"]


def test_the_log_has_a_picture_of_them(guarded):
    [run] = runs_in(guarded[1])
    shares = [OverallsFinder().segment(records.image_from(one.jpeg)).coverage[PERSON] for one in run.pictures()]
    assert 1 <= len(shares) <= 4 and max(shares) > 0.1
    assert records.GUARD in checked_topics(run.folder)


def test_a_log_with_a_guard_replays_exactly(orchard, guarded):
    replayed = json.loads(orchard("replay", guarded[1], "--json").stdout)
    assert replayed["identical"] and replayed["gaps"] == 0 and replayed["replayed"] == replayed["logged"]


def test_without_a_guard_the_score_shows_the_person_sprayed(canopy_model, scene):
    scores = clearance_scores(drive(demo_rig("canopy"), canopy_model, with_person(scene), BRISK))
    assert scores.nearest_liquid_m == 0 and scores.flow_within_clearance_ms > 500


@pytest.mark.parametrize(("mode", "range_m", "speed_m_s"), [("fruit", 1.3, -1.4), ("all", 0.9, 0.7)])
def test_a_walker_is_kept_clear_in_the_other_modes(apple, scene, mode, range_m, speed_m_s):
    row = with_person(scene, 3.5, range_m, speed_m_s)
    done = drive(demo_rig(mode, guard=GUARD), apple, row, BRISK, guard=OverallsFinder())
    assert clearance_scores(done).nearest_liquid_m >= 1 and mean_metres(done, "sprayed") > 0


def test_a_models_own_classes_are_sprayed_and_avoided_by_role(orchard, canopy_model, scene, tmp_path):
    camera = demo_rig("canopy").cameras[0].model_dump() | {"side": "right"}
    done = drive(demo_rig("canopy", camera=camera), OwnClasses(canopy_model), with_person(scene), BRISK, logs=tmp_path)
    assert_kept_clear(done)
    assert json.loads(orchard("replay", tmp_path, "--json").stdout)["identical"]


def test_a_guard_that_stalls_shuts_the_valves_and_is_named(canopy_model, scene):
    conditions = replace(BRISK, guard_stalls=lambda time_s: time_s > 1.5, longest_s=3)
    done = drive(demo_rig("all", guard=GUARD), canopy_model, scene, conditions, guard=OverallsFinder())
    assert 1.4 < last_flow_s(done) < 1.7 and mean_metres(done, "not seen") > 3
    assert [fault.message for fault in faults_of(done, "guard")] == ["the guard has stalled"]


def test_a_guard_that_fails_shuts_the_valves_until_it_works_again(orchard, canopy_model, scene, tmp_path):
    class Failing(OverallsFinder):
        frames = 0

        def label(self, frame):
            self.frames += 1
            if 30 < self.frames < 60:
                raise RuntimeError("out of memory")
            return super().label(frame)

    done = drive(demo_rig("all", guard=GUARD), canopy_model, scene, BRISK, logs=tmp_path, guard=Failing())
    [fault] = faults_of(done, "guard")
    assert fault.message == "the guard has failed (out of memory)" and fault.shuts_valves
    sprayed = done.machine.sprayed(0)
    assert sprayed[0][0] < 1 and not spans.shared(sprayed, [(2.2, 4.6)]) and sprayed[-1][1] > 7
    assert json.loads(orchard("replay", tmp_path, "--json").stdout)["identical"]


def test_a_guard_that_never_starts_lets_nothing_be_sprayed(canopy_model, scene):
    conditions = replace(BRISK, guard_stalls=lambda time_s: True, longest_s=2)
    done = drive(demo_rig("all", guard=GUARD), canopy_model, scene, conditions, guard=OverallsFinder())
    assert not done.machine.sprayed(0) and faults_of(done, "guard")


def test_a_slow_guard_is_named_with_a_top_speed_that_works(canopy_model, scene):
    def driven(speed_m_s):
        conditions = Conditions(lambda time_s: speed_m_s, guard_work_ms=(120, 120), drop_rate=0, longest_s=3)
        return drive(demo_rig("all", guard=GUARD), canopy_model, scene, conditions, guard=OverallsFinder())

    hurried = driven(2.5)
    top_m_s = float(faults_of(hurried, "too fast")[0].remedy.split()[-2])
    assert 0.7 < top_m_s < 1.5 and mean_metres(hurried, "too fast") > 2
    assert len(driven(top_m_s - 0.1).machine.sprayed(0)) == 1


def test_a_guard_that_finds_nothing_to_avoid_is_refused(apple, scene):
    with pytest.raises(OrchardError, match="would protect nobody"):
        drive(demo_rig("fruit", guard=GUARD), apple, scene, BRISK, guard=apple)
