"""The page's requests, for a rig with two cameras."""

import cv2
import pytest

import edge
from calibration.page.camera_photos import camera_of_photos
from edge.rig.file import read_rig
from edge.rig.settings import Camera, Rig
from edge.service.control_server import serving
from firmware_bridge.stop import StopLatch
from tests.support.page import page_client

SIZES = (400, 300), (400, 224)


@pytest.fixture
def client(two_sided, tmp_path, rendered):
    """The right camera's picture is the wider."""
    sources = {number: str(tmp_path / f"{number}.png") for number in range(2)}
    for path, size in zip(sources.values(), SIZES, strict=True):
        cv2.imwrite(path, cv2.resize(rendered[0][0], size))
    with page_client(two_sided, tmp_path / "labelled", sources) as client:
        yield client


def models_of(rig_file):
    rig = read_rig(rig_file)
    return [rig.model_of(camera) for camera in range(len(rig.cameras))]


def test_the_settings_are_the_chosen_cameras(client):
    shown = client.get("/api/rig?camera=right").json
    assert shown["camera"]["name"] == "right"
    assert [nozzle["output"] for nozzle in shown["nozzles"]] == [3]


@pytest.mark.parametrize("query", ["", "?camera=gone"])
def test_a_change_never_falls_to_the_first_camera(client, query):
    assert 'name one of "left", "right"' in client.post(f"/api/machine{query}", json={"height_m": 1.0}).json["error"]


def test_the_ruler_goes_by_the_real_picture(client):
    rulers = [client.get(f"/api/live?step=bands&camera={name}").json["ruler"] for name in ("left", "right")]
    assert [ruler[-1][0] for ruler in rulers] == [1.94, 1.75]


def test_bands_are_checked_against_the_real_picture_though_none_has_been_shown(client):
    answer = client.post("/api/bands?camera=right", json={"bands_m": [[1.5, 1.93]]}).json
    assert "sees only 0.64 to 1.76 m" in answer["error"]


def test_a_tick_is_for_one_camera(client):
    client.post("/api/scale?camera=right", json={"distance_m": 1.6})
    assert [client.get(f"/api/rig?camera={name}").json["done"] for name in ("left", "right")] == [[], ["scale"]]


def test_passes_that_come_again_for_every_camera_correct_only_the_others(client, two_sided):
    edges = {"before_m": 0.03, "after_m": 0.07}
    passes = {"slow": {"speed_m_s": 1} | edges, "fast": {"speed_m_s": 2} | edges}
    for every_camera in (False, True, True):
        client.post("/api/timing?camera=right", json=passes | {"every_camera": every_camera})
    assert [nozzle.offset_m for nozzle in read_rig(two_sided).nozzle] == [1.18, 1.18, 1.48]


def test_a_photo_comes_from_the_chosen_camera(client, tmp_path):
    assert client.post("/api/take?camera=right").json == {"photo": "001 camera right"}
    assert cv2.imread(str(tmp_path / "labelled/images/001 camera right.jpg")).shape[1::-1] == SIZES[1]


def test_a_new_camera_may_have_only_a_source_that_is_offered(client):
    fields = {"name": "top", "side": "left", "source": "gst:videotestsrc"}
    assert "not on this machine" in client.post("/api/camera-add", json=fields).json["error"]


def test_a_removal_that_moves_outputs_asks_for_rewiring(client):
    assert client.post("/api/camera-remove?camera=left", json={}).json["needs_rewiring"]


def test_a_camera_keeps_its_picture_when_an_earlier_one_is_removed(client):
    client.post("/api/camera-remove?camera=left", json={"rewired": True})
    assert client.get("/api/live?step=bands").json["ruler"][-1][0] == 1.75


def test_a_model_can_be_for_one_camera(client, two_sided):
    client.post("/api/use?camera=right", json={"model": "apple"})
    assert models_of(two_sided) == ["sai-lda", "apple"]


def test_the_rigs_own_model_can_replace_a_cameras(client, two_sided):
    client.post("/api/use?camera=right", json={"model": "apple"})
    assert client.post("/api/use", json={"model": "sai-lda"}).status_code == 200
    assert models_of(two_sided) == ["sai-lda", "sai-lda"]


@pytest.mark.parametrize(
    ("query", "models"), [("", ["sai-lda", "apple"]), ("?camera=right", ["apple-open", "apple"])], ids=["all", "one"]
)
def test_going_back_restores_a_cameras_own_model(client, two_sided, query, models):
    client.post("/api/use?camera=right", json={"model": "apple"})
    client.post("/api/use", json={"model": "apple-open"})
    client.post(f"/api/go-back{query}")
    assert models_of(two_sided) == models


def test_a_model_that_the_loop_does_not_take_up_is_refused(client, two_sided):
    loop = {"state": lambda _: {"armed": False}, "reload": lambda _: {"models": ["sai-lda", "sai-lda"]}}
    with serving(two_sided, loop, StopLatch()):
        assert "--model" in client.post("/api/use?camera=right", json={"model": "apple"}).json["error"]
    assert models_of(two_sided) == ["sai-lda", "sai-lda"]


@pytest.mark.parametrize(
    ("names", "camera"),
    [
        (["upload"], None),
        (["camera"], 0),
        (["camera low", "upload"], 1),
        (["camera top low"], 2),
        (["camera low", "camera top low"], 1),
        (["camera left", "camera low"], None),
    ],
)
def test_a_fit_keeps_camera_settings_only_if_its_photos_share_them(names, camera):
    rig = Rig(camera=[Camera(name="left", white_balance_k=5000), Camera(name="low"), Camera(name="Top. Low")])
    assert camera_of_photos(rig, [f"00{number} {name}" for number, name in enumerate(names)]) == camera


def test_only_doubt_and_knocks_are_alarms(client, two_sided):
    state = {
        "mode": "targets",
        "faults": ["paused", "left is knocked", "right sees more"],
        "fault_kinds": ["shut", "knocked", "doubtful"],
        "cameras": [{"name": "left", "faults": ["left is knocked"]}, {"name": "right", "faults": ["right sees more"]}],
    }
    with serving(two_sided, {"state": lambda _: state}, StopLatch()):
        assert [alarm["id"] for alarm in client.get("/api/watch").json["alarms"]] == ["knocked left", "doubtful right"]


def test_a_fit_asks_which_camera(orchard, two_sided, tmp_path):
    done = orchard("calibrate", "fit", tmp_path, "--out", tmp_path / "m.onnx", "--rig", two_sided)
    assert "with --camera" in done.stderr


@pytest.mark.slow
def test_a_fit_keeps_the_chosen_cameras_settings(orchard, two_sided, labelled, tmp_path):
    two_sided.write_text(two_sided.read_text().replace('video91"', 'video91"\nwhite_balance_k = 4300'))
    options = "--rig", two_sided, "--camera", "right", "--features", "paper", "--balanced-pixels", 200
    orchard("calibrate", "fit", labelled, "--out", tmp_path / "m.onnx", "--against", "apple", *options)
    assert edge.load(tmp_path / "m.onnx").provenance["camera"]["white_balance_k"] == 4300
