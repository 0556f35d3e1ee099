"""The two linear methods that the leaf paper compares LDTSA with. Each gives directions as columns, best first."""

import numpy as np
from scipy import linalg, sparse

from calibration.leaf.ldtsa import aligned, neighbours, off_tangent
from edge.arrays import Array


def _solve(cost: Array, scale: Array) -> Array:
    directions: Array = linalg.eigh(cost, scale + 1e-6 * np.trace(scale) / len(scale) * np.eye(len(scale)))[1]
    directions /= np.linalg.norm(directions, axis=0)
    return directions


def lltsa(points: Array, k: int = 12, tangent_dimensions: int = 5) -> Array:
    """Linear local tangent space alignment (Zhang et al. 2007), which uses no labels."""
    points = points - points.mean(axis=0)
    families = [np.append(point, near) for point, near, _ in neighbours(points, np.zeros(len(points)), k, 0)]
    alignment = aligned([(family, off_tangent(points[family], tangent_dimensions)) for family in families], len(points))
    return _solve(points.T @ (alignment @ points), points.T @ points)


def lsda(points: Array, labels: Array, k: int = 12, balance: float = 0.1) -> Array:
    """Locality sensitive discriminant analysis (Cai et al. 2007), on a k-NN graph split by label."""
    points = points - points.mean(axis=0)
    one, other = np.array(
        [(point, n) for point, near, _ in neighbours(points, np.zeros(len(points)), k, 0) for n in near]
    ).T

    def graph(edges: Array) -> sparse.csr_matrix:
        directed = sparse.csr_matrix((np.ones(edges.sum()), (one[edges], other[edges])), (len(points),) * 2)
        return directed.maximum(directed.T)

    within, between = graph(labels[one] == labels[other]), graph(labels[one] != labels[other])
    gain = balance * sparse.csgraph.laplacian(between) + (1 - balance) * within
    return _solve(-points.T @ (gain @ points), points.T @ (points * np.asarray(within.sum(axis=1))))
