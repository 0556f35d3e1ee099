"""`orchard run` and `orchard link` as processes, on real ptys, in real time."""

import json
import os
import select
import subprocess
import threading
import time
from contextlib import contextmanager
from datetime import datetime

import pynmea2
import pytest

from edge.rig.file import TEMPLATE
from tests.support.controllers import AvrController
from tests.support.pictures import write_video
from tests.support.wires import ORCHARD, Board, drain, eventually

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


@contextmanager
def started(*arguments):
    with subprocess.Popen([ORCHARD, *map(str, arguments)], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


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
def test_a_second_process_decodes_every_photos_fruit(cable, labelled, rendered, apple, dialect):
    with started("link", "monitor", cable[1], "--json", "--frames", 5) as monitor:
        eventually(lambda: cable[1] in {os.path.realpath(f"/proc/{monitor.pid}/fd/{fd}") for fd in range(9)})
        options = "--source", labelled / "images", "--port", cable[0], "--dialect", dialect, "--json"
        summary = json.loads(subprocess.check_output([ORCHARD, "run", TEMPLATE, *options], timeout=120))
        frames = [json.loads(line) for line in monitor.communicate(timeout=30)[0].splitlines()]
    assert (summary["frames"], summary["results_sent"], summary["targets_left_out"]) == (5, 5, 0)
    expected = [[list(fruit.box) for fruit in apple.segment(frame).fruit] for frame, _ in rendered]
    assert all(expected) and [[fruit["box"] for fruit in frame["fruit"]] for frame in frames] == expected


def test_a_broken_photo_is_named_and_the_run_goes_on(orchard, pty, labelled):
    (labelled / "images" / "2.png").write_bytes(b"")
    done = orchard("run", TEMPLATE, "--source", labelled / "images", "--port", pty[1], "--dialect", "jsonl")
    assert done.exit_code == 1 and "2.png" in done.stderr and len(drain(pty[0]).splitlines()) == 4


def test_killing_the_host_shuts_the_avr_binarys_valves_within_100_ms(spraying_rig, tmp_path):
    AvrController()  # built before the clock starts
    with Board(tmp_path / "port", AvrController) as board, started("run", spraying_rig(), "--arm") as host:
        board.cycle_arm_until(lambda: board.controller.pins == 3)
        host.kill()
        eventually(lambda: board.now_ms > board.heard_ms + 500)
        assert 0 < board.open_ms - board.heard_ms <= 100


def test_a_run_is_dry_unless_armed(spraying_rig, tmp_path):
    with Board(tmp_path / "port") as board, started("run", spraying_rig(), "--json") as host:
        board.cycle_arm_until(lambda: board.controller.shut == 4 and len(board.results) > 30)
        host.terminate()
        summary = json.loads(host.communicate(timeout=30)[0])
    assert not board.pins_seen and summary["sprayed_m"] == 0 < summary["planned_m"]


def test_a_recording_is_not_sprayed_by_in_the_field(orchard, spraying_rig):
    assert "not the row ahead" in orchard("run", spraying_rig('source = "robot"'), "--arm").stderr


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
