import io

import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from edge.batch.mask_file import mask_png
from edge.vision.scaling import resize_labels


@given(*[st.tuples(st.integers(1, most), st.integers(1, most)) for most in (60, 900)])
def test_both_decoders_read_the_enlarged_labels(shape, size):
    labels = np.random.default_rng(0).integers(0, 4, shape, np.uint8)
    content = mask_png(labels, size, "by é")
    picture = Image.open(io.BytesIO(content))
    for decoded in (np.asarray(picture), cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)):
        assert np.array_equal(decoded, resize_labels(labels, size))
    assert (picture.mode, picture.info["Source"]) == ("L", "by é")
