"""Visual words by k-means. Features are planes, (feature, pixel), so that loops run along the pixels."""

import numpy as np

from edge.arrays import Array, loose_kernel

WORDS = 48
_BLOCK = 512


def first_centres(samples: Array, groups: Array) -> Array:
    """As many from each group of samples, so that a few fruit pixels get words of their own."""
    pools = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    shares = np.array_split(range(WORDS), len(pools))
    chosen = []
    for pool, share in zip(pools, shares, strict=True):
        evenly_spread = (2 * np.arange(len(share)) + 1) * len(pool) // (2 * len(share))
        chosen.append(pool[evenly_spread])
    return np.ascontiguousarray(samples[:, np.concatenate(chosen)].T)


def improved(centres: Array, samples: Array) -> tuple[Array, Array]:
    """One step of k-means, and which words it gave a new meaning: unused ones move to the worst-served samples."""
    words, distances = nearest(samples, centres)
    counts = np.bincount(words, minlength=len(centres))
    totals = totals_by(words, np.ascontiguousarray(samples.T), len(centres))
    moved = (totals / np.maximum(counts, 1)[:, None]).astype(np.float32)
    unused = counts == 0
    if unused.any():
        worst = np.argsort(-distances, kind="stable")[:: max(1, len(distances) // 400)]
        moved[unused] = samples[:, np.resize(worst, unused.sum())].T
    return moved, unused


def nearest(features: Array, centres: Array) -> tuple[Array, Array]:
    """Each pixel's word, and its squared distance from it."""
    return _nearest(np.ascontiguousarray(features), centres, (0,) * len(features))


@loose_kernel
def _nearest(features: Array, centres: Array, feature_sized: tuple[int, ...]) -> tuple[Array, Array]:
    """The feature count comes as a tuple's length, which the compiler knows, so that it unrolls the inner loop."""
    count = features.shape[1]
    words, distances = np.empty(count, np.int32), np.empty(count, np.float32)
    block = np.zeros(len(feature_sized) * _BLOCK, np.float32)
    best, lowest, scores = np.empty(_BLOCK, np.int32), np.empty(_BLOCK, np.float32), np.empty(_BLOCK, np.float32)
    for start in range(0, count, _BLOCK):
        size = min(_BLOCK, count - start)
        for feature in range(len(feature_sized)):
            source, copy = features[feature, start:], block[feature * _BLOCK :]
            for at in range(size):
                copy[at] = source[at]
        lowest[:] = np.inf
        for word in range(len(centres)):
            centre = centres[word]
            for at in range(_BLOCK):
                distance = np.float32(0)
                for feature in range(len(feature_sized)):
                    distance += (block[feature * _BLOCK + at] - centre[feature]) ** 2
                scores[at] = distance
            for at in range(_BLOCK):
                best[at] = word if scores[at] < lowest[at] else best[at]
                lowest[at] = min(lowest[at], scores[at])
        for at in range(size):
            words[start + at], distances[start + at] = best[at], lowest[at]
    return words, distances


@loose_kernel
def totals_by(groups: Array, rows: Array, group_count: int) -> Array:
    totals = np.zeros((group_count, rows.shape[1]), np.float32)
    for at in range(len(groups)):
        for column in range(rows.shape[1]):
            totals[groups[at], column] += rows[at, column]
    return totals
