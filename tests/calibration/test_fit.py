import json

import cv2
import numpy as np
import onnxruntime
import pytest
from click.testing import CliRunner

import edge
from benchmarks.drawn_strokes import strokes
from calibration.forest.selection import judge, select_features
from calibration.forest.threshold import HeldOutVotes
from calibration.labels.photos import TrainingPhoto
from calibration.tuning import recipe
from edge.cli import orchard as orchard_command
from tests.support.pictures import iou, write_labelled, write_turned


@pytest.fixture
def fit(orchard, tmp_path):
    return lambda folder, *options: orchard(
        "calibrate", "fit", folder, "--out", tmp_path / "m.onnx", "--json", *options
    )


@pytest.mark.parametrize("features", ["paper", pytest.param("select", marks=pytest.mark.slow)])
@pytest.mark.parametrize("classes", [(0, 1), (0, 3), (1, 3), (0, 1, 3)], ids=str)
def test_any_classes_keep_their_ids_here_and_in_plain_onnxruntime(fit, tmp_path, classes, features):
    colours = np.array([(200, 190, 180), (40, 40, 210), (0, 0, 0), (30, 70, 90)])
    mask = np.resize(classes, 8).repeat(50).astype(np.uint8)[None].repeat(300, 0)
    frame = (colours[mask] + np.random.default_rng(0).integers(0, 25, (300, 400, 3))).astype(np.uint8)
    folder = write_labelled(tmp_path / "set", [(frame, mask)] * 2)
    (folder / "class_names.txt").write_text("other\nfruit\nfoliage\ntrunk\n")
    assert fit(folder, "--features", features).exit_code == 0
    assert (edge.load(tmp_path / "m.onnx").segment(frame).labels == mask).mean() > 0.9
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    reference = json.loads(session.get_modelmeta().custom_metadata_map["orchard"])["reference"]["input"]
    labels, _ = session.run(None, {"features": np.float32(reference["values"]).reshape(reference["shape"])})
    assert set(labels) == set(classes)


@pytest.mark.parametrize("side", [(300, 400), (300, 300)])
def test_masks_line_up_with_photos_in_all_eight_orientations(orchard, rendered, tmp_path, side):
    frame, mask = (picture[: side[0], : side[1]] for picture in rendered[0])
    plain = write_labelled(tmp_path / "plain", [(frame, mask)] * 8)
    turned = write_labelled(tmp_path / "turned", [(frame, mask)] * 8)
    for number in range(8):
        write_turned(turned / "images" / f"{number}.png", frame, number + 1)
    scores = [json.loads(orchard("evaluate", folder, "--json").stdout) for folder in (plain, turned)]
    assert scores[0] == scores[1] and scores[0]["fruit_iou"] > 0.6


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda frame, mask: (frame, mask * 0), "only the class 'other'"),
        (lambda frame, mask: (frame, np.where(mask == 1, 1, 255).astype(np.uint8)), "only the class 'fruit'"),
        (lambda frame, mask: (frame, mask * 0 + 255), "only the class 'fruit'"),
        (lambda frame, mask: (frame, mask * 7), "0.png holds the value"),
        (lambda frame, mask: (frame, mask[:200]), "0.png is 400×200"),
        (lambda frame, mask: (frame // 12, mask), "0.png (dark)"),
        (lambda frame, mask: (cv2.convertScaleAbs(frame, alpha=4, beta=120), mask), "0.png (glaring)"),
    ],
)
def test_bad_photos_and_labels_are_named_and_the_old_model_is_kept(fit, rendered, tmp_path, spoil, words):
    (tmp_path / "m.onnx").write_bytes(b"the model in use")
    done = fit(write_labelled(tmp_path / "set", [spoil(*pair) for pair in rendered[:2]]))
    assert done.exit_code == 1 and words in done.stderr
    assert (tmp_path / "m.onnx").read_bytes() == b"the model in use"


def test_validation_is_by_photo(fit, tmp_path):
    """Each photo gives the colours another meaning. Pixels held out at random would score perfectly."""
    mask = np.zeros((300, 400), np.uint8)
    mask[:, :200] = 1
    frames = [np.uint8([(level, 40, 40), (level, 200, 200)])[::way][mask] for level, way in ((0, 1), (250, -1))]
    done = fit(write_labelled(tmp_path / "set", [(frame, mask) for frame in frames]), "--features", "paper")
    assert json.loads(done.stdout)["held_out_iou"] <= 0.55


@pytest.fixture(scope="module")
def from_strokes(rendered, tmp_path_factory):
    """The default model, fitted to a few strokes: its file, and the command's summary."""
    folder = tmp_path_factory.mktemp("strokes")
    random = np.random.default_rng(0)
    write_labelled(folder / "set", [(frame, strokes(mask, 0.02, random)) for frame, mask in rendered[:4]])
    arguments = ["calibrate", "fit", str(folder / "set"), "--out", str(folder / "m.onnx"), "--json"]
    done = CliRunner().invoke(orchard_command, [*arguments, "--against", "apple"], catch_exceptions=False)
    return folder / "m.onnx", json.loads(done.stdout)


@pytest.mark.parametrize(("class_id", "least_iou"), [(1, 0.5), (2, 0.85)], ids=["fruit", "foliage"])
def test_the_default_learns_from_strokes(from_strokes, rendered, class_id, least_iou):
    frame, truth = rendered[4]
    labels = edge.load(from_strokes[0]).segment(frame).labels
    assert iou(labels == class_id, truth == class_id) > least_iou


def test_the_verdict_names_the_classes_that_the_model_in_use_lacks(from_strokes):
    assert "than apple at fruit. It also finds foliage and trunk." in from_strokes[1]["verdict"]


def test_the_default_model_credits_its_backbone(from_strokes):
    assert "CC BY 4.0" in edge.load(from_strokes[0]).description.provenance["backbone"]


@pytest.mark.slow
def test_a_model_that_is_no_better_is_called_so_and_the_earlier_one_is_kept(fit, labelled, tmp_path, monkeypatch):
    monkeypatch.setattr(recipe, "STEPS_A_ROOT_PHOTO", 4)
    for part in ("images", "masks"):
        (labelled / part / "0.png").rename(labelled / part / "<b>.png")
    fit(labelled)
    first = (tmp_path / "m.onnx").read_bytes()
    summary = json.loads(fit(labelled, "--features", "paper", "--pca", "1", "--balanced-pixels", "20").stdout)
    assert not summary["better"]
    assert (tmp_path / "m.previous.onnx").read_bytes() == first
    page = (tmp_path / "m.report.html").read_text()
    assert "no better than the earlier m.onnx" in page
    assert "&lt;b&gt;.png" in page
    assert page.count("<img") == 15


def test_one_photo_gives_a_model_but_no_score(fit, rendered, tmp_path, monkeypatch):
    monkeypatch.setattr(recipe, "STEPS_A_ROOT_PHOTO", 1)
    summary = json.loads(fit(write_labelled(tmp_path / "set", rendered[:1])).stdout)
    assert summary["held_out_iou"] is None and "Label another" in summary["verdict"]


@pytest.mark.slow
def test_compare_gives_the_papers_ten_classifiers(fit, labelled):
    table = json.loads(fit(labelled, "--features", "paper", "--compare").stdout)["comparison"]
    assert len(table) == 10 and table["Random Forest"]["test_accuracy"] > 0.8


def test_selection_drops_the_weaker_twin_and_the_useless():
    random = np.random.default_rng(0)
    labels = random.integers(0, 2, 4000)
    strong, other, useless = (
        labels + random.normal(0, 0.2, 4000),
        labels + random.normal(0, 0.7, 4000),
        random.random(4000),
    )
    values = np.column_stack([useless, random.normal(0, 0.2, 4000) + strong, other, strong, np.ones(4000)])
    verdicts = judge(dict.fromkeys(["useless", "twin", "other", "strong", "flat"]), values, labels)
    assert {v.name: v.dropped_because for v in verdicts} == {
        "strong": None,
        "twin": "repeats strong",
        "other": None,
        "useless": "not significant",
        "flat": "not significant",
    }


def test_selection_finds_a_planted_texture_offset():
    grey = np.random.default_rng(0).integers(0, 256, (2, 300, 400, 1), np.uint8)
    grey[1] = np.tile(grey[1, :, :11], (1, 37, 1))[:, :400]  # fruit repeats itself 11 pixels along
    photos = [TrainingPhoto("", grey[c].repeat(3, 2), np.full((300, 400), c, np.uint8)) for c in (0, 1)]
    best = select_features(photos)[0]
    assert best.glcm.offset in ((0, 11), (0, -11)) and best.dropped_because is None


def test_the_threshold_allows_for_strokes_that_over_represent_fruit():
    random = np.random.default_rng(0)
    truth = (random.random((600, 600)) < 0.04).astype(np.uint8)
    votes = np.clip(random.normal(np.where(truth, 170, 70), 40), 0, 255).astype(np.uint8)[None]
    strokes = np.where(random.random(truth.shape) < np.where(truth, 0.5, 0.02), truth, 255).astype(np.uint8)
    whole, sparse = (HeldOutVotes([votes], [mask], [1]).best_threshold() for mask in (truth, strokes))
    assert whole > 0.58 and sparse == pytest.approx(whole, abs=0.03)
