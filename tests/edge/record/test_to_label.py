"""From a doubtful drive to a folder that the page and `fit` take."""

import cv2
import numpy as np
import pytest

import edge
from calibration.labels.masks import mask_source
from calibration.page.painted_folder import PaintedFolder
from edge.simulator.conditions import Conditions, wavering
from edge.simulator.drive import demo_rig, drive
from edge.vision.classes import BUILT_IN, FOLIAGE, OTHER, UNLABELLED
from edge.vision.model import Model

pytestmark = pytest.mark.slow


class BlindToLeaves(Model):
    """It has a class of its own, too."""

    classes = (1, FOLIAGE, 4)
    class_table = BUILT_IN.extended(["canker=other"])

    def __init__(self, sighted):
        self._sighted = sighted

    def label(self, frame):
        labels, find_fruit = self._sighted.label(frame)
        labels = np.where(labels == FOLIAGE, OTHER, labels).astype(np.uint8)
        labels[:10, :10] = 4
        return labels, find_fruit


@pytest.fixture(scope="module")
def logs(tmp_path_factory, canopy_model, scene):
    folder, rig = tmp_path_factory.mktemp("logs"), demo_rig("canopy")
    rig = rig.with_camera(0, rig.cameras[0].model_copy(update={"width_px": 640, "height_px": 480}))
    drive(rig, BlindToLeaves(canopy_model), scene, Conditions(wavering(3), longest_s=1.8), logs=folder)
    return folder


@pytest.fixture
def folder(orchard, logs, tmp_path):
    orchard("logs", "export", logs, "--out", tmp_path)
    return tmp_path / "to-label"


def test_the_frames_are_kept_at_full_size(folder):
    shapes = {path.name.split("-")[0]: cv2.imread(str(path)).shape for path in folder.glob("images/*")}
    assert shapes == {"doubtful": (480, 640, 3), "unsure": (480, 640, 3)}


def test_the_doubtful_canopy_is_unlabelled_and_the_rest_is_marked_as_the_models(folder):
    [path] = folder.glob("masks/doubtful*")
    mask = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
    assert OTHER not in mask[200:280] and UNLABELLED in mask[200:280] and "model-labelled" in mask_source(path)


def test_an_own_class_keeps_its_name(folder):
    assert (folder / "class_names.txt").read_text().split()[4] == "canker"
    assert "4,canker,other" in (folder.parent / "classes.csv").read_text()


def test_the_page_takes_the_folder_as_it_is(folder):
    painted = PaintedFolder(folder)
    names = {painted.class_table[painted.mask(stem, (640, 480))[5, 5]].name for stem in painted.painted_stems}
    assert len(painted.painted_stems) == 2 and names == {"canker"}


def test_fit_takes_the_folder_as_it_is(orchard, folder):
    done = orchard("calibrate", "fit", folder, "--out", folder / "m.onnx", "--json")
    assert done.exit_code == 0, done.stderr
    assert edge.load(folder / "m.onnx").class_table.names[4] == "canker"


def test_a_second_export_keeps_a_corrected_mask(orchard, logs, folder):
    mask = next(folder.glob("masks/*"))
    mask.write_bytes(b"corrected")
    orchard("logs", "export", logs, "--out", folder.parent)
    assert mask.read_bytes() == b"corrected"
