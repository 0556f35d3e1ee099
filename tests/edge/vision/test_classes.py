import json

import numpy as np
import onnx
import pytest

import edge
from edge.errors import OrchardError
from edge.vision.catalog import BUNDLED_FOLDER
from edge.vision.class_names import ClassNames, is_person_or_animal
from edge.vision.classes import BUILT_IN, FOLIAGE, FRUIT, OTHER, TRUNK, UNLABELLED, PixelClass, Role
from edge.vision.overlay import tinted


def test_new_classes_take_the_ids_from_four_up():
    table = BUILT_IN.extended(["Blossom=fruit", " farm dog = AVOID ", "blossom=fruit", "a=b=other"])
    assert table.own == (
        PixelClass(4, "Blossom", Role.FRUIT),
        PixelClass(5, "farm dog", Role.AVOID),
        PixelClass(6, "a=b", Role.OTHER),
    )


@pytest.mark.parametrize(
    ("new_classes", "cause"),
    [
        (["blossom"], "must be NAME=ROLE"),
        (["=fruit"], "must be NAME=ROLE"),
        (["blossom=foliage"], "fruit, canopy, avoid, other"),
        (["trunk=avoid"], "already has the role other"),
        (["dog=avoid", "Dog=fruit"], "already has the role avoid"),
        (["ignore=other"], "cannot name a class"),
        (["two\nlines=other"], "cannot name a class"),
        ([f"kind {number}=other" for number in range(252)], "251 of its own"),
    ],
)
def test_a_bad_new_class_is_refused_with_its_cause(new_classes, cause):
    with pytest.raises(OrchardError, match=cause):
        BUILT_IN.extended(new_classes)


def test_a_name_means_the_mapping_then_the_table_then_its_words():
    names = ClassNames(
        ["flower=Blossom", "Ute=avoid", "apple=ignore"], BUILT_IN.extended(["blossom=fruit", "pear=fruit"])
    )
    meanings = [names.class_of(name) for name in ("Flower", "pear", "ute", "apple", "ripe plums")]
    assert meanings == [4, 5, 6, UNLABELLED, FRUIT]
    assert names.table[6].role == Role.AVOID


def test_nobody_is_told_to_call_a_person_fruit():
    with pytest.raises(OrchardError, match="--new-class person=avoid") as refusal:
        ClassNames().class_of("person")
    assert "=fruit" not in str(refusal.value)


def test_hot_dogs_and_teddy_bears_are_not_animals():
    names = "Person", "dogs", "hot dog", "teddy bear", "7"
    assert [name for name in names if is_person_or_animal(name)] == ["Person", "dogs"]


def test_every_class_is_tinted_and_nothing_else_is():
    grey = np.full((1, 256, 3), 128, np.uint8)
    changed = (tinted(grey, np.arange(256, dtype=np.uint8)[None]) != grey).any(axis=2)
    assert np.flatnonzero(~changed).tolist() == [OTHER, UNLABELLED]


def network_declaring(folder, classes, own_classes=()):
    graph = onnx.load(BUNDLED_FOLDER / "orchard.onnx")
    [entry] = [entry for entry in graph.metadata_props if entry.key == "orchard"]
    own = [{"name": name, "role": role} for name, role in own_classes]
    entry.value = json.dumps(json.loads(entry.value) | {"classes": ["other", *classes], "own_classes": own})
    onnx.save(graph, folder / "declared.onnx")
    return edge.load(folder / "declared.onnx")


@pytest.mark.parametrize("declared", [{FRUIT}, {FOLIAGE}, {FRUIT, TRUNK}, {FRUIT, FOLIAGE}, {FOLIAGE, TRUNK}])
def test_a_network_finds_the_classes_that_it_declares_and_no_others(tmp_path, rendered, declared):
    model = network_declaring(tmp_path, [BUILT_IN[class_id].name for class_id in declared])
    results = [model.segment(frame) for frame, _ in rendered]
    assert set(np.unique([result.labels for result in results])) == {OTHER, *declared}
    assert any(result.fruit for result in results) == (FRUIT in declared)


@pytest.mark.parametrize(("role", "fruit_classes"), [("fruit", {4}), ("avoid", set())])
def test_a_network_gives_its_mask_to_a_class_of_its_own(tmp_path, rendered, role, fruit_classes):
    result = network_declaring(tmp_path, ["foliage", "quince"], [("quince", role)]).segment(rendered[0][0])
    assert set(np.unique(result.labels)) == {OTHER, FOLIAGE, 4}
    assert result.class_table[4] == PixelClass(4, "quince", Role(role))
    assert {fruit.class_id for fruit in result.fruit} == fruit_classes


@pytest.mark.parametrize(
    ("classes", "own_classes", "cause"),
    [
        (["quince"], [], "neither built in"),
        (["fruit", "dog"], [("dog", "avoid")], "one class more"),
        (["dog"], [("dog", "avoid"), ("Dog", "avoid")], "one name"),
    ],
)
def test_a_network_with_classes_that_it_cannot_find_is_refused(tmp_path, classes, own_classes, cause):
    with pytest.raises(OrchardError, match=cause):
        network_declaring(tmp_path, classes, own_classes)
