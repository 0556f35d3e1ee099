import cv2
import numpy as np
import pytest

from calibration.fitting.box_labels import SURE, likely_classes
from calibration.labels.photos import Boxes
from calibration.tuning.box_colours import sureness_by_colour
from calibration.tuning.box_targets import cell_targets
from calibration.tuning.crops import Cropper, Example
from calibration.tuning.export import eight_bit_graph
from calibration.tuning.layers import BOXES, MASK, Convolution, Layers, Merge
from calibration.tuning.losses import box_gradient, logit_planes, mask_gradient
from calibration.tuning.recipe import held_out_folds
from calibration.tuning.start import backbone_content, starting_layers
from edge.vision.fruit_boxes import BoxRules, fruit_from_cells
from edge.vision.model_file import start_session
from edge.vision.tuned_network import network_frame


def slope_of(loss, values, direction, step):
    """By central differences. `values` is changed in place, and put back."""
    original = values.copy()
    values += step * direction
    above = loss()
    values -= 2 * step * direction
    below = loss()
    values[:] = original
    return (above - below) / (2 * step)


def test_each_layers_gradient_is_the_slope_of_the_loss():
    random = np.random.default_rng(0)

    def convolution(source, result, size, channels, stride, padding):
        weights = random.standard_normal((size, size, channels, 4), np.float32) / size
        return Convolution(source, result, weights, np.full(4, 0.3, np.float32), stride, padding, result != MASK)

    first, second = convolution("frame", "fine", 4, 3, 4, 0), convolution("fine", "coarse", 3, 4, 2, 1)
    merge, third = Merge("fine", "coarse", "both"), convolution("both", "detail", 3, 4, 1, 1)
    layers = Layers((first, second, merge, third, convolution("detail", MASK, 1, 4, 1, 0)))
    frames = random.integers(0, 256, (2, 16, 24, 3), np.uint8)
    by_result = random.standard_normal((2, 4, 6, 4), np.float32)

    def loss():
        return (layers.forward(frames).values[MASK].astype(float) * by_result).sum()

    gradients = layers.backward(layers.forward(frames), {MASK: by_result})
    for values, gradient in zip(layers.parameters, gradients, strict=True):
        length = np.linalg.norm(gradient)
        assert slope_of(loss, values, gradient / length, 1e-3) == pytest.approx(length, rel=0.02)


def test_the_masks_gradient_is_that_of_cross_entropy_and_dice():
    random = np.random.default_rng(0)
    cells = random.normal(size=(2, 3, 3, 8))
    classes = random.choice(np.uint8([0, 1, 2, 255]), (2, 6, 6))
    known = classes != 255
    wanted = np.eye(3)[classes[known]].T

    def loss():
        odds = np.exp(np.pad(logit_planes(cells)[:, known], ((1, 0), (0, 0))))
        chances = odds / odds.sum(axis=0)
        count = known.sum() + 1
        dice = 2 * (chances * wanted).sum(axis=1) / ((chances**2 + wanted).sum(axis=1) + 0.01 * count)
        return -4 * (wanted * np.log(chances)).sum() / count - dice[1:].sum()

    gradient = mask_gradient(cells, classes, np.full_like(classes, SURE), np.ones(3, bool), own_say=0.5)
    direction = random.normal(size=cells.shape)
    assert slope_of(loss, cells, direction, 1e-5) == pytest.approx((gradient * direction).sum(), rel=1e-3)


def test_cells_that_follow_the_box_gradient_give_two_touching_boxes():
    boxes = np.array([[10.0, 12, 50, 70], [46, 20, 90, 52]])
    targets = cell_targets(boxes, 12)[None]
    cells = np.zeros((1, 12, 12, 5), np.float32)
    for step in range(300):
        cells -= 8 * (1 - step / 300) * box_gradient(cells, targets, np.ones((1, 12, 12), bool))
    planes = np.ascontiguousarray(cells[0].transpose(2, 0, 1))
    fruit = fruit_from_cells(planes, np.ones((96, 96), np.uint8), 0.45, BoxRules())
    np.testing.assert_allclose(sorted(fruit[:, :4].tolist()), boxes, atol=2)


def test_a_crops_frame_mask_and_box_line_up():
    mask = np.zeros((300, 400), np.uint8)
    mask[130:160, 170:220] = 1
    example = Example(np.dstack([mask * 200] * 3), mask, np.full_like(mask, SURE), np.array([[170.0, 130, 220, 160]]))
    batch = Cropper([example]).batch(30, np.random.default_rng(0))
    boxed = [crop for crop in zip(batch.frames, batch.classes, batch.fruit_boxes, strict=True) if len(crop[2])]
    assert len(boxed) > 15
    for frame, classes, [box] in boxed:
        for is_fruit, scale in ((frame[..., 0] > frame[..., 0].max() / 2, 1), (classes == 1, 2)):
            x, y, width, height = cv2.boundingRect(is_fruit.astype(np.uint8))
            np.testing.assert_allclose(scale * np.array([x, y, x + width, y + height]), box, atol=0.6 * scale)


def test_colour_finds_the_outline_in_a_box():
    triangle = cv2.fillPoly(np.zeros((100, 100), np.uint8), [np.array([[30, 30], [69, 30], [50, 69]])], 1)
    frame = np.uint8([(40, 160, 40), (120, 30, 110)])[triangle]
    classes, by_shape = likely_classes(Boxes(np.array([[30.0, 30, 70, 70]]), np.uint8([1]), None), frame.shape)
    by_colour = sureness_by_colour(frame, classes, by_shape)
    wrong_by_shape, wrong_by_colour = (((one > SURE / 2) != triangle).sum() for one in (by_shape, by_colour))
    assert wrong_by_colour < wrong_by_shape / 2


def test_a_box_leaves_drawn_pixels_as_they_are():
    drawn = np.full((40, 40), 255, np.uint8)
    drawn[20] = 2
    classes, sureness = likely_classes(Boxes(np.array([[10.0, 10, 30, 30]]), np.uint8([1]), drawn), drawn.shape)
    assert (classes[20, 20], sureness[20, 20], classes[19, 20], classes[5, 5]) == (2, SURE, 1, 255)


def outputs_of(layers, frame):
    values = layers.forward(frame[None]).values
    return logit_planes(values[MASK])[:, 0].clip(-8, 8), values[BOXES][0].transpose(2, 0, 1).clip(-5, 4)


def assert_alike(graph, frame, wanted):
    got = start_session(graph, 1).run([MASK, BOXES], {"frame": frame[None]})
    for one, other in zip(got, wanted, strict=True):
        assert np.abs(one[0].clip(-8, 8) - other).mean() < 0.2


def test_tuning_starts_from_the_bundled_network(rendered):
    frame = network_frame(rendered[0][0])
    assert_alike(backbone_content(), frame, outputs_of(starting_layers([True], with_boxes=True), frame))


def test_the_eight_bit_graph_gives_what_the_layers_give(rendered):
    frame = network_frame(rendered[0][0])
    layers = starting_layers([False, True], with_boxes=True)
    assert_alike(eight_bit_graph(layers, [frame]).SerializeToString(), frame, outputs_of(layers, frame))


@pytest.mark.parametrize(
    ("photos", "candidates", "folds"),
    [
        (1, range(1), []),
        (2, range(2), [[0], [1]]),
        (7, range(7), [[0, 1, 2], [3, 4], [5, 6]]),
        (20, range(20), [[8, 9, 18, 19]]),
        (20, [3], [[3]]),
    ],
)
def test_held_out_photos_are_runs_of_neighbours(photos, candidates, folds):
    assert held_out_folds(photos, candidates) == folds
