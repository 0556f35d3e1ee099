"""What a fit says of its model, and how it compares it with the one in use."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from calibration.fitting.fit import Trained, calibrate
from calibration.fitting.photos import missing_labels
from calibration.fitting.rival import Rival
from calibration.fitting.validation import Found
from calibration.fitting.verdict import judge
from calibration.labels.photos import TrainingPhoto
from calibration.tuning import recipe
from edge.vision.catalog import BUNDLED_FOLDER
from edge.vision.classes import BUILT_IN
from tests.support.pictures import write_labelled

RELEASED_MODEL = Path(__file__).parents[1] / "released" / "page" / "models" / "field-1.onnx"


@pytest.fixture(scope="module")
def photos(rendered):
    return [TrainingPhoto("", frame, (mask == 1).astype(np.uint8)) for frame, mask in rendered]


class SetTrials:
    """A recipe whose model is always `apple`, and whose trials find a set share of the fruit in some photos."""

    software = ()

    def __init__(self, photos, tested, share):
        self.held_out = {}
        for index in tested:
            labels = photos[index].mask.copy()
            fruit = np.flatnonzero(labels)
            labels.flat[fruit[round(share * len(fruit)) :]] = 0
            self.held_out[index] = Found(labels, np.zeros((0, 5)))

    def train(self, test_photos):
        content = (BUNDLED_FOLDER / "apple.onnx").read_bytes()
        return Trained(self.held_out, 0.5, lambda **described: content)


def verdict_on(photos, earlier_file, tested, share):
    new = calibrate(SetTrials(photos, tested, share), photos, {})
    return judge(new, Rival("the first", earlier_file, photos, BUILT_IN))


@pytest.fixture
def first(photos, tmp_path):
    """It learnt three photos, and its trial found 0.3 of the fruit in photo 0. As `apple`, it finds far more."""
    (tmp_path / "first.onnx").write_bytes(calibrate(SetTrials(photos, [0], 0.3), photos[:3], {}).content)
    return tmp_path / "first.onnx"


def test_on_a_photo_that_it_learnt_the_earlier_model_is_scored_by_its_trial(photos, first):
    verdict = verdict_on(photos, first, tested=[0, 1], share=0.4)
    assert verdict.better
    assert (verdict.comparison.compared_photos, verdict.comparison.in_use_iou) == (1, pytest.approx(0.3, abs=0.01))


def test_on_a_new_photo_the_earlier_model_is_run(photos, first):
    assert verdict_on(photos, first, tested=[4], share=0.4).better is False


def test_without_a_fair_photo_there_is_no_comparison(photos, first):
    verdict = verdict_on(photos, first, tested=[1, 2], share=0.9)
    assert (verdict.better, verdict.comparison) == (None, None) and "Label a new one" in verdict.words


def test_a_learnt_photo_is_known_again_after_it_was_saved_as_a_jpeg(photos, first):
    saved = [TrainingPhoto("", cv2.imdecode(cv2.imencode(".jpg", one.frame)[1], 1), one.mask) for one in photos]
    assert Rival("", first, saved[::-1], BUILT_IN).fair_photos == [0, 1, 4]


def test_a_released_model_lists_no_photos_and_so_cannot_win_on_them(photos):
    verdict = verdict_on(photos, RELEASED_MODEL, tested=[0], share=0.01)
    assert (verdict.better, verdict.comparison) == (None, None) and "cannot be compared fairly" in verdict.words


def painted(*pixel_counts):
    """So many pixels of each class id, and the rest unlabelled."""
    mask = np.full(300 * 400, 255, np.uint8)
    mask[: sum(pixel_counts)] = np.repeat(range(len(pixel_counts)), pixel_counts)
    return TrainingPhoto("", np.zeros((300, 400, 3), np.uint8), mask.reshape(300, 400))


@pytest.mark.parametrize(
    ("photos", "new_classes", "words"),
    [
        ([painted(900, 0, 900)] * 2, [], "No fruit is labelled"),
        ([painted(900, 40)] * 2, [], "Too little is labelled as fruit"),
        ([painted(0, 900, 900)] * 2, [], "Nothing is labelled as other"),
        ([painted(900, 2000), painted(900)], [], "Only one photo has fruit"),
        ([painted(900, 900)] * 2, ["dog=avoid"], "Nothing is labelled as dog"),
    ],
)
def test_what_is_missing_is_named(photos, new_classes, words):
    [sentence] = missing_labels(photos, BUILT_IN.extended(new_classes))
    assert words in sentence


@pytest.mark.slow
def test_without_fruit_a_model_is_not_called_better(orchard, rendered, tmp_path, monkeypatch):
    monkeypatch.setattr(recipe, "STEPS_A_ROOT_PHOTO", 1)
    folder = write_labelled(tmp_path / "set", [(frame, (mask == 2) * np.uint8(2)) for frame, mask in rendered[:2]])
    summary = json.loads(orchard("calibrate", "fit", folder, "--out", tmp_path / "m.onnx", "--json").stdout)
    assert summary["better"] is None and summary["verdict"].startswith("No fruit is labelled")
