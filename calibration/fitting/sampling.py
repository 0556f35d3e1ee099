"""Which labelled pixels a classifier learns from."""

import numpy as np

from edge.arrays import Array
from edge.vision.classes import UNLABELLED

_LEAST_SHARE = 0.02  # of a photo's sample for each class that it has, so that a rare class is never left out


def sample_pixels(mask: Array, count: int, random: np.random.Generator) -> Array:
    """Flat indices of about `count` labelled pixels, with the classes in their own proportions."""
    flat = mask.ravel()
    labelled = max(1, int(np.count_nonzero(flat != UNLABELLED)))
    chosen = [np.zeros(0, np.int64)]
    for class_id in np.flatnonzero(np.bincount(flat)[:UNLABELLED]):
        pool = np.flatnonzero(flat == class_id)
        wanted = max(1, round(count * max(len(pool) / labelled, _LEAST_SHARE)))
        chosen.append(random.choice(pool, min(len(pool), wanted), replace=False))
    return np.concatenate(chosen)


def balanced(labels: Array, total: int, random: np.random.Generator) -> Array:
    """Indices of at most `total` rows, as many from each class."""
    classes, counts = np.unique(labels, return_counts=True)
    each = min(counts.min(), max(1, total // len(classes)))
    return np.concatenate([random.choice(np.flatnonzero(labels == c), each, replace=False) for c in classes])
