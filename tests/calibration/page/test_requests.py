"""Refusals, repeats, and requests that involve the loop."""

import threading

import cv2
import pytest

from calibration.page import watch
from calibration.page.access import page_token
from calibration.page.app import THREADS
from edge.rig.file import read_rig
from edge.service.control_server import serving
from firmware_bridge.stop import StopLatch
from tests.support.page import page_client, stroke
from tests.support.wires import eventually


@pytest.mark.parametrize(
    ("path", "fields", "words"),
    [
        ("stroke", stroke("../../rig"), "photo is gone"),
        ("stroke", stroke("x", brush=9), "brush"),
        ("stroke", stroke("x", points=[[0.123456789, 0.5]] * 20_000), "too large"),
        ("machine", {"source": "gst:videotestsrc"}, "not on this machine"),
        ("machine", {"port": "rig.toml"}, "not on this machine"),
        ("machine", {"rotation_deg": 45}, "rotation_deg"),
        ("use", {"model": "../other.onnx"}, "not on this machine"),
        ("mode", {"mode": "all"}, "first do step 6"),
        ("fit", {}, "paint some strokes"),
        ("encoder", {"driven_m": 20}, "tap Start"),
        ("bands", {"bands_m": [[0.5, 1]] * 17, "offset_m": 1}, "at most 16"),
        ("stop", {}, "no loop is running"),
    ],
)
def test_a_bad_request_is_refused_in_words(client, photo, rig_file, path, fields, words):
    before = rig_file.read_bytes()
    assert words in client.post(f"/api/{path}", json=fields).json["error"] and rig_file.read_bytes() == before


def test_a_photo_is_taken_once_though_its_request_comes_again_after_a_restart(rig_file, rendered, tmp_path):
    cv2.imwrite(str(tmp_path / "row.png"), rendered[0][0])
    for _ in range(2):
        with page_client(rig_file, tmp_path / "labelled", {0: str(tmp_path / "row.png")}) as client:
            assert client.post("/api/take", headers={"X-Change": "phone.1"}).json == {"photo": "001 camera"}


def test_going_back_is_not_undone_by_its_own_repeat(client, rig_file):
    client.post("/api/use", json={"model": "sai-lda"})
    for _ in range(2):
        client.post("/api/go-back", headers={"X-Change": "phone.1"})
    assert read_rig(rig_file).model == "orchard"


def test_a_request_that_was_refused_is_not_carried_out_when_it_comes_again(client, rig_file):
    request = {"json": {"height_m": 1.5}, "headers": {"X-Change": "phone.1"}}
    with serving(rig_file, {"state": lambda _: {"armed": True}}, StopLatch()):
        client.post("/api/machine", **request)
    assert "only while disarmed" in client.post("/api/machine", **request).json["error"]


def test_a_tick_goes_when_the_rig_file_no_longer_holds_what_was_saved(client, rig_file):
    client.post("/api/machine", json={"height_m": 1.5})
    assert client.get("/api/rig").json["done"] == ["machine"]
    rig_file.write_bytes(rig_file.with_name("rig.previous.toml").read_bytes())
    assert client.get("/api/rig").json["done"] == []


def test_a_failed_fit_is_named(painted, client):
    client.post("/api/fit")
    assert "two classes" in eventually(lambda: client.get("/api/models").json["problem"], 120)


def test_a_cameras_password_stays_on_the_robot(client, rig_file):
    rig_file.write_text('[camera]\nsource = "rtsp://me:hush@127.0.0.1/x"')
    assert "hush" not in client.get("/api/rig").text


def test_a_change_that_the_loop_refuses_is_taken_back(client, rig_file):
    before = rig_file.read_bytes()
    with serving(
        rig_file, {"state": lambda _: {"armed": False}, "reload": lambda _: {"error": "no such camera"}}, StopLatch()
    ):
        assert client.post("/api/machine", json={"height_m": 1.5}).json == {"error": "no such camera"}
    assert rig_file.read_bytes() == before and not rig_file.with_name("rig.previous.toml").exists()
    assert client.post("/api/machine", json={"height_m": 1.5}).json and read_rig(rig_file).cameras[0].height_m == 1.5


def test_viewers_share_one_look_at_the_loop(client, rig_file, monkeypatch):
    monkeypatch.setattr(watch, "_PERIOD_S", 60)
    asked = []
    state = {"armed": True, "mode": "targets", "cameras": [], "faults": [], "fault_kinds": []}
    with serving(rig_file, {"state": lambda _: asked.append(1) or state}, StopLatch()):
        assert all(client.get("/api/watch").json["armed"] for _ in range(20)) and len(asked) == 1


def test_stop_gets_through_when_all_else_is_stuck(client, rig_file):
    app, token = client.application, page_token(rig_file)
    stuck, release = [], threading.Event()
    app.add_url_rule("/slow", "slow", lambda: stuck.append(1) or {"done": release.wait(60)})

    def call(method, path):
        return app.test_client().open(path, method=method, headers={"X-Token": token})

    threads = [threading.Thread(target=call, args=("GET", "/slow")) for _ in range(THREADS)]
    with serving(rig_file, {}, StopLatch()):
        for thread in threads:
            thread.start()
        eventually(lambda: len(stuck) == sum(thread.is_alive() for thread in threads) > THREADS / 2)
        assert len(stuck) < THREADS and call("GET", "/api/rig").status_code == 503
        assert call("POST", "/api/stop").json["armed"] is False
    release.set()
