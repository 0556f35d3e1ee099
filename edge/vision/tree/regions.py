"""Regions from modes: join the similar, absorb the small."""

import numpy as np

from edge.arrays import Array, kernel
from edge.vision.components import root_of
from edge.vision.tree.mean_shift import SEED_STEP

_LEAST_SEEDS = 3
_MOST_SEEDS = 24  # or a crown would run on into the trees behind it


@kernel
def _gap(modes: Array, one: int, other: int, first: int, last: int) -> float:
    squared = 0.0
    for axis in range(first, last):
        squared += (modes[one, axis] - modes[other, axis]) ** 2
    return float(np.sqrt(squared))


@kernel
def regions_of(grid: Array, radii: Array, range_width: float, colours: Array) -> tuple[Array, int]:
    """A region number for each pixel of `colours`, and how many there are."""
    rows, columns = radii.shape
    modes = grid.reshape(rows * columns, 5)
    pairs, gaps = np.empty((2 * len(modes), 2), np.int64), np.empty(2 * len(modes), np.float32)
    count = 0
    for seed in range(len(modes)):
        for other, exists in ((seed + 1, (seed + 1) % columns > 0), (seed + columns, seed + columns < len(modes))):
            if exists:
                apart = _gap(modes, seed, other, 0, 2) / radii[seed // columns, seed % columns]
                pairs[count, 0], pairs[count, 1] = seed, other
                gaps[count] = max(_gap(modes, seed, other, 2, 5) / range_width, 0.3 * apart) + (apart > 1)
                count += 1
    order = _by_rank(np.minimum(gaps[:count] * 16, 255).astype(np.int64))

    parents, sizes = np.arange(len(modes)), np.ones(len(modes), np.int64)
    for absorbing in (False, True):
        for pair in order:  # the most alike first
            one, other = root_of(parents, pairs[pair, 0]), root_of(parents, pairs[pair, 1])
            alike = gaps[pair] < 1 and sizes[one] + sizes[other] <= _MOST_SEEDS
            if one != other and (min(sizes[one], sizes[other]) < _LEAST_SEEDS if absorbing else alike):
                parents[other] = one
                sizes[one] += sizes[other]
    numbers = np.cumsum(parents == np.arange(len(modes))) - 1
    of_seed = np.array([numbers[root_of(parents, seed)] for seed in range(len(modes))], np.int32).reshape(rows, columns)
    return _spread(of_seed, colours), numbers[-1] + 1


@kernel
def _by_rank(ranks: Array) -> Array:
    starts = np.cumsum(np.bincount(np.append(ranks + 1, 0)))
    starts -= 1
    order = np.empty(len(ranks), np.int64)
    for at in range(len(ranks)):
        order[starts[ranks[at]]] = at
        starts[ranks[at]] += 1
    return order


@kernel
def _spread(of_seed: Array, colours: Array) -> Array:
    """A pixel between seeds goes with the one of its own colour."""
    height, width, _ = colours.shape
    regions = np.empty((height, width), np.int32)
    for y, x in np.ndindex(height, width):
        least = np.inf
        for row in range(y // SEED_STEP, min((y + 1) // SEED_STEP + 1, of_seed.shape[0])):
            for column in range(x // SEED_STEP, min((x + 1) // SEED_STEP + 1, of_seed.shape[1])):
                gap = 0.0
                for axis in range(3):
                    gap += abs(colours[y, x, axis] - colours[row * SEED_STEP, column * SEED_STEP, axis])
                if gap < least:
                    least, regions[y, x] = gap, of_seed[row, column]
    return regions
