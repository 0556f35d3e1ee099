from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

import edge
from edge.vision.classes import FOLIAGE, FRUIT, OTHER, Role
from edge.vision.yolo.detections import from_candidates
from edge.vision.yolo.letterbox import InputShape, Letterbox, scaled
from edge.vision.yolo.painting import paint_masks
from tests.support.exports import BLUE, GREEN, RED, coco_names, fixed_answer, patch_finder, picture_with
from tests.support.pictures import iou

LAYOUTS = [
    {},
    {"free": True},
    {"size": (416, 256)},
    {"batch": 3},
    {"half": True},
    {"suppressed": True},
    {"suppressed": True, "free": True, "half": True},
    {"masks": True},
    {"masks": True, "suppressed": True, "free": True},
    {"masks": True, "half": True, "batch": 2, "size": (256, 384)},
]


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_every_layout_gives_boxes_and_labels_in_the_photos_own_pixels(tmp_path, layout):
    model = edge.load(patch_finder(tmp_path / "best.onnx", ["apple", "person"], **layout))
    for width, height in (400, 300), (301, 555), (900, 250), (400, 300):
        apple, person = (30, 40, 130, 120), (width - 90, height - 120, width - 20, height)
        result = model.segment(picture_with((width, height), (RED, apple), (BLUE, person)))
        [fruit] = result.fruit
        assert fruit.box == pytest.approx(apple, abs=4)
        assert (fruit.class_id, fruit.confidence) == (FRUIT, pytest.approx(0.9, abs=0.001))
        assert fruit.area == pytest.approx((result.labels == FRUIT).sum(), rel=0.05)
        assert iou(result.labels == 4, picture_with((width, height), (1, person))[..., 0] == 1) > 0.88


@pytest.mark.parametrize("size", [(1, 1), (3000, 1), (1, 3000), (33, 47)])
@pytest.mark.parametrize("layout", [{"half": True}, {"masks": True, "free": True}], ids=str)
def test_a_frame_of_any_size_gets_labels_of_that_size(tmp_path, layout, size):
    model = edge.load(patch_finder(tmp_path / "best.onnx", ["apple"], **layout))
    assert model.segment(picture_with(size, (RED, (0, 0, *size)))).labels.shape == size[::-1]


def test_a_coco_model_finds_fruit_keeps_clear_of_people_and_animals_and_leaves_out_the_rest(tmp_path):
    model = edge.load(patch_finder(tmp_path / "coco.onnx", coco_names()))
    assert [(one.name, one.role) for one in model.class_table.own] == [("person", Role.AVOID), ("dog", Role.AVOID)]
    picture = picture_with((320, 320), (RED, (0, 0, 80, 80)), (BLUE, (100, 0, 180, 80)), (GREEN, (200, 0, 280, 80)))
    assert model.segment(picture).labels[40, [40, 140, 240]].tolist() == [FRUIT, 4, OTHER]


def test_a_mask_follows_the_outline_and_not_the_box(tmp_path):
    picture = picture_with((400, 300))
    cv2.fillPoly(picture, [np.array([(50, 40), (300, 40), (50, 250)])], RED)
    labels = edge.load(patch_finder(tmp_path / "best.onnx", ["apple"], masks=True)).segment(picture).labels
    assert iou(labels == FRUIT, picture[..., 2] == 255) > 0.96


def segmented(tmp_path, names, *outputs):
    return edge.load(fixed_answer(tmp_path / "best.onnx", names, *outputs)).segment(picture_with((320, 320)))


def test_a_box_to_avoid_is_filled_whole_over_surer_and_smaller_fruit(tmp_path):
    rows = [(100, 100, 140, 140, 0.9, 0), (80.6, 60.6, 200.2, 300.2, 0.3, 1), (0, 0, 320, 320, 0.8, 2)]
    labels = segmented(tmp_path, ["apple", "person", "canopy"], rows).labels
    assert (labels[60:301, 80:201] == 4).all()
    assert (labels == FOLIAGE).sum() == 320**2 - 241 * 121


def test_a_fruits_box_is_filled_with_an_ellipse(tmp_path):
    labels = segmented(tmp_path, ["apple"], [(100, 100, 200, 160, 0.9, 0)]).labels
    y, x = np.indices(labels.shape) + 0.5
    assert iou(labels == FRUIT, np.hypot((x - 150) / 50, (y - 130) / 30) < 1) > 0.99


def test_an_empty_mask_drops_a_fruit_but_not_a_person(tmp_path):
    rows = [(10, 10, 50, 50, 0.9, 0, 1), (100, 100, 140, 200, 0.9, 1, 1)]
    result = segmented(tmp_path, ["apple", "person"], rows, -np.ones((1, 80, 80)))
    assert result.fruit == ()
    assert (result.labels == 4).sum() == 40 * 100


def test_boxes_outside_the_picture_or_without_numbers_are_left_out(tmp_path):
    rows = [
        (-50, -50, -5, -5, 0.9, 0),
        (np.nan, 0, 9, 9, 0.9, 0),
        (300, 300, np.inf, 900, 0.9, 0),
        (0, 0, 9, 9, 0.2, 0),
    ]
    assert [fruit.box for fruit in segmented(tmp_path, ["apple"], rows).fruit] == [(300, 300, 320, 320)]


def test_a_crowd_of_surer_fruit_does_not_hide_a_person(tmp_path):
    fruit = [(8 + 15 * (at % 20), 8 + 15 * (at // 20), 10, 10, 0.9, 0) for at in range(400)]
    result = segmented(tmp_path, ["apple", "person"], np.transpose([*fruit, (160, 160, 40, 100, 0, 0.3)]))
    assert len(result.fruit) == 300
    assert result.labels[160, 160] == 4


def test_a_fruit_with_two_names_is_two_boxes_in_a_photo_and_one_in_a_stream(tmp_path):
    rows = [(101, 100, 141, 140, 0.6, 0), (100, 100, 140, 140, 0.8, 1), (130, 100, 170, 140, 0.7, 0)]
    model = edge.load(fixed_answer(tmp_path / "best.onnx", ["ripe apple", "unripe apple"], rows))
    assert [fruit.box[0] for fruit in model.segment(picture_with((320, 320))).fruit] == [100, 130, 101]
    assert [fruit.box[0] for fruit in model.stream().segment(picture_with((320, 320))).fruit] == [100, 130]


def test_threads_that_share_a_model_get_their_own_results(tmp_path):
    model = edge.load(patch_finder(tmp_path / "best.onnx", ["apple"], size=(128, 128)))
    boxes = [(left, 10, left + 20, 30) for left in range(100)]
    with ThreadPoolExecutor(4) as threads:
        results = threads.map(model.segment, [picture_with((128, 128), (RED, box)) for box in boxes])
    assert [result.fruit[0].box for result in results] == boxes


def test_a_box_that_is_inside_out_suppresses_nothing(tmp_path):
    result = segmented(tmp_path, ["apple"], np.transpose([(50, 50, -90, 90, 0.9), (200, 200, 20, 20, 0.8)]))
    assert [fruit.box for fruit in result.fruit] == [(190, 190, 210, 210)]


@pytest.mark.parametrize("seed", range(5))
def test_suppression_keeps_the_boxes_that_opencvs_does(seed):
    random = np.random.default_rng(seed)
    centres, sizes, scores = random.uniform(50, 90, (300, 2)), random.uniform(30, 50, (300, 2)), random.random((300, 3))
    columns = np.hstack([centres, sizes, scores]).T.astype(np.float32, order="C")
    found = from_candidates(columns, 0.5, np.zeros(3, bool))
    best = columns[4:].max(axis=0)
    kept = cv2.dnn.NMSBoxesBatched(np.hstack([centres - sizes / 2, sizes]), best, scores.argmax(axis=1), 0.5, 0.7)
    assert 20 < len(kept) < 200
    assert found.confidences.tolist() == best[kept].tolist()


@pytest.mark.parametrize("seed", range(5))
def test_masks_are_the_enlarged_sums_of_the_prototypes(seed):
    random = np.random.default_rng(seed)
    prototypes, weights = random.normal(size=(8, 16, 24)).astype("f"), random.normal(size=(1, 8)).astype("f")
    x0, y0, x1, y1 = box = (0, 0, 96, 64) if seed == 0 else random.integers((0, 0, 50, 30), (40, 25, 97, 65))
    labels = np.zeros((64, 96), np.uint8)
    [area] = paint_masks(labels, np.float32([box]), np.uint8([7]), weights, prototypes, np.arange(1))
    wanted = np.zeros(labels.shape, bool)
    wanted[y0:y1, x0:x1] = cv2.resize(np.tensordot(weights[0], prototypes, 1), (96, 64))[y0:y1, x0:x1] > 0
    assert iou(labels == 7, wanted) > 0.999
    assert area == (labels == 7).sum()


@pytest.mark.parametrize("is_half", [False, True])
def test_the_input_is_rgb_from_0_to_1_in_the_middle_of_grey(is_half):
    picture = np.random.default_rng(0).integers(0, 256, (64, 37, 3), np.uint8)
    planes = Letterbox(InputShape((64, 64), 32, False, 1, is_half), (37, 64)).input_for(picture)
    wanted = np.pad(picture[..., ::-1], ((0, 0), (13, 14), (0, 0)), constant_values=114) / 255
    np.testing.assert_allclose(planes[0].transpose(1, 2, 0), wanted, atol=0.0005)


@pytest.mark.parametrize("size", [(640, 360), (640, 361), (960, 540), (384, 216)])
def test_scaling_gives_the_very_pixels_of_bilinear_scaling(size):
    frame = np.random.default_rng(0).integers(0, 256, (1080, 1920, 3), np.uint8)
    assert np.array_equal(scaled(frame, size), cv2.resize(frame, size, interpolation=cv2.INTER_LINEAR))
