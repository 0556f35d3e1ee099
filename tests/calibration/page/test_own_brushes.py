import numpy as np
import pytest

from calibration.labels.folder import LabelledFolder
from calibration.page.own_classes import class_table_of
from edge.vision.classes import BUILT_IN, Role
from tests.support.page import stroke


@pytest.fixture
def folder(photo, tmp_path):
    return tmp_path / "labelled"


def add_brush(client, name, role="fruit"):
    return client.post("/api/brush", json={"name": name, "role": role}).json


def test_its_strokes_are_read_by_name_whatever_the_order_of_the_classes(client, photo, folder):
    add_brush(client, "फूल")
    client.post("/api/stroke", json=stroke(photo, add_brush(client, "a=b", "avoid")["brush"]))
    [labelled] = LabelledFolder(folder, class_table=BUILT_IN.extended(["a=b=avoid", "फूल=fruit"]))
    assert np.unique(labelled.mask).tolist() == [4, 255]


def test_the_same_name_again_mends_the_role(client, folder):
    assert add_brush(client, "dog") == add_brush(client, "Dog ", "avoid")
    assert [(one.name, one.role) for one in class_table_of(folder).own] == [("dog", Role.AVOID)]


@pytest.mark.parametrize(
    ("name", "words"), [("Fruit", "already"), (" ", "cannot name"), ("a\nb", "cannot name"), ("ignore", "cannot name")]
)
def test_a_bad_name_is_refused(client, folder, name, words):
    assert words in add_brush(client, name)["error"]
    assert class_table_of(folder) == BUILT_IN


def test_a_list_of_names_that_came_with_other_masks_keeps_its_meaning(client, folder):
    listed = "other\nfruit\nfoliage\ntrunk\nblossom\ncanker\n"
    (folder / "class_names.txt").write_text(listed)
    assert "add that brush first" in add_brush(client, "canker")["error"]
    assert add_brush(client, "blossom") == {"brush": 4}
    assert (folder / "class_names.txt").read_text() == listed
