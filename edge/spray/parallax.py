"""Which canopy pixels belong to this row: the next row moves more slowly through the picture."""

import numpy as np

from edge.arrays import Array, Image, kernel

_NEAREST = 1.6  # the fastest motion tried, against the face of the row
_MOST_STEPS = 32  # from standing still to the motion of the row's face
_BESIDE = 2  # columns each side that lend their evidence

# Costs are in grey levels, summed over the three colours and two frames.
_WORST = 200.0  # so that one glint cannot decide
_HIDDEN = 18.0  # for matching in one frame only
_SWITCH = 320.0  # for a change of motion down a column
_DOUBT = 22.0  # for being near, so that a tie is not sprayed
_TIP_RATIO, _TIP_LEAD = 1.2, 45.0
_LENT = 1.0  # the weight of each column beside

Other = tuple[Image, float, int]
"""Another frame, and how far right and down the row's face lies in it."""


def near_pixels(frame: Image, wanted: Array, first_column: int, others: list[Other], slowest_near: float) -> Array:
    """Of the `wanted` pixels, a strip from `first_column` on, those with `slowest_near` of the row's speed or more.

    With one other frame from each side, every pixel is in sight in at least one of them.
    """
    steps = min(_MOST_STEPS, max(6, round(1.5 * min(abs(right) for _, right, _ in others))))
    speeds = np.arange(round(_NEAREST * steps) + 1, dtype=np.float32) / steps
    first_near = int(np.searchsorted(speeds, slowest_near))
    rows = np.flatnonzero(wanted.any(axis=1))
    near = np.zeros(wanted.shape, bool)
    if len(rows):
        columns = np.arange(first_column - _BESIDE, first_column + wanted.shape[1] + _BESIDE)
        own, _ = _upended(frame, rows, columns)
        sides = []
        for other, right, down in (others[0], others[-1]):
            reach = np.arange(
                columns[0] + min(0, int(_NEAREST * right) - 2), columns[-1] + max(0, int(_NEAREST * right)) + 4
            )
            sides.append(
                (*_upended(other, rows + down, reach), speeds * np.float32(right) + np.float32(columns[0] - reach[0]))
            )
        costs = _costs(own, *sides[0], *sides[1])
        motions = _choose(costs, first_near)
        _grow_tips(costs, motions, wanted[rows], first_near)
        near[rows] = wanted[rows] & (motions >= first_near)
    return near


def _upended(frame: Image, rows: Array, columns: Array) -> tuple[Array, Array]:
    """Column × colour × row, so that loops run down long columns; and which of the columns are in the frame."""
    part = frame.take(columns, axis=1, mode="clip").take(rows, axis=0, mode="clip")
    return np.ascontiguousarray(part.transpose(1, 2, 0), np.float32), (columns >= 0) & (columns < frame.shape[1])


@kernel
def _mismatch(own: Array, other: Array, inside: Array, place: float, out: Array) -> None:
    left = int(place)
    part = np.float32(place - left)
    out[:] = 0 if inside[left] and inside[left + 1] else _WORST
    for colour in range(3):
        mine, before, after = own[colour], other[left, colour], other[left + 1, colour]
        for y in range(out.size):
            out[y] += abs(before[y] + part * (after[y] - before[y]) - mine[y])


@kernel
def _costs(
    own: Array, one: Array, one_inside: Array, one_shifts: Array, two: Array, two_inside: Array, two_shifts: Array
) -> Array:
    """Column × motion × row."""
    width, _, height = own.shape
    costs = np.empty((width, one_shifts.size, height), np.float32)
    first, second = np.empty(height, np.float32), np.empty(height, np.float32)
    for x in range(width):
        for step in range(one_shifts.size):
            _mismatch(own[x], one, one_inside, x + one_shifts[step], first)
            _mismatch(own[x], two, two_inside, x + two_shifts[step], second)
            out = costs[x, step]
            for y in range(height):
                alone = np.float32(2) * min(first[y], second[y]) + np.float32(_HIDDEN)
                out[y] = min(first[y] + second[y], alone, np.float32(_WORST))
    return costs


@kernel
def _choose(costs: Array, first_near: int) -> Array:
    """Down each column, the cheapest run of motions, where every change of motion has a price."""
    width, steps, height = costs.shape
    motions = np.empty((height, width - 2 * _BESIDE), np.int64)
    pooled = np.empty((steps, height), np.float32)
    totals = np.zeros((height + 1, steps), np.float32)
    lowest = np.zeros(height + 1, np.float32)
    for column in range(motions.shape[1]):
        for step in range(steps):
            far_left, left, own, right, far_right = [costs[column + beside, step] for beside in range(2 * _BESIDE + 1)]
            doubt, out = np.float32(_DOUBT if step >= first_near else 0), pooled[step]
            for y in range(height):  # the better side, so that an outline is not smeared
                out[y] = own[y] + np.float32(_LENT) * min(far_left[y] + left[y], right[y] + far_right[y]) + doubt
        for y in range(height):
            above, here, ceiling = totals[y], totals[y + 1], lowest[y] + np.float32(_SWITCH)
            least = np.float32(np.inf)
            for step in range(steps):
                here[step] = min(above[step], ceiling) + pooled[step, y]
                least = min(least, here[step])
            lowest[y + 1] = least
        motion = totals[height].argmin()
        for y in range(height - 1, -1, -1):
            if totals[y + 1, motion] > lowest[y + 1] + np.float32(_SWITCH) * (y < height - 1):
                motion = totals[y + 1].argmin()
            motions[y, column] = motion
    return motions


@kernel
def _grow_tips(costs: Array, motions: Array, wanted: Array, first_near: int) -> None:
    """A leaf's tip is too short to pay for a change of motion. It takes its neighbour's, if that fits far better."""
    height, width = motions.shape
    for y in range(height):
        for first, last, way in ((1, width, 1), (width - 2, -1, -1)):
            for x in range(first, last, way):
                own, beside, fits = motions[y, x], motions[y, x - way], costs[x + _BESIDE, :, y]
                if (
                    own < first_near <= beside
                    and wanted[y, x - way]
                    and fits[beside] * _TIP_RATIO + _TIP_LEAD < fits[own]
                ):
                    motions[y, x] = beside
