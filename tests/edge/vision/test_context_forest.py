import numpy as np

from edge.vision.forest.context_features import _colour_and_grain, rows_at
from edge.vision.forest.context_forest import _mix


def test_mixtures_match_a_plain_matrix_product():
    random = np.random.default_rng(0)
    rows, weights = random.standard_normal((7, 82), np.float32), random.standard_normal((5, 77), np.float32)
    _mix(rows, weights)
    np.testing.assert_allclose(rows[:, 77:], rows[:, :77] @ weights.T, atol=1e-4)


def test_colour_and_grain_match_plain_numpy():
    frame = np.random.default_rng(0).integers(0, 256, (8, 12, 3), np.uint8)
    blue, green, red = frame.reshape(4, 2, 6, 2, 3).sum(axis=(1, 3)).transpose(2, 0, 1) / 255
    greens = frame[..., 1] / 255
    diagonals = abs(greens[::2, ::2] - greens[1::2, 1::2]) + abs(greens[::2, 1::2] - greens[1::2, ::2])
    total = blue + green + red + 0.3
    reference = np.dstack([total, (red - green) / total, (red + green - 2 * blue) / total, diagonals / total])
    np.testing.assert_allclose(_colour_and_grain(frame.reshape(8, -1)), reference, atol=1e-5)


def test_a_row_is_interpolated_between_the_centres_of_cells():
    layer = np.float32([[[0], [8]]])
    rows = rows_at(((layer, 8),), np.float32([0, 4, 6, 12, 16]), np.zeros(5, np.float32))
    assert rows.ravel().tolist() == [0, 0, 2, 8, 8]
