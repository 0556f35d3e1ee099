"""A guard on its own thread, in real time."""

import json
import threading

import pytest

from edge.cameras.frame import Frame
from edge.logs import records
from edge.logs.reading import runs_in
from edge.loop.robot import Robot
from edge.rig.file import read_rig, rig_from
from edge.service.camera_threads import run_cameras
from edge.simulator.people import OverallsFinder
from tests.support.exports import patch_finder
from tests.support.pictures import write_video
from tests.support.wires import Board, eventually, started, state_of

GUARDED = """
mode = "all"
model = "apple-paper"
[guard]
model = "guard.onnx"
[camera]
source = "{source}"
[link]
port = "{port}"
[speed]
source = "fixed"
fixed_m_s = 1.0
[[nozzle]]
bottom_m = 0.6
top_m = 1.4
offset_m = 2.0
"""


@pytest.fixture
def guarded_rig(tmp_path, rendered):
    """For 4 s nobody is there. Then somebody in blue stays in the picture."""
    clear = rendered[0][0]
    occupied = clear.copy()
    occupied[40:, 150:250] = 255, 0, 0
    write_video(tmp_path / "row.avi", [clear] * 120 + [occupied] * 900)
    patch_finder(tmp_path / "guard.onnx", ["apple", "person"])
    rig = tmp_path / "rig.toml"
    rig.write_text(GUARDED.format(source="row.avi", port=tmp_path / "port"))
    return rig


@pytest.mark.slow
def test_an_export_as_guard_keeps_the_real_loop_clear_and_its_log_replays(orchard, guarded_rig, tmp_path):
    with Board(tmp_path / "port") as board, started("run", guarded_rig, "--arm") as loop:
        board.cycle_arm_until(lambda: state_of(guarded_rig).get("armed"))
        eventually(lambda: state_of(guarded_rig).get("kept_clear_m", 0) > 0.5, 60)
        assert "keeping clear: person on the right" in state_of(guarded_rig)["faults"]
        assert not board.controller.pins
        loop.terminate()
        loop.wait(30)
    assert json.loads(orchard("replay", tmp_path / "logs", "--json").stdout)["identical"]


@pytest.mark.slow
def test_in_targets_mode_a_guard_tells_the_operator_and_the_log(guarded_rig, tmp_path):
    guarded_rig.write_text(guarded_rig.read_text().partition("[link]")[0].replace('"all"', '"targets"'))
    with started("run", guarded_rig) as loop:
        eventually(lambda: "in sight: person on the right" in state_of(guarded_rig).get("faults", ()), 90)
        loop.terminate()
        loop.wait(30)
    [run] = runs_in(tmp_path / "logs")
    scans = [record.fields for record in run.records("results") if record.topic == records.GUARD]
    assert scans[-1]["avoid"][0]["box"] == pytest.approx([150, 40, 250, 300], abs=4)


@pytest.mark.slow
def test_a_guard_that_hangs_holds_up_neither_the_frames_nor_the_end(apple, rendered):
    has_hung, may_go_on = threading.Event(), threading.Event()

    class Hanging(OverallsFinder):
        def label(self, frame):
            has_hung.set()
            may_go_on.wait(60)
            return super().label(frame)

    class Camera:
        def frames(self):
            for number in range(5):
                yield Frame(number, rendered[0][0], number)
                assert has_hung.wait(30)

    robot = Robot(rig_from({"guard": {"model": "any"}}, "rig"), [apple], None, [], guard_models=[Hanging()])
    assert run_cameras(robot, [Camera()], lambda: True) and robot.totals().frames == 5
    may_go_on.set()


def test_the_guards_path_is_relative_to_the_rig(guarded_rig):
    assert read_rig(guarded_rig).guard.model == str(guarded_rig.with_name("guard.onnx"))


def test_a_guard_that_is_missing_stops_the_run(orchard, guarded_rig):
    guarded_rig.with_name("guard.onnx").unlink()
    done = orchard("run", guarded_rig)
    assert done.exit_code == 1 and "no model" in done.stderr and "guard.onnx" in done.stderr


@pytest.mark.slow
def test_the_doctor_gives_the_top_speed_at_which_people_are_seen_in_time(orchard, guarded_rig):
    guarded_rig.write_text(guarded_rig.read_text().replace(str(guarded_rig.with_name("port")), "/dev/null"))
    checks = {check["name"]: check for check in json.loads(orchard("doctor", guarded_rig, "--json").stdout)["checks"]}
    assert "m/s for a walker at the row, and" in checks["keeping clear"]["detail"]
