import json
import shlex

import pytest

import edge
from edge.vision.catalog import BUNDLED_FOLDER
from edge.vision.classes import FRUIT, OTHER, Role
from tests.support.exports import BLUE, GREEN, RED, coco_names, patch_finder, picture_with

PICTURE = picture_with((320, 320), (RED, (0, 0, 80, 80)), (BLUE, (100, 0, 180, 80)), (GREEN, (200, 0, 280, 80)))


def classes_at_the_patches(path):
    return edge.load(path).segment(PICTURE).labels[40, [40, 140, 240]].tolist()


@pytest.mark.parametrize(
    ("names", "own"),
    [
        (["blossom"], [("blossom", Role.FRUIT)]),
        (["apple", "Mensch", "dog's bowl"], [("Mensch", Role.OTHER), ("dog's bowl", Role.OTHER)]),
        ([f"sort {number}" for number in range(600)], [(f"sort {number}", Role.OTHER) for number in range(12)]),
    ],
)
def test_the_line_that_unknown_names_get_works_as_typed(orchard, tmp_path, names, own):
    with pytest.raises(edge.OrchardError) as refusal:
        edge.load(patch_finder(tmp_path / "my best.onnx", names))
    line = str(refusal.value).partition("orchard import")[2]
    assert orchard("import", *shlex.split(line)).exit_code == 0
    assert [(one.name, one.role) for one in edge.load(tmp_path / "my best-orchard.onnx").class_table.own] == own


def test_names_map_to_built_in_new_and_no_classes(orchard, tmp_path):
    theirs, out = patch_finder(tmp_path / "best.onnx", ["pomme", "Fleur", "sac", "cow"]), tmp_path / "m.onnx"
    options = "--class pomme=fruit --new-class blossom=fruit --class fleur=blossom --class sac=ignore --json"
    printed = json.loads(orchard("import", theirs, "--out", out, *options.split()).stdout)
    assert printed["classes"]["cow"] == {"class": "cow", "id": 5, "role": "avoid"}
    assert printed["left_out"] == ["sac"]
    assert classes_at_the_patches(out) == [FRUIT, 4, OTHER]
    assert sorted(fruit.class_id for fruit in edge.load(out).segment(PICTURE).fruit) == [FRUIT, 4]


def test_a_coco_model_can_be_told_to_avoid_more_and_be_imported_again(orchard, tmp_path):
    theirs = patch_finder(tmp_path / "coco.onnx", coco_names())
    orchard("import", theirs, "--out", tmp_path / "cars.onnx", "--class", "car=avoid")
    assert classes_at_the_patches(tmp_path / "cars.onnx") == [FRUIT, 5, 4]
    orchard("import", tmp_path / "cars.onnx", "--out", tmp_path / "sure.onnx", "--confidence", "0.95")
    assert classes_at_the_patches(tmp_path / "sure.onnx") == [OTHER] * 3


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--new-class blosom=fruit", "has no class 'blosom'; use one of its names: 'blossom', 'canker'"),
        ("--class kanker=other --rest-other", "has no class 'kanker'"),
        ("--new-class blossom=fruit", "--new-class blossom=fruit --new-class canker=other"),
        ("--new-class blossom=flower", "must be NAME=ROLE"),
        ("--rest-other", "every class of best.onnx is left out"),
        ("--rest-other --out best.onnx", "would overwrite"),
        ("--rest-other --out m.pt", "must end in .onnx"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(orchard, tmp_path, monkeypatch, options, words):
    monkeypatch.chdir(tmp_path)
    content = patch_finder(tmp_path / "best.onnx", ["blossom", "canker"]).read_bytes()
    result = orchard("import", "best.onnx", "--out", "m.onnx", *options.split())
    assert result.exit_code == 1 and words in result.stderr and result.stderr.count("\n") == 1
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [content]


def test_our_own_models_need_no_import(orchard, tmp_path):
    result = orchard("import", BUNDLED_FOLDER / "apple.onnx", "--out", tmp_path / "m.onnx")
    assert "already an orchard-edge model" in result.stderr
