"""What the classifier knows about each region: its own looks, its place, and a guess at where the tree is."""

import cv2
import numpy as np

from edge.arrays import Array, Image, kernel
from edge.vision.scaling import size_of
from edge.vision.tree import mean_shift
from edge.vision.tree.regions import regions_of

_COARSE = 4  # the maps of context have one cell for 4×4 pixels of the abstraction
_RIDGE_REACHES = (2, 3, 5, 8, 13)
_COLOUR_BINS = 8 * 12 * 12


class Regions:
    def __init__(self, frame: Image) -> None:
        picture = mean_shift.abstracted(frame)
        colours = mean_shift.colours_of(picture)
        radii, range_width = mean_shift.spatial_bandwidths(picture), mean_shift.range_bandwidth(colours)
        self.numbers, self.count = regions_of(
            mean_shift.modes(colours, radii, range_width), radii, range_width, colours
        )

        grey = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
        across, down = (
            cv2.resize(
                cv2.convertScaleAbs(cv2.Sobel(grey, cv2.CV_16S, dx, 1 - dx, ksize=1)),
                size_of(picture),
                interpolation=cv2.INTER_AREA,
            )
            for dx in (1, 0)
        )
        sharp = cv2.resize(frame, size_of(picture), interpolation=cv2.INTER_AREA)
        ridges = [cv2.blur(_ridge(sharp, reach), (1, length)) for reach in _RIDGE_REACHES for length in (5, 25)]
        # A trunk has an upright edge near each side, and little else that runs across it.
        upright = cv2.subtract(cv2.blur(across, (1, 15)), cv2.blur(down, (1, 15)))
        for reach in _RIDGE_REACHES[1::2]:
            sides = (cv2.dilate(upright, np.ones((1, reach + 1), np.uint8), anchor=(at, 0)) for at in (0, reach))
            ridges.append(cv2.min(*sides))
        own, self._areas = _means(self.numbers, self.count, colours, cv2.merge([across, down, *ridges]))
        height, width = self.numbers.shape
        x, y, xx, yy, light, redness, yellowness, grain_x, grain_y = own[:, :9].T
        self._cells = tuple((axis.clip(0, side - 1) / _COARSE).astype(int) for axis, side in ((y, height), (x, width)))
        self._coarse_size = -(-width // _COARSE), -(-height // _COARSE)
        self.x, self.y = (x + 0.5) / width, (y + 0.5) / height
        redness, yellowness = ((plane - 256) / (light + 60) for plane in (redness, yellowness))
        grain = (grain_x + grain_y) / (light + 40)
        self._looks = np.column_stack([light / 255, 3 * redness, 3 * yellowness, 2 * grain])
        bins = np.clip((self._looks[:, :3] + (0, 1.5, 1.0)) * (8, 4, 4), 0, (7, 11, 11)).astype(int)
        self._bins = bins @ (144, 12, 1)
        self._sky = (
            np.clip((light - 90) / 60, 0, 1) * np.clip(2 - grain * 15, 0, 1) * np.clip((0.12 - yellowness) * 12, 0, 1)
        )
        spread_x, spread_y = np.sqrt(np.maximum(xx - x * x, 0.1)), np.sqrt(np.maximum(yy - y * y, 0.1))
        shape = self._areas, spread_x, spread_y / spread_x, (grain_x + 1) / (grain_y + 1)
        self._fixed = np.column_stack(
            [
                self._looks,
                np.abs(self.x - 0.5),
                self.y,
                *shape,
                own[:, 9:],
                self._sky,
                *self._around(self._sky),
                *self._wider_looks(),
            ]
        )

    def first_guess(self) -> Array:
        """Chances of crown and trunk before any classifier has spoken: whatever is rough and central."""
        central = np.exp(-(((self.x - 0.5) / 0.28) ** 2) - ((self.y - 0.42) / 0.33) ** 2)
        return np.column_stack([central * (1 - self._sky) * np.clip(3 * self._looks[:, 3], 0, 1), np.zeros(self.count)])

    def rows(self, guess: Array) -> Array:
        crown, trunk = guess.T
        weights = crown * self._areas + 1e-6
        centre_x, centre_y = (np.average(axis, weights=weights) for axis in (self.x, self.y))
        reach_x, reach_y = (
            np.sqrt(np.average(gap**2, weights=weights)) + 0.02 for gap in (self.x - centre_x, self.y - centre_y)
        )
        off_x, off_y = np.abs(self.x - centre_x) / reach_x, (self.y - centre_y) / reach_y
        typical = np.average(self._looks, axis=0, weights=weights)
        spread = np.sqrt(np.average((self._looks - typical) ** 2, axis=0, weights=weights)) + 0.03
        unlike = (self._looks - typical) / spread
        inside, everywhere = (np.bincount(self._bins, mass, _COLOUR_BINS) for mass in (weights, self._areas))
        in_crown = self._coarse(crown)
        mirrored = cv2.blur(in_crown, (3, 3))[
            self._cells[0], ((2 * centre_x - self.x) * in_crown.shape[1]).astype(int).clip(0, in_crown.shape[1] - 1)
        ]
        columns = (
            *(off_x, off_y, np.hypot(off_x, off_y), np.full(self.count, weights.sum() / self._areas.sum())),
            *(*unlike.T, np.linalg.norm(unlike, axis=1), (inside / (everywhere + 20))[self._bins], mirrored),
            *self._around(crown),
            cv2.blur(self._coarse(trunk), (1, 11))[self._cells],
            self._under_crown(in_crown),
        )
        return np.column_stack([self._fixed, *columns]).astype(np.float32)

    def _under_crown(self, in_crown: Array) -> Array:
        """Near 1 straight below the middle of a crown, where its trunk would stand."""
        overhead = cv2.GaussianBlur(in_crown.cumsum(axis=0), (0, 0), 2.5, sigmaY=0.1)
        share: Array = overhead / (cv2.dilate(overhead, np.ones((1, 15), np.uint8)) + 0.3)
        return np.asarray(share[self._cells])

    def _coarse(self, values: Array) -> Array:
        return cv2.resize(
            values.astype(np.float32)[self.numbers[::2, ::2]], self._coarse_size, interpolation=cv2.INTER_AREA
        )

    def _around(self, values: Array) -> list[Array]:
        """Near and far, and over the whole way up, down and level."""
        cells = self._coarse(values)
        tall = cv2.blur(cells, (3, 1))
        steps = np.arange(1, len(cells) + 1)[:, None]
        above, below = tall.cumsum(axis=0) / steps, (tall[::-1].cumsum(axis=0) / steps)[::-1]
        maps = cv2.blur(cells, (3, 3)), cv2.blur(cells, (9, 9)), above, below, cv2.blur(cells, (25, 1))
        return [layer[self._cells] for layer in maps]

    def _wider_looks(self) -> list[Array]:
        return [cv2.blur(self._coarse(looks), (5, 5))[self._cells] for looks in self._looks.T]


def _ridge(picture: Image, reach: int) -> Array:
    """How unlike both sides each pixel is, as the middle of a trunk is."""
    padded = cv2.copyMakeBorder(picture, 0, 0, reach, reach, cv2.BORDER_REPLICATE)
    left, right = (
        cv2.cvtColor(cv2.absdiff(picture, side), cv2.COLOR_BGR2GRAY)
        for side in (padded[:, : -2 * reach], padded[:, 2 * reach :])
    )
    return cv2.min(left, right)


@kernel
def _means(numbers: Array, count: int, colours: Array, others: Array) -> tuple[Array, Array]:
    """Each region's mean x, y, x², y², colours and other channels, and its area."""
    sums, areas = np.zeros((count, 7 + others.shape[2])), np.zeros(count)
    for y, x in np.ndindex(numbers.shape):
        region = np.uint32(numbers[y, x])
        areas[region] += 1
        for place, value in enumerate((x, y, x * x, y * y)):
            sums[region, place] += value
        for channel in range(3):
            sums[region, 4 + channel] += colours[y, x, channel]
        for channel in range(others.shape[2]):
            sums[region, 7 + channel] += others[y, x, channel]
    return sums / np.maximum(areas, 1).reshape(count, 1), areas
