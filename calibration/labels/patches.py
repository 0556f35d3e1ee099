"""The pixels that one shape covers."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from edge.arrays import Array
from edge.errors import OrchardError


@dataclass(frozen=True, eq=False)
class Patch:
    """`pixels` is true where it covers the photo, and begins at `left` and `top`."""

    left: int
    top: int
    pixels: Array

    @property
    def box(self) -> tuple[int, int, int, int]:
        height, width = self.pixels.shape
        return self.left, self.top, self.left + width, self.top + height

    def paint(self, picture: Array, value: int) -> None:
        left, top, right, bottom = self.box
        picture[top:bottom, left:right][self.pixels] = value

    def trimmed(self, size: tuple[int, int]) -> "Patch | None":
        """To a photo of that size, and to what it covers there. None if that is nothing."""
        left, top = max(self.left, 0), max(self.top, 0)
        rows = slice(top - self.top, max(size[1] - self.top, 0))
        columns = slice(left - self.left, max(size[0] - self.left, 0))
        inside = np.ascontiguousarray(self.pixels[rows, columns])
        if not inside.any():
            return None
        x, y, width, height = cv2.boundingRect(inside.view(np.uint8))
        return Patch(left + x, top + y, inside[y : y + height, x : x + width])


def filled(outlines: Sequence[Array]) -> Patch:
    """The pixels whose centres lie inside any outline. OpenCV's fillPoly would add a rim of half a pixel."""
    points = np.concatenate(outlines)
    corner = np.floor(points.min(axis=0)).astype(int)
    width, height = np.ceil(points.max(axis=0)).astype(int) - corner
    pixels = np.zeros((height, width), bool)
    for outline in outlines:
        pixels |= _inside(outline - corner - 0.5, width, height)
    return Patch(int(corner[0]), int(corner[1]), pixels)


def _inside(outline: Array, width: int, height: int) -> Array:
    """A pixel is inside if the outline crosses its row an odd number of times to its left. Centres are whole here."""
    starts = outline
    ends = np.concatenate([outline[1:], outline[:1]])
    first_rows = np.ceil(np.minimum(starts[:, 1], ends[:, 1])).astype(int)
    row_counts = np.ceil(np.maximum(starts[:, 1], ends[:, 1])).astype(int) - first_rows

    edges = np.repeat(np.arange(len(outline)), row_counts)  # an entry for each crossing
    crossings_before = np.cumsum(row_counts) - row_counts
    rows = first_rows[edges] + np.arange(len(edges)) - crossings_before[edges]
    start, step = starts[edges], (ends - starts)[edges]
    columns = np.ceil(start[:, 0] + (rows - start[:, 1]) * step[:, 0] / step[:, 1]).astype(int)

    crossed = np.zeros((height, width + 1), np.uint8)
    np.add.at(crossed, (rows, columns), 1)
    is_odd = np.cumsum(crossed, axis=1, dtype=np.uint8) & 1
    return is_odd[:, :width].view(bool)


def from_runs(counts: Sequence[int] | Array, line_length: int, line_count: int) -> tuple[int, Array]:
    """Runs that are off and on in turn, line after line. Gives the first line that is touched, and those touched."""
    runs = np.array(counts, np.int64)
    if not len(runs) or runs.min() < 0 or runs.max() > line_length * line_count:
        raise OrchardError("one of its masks is broken; export it again")
    if runs.sum() != line_length * line_count:
        raise OrchardError("one of its masks does not have the size that it states; export it again")
    first_line, runs[0] = divmod(int(runs[0]), line_length)
    if len(runs) % 2 and len(runs) > 1:  # the last run is off
        runs[-1] %= line_length
    is_on = np.arange(len(runs)) % 2 == 1
    return first_line, np.repeat(is_on, runs).reshape(-1, line_length)
