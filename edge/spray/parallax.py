"""Which canopy pixels belong to this row: the next row moves more slowly through the picture."""

import numpy as np

from edge.arrays import Array, kernel

_NEAREST = 1.6  # the fastest motion tried, against the face of the row
_MOST_STEPS = 24  # from standing still to the motion of the row's face
_WORST_COST = 60.0  # a pixel's mismatch over three colours is capped, so that one glint cannot decide
_SWITCH_COST = 70.0


def near_pixels(
    frame: Array, wanted: Array, first_column: int, others: list[tuple[Array, float, int]], slowest_near: float
) -> Array:
    """Those of the `wanted` pixels, a strip from `first_column` on, that move at least `slowest_near` as fast as the row.

    `others` holds one or two other frames, each with how far right and down the row's face lies in it. With one
    from each side, every pixel is in sight in at least one of them.
    """
    steps = min(_MOST_STEPS, max(6, round(max(abs(right) for _, right, _ in others))))
    speeds = np.arange(round(_NEAREST * steps) + 1, dtype=np.float32) / steps
    costs = np.full((*wanted.shape, len(speeds)), _WORST_COST, np.float32)
    for other, right, down in others:
        _lower_costs(frame, other, wanted, first_column, speeds * np.float32(right), down, costs)
    return _choose(costs, wanted, int(np.searchsorted(speeds, slowest_near)))


@kernel
def _lower_costs(
    frame: Array, other: Array, wanted: Array, first_column: int, shifts: Array, down: int, costs: Array
) -> None:
    height, width = frame.shape[:2]
    wholes = np.floor(shifts).astype(np.int64)
    parts = shifts - wholes.astype(np.float32)
    for y in range(max(0, -down), min(height, height - down)):
        line = other[y + down].ravel().astype(np.float32)
        for column in range(wanted.shape[1]):
            if not wanted[y, column]:
                continue
            x = first_column + column
            own = np.float32(frame[y, x, 0]), np.float32(frame[y, x, 1]), np.float32(frame[y, x, 2])
            lowest = costs[y, column]
            for step in range(shifts.size):
                if 0 <= x + wholes[step] < width - 1:
                    cost = np.float32(0)
                    for colour in range(3):
                        at = np.uint64(3 * (x + wholes[step]) + colour)
                        cost += abs(line[at] + parts[step] * (line[at + np.uint64(3)] - line[at]) - own[colour])
                    lowest[step] = min(lowest[step], cost)


@kernel
def _choose(costs: Array, wanted: Array, first_near: int) -> Array:
    """Down each column, the cheapest run of motions, where every change of motion has a price."""
    height, width, steps = costs.shape
    near = np.zeros((height, width), np.bool_)
    totals = np.zeros((height + 1, steps), np.float32)
    for column in range(width):
        for y in range(height):
            above, here, own = totals[y], totals[y + 1], costs[y, column]
            if wanted[y, column]:
                ceiling = above.min() + np.float32(_SWITCH_COST)
                for step in range(steps):
                    here[step] = min(above[step], ceiling) + own[step]
            else:
                here[:] = 0
        motion = -1
        for y in range(height - 1, -1, -1):
            if not wanted[y, column]:
                motion = -1
                continue
            best = totals[y + 1].argmin()
            if motion < 0 or totals[y + 1, motion] > totals[y + 1, best] + _SWITCH_COST:
                motion = best
            near[y, column] = motion >= first_near
    return near
