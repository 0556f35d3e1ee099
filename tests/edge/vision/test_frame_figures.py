"""The small kernels that sum up a frame, against plain NumPy."""

import cv2
import numpy as np
import pytest

from edge.vision.exposure import _grey_quantiles
from edge.vision.segmentation import Segmentation


@pytest.mark.parametrize("size", [(400, 300), (37, 501), (1, 1)])
def test_grey_quantiles_are_those_of_a_sorted_sample(size):
    frame = np.random.default_rng(0).integers(0, 256, (*size[::-1], 3), np.uint8)
    sample = cv2.resize(frame, (80, 60), interpolation=cv2.INTER_NEAREST)
    grey = np.sort(cv2.cvtColor(sample, cv2.COLOR_BGR2GRAY), None)
    shares = 0.02, 0.1, 0.5, 0.98
    expected = [int(grey[int(share * grey.size)]) for share in shares]
    assert _grey_quantiles(frame, shares).tolist() == pytest.approx(expected, abs=1)


@pytest.mark.parametrize("highest", [0, 1, 3])
def test_coverage_is_each_classes_share(highest):
    labels = np.random.default_rng(0).integers(0, highest + 1, (301, 399), np.uint8)
    result = Segmentation((399, 301), np.zeros((301, 399, 3), np.uint8), labels, lambda: np.zeros((0, 6)))
    assert result.coverage == tuple(np.bincount(labels.ravel(), minlength=4) / labels.size)
