import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.vision.scaling import resize_frame, resize_labels, size_of, to_working_size


@given(st.tuples(st.integers(1, 30), st.integers(1, 30)), st.floats(2.01, 14), st.floats(2.01, 14))
def test_shrinking_stays_within_the_frame_and_moves_nothing(size, across, down):
    """On ramps, a value says where it was taken from."""
    width, height = (min(int(side * factor) + 1, 256) for side, factor in zip(size, (across, down), strict=True))
    frame = np.dstack([*np.indices((height, width)), np.full((height, width), 255)]).astype(np.uint8)
    assert cv2.absdiff(resize_frame(frame, size), cv2.resize(frame, size, interpolation=cv2.INTER_AREA)).max() <= 1


@pytest.mark.parametrize("size", [(1280, 720), (1920, 1080), (4000, 3000)])
def test_shrinking_averages_noise_away(size):
    frame = np.random.default_rng(0).integers(0, 256, (*size[::-1], 3), np.uint8)
    small = to_working_size(frame[:, ::-1])
    assert small.std() < frame.std() / 2.3 and np.prod(size_of(small)) == pytest.approx(120_000, rel=0.01)


@pytest.mark.parametrize("seed", range(20))
def test_enlarged_labels_are_opencvs_nearest(seed):
    random = np.random.default_rng(seed)
    labels = random.integers(0, 256, random.integers(1, 90, 2), np.uint8)
    size = tuple(random.integers(1, 900, 2).tolist())
    assert np.array_equal(resize_labels(labels, size), cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT))
