"""`orchard run` and `orchard link` as processes, on real ptys, in real time."""

import json
import os
import select
import socket
import stat
import subprocess
import threading
import time
from datetime import datetime

import pynmea2
import pytest

import edge
from edge.cameras.settings import match_model
from edge.rig.file import read_rig
from edge.service.control import ask, socket_of
from firmware_bridge.simulated.controller import Inputs
from tests.support.controllers import AvrController
from tests.support.pictures import write_video
from tests.support.wires import ORCHARD, Board, drain, eventually, has_open, started, state_of

SPRAYING = """
mode = "all"
model = "apple-paper"
[camera]
source = "row.avi"
[link]
port = "{port}"
[speed]
{speed}
[spray]
pwm = false
[[nozzle]]
bottom_m = 0.6
top_m = 1.0
offset_m = 0.5
[[nozzle]]
bottom_m = 1.0
top_m = 1.4
offset_m = 0.5
"""


@pytest.fixture
def cable():
    """Two ptys joined like a null-modem cable."""
    (one, one_end), (two, two_end) = os.openpty(), os.openpty()
    stop = threading.Event()

    def carry():
        while not stop.is_set():
            for ready in select.select([one, two], [], [], 0.05)[0]:
                os.write(one + two - ready, os.read(ready, 4096))

    thread = threading.Thread(target=carry)
    thread.start()
    yield os.ttyname(one_end), os.ttyname(two_end)
    stop.set()
    thread.join()
    for end in (one, one_end, two, two_end):
        os.close(end)


@pytest.fixture
def spraying_rig(tmp_path, rendered):
    def write(speed='source = "fixed"\nfixed_m_s = 1.0'):
        write_video(tmp_path / "row.avi", [rendered[0][0]] * 900, fps=15)
        (tmp_path / "rig.toml").write_text(SPRAYING.format(port=tmp_path / "port", speed=speed))
        return tmp_path / "rig.toml"

    return write


@pytest.mark.parametrize("dialect", ["binary", "jsonl"])
def test_a_second_process_decodes_every_photos_fruit(rig_file, cable, labelled, rendered, default_model, dialect):
    with started("link", "monitor", cable[1], "--json", "--frames", 5) as monitor:
        eventually(lambda: has_open(monitor, cable[1]))
        options = "--source", labelled / "images", "--port", cable[0], "--dialect", dialect, "--json"
        summary = json.loads(subprocess.check_output([ORCHARD, "run", rig_file, *options], timeout=120))
        frames = [json.loads(line) for line in monitor.communicate(timeout=30)[0].splitlines()]
    assert (summary["frames"], summary["results_sent"], summary["targets_left_out"]) == (5, 5, 0)
    expected = [[list(fruit.box) for fruit in default_model.segment(frame).fruit] for frame, _ in rendered]
    assert all(expected) and [[fruit["box"] for fruit in frame["fruit"]] for frame in frames] == expected


def test_a_broken_photo_is_named_and_the_run_goes_on(orchard, rig_file, pty, labelled):
    (labelled / "images" / "2.png").write_bytes(b"")
    done = orchard("run", rig_file, "--source", labelled / "images", "--port", pty[1], "--dialect", "jsonl")
    assert done.exit_code == 1 and "2.png" in done.stderr and len(drain(pty[0]).splitlines()) == 4


@pytest.mark.slow
def test_killing_the_host_shuts_the_avr_binarys_valves(spraying_rig, tmp_path):
    """simavr cannot keep real time on a busy machine, so it gets the real process's bytes from a tape."""
    with Board(tmp_path / "port") as board, started("run", spraying_rig(), "--arm") as host:
        board.cycle_arm_until(lambda: board.controller.pins == 3)
        host.kill()
        time.sleep(0.3)
    avr, arm, open_ms = AvrController(), False, 0
    for now_ms in range(board.heard_ms + 300):
        arm, data = board.tape.get(now_ms, (arm, b""))
        avr.receive(data)
        avr.step(now_ms, Inputs(arm=arm))
        open_ms = now_ms if avr.pins else open_ms
    assert 0 < open_ms - board.heard_ms <= 105  # the tape hands over at once what takes the line a few milliseconds


@pytest.mark.slow
def test_a_run_is_dry_unless_armed(spraying_rig, tmp_path):
    with Board(tmp_path / "port") as board, started("run", spraying_rig(), "--json") as host:
        board.cycle_arm_until(lambda: board.controller.shut == 4 and len(board.results) > 30)
        host.terminate()
        summary = json.loads(host.communicate(timeout=30)[0])
    assert not board.pins_seen and summary["sprayed_m"] == 0 < summary["planned_m"]


def test_a_recording_is_not_sprayed_by_in_the_field(orchard, spraying_rig):
    assert "not the row ahead" in orchard("run", spraying_rig('source = "robot"'), "--arm").stderr


@pytest.mark.slow
def test_a_receivers_speed_reaches_the_controller(spraying_rig, pty, tmp_path):
    rig = spraying_rig(f'source = "nmea"\nnmea_port = "{pty[1]}"')
    with Board(tmp_path / "port") as board, started("run", rig):

        def reversing():  # the forward contact is open
            fields = (f"{datetime.now():%H%M%S.%f}", "A", "", "", "", "", "2", "", "", "", "", "A")
            os.write(pty[0], f"{pynmea2.RMC('GP', 'RMC', fields)}\r\n".encode())
            time.sleep(0.1)
            return board.controller.shut & 256

        eventually(reversing, 120)
        eventually(lambda: board.controller.shut & 64)


@pytest.mark.slow
def test_link_test_pulses_each_nozzle_only_behind_the_arming(orchard, spraying_rig, tmp_path):
    with Board(tmp_path / "port") as board:
        board.arm = True
        rig = spraying_rig()
        assert json.loads(orchard("link", "test", rig, "--json").stdout)["opened"] == []
        with started("link", "test", rig, "--arm", "--json") as test:
            eventually(lambda: board.controller.shut & 31 == 16)
            time.sleep(1)
            assert not board.pins_seen
            board.cycle_arm_until(lambda: board.controller.shut & 31 == 0)
            assert json.loads(test.communicate(timeout=30)[0])["opened"] == [1, 2]
    assert board.pins_seen == [1, 2]


@pytest.fixture
def spraying_loop(spraying_rig, tmp_path):
    """Its rig file, and its board with the valves open."""
    rig = spraying_rig()
    with Board(tmp_path / "port") as board, started("run", rig, "--arm"):
        board.cycle_arm_until(lambda: board.controller.pins)
        yield rig, board


@pytest.fixture
def systemd(monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices:
        address = f"orchard-test-{os.getpid()}"
        notices.settimeout(120)
        notices.bind(f"\0{address}")
        monkeypatch.setenv("NOTIFY_SOCKET", f"@{address}")
        yield notices


@pytest.mark.slow
def test_systemd_hears_of_the_start_and_of_progress(systemd, spraying_loop):
    assert [systemd.recv(99), systemd.recv(99)] == [b"READY=1", b"WATCHDOG=1"]


@pytest.mark.slow
def test_status_shows_the_open_nozzles_to_the_loops_group_only(orchard, spraying_loop):
    rig, _ = spraying_loop
    assert stat.S_IMODE(socket_of(rig).stat().st_mode) == 0o660
    eventually(lambda: json.loads(orchard("status", rig, "--json").stdout)["spraying"] == [True, True])


@pytest.mark.slow
def test_a_second_loop_on_the_same_rig_is_refused(orchard, spraying_loop):
    assert "already running" in orchard("run", spraying_loop[0]).stderr


def test_status_says_when_no_loop_is_running(orchard, rig_file):
    assert "no loop is running" in orchard("status", rig_file).stderr


@pytest.mark.slow
def test_disarming_shuts_the_valves_although_the_switch_is_on(orchard, spraying_loop):
    rig, board = spraying_loop
    assert not json.loads(orchard("status", rig, "--disarm", "--json").stdout)["armed"]
    time.sleep(1)
    assert board.arm and not board.controller.pins
    assert "turn the arm switch off and on" in orchard("status", rig).stdout


@pytest.mark.slow
def test_a_reload_happens_only_while_disarmed_and_needs_the_switch_cycled(orchard, spraying_loop):
    rig, board = spraying_loop
    assert "only while disarmed" in orchard("status", rig, "--reload").stderr
    ask(rig, "disarm")
    rig.write_text(rig.read_text().replace("apple-paper", "apple"))
    assert orchard("status", rig, "--reload").exit_code == 0
    eventually(lambda: ask(rig, "state")["model"] == "apple")
    assert not board.controller.pins
    board.cycle_arm_until(lambda: board.controller.pins)


@pytest.mark.slow
def test_a_reload_that_fails_leaves_the_loop_as_it_was(orchard, spraying_loop):
    rig, board = spraying_loop
    ask(rig, "disarm")
    rig.write_text(rig.read_text().replace("apple-paper", "pear"))
    assert "no model pear" in orchard("status", rig, "--reload").stderr
    board.cycle_arm_until(lambda: board.controller.pins)


@pytest.mark.slow
def test_a_loop_started_with_arm_reloads_into_targets_mode_only_for_a_set_up_step(orchard, spraying_loop):
    rig, _ = spraying_loop
    ask(rig, "disarm")
    rig.write_text(rig.read_text().replace('"all"', '"targets"'))
    assert "drives no valve" in orchard("status", rig, "--reload").stderr and ask(rig, "state")["mode"] == "all"
    ask(rig, "reload", 120, may_stop_spraying=True)
    eventually(lambda: "spraying off" in state_of(rig).get("fault_kinds", ()))


@pytest.mark.slow
def test_another_sensor_mode_than_the_models_is_named_before_arming(orchard, spraying_rig, labelled, tmp_path):
    rig = spraying_rig()
    text = (
        rig.read_text().replace('"row.avi"', '"picamera2"\nsensor_px = [2304, 1296]').replace("apple-paper", "m.onnx")
    )
    rig.write_text(text.replace("[link]", "colour_gains = [1.8, 1.6]\n[link]"))
    orchard("calibrate", "fit", labelled, "--features", "paper", "--rig", rig, "--out", tmp_path / "m.onnx")
    rig.write_text(text)
    camera, mismatch = match_model(read_rig(rig).cameras[0], edge.load(tmp_path / "m.onnx"))
    assert (camera.colour_gains, mismatch) == ([1.8, 1.6], None)
    rig.write_text(text.replace("2304, 1296", "4608, 2592"))
    assert "sensor_px = [2304, 1296], not [4608, 2592]" in orchard("run", rig, "--arm").stderr


def checks_of(done):
    return {check["name"]: (check["passed"], check["detail"]) for check in json.loads(done.stdout)["checks"]}


@pytest.mark.slow
def test_the_doctor_passes_a_sound_rig_and_names_each_remedy(orchard, spraying_rig, rendered, tmp_path):
    rig = spraying_rig()
    with Board(tmp_path / "port") as board:
        checks = checks_of(done := orchard("doctor", rig, "--json"))
    assert done.exit_code == 0 and not board.pins_seen and "top speed" in checks["frame rate"][1]
    assert all(checks[name][0] for name in ("model", "camera", "colour order", "port", "firmware", "disk"))

    write_video(tmp_path / "row.avi", [rendered[0][0][..., ::-1].copy()] * 3)
    rig.write_text(rig.read_text() + "[logs]\nfree_floor_mb = 1000000000\n")
    checks = checks_of(done := orchard("doctor", rig, "--json"))
    assert done.exit_code == 1 and {name for name, (passed, _) in checks.items() if passed is False} == {
        "colour order",
        "port",
        "disk",
    }


def test_the_doctor_survives_a_library_that_aborts_at_import(rig_file, tmp_path):
    (tmp_path / "onnxruntime.py").write_text("import os; os.abort()")
    done = subprocess.run(
        [ORCHARD, "doctor", rig_file, "--json"], env=os.environ | {"PYTHONPATH": str(tmp_path)}, capture_output=True
    )
    assert checks_of(done)["onnxruntime"] == (False, "it was ended by signal 6; install another release of onnxruntime")


TWO_CAMERAS = '[[camera]]\nname = "left"\nside = "left"\n[[camera]]\nname = "right"\nmodel = "apple-paper"\n'


@pytest.mark.slow
@pytest.mark.parametrize("dialect", ["binary", "jsonl"])
def test_every_result_of_two_cameras_arrives_and_says_whose_it_is(rig_file, cable, labelled, dialect):
    rig_file.write_text(TWO_CAMERAS)
    with started("link", "monitor", cable[1], "--json", "--frames", 10) as monitor:
        eventually(lambda: has_open(monitor, cable[1]))
        options = *["--source", labelled / "images"] * 2, "--port", cable[0], "--dialect", dialect
        subprocess.check_output([ORCHARD, "run", rig_file, *options], timeout=180)
        frames = [json.loads(line) for line in monitor.communicate(timeout=30)[0].splitlines()]
    assert [frame["frame"] for frame in frames] == list(range(10))
    assert sorted(frame["camera"] for frame in frames) == [0] * 5 + [1] * 5


@pytest.mark.slow
def test_a_camera_that_is_missing_is_named_while_the_other_works(orchard, rig_file, rendered, tmp_path):
    write_video(tmp_path / "row.avi", [rendered[0][0]] * 3000)
    rig_file.write_text(
        TWO_CAMERAS.replace("[[camera]]", '[[camera]]\nsource = "row.avi"', 1) + 'source = "/dev/video77"'
    )
    with started("run", rig_file):
        eventually(lambda: (state := state_of(rig_file)) and state["frames"] and state["faults"], 120)
        left, right = json.loads(orchard("status", rig_file, "--json").stdout)["cameras"]
    assert left["frames"] and not left["faults"] and right["faults"][0].startswith('camera "right"')
    checks = checks_of(orchard("doctor", rig_file, "--json"))
    assert (checks["left: camera"][0], checks["right: camera"][0]) == (True, False)
