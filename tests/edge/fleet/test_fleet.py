"""Against a real sshd on loopback, with this checkout as each robot's orchard-edge."""

import hashlib
import json
import os
import shlex
import sys

import pytest

from calibration.rig.model_history import ModelHistory
from edge import OrchardError
from edge.fleet import receiving
from edge.rig.file import read_rig, rig_from
from edge.service.control_server import serving
from edge.simulator.drive import demo_rig
from firmware_bridge.stop import StopLatch
from tests.support.exports import patch_finder
from tests.support.needs import ROOT
from tests.support.sshd import running_sshd
from tests.support.wires import eventually

pytestmark = pytest.mark.slow
MODEL = ROOT / "models" / "apple-open.onnx"


@pytest.fixture(scope="module")
def ssh(tmp_path_factory):
    with running_sshd(tmp_path_factory.mktemp("ssh")) as running:
        yield running


@pytest.fixture
def rigs(tmp_path):
    files = {host: tmp_path / host / "the rig.toml" for host in ("one", "two")}
    for host, file in files.items():
        file.parent.mkdir()
        file.write_text(f'name = "sprayer {host}"\nmodel = "apple"\n')
    return files


@pytest.fixture
def fleet(orchard, ssh, rigs, tmp_path):
    """Each host's shell starts in its own folder."""
    program = shlex.join(["env", f"PYTHONPATH={ROOT}", "OMP_NUM_THREADS=1", sys.executable, "-m", "edge.cli"])
    command = f"cd {shlex.quote(str(tmp_path))}/$ROBOT && {program}"
    options = "--rig", "the rig.toml", "--command", command, "--ssh-config", ssh[0]
    return lambda *arguments: orchard("fleet", *arguments, *options)


def loop_state(armed, **more):
    state = {"mode": "canopy", "model": "/var/lib/orchard/models/field-2.onnx", "armed": armed, "faults": []}
    return lambda _: state | more


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_status_has_a_line_for_each_robot_whether_it_runs_is_stopped_or_is_dead(fleet, rigs):
    faults = ["the picture is dark; check the lens", "valves shut: standing still"]
    with serving(rigs["one"], {"state": loop_state(True, faults=faults)}, StopLatch()):
        done = fleet("status", "one", "dead", "two")
    _, one, two, dead = (" ".join(line.split()) for line in done.stdout.splitlines())
    assert (
        one.startswith("one sprayer one 0.") and "field-2.onnx armed" in one and one.endswith("GB the picture is dark")
    )
    assert "apple not running" in two and "FAILED" in dead and "dead: " in done.stderr and done.exit_code == 1


def test_an_armed_robot_is_named_and_untouched_while_the_other_takes_an_ultralytics_export(fleet, rigs, tmp_path):
    patch_finder(tmp_path / "My best (2).ONNX", ["apple", "person"])
    before = files_in(rigs["one"].parent)
    with serving(rigs["one"], {"state": loop_state(True)}, StopLatch()):
        done = fleet("push", tmp_path / "My best (2).ONNX", "one", "two")
    assert done.exit_code == 1 and "one: the rig and model change only while disarmed" in done.stderr
    assert files_in(rigs["one"].parent) == before
    [pushed] = rigs["two"].parent.glob("models/*.onnx")
    assert pushed.read_bytes() == (tmp_path / "My best (2).ONNX").read_bytes()
    assert read_rig(rigs["two"]).model == str(pushed)


def test_a_push_is_in_the_pages_history_and_a_repeated_undo_goes_back_once(fleet, rigs):
    fleet("push", MODEL, "one")
    assert ModelHistory(rigs["one"]).state(None)["previous"] == "apple"
    undone = [json.loads(fleet("undo", "one", "--json").stdout)["one"] for _ in range(2)]
    assert [(one["model"], one["changed"]) for one in undone] == [("apple", True), ("apple", False)]


def test_a_link_cut_amid_the_file_leaves_the_old_model_and_no_trace(fleet, ssh, rigs):
    before = files_in(rigs["one"].parent)
    ssh[1].cut_upload_after = MODEL.stat().st_size // 2
    assert fleet("push", MODEL, "one").exit_code == 1
    eventually(lambda: files_in(rigs["one"].parent) == before)


def test_a_model_that_the_running_loop_refuses_leaves_the_old_one(fleet, rigs):
    def refuse(_):
        raise OrchardError("it is too much for me; choose another")

    with serving(rigs["one"], {"state": loop_state(False), "reload": refuse}, StopLatch()):
        done = fleet("push", MODEL, "one")
    assert "too much for me" in done.stderr and not list(rigs["one"].parent.glob("models/*.onnx"))
    assert read_rig(rigs["one"]).model == "apple" and not ModelHistory(rigs["one"]).state(None)["can_go_back"]


def test_what_is_no_model_is_refused_before_any_robot_is_asked(fleet, tmp_path):
    (tmp_path / "notes.onnx").write_text("hello")
    done = fleet("push", tmp_path / "notes.onnx", "dead")
    assert done.exit_code == 1 and "notes.onnx" in done.stderr and "dead" not in done.output


def test_a_file_that_arrives_damaged_never_gets_its_name(tmp_path):
    (tmp_path / "sent").write_bytes(b"moxel")
    source, sha256 = os.open(tmp_path / "sent", os.O_RDONLY), hashlib.sha256(b"model").hexdigest()
    with receiving.only_push(tmp_path / "models") as incoming, pytest.raises(OrchardError, match="damaged"):
        receiving.receive_file(source, 5, sha256, incoming, tmp_path / "models" / "m.onnx")
    os.close(source)
    assert not files_in(tmp_path / "models")


def test_a_model_that_cannot_find_what_the_robot_sprays_is_refused():
    with pytest.raises(OrchardError, match="finds foliage"):
        receiving.try_model(demo_rig("canopy"), [0], "apple")


def test_losing_the_class_that_keeps_people_dry_is_warned_of(tmp_path):
    patch_finder(tmp_path / "old.onnx", ["apple", "person"])
    assert "people" in receiving.try_model(rig_from({"model": str(tmp_path / "old.onnx")}, ""), [0], "apple")
