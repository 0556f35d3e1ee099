"""What release 0.1.0 stored must open whole. It made these files from drawn pictures; never make them again.

page/ is what its field page left after four uploads, strokes, one guess, a removal, a fit and a change of model.
models/ has a forest of the paper's recipe and a leaf model, and the labels that the release gave for photo 003.
"""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

import edge
from calibration.labels.folder import LabelledFolder
from edge.vision.leaf.identifier import LeafIdentifier
from tests.support.page import page_client, stroke, upload

HERE = Path(__file__).parent
UNPAINTED = HERE / "page/labelled/images/003 unpainted.jpg"


@pytest.fixture
def page(tmp_path):
    return shutil.copytree(HERE / "page", tmp_path / "page")


@pytest.fixture
def client(page):
    with page_client(page / "rig.toml", page / "labelled") as client:
        yield client


def test_every_stroke_keeps_its_class():
    photos = LabelledFolder(HERE / "page/labelled")
    pixels = {photo.name: np.bincount(photo.mask.ravel())[:4].tolist() for photo in photos}
    assert pixels == {"001 row 1.jpg": [20, 17, 20, 18], "002 Row (2).jpg": [282, 20, 293, 19]}


def test_a_guess_keeps_its_credit():
    assert LabelledFolder(HERE / "page/labelled").origin == "strokes, partly model-labelled by sai-lda"


def test_the_page_lists_every_photo(client):
    listed = [(photo["name"], photo["painted"]) for photo in client.get("/api/photos").json["photos"]]
    assert listed == [("001 row 1", True), ("002 Row (2)", True), ("003 unpainted", False)]


def test_the_page_learns_from_the_old_strokes(client):
    assert client.get("/api/layers", query_string={"photo": "003 unpainted"}).json["overlay"]


def test_a_new_stroke_keeps_the_old_ones(client, page):
    path = str(page / "labelled/masks/001 row 1.png")
    before = cv2.imread(path, cv2.IMREAD_UNCHANGED)
    client.post("/api/stroke", json={"photo": "001 row 1", "brush": 1, "radius": 0.005, "points": [[0.5, 0.5]]})
    changed = cv2.imread(path, cv2.IMREAD_UNCHANGED) != before
    assert changed.any() and (before[changed] == 255).all()


def test_undoing_a_new_stroke_keeps_the_old_ones_and_their_credit(client, page):
    client.post("/api/stroke", json=stroke("002 row (2)", radius=0.5, id="new"))
    client.post("/api/undo", json={"photo": "002 row (2)", "edit": "new"})
    now, then = LabelledFolder(page / "labelled"), LabelledFolder(HERE / "page/labelled")
    assert all((one.mask == other.mask).all() for one, other in zip(now, then, strict=True))
    assert now.origin == then.origin


def test_the_removed_photos_number_is_not_used_again(client):
    assert upload(client, cv2.imread(str(UNPAINTED))[::-1], "new.png") == {"photo": "005 new"}


def test_the_page_shows_the_whole_model_history(client):
    stored = json.loads((HERE / "page/models/history.json").read_text())
    shown = client.get("/api/models").json
    assert (shown["in_use"], shown["previous"]) == ("models/field-1.onnx", "apple-open")
    assert stored["newest"].items() <= shown["newest"].items()


def test_the_page_can_go_back_to_the_previous_model(client):
    client.post("/api/go-back")
    shown = client.get("/api/models").json
    assert (shown["in_use"], shown["previous"]) == ("apple-open", "models/field-1.onnx")


@pytest.mark.parametrize(
    ("model", "labels"),
    [("page/models/field-1.onnx", "models/context-labels.png"), ("models/paper.onnx", "models/paper-labels.png")],
)
def test_a_calibrated_model_labels_as_it_did(model, labels):
    then = cv2.imread(str(HERE / labels), cv2.IMREAD_UNCHANGED)
    now = edge.load(HERE / model).segment(cv2.imread(str(UNPAINTED))).labels
    assert (now == then).mean() > 0.998  # processors round differently; the rarest class has 0.5% of the pixels


def test_a_leaf_model_names_a_leaf_as_it_did():
    photo = cv2.imread(str(HERE / "models/lobed-leaf.jpg"))
    answer = LeafIdentifier.from_path(HERE / "models/leaves.onnx").identify(photo)
    assert (answer.species, answer.unfamiliar) == ("lobé", False)
