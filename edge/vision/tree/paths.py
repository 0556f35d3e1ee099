"""What lies on the way to each cell of a coarse map: from the frame's edge, and from the middle of the crown."""

import numpy as np

from edge.arrays import Array, kernel

_SWEEPS = 4
_RAY_STEPS = 12


@kernel
def path_costs(looks: Array, starts: Array) -> Array:
    """The least total change in looks on any path from a start. A neighbour that fills the edge is cheap to reach."""
    height, width, channels = looks.shape
    from_left, from_above = np.zeros((height, width), np.float32), np.zeros((height, width), np.float32)
    for y, x in np.ndindex(height, width):
        for channel in range(channels):
            from_left[y, x] += (looks[y, x, channel] - looks[y, max(x - 1, 0), channel]) ** 2
            from_above[y, x] += (looks[y, x, channel] - looks[max(y - 1, 0), x, channel]) ** 2

    costs = np.empty((height, width), np.float32)
    for y, x in np.ndindex(height, width):
        costs[y, x] = 0 if starts[y, x] else 1e3
    for _ in range(_SWEEPS // 2):
        for y in range(height):
            for x in range(width):
                if x > 0:
                    costs[y, x] = min(costs[y, x], costs[y, x - 1] + from_left[y, x])
                if y > 0:
                    costs[y, x] = min(costs[y, x], costs[y - 1, x] + from_above[y, x])
        for y in range(height - 1, -1, -1):
            for x in range(width - 1, -1, -1):
                if x + 1 < width:
                    costs[y, x] = min(costs[y, x], costs[y, x + 1] + from_left[y, x + 1])
                if y + 1 < height:
                    costs[y, x] = min(costs[y, x], costs[y + 1, x] + from_above[y + 1, x])
    roots: Array = np.sqrt(costs)
    return roots


@kernel
def along_rays(cells: Array, centre_x: float, centre_y: float, xs: Array, ys: Array) -> Array:
    """For each point: the least and the mean on the line from the centre, and the mean on from there to the edge.

    Positions are shares of the map's width and height.
    """
    height, width = cells.shape
    found = np.empty((len(xs), 3), np.float32)
    for point in range(len(xs)):
        step_x = (xs[point] - centre_x) / _RAY_STEPS
        step_y = (ys[point] - centre_y) / _RAY_STEPS
        least, inner_total, outer_total, outer_count = np.inf, 0.0, 0.0, 0
        for step in range(1, 3 * _RAY_STEPS):
            x, y = centre_x + step * step_x, centre_y + step * step_y
            if not (0 <= x < 1 and 0 <= y < 1):
                break
            value = cells[int(y * height), int(x * width)]
            if step <= _RAY_STEPS:
                least = min(least, value)
                inner_total += value
            if step >= _RAY_STEPS:
                outer_total += value
                outer_count += 1
        found[point, 0] = min(least, 1.0)
        found[point, 1] = inner_total / _RAY_STEPS
        found[point, 2] = outer_total / max(outer_count, 1)
    return found
