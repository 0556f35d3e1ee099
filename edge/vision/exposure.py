"""Whether a picture shows anything."""

from typing import Literal

import numpy as np

from edge.arrays import Array, Image, kernel

ExposureFault = Literal["dark", "blinded"]
_SAMPLE_COLUMNS, _SAMPLE_ROWS = 80, 60


def exposure_fault(frame: Image) -> ExposureFault | None:
    """A white sky or a black night behind a well-lit tree is no fault: the brightest and darkest parts decide."""
    shadows, low, middle, highlights = _grey_quantiles(frame, (0.02, 0.1, 0.5, 0.98)).tolist()
    if highlights < 40:
        return "dark"
    if low > 235 or shadows > 215 or (shadows > 140 and middle > 235):
        return "blinded"
    if highlights - shadows < 12:  # fog, spray on the lens, or a cap in the sun
        return "blinded"
    return None


@kernel
def _grey_quantiles(frame: Image, shares: tuple[float, ...]) -> Array:
    """Of a grid of sample pixels."""
    height, width, _ = frame.shape
    counts = np.zeros(256, np.int64)
    for row in range(_SAMPLE_ROWS):
        line = frame[row * height // _SAMPLE_ROWS]
        for column in range(_SAMPLE_COLUMNS):
            x = column * width // _SAMPLE_COLUMNS
            counts[int(0.114 * line[x, 0] + 0.587 * line[x, 1] + 0.299 * line[x, 2] + 0.5)] += 1

    quantiles = np.zeros(len(shares), np.int64)
    for place in range(len(shares)):
        darker = int(shares[place] * (_SAMPLE_ROWS * _SAMPLE_COLUMNS))
        while darker >= counts[quantiles[place]]:
            darker -= counts[quantiles[place]]
            quantiles[place] += 1
    return quantiles
