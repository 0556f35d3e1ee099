import math

import cv2
import numpy as np
import pytest
from skimage import color
from skimage.feature import graycomatrix, graycoprops

from edge.vision.forest.colour import CHANNELS, colour_channels
from edge.vision.forest.pixel_features import Feature, Glcm, PixelCoder
from edge.vision.forest.texture import MEASURES, offset_of, texture

NOISE = np.random.default_rng(0).integers(0, 256, (40, 50, 3), np.uint8)


def test_all_21_channels_match_opencv_and_scikit_image():
    rgb = NOISE[..., ::-1]
    spaces = [cv2.cvtColor(rgb, code) for code in (cv2.COLOR_RGB2HSV, cv2.COLOR_RGB2XYZ, cv2.COLOR_RGB2Lab)]
    reference = np.dstack([rgb, *spaces, color.rgb2hed(rgb), cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV), color.rgb2yiq(rgb)])
    assert " ".join(CHANNELS) == "R G B H S V X Y Z L A B.1 H.1 E D Y.1 U V.1 Y.2 I Q"
    np.testing.assert_allclose(colour_channels(NOISE), reference, atol=1e-4)


def test_the_papers_three_channels_are_what_scikit_image_calls_them():
    rgb = NOISE[..., ::-1]
    reference = [color.rgb2lab(rgb)[..., 2] + 128, color.rgb2hsv(rgb)[..., 1] * 255, color.rgb2yuv(rgb)[..., 0] * 255]
    np.testing.assert_allclose(colour_channels(NOISE, ["B.1", "S", "Y.1"]), np.dstack(reference), atol=2)


@pytest.mark.parametrize(
    ("distance", "angle", "window"), [(2, 30, 5), (1, 0, 3), (7, 130, 11), (19, 280, 5), (0, 0, 5)]
)
def test_six_measures_match_scikit_image_at_every_pixel(rendered, distance, angle, window):
    frame = rendered[0][0][20:42, 90:120].copy()
    frame[:8, :12] = 200  # flat, where correlation is a special case
    down, right = offset = offset_of(distance, angle)
    pad = distance + window
    grey = np.pad(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY) // 16, pad, "reflect")
    ours = {measure: texture(frame, measure, offset, window) for measure in MEASURES}
    for y, x in np.ndindex(frame.shape[:2]):
        top, left = y + pad - window // 2 + min(down, 0), x + pad - window // 2 + min(right, 0)
        patch = grey[top : top + window + abs(down), left : left + window + abs(right)]
        matrix = graycomatrix(patch, [distance], [math.radians(angle)], levels=16, normed=True)
        reference = {measure: graycoprops(matrix, measure)[0, 0] for measure in MEASURES}
        if 1 in (np.count_nonzero(matrix.sum(axis)) for axis in (0, 1)):
            reference["correlation"] = 1  # scikit-image's rule for no spread, which its rounding sometimes misses
        assert {measure: ours[measure][y, x] for measure in MEASURES} == pytest.approx(reference, abs=1e-4)


def test_energy_does_not_depend_on_where_the_kernels_blocks_fall(rendered):
    frame = rendered[0][0]
    whole, part = (texture(picture, "energy", (1, 2), 5) for picture in (frame, frame[101:170, 33:90].copy()))
    np.testing.assert_array_equal(whole[107:164, 39:84], part[6:-6, 6:-6])


def test_a_code_unpacks_to_within_a_step_of_the_exact_features():
    glcm = Glcm(measure="energy", offset=(1, 2), window=5)
    features = [
        Feature(name="G", low=0, high=256, levels=16),
        Feature(name="energy", low=0, high=1, levels=10, glcm=glcm),
        Feature(name="Y.1", low=0, high=256, levels=32),
    ]
    coder = PixelCoder(features)
    exact = np.dstack([NOISE[..., 1], texture(NOISE, "energy", (1, 2), 5), colour_channels(NOISE, ["Y.1"])])
    error = np.abs(coder.rows(coder.codes(NOISE).ravel()) - exact.reshape(-1, 3)).max(axis=0)
    assert (error <= [8, 0.0501, 4 + 2]).all()
