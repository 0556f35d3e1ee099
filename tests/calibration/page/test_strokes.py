"""Strokes, guesses and undo, as requests."""

import base64

import cv2
import numpy as np
import pytest

from calibration.labels.folder import LabelledFolder
from calibration.page import stroke_history
from tests.support.page import page_client, stroke
from tests.support.pictures import write_labelled


@pytest.fixture
def mask_file(photo, tmp_path):
    return tmp_path / "labelled" / "masks" / f"{photo}.png"


def classes_in(mask_file):
    return set(np.unique(cv2.imread(str(mask_file), cv2.IMREAD_UNCHANGED))) - {255} if mask_file.exists() else set()


def paint(client, photo, **brush_by_id):
    """Each covers the one before."""
    for stroke_id, brush in brush_by_id.items():
        assert client.post("/api/stroke", json=stroke(photo, brush, id=stroke_id)).status_code == 200


def undo(client, photo, stroke_id):
    return client.post("/api/undo", json={"photo": photo, "edit": stroke_id})


def test_a_stroke_that_is_sent_again_does_not_cover_later_ones(client, photo, mask_file):
    paint(client, photo, first=1, second=2)
    paint(client, photo, first=1)
    assert classes_in(mask_file) == {2}


def test_undo_keeps_a_later_stroke_in_the_same_place(client, photo, mask_file):
    paint(client, photo, mine=1, theirs=2)
    undo(client, photo, "mine")
    assert classes_in(mask_file) == {2}


def test_undo_of_a_stroke_that_changed_nothing_keeps_the_one_before(client, photo, mask_file):
    paint(client, photo, first=1, same=1)
    undo(client, photo, "same")
    assert classes_in(mask_file) == {1}


def test_undo_works_after_a_restart(client, photo, mask_file, rig_file, tmp_path):
    paint(client, photo, first=1, second=2)
    with page_client(rig_file, tmp_path / "labelled") as restarted:
        undo(restarted, photo, "second")
    assert classes_in(mask_file) == {1}


def test_the_oldest_strokes_stay_when_they_can_no_longer_be_undone(client, photo, mask_file, monkeypatch):
    monkeypatch.setattr(stroke_history, "_UNDO_STEPS", 1)
    monkeypatch.setattr(stroke_history, "_SETTLED_AT_ONCE", 1)
    paint(client, photo, oldest=1, second=2, third=3)
    for stroke_id in ("third", "second"):
        undo(client, photo, stroke_id)
    assert "too old" in undo(client, photo, "oldest").json["error"]
    assert classes_in(mask_file) == {1}


def test_undo_keeps_what_another_tool_has_painted(client, photo, mask_file):
    paint(client, photo, first=1)
    cv2.imwrite(str(mask_file), np.pad(np.full((200, 300), 3, np.uint8), 50))
    paint(client, photo, second=2)
    undo(client, photo, "second")
    assert classes_in(mask_file) == {0, 3}


def test_a_phone_is_told_to_keep_its_stroke_while_the_folders_disk_is_missing(client, photo, tmp_path):
    (tmp_path / "labelled").rename(tmp_path / "unplugged")
    assert [client.post("/api/stroke", json=stroke(photo)).status_code for _ in range(2)] == [500, 500]


def test_strokes_of_one_class_are_not_read_as_black_and_white(painted, tmp_path):
    [photo] = LabelledFolder(tmp_path / "labelled")
    assert np.unique(photo.mask).tolist() == [0, 255]


def test_a_model_is_credited_once_it_has_guessed(painted, client, tmp_path):
    assert LabelledFolder(tmp_path / "labelled").origin == "masks"
    client.post("/api/guess", json={"photo": painted, "model": "orchard"})
    assert "model-labelled by orchard" in LabelledFolder(tmp_path / "labelled").origin


def test_a_guess_shows_fruit_in_the_overlay(painted, client):
    client.post("/api/guess", json={"photo": painted, "model": "orchard"})
    answer = client.get("/api/layers", query_string={"photo": painted}).json
    content = base64.b64decode(answer["overlay"].partition(",")[2])
    overlay = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    assert (overlay[..., :3] == (255, 0, 255)).all(axis=2).any()


def test_painting_among_black_and_white_masks_keeps_their_meaning(client, rendered, tmp_path):
    folder = write_labelled(tmp_path / "labelled", [(frame, np.uint8(mask == 1) * 255) for frame, mask in rendered[:2]])
    client.get("/api/photos")
    client.post("/api/stroke", json=stroke("0", brush=2))
    assert [np.unique(photo.mask).tolist() for photo in LabelledFolder(folder)] == [[0, 1, 2], [0, 1]]
