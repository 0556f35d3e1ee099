import json
import subprocess
import sys

import numpy as np
import pytest

from calibration.labels.folder import LabelledFolder
from calibration.scores import Scorecard
from edge import OrchardError
from tests.support.needs import real_photos
from tests.support.pictures import write_labelled


def test_pixel_figures_by_hand():
    card = Scorecard()
    card.add_mask(np.uint8([[0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 255]]), np.uint8([[0, 0, 3, 1, 1, 1, 0, 2, 2, 2, 1]]))
    figures = card.figures()
    wanted = {
        "fruit_iou": 2 / 5,
        "af": 1 / 4,
        "fpr": 1 / 6,
        "fnr": 2 / 4,
        "ia": 7 / 10,
        "fa": 2 / 3,
        "la": 2 / 3,
        "pixel_recall": 3 / 4,
    }
    assert {name: figures[name] for name in wanted} == pytest.approx(wanted, abs=1e-3)


def test_boxes_match_once_and_small_ones_do_not_count():
    card = Scorecard()
    truth = np.array([[0, 0, 20, 20], [50, 50, 70, 70], [90, 90, 92, 92]])
    card.add_boxes(truth, np.array([[1, 1, 21, 21], [2, 0, 20, 20], [30, 30, 50, 50], [80, 0, 82, 2]]), long_side=100)
    assert card.figures() == {"precision": 0.333, "recall": 0.5, "f1": 0.4}


def test_a_small_box_that_is_found_is_no_hit():
    card = Scorecard()
    small, large = [90, 90, 93, 93], [0, 0, 20, 20]
    card.add_boxes(np.array([small, large]), np.array([small]), long_side=100)
    assert card.figures()["recall"] == 0


def test_canopy_found_counts_foliage_that_is_called_any_part_of_a_plant():
    card = Scorecard()
    card.add_mask(np.uint8([[2, 2, 2, 2, 0, 1]]), np.uint8([[0, 1, 2, 3, 2, 0]]))
    assert card.figures()["canopy_found"] == 3 / 4


def test_boxes_saved_by_a_spreadsheet_read_the_same(labelled):
    (labelled / "boxes.csv").write_bytes(b"\xef\xbb\xbfImage, X0, Y0, X1, Y1\r\n0.PNG, 1, 2, 3, 4\r\n,,,,\r\n")
    assert [photo.boxes.tolist() for photo in LabelledFolder(labelled)] == [[[1, 2, 3, 4]], [], [], [], []]
    (labelled / "boxes.csv").write_text("image,x0,y0,x1,y1\n0.png,9,9,3,3\n")
    with pytest.raises(OrchardError, match="line 2"):
        LabelledFolder(labelled)
    for text in ("", "image,x,y,width,height\n"):
        (labelled / "boxes.csv").write_text(text)
        with pytest.raises(OrchardError, match="needs the header"):
            LabelledFolder(labelled)


def test_black_and_white_masks_mean_fruit_unless_another_mask_has_class_ids(rendered, tmp_path):
    frame, truth = rendered[0]
    white = np.uint8(truth == 1) * 255
    [photo] = LabelledFolder(write_labelled(tmp_path / "plain", [(frame, white)]))
    strokes, _ = LabelledFolder(write_labelled(tmp_path / "mixed", [(frame, white), (frame, truth)]))
    assert (photo.mask == (truth == 1)).all() and (strokes.mask == white).all()


def test_evaluate_names_a_broken_photo_and_scores_the_rest_with_baselines(orchard, labelled):
    (labelled / "images" / "1.png").write_bytes(b"")
    done = orchard("evaluate", labelled, "--baselines", "--json")
    figures = json.loads(done.stdout)
    assert (done.exit_code, figures["photos"], len(figures["baselines"])) == (1, 4, 3) and "1.png" in done.stderr
    assert all(0 < baseline["fruit_iou"] < figures["fruit_iou"] for baseline in figures["baselines"].values())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("photos", "model", "telling_figure"),
    [("apples-fuji", "apple", "f1"), ("vineyard", "tree", "canopy_found")],
)
def test_evaluate_agrees_with_the_data_sets_own_scorer(orchard, tmp_path, photos, model, telling_figure):
    folder = real_photos(photos) / "test"
    orchard("segment", folder / "images", "--model", model, "--out", tmp_path, "--no-overlays")
    reference = json.loads(subprocess.check_output([sys.executable, folder.parents[2] / "score.py", folder, tmp_path]))
    ours = json.loads(orchard("evaluate", folder, "--model", model, "--json").stdout)
    assert reference[telling_figure] > 0
    assert {name: ours[name] for name in reference} == reference
