"""What the classifier knows about each region: its own looks, its place, and a guess at where the tree is.

A model file knows its features by their column, so new ones go at the end of a row.
"""

from typing import NamedTuple

import cv2
import numpy as np

from edge.arrays import Array, Image, kernel
from edge.vision.scaling import size_of
from edge.vision.tree import mean_shift
from edge.vision.tree.appearance import grain_and_trunk_planes, texture_planes
from edge.vision.tree.paths import along_rays, path_costs
from edge.vision.tree.regions import regions_of

_CELL_PX = 4  # the maps of context have one cell for 4×4 pixels of the abstraction
_COLOUR_BINS = 8 * 12 * 12


class _Crown(NamedTuple):
    """A guess at the crown. Positions are shares of the frame."""

    chances: Array
    masses: Array
    """Each region's chance times its area."""
    cells: Array
    centre_x: float
    centre_y: float


class Regions:
    def __init__(self, frame: Image) -> None:
        picture = mean_shift.abstracted(frame)
        colours = mean_shift.colours_of(picture)
        radii = mean_shift.spatial_bandwidths(picture)
        range_width = mean_shift.range_bandwidth(colours)
        modes = mean_shift.modes(colours, radii, range_width)
        self.numbers, self.count = regions_of(modes, radii, range_width, colours)

        half = cv2.resize(frame, size_of(picture), interpolation=cv2.INTER_AREA)
        self.areas = np.bincount(self.numbers.ravel(), minlength=self.count).astype(float)
        x, y, spread_x, spread_y = _places(self.numbers, self.areas).T
        height, width = self.numbers.shape
        self.x, self.y = (x + 0.5) / width, (y + 0.5) / height
        self._cells = (y / _CELL_PX).astype(int), (x / _CELL_PX).astype(int)
        self._map_size = -(-width // _CELL_PX), -(-height // _CELL_PX)

        light, lab_a, lab_b = _means(self.numbers, self.areas, colours).T
        grain_and_trunk = _means(self.numbers, self.areas, grain_and_trunk_planes(frame, half))
        grain_x, grain_y = grain_and_trunk[:, :2].T
        redness = (lab_a - 256) / (light + 60)
        yellowness = (lab_b - 256) / (light + 60)
        grain = (grain_x + grain_y) / (light + 40)
        self._looks = np.column_stack([light / 255, 3 * redness, 3 * yellowness, 2 * grain])
        bins = np.clip((self._looks[:, :3] + (0, 1.5, 1.0)) * (8, 4, 4), 0, (7, 11, 11)).astype(int)
        self._colour_bins = bins @ (144, 12, 1)

        is_bright = np.clip((light - 90) / 60, 0, 1)
        is_smooth = np.clip(2 - grain * 15, 0, 1)
        is_not_yellow = np.clip((0.12 - yellowness) * 12, 0, 1)
        self._sky = is_bright * is_smooth * is_not_yellow
        self._sky_map = self._map_of(self._sky)

        looks_maps = cv2.merge([self._map_of(looks) for looks in self._looks.T])
        self._smooth_looks = cv2.blur(looks_maps, (3, 3))
        place = np.abs(self.x - 0.5), self.y
        shape = self.areas, spread_x, spread_y / spread_x, (grain_x + 1) / (grain_y + 1)
        sky = self._sky, *self._around(self._sky_map)
        wider_looks = cv2.blur(looks_maps, (5, 5))[self._cells]
        self._own_columns = np.column_stack([self._looks, *place, *shape, grain_and_trunk[:, 2:], *sky, wider_looks])

        texture = _means(self.numbers, self.areas, texture_planes(half))
        wider_texture = cv2.blur(cv2.merge([self._map_of(column) for column in texture.T]), (5, 5))[self._cells]
        self._wider = np.column_stack([wider_looks, wider_texture])
        self._texture_columns = np.column_stack([texture, wider_texture, *self._costs_from_the_edges()])

    def first_guess(self) -> Array:
        """Chances of crown and trunk before any classifier has spoken: whatever is rough and central."""
        central = np.exp(-(((self.x - 0.5) / 0.28) ** 2) - ((self.y - 0.42) / 0.33) ** 2)
        rough = np.clip(3 * self._looks[:, 3], 0, 1)
        return np.column_stack([central * (1 - self._sky) * rough, np.zeros(self.count)])

    def rows(self, guess: Array) -> Array:
        """A row for each region, given each one's chances of crown and trunk."""
        chances, trunk = guess.T
        masses = chances * self.areas + 1e-6
        centre_x, centre_y = (float(masses @ axis / masses.sum()) for axis in (self.x, self.y))
        crown = _Crown(chances, masses, self._map_of(chances), centre_x, centre_y)
        columns = (
            self._own_columns,
            *self._place_in(crown),
            *self._likeness_to(crown),
            self._mirrored(crown.cells, crown),
            *self._around(crown.cells),
            cv2.blur(self._map_of(trunk), (1, 11))[self._cells],
            self._under(crown),
            self._texture_columns,
            *self._ways_from(crown),
            *self._wider_likeness_to(crown),
        )
        return np.column_stack(columns).astype(np.float32)

    def _place_in(self, crown: _Crown) -> list[Array]:
        """How far from its centre, in its own radii, and its share of the frame."""
        offsets = np.column_stack([self.x, self.y])
        off_x, off_y = _standardised(offsets, crown.masses, 0.02).T
        share = crown.masses.sum() / self.areas.sum()
        return [np.abs(off_x), off_y, np.hypot(off_x, off_y), np.full(self.count, share)]

    def _likeness_to(self, crown: _Crown) -> list[Array]:
        """How far from its typical looks, and how much of this colour lies in it."""
        unlike = _standardised(self._looks, crown.masses, 0.03)
        inside = np.bincount(self._colour_bins, crown.masses, _COLOUR_BINS)
        everywhere = np.bincount(self._colour_bins, self.areas, _COLOUR_BINS)
        return [unlike, np.linalg.norm(unlike, axis=1), (inside / (everywhere + 20))[self._colour_bins]]

    def _wider_likeness_to(self, crown: _Crown) -> list[Array]:
        """Against the crown's sure part, in the crown's own units, so that blur and haze cancel out."""
        unlike = _standardised(self._wider, crown.masses * crown.chances**2 + 1e-9, 0.005)
        return [unlike, np.linalg.norm(unlike[:, :4], axis=1), np.linalg.norm(unlike[:, 4:], axis=1)]

    def _mirrored(self, cells: Array, crown: _Crown) -> Array:
        """What lies as far to the other side of the crown's centre."""
        width = cells.shape[1]
        columns = ((2 * crown.centre_x - self.x) * width).astype(int).clip(0, width - 1)
        return np.asarray(cv2.blur(cells, (3, 3))[self._cells[0], columns])

    def _under(self, crown: _Crown) -> Array:
        """Near 1 straight below the middle of a crown, where its trunk would stand."""
        overhead = cv2.GaussianBlur(crown.cells.cumsum(axis=0), (0, 0), 2.5, sigmaY=0.1)
        most_nearby = cv2.dilate(overhead, np.ones((1, 15), np.uint8))
        share: Array = overhead / (most_nearby + 0.3)
        return np.asarray(share[self._cells])

    def _ways_from(self, crown: _Crown) -> list[Array]:
        """A gap or a change on the way from the crown's centre marks a neighbour."""
        rays = crown.centre_x, crown.centre_y, self.x, self.y
        smooth_crown = cv2.blur(crown.cells, (3, 3))
        core = cv2.blur(crown.cells, (9, 9))
        costs = path_costs(self._smooth_looks, core >= 0.9 * core.max())
        return [
            along_rays(smooth_crown, *rays),
            along_rays(self._sky_map, *rays)[:, 1:],
            costs[self._cells],
            self._mirrored(self._sky_map, crown),
            cv2.dilate(smooth_crown, np.ones((3, 3), np.uint8))[self._cells],
        ]

    def _costs_from_the_edges(self) -> list[Array]:
        sides, bottom = np.zeros((2, *self._sky_map.shape), bool)
        sides[:, [0, -1]] = True
        bottom[-1] = True
        return [path_costs(self._smooth_looks, starts)[self._cells] for starts in (sides, bottom)]

    def _map_of(self, values: Array) -> Array:
        """From a value for each region to one for each cell."""
        pixels = values.astype(np.float32).take(self.numbers[::2, ::2])
        return cv2.resize(pixels, self._map_size, interpolation=cv2.INTER_AREA)

    def _around(self, cells: Array) -> list[Array]:
        """Near and far, and over the whole way up, down and level."""
        columns = cv2.blur(cells, (3, 1))
        counts = np.arange(1, len(cells) + 1)[:, None]
        above = columns.cumsum(axis=0) / counts
        below = (columns[::-1].cumsum(axis=0) / counts)[::-1]
        maps = cv2.blur(cells, (3, 3)), cv2.blur(cells, (9, 9)), above, below, cv2.blur(cells, (25, 1))
        return [layer[self._cells] for layer in maps]


def _standardised(rows: Array, weights: Array, least_spread: float) -> Array:
    """Less the weighted mean, over the weighted deviation."""
    shares = weights / weights.sum()
    centred = rows - shares @ rows
    standard: Array = centred / (np.sqrt(shares @ centred**2) + least_spread)
    return standard


@kernel
def _places(numbers: Array, areas: Array) -> Array:
    """Each region's mean x and y, and their deviations."""
    sums = np.zeros((len(areas), 4))
    for y, x in np.ndindex(numbers.shape):
        for column, moment in enumerate((x, y, x * x, y * y)):
            sums[np.uint32(numbers[y, x]), column] += moment
    places = np.empty_like(sums)
    for region, axis in np.ndindex(len(areas), 2):
        area = max(float(areas[region]), 1.0)
        mean = sums[region, axis] / area
        variance = sums[region, 2 + axis] / area - mean**2
        places[region, axis] = mean
        places[region, 2 + axis] = np.sqrt(max(variance, 0.1))
    return places


@kernel
def _means(numbers: Array, areas: Array, planes: Array) -> Array:
    """Each region's mean of each channel."""
    sums = np.zeros((len(areas), planes.shape[2]))
    for y, x in np.ndindex(numbers.shape):
        region = np.uint32(numbers[y, x])
        for channel in range(planes.shape[2]):
            sums[region, channel] += planes[y, x, channel]
    means: Array = sums / np.maximum(areas, 1).reshape(-1, 1)
    return means
