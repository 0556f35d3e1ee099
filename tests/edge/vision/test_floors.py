"""Each bundled model's accuracy on real photos. A floor lies a little under the figure in docs/figures.md."""

import numpy as np
import pytest

import edge
from benchmarks.accuracy import foliage_shares, people_called_plant
from calibration.evaluation import evaluate
from calibration.labels.folder import LabelledFolder
from edge.vision.catalog import BUNDLED
from tests.support.needs import real_photos

pytestmark = pytest.mark.slow

FLOORS = [
    ("orchard", "apples-ripe", {"f1": 0.78}),
    ("orchard", "apples-green", {"f1": 0.76}),
    ("orchard", "pears", {"f1": 0.80}),
    ("orchard", "cherries", {"f1": 0.59}),
    ("orchard", "apples-harsh", {"f1": 0.66}),
    ("orchard", "apples-fuji", {"fruit_iou": 0.68, "f1": 0.59}),
    ("orchard", "vineyard", {"foliage_iou": 0.78, "canopy_found": 0.97}),
    ("orchard", "trees", {"canopy_found": 0.85}),
    ("apple", "apples-fuji", {"fruit_iou": 0.77, "f1": 0.75}),
    ("apple-open", "apples-ripe", {"f1": 0.83}),
    ("apple-open", "apples-fuji", {"fruit_iou": 0.60}),
    ("apple-paper", "apples-fuji", {"fruit_iou": 0.56}),
    ("tree", "trees", {"tree_iou": 0.75}),  # it learnt from these, so this shows only that it is whole
]


def test_every_bundled_model_has_a_floor():
    assert {name for name, _, _ in FLOORS} == set(BUNDLED)


@pytest.mark.parametrize(
    ("name", "photos", "floors"), FLOORS, ids=[f"{name} on {photos}" for name, photos, _ in FLOORS]
)
def test_a_model_keeps_its_accuracy(name, photos, floors):
    least_overlap = 0.5 if photos == "apples-fuji" else 0.3
    figures = evaluate({name: edge.load(name)}, LabelledFolder(real_photos(photos) / "test"), least_overlap)[name]
    assert {key: figures[key] for key, floor in floors.items() if figures[key] < floor} == {}


def test_a_wall_of_leaves_is_foliage_through_a_dull_camera(default_model):
    assert np.quantile(foliage_shares(default_model, real_photos("apples-dull") / "test"), 0.1) > 0.5


def test_leafless_trees_are_not_foliage(default_model):
    assert np.median(foliage_shares(default_model, real_photos("dormant") / "test")) < 0.1


def test_people_are_neither_fruit_nor_foliage(default_model):
    assert people_called_plant(default_model, real_photos("everyday").parent) < 0.05
