"""Where one row ends and the next begins: at a pause, or at a turn of the GPS track."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from edge.arrays import Array, true_runs
from edge.maps import metres_from
from edge.record.timeline import Timeline
from edge.reports import Reason

_SHORTEST_ROW_M = 2.0
_STEP_M = 0.5
_CHORD_M = 8.0  # the heading is taken over this much of the way, so that a receiver's noise is no turn
_LEAST_CHORD_M = 2.0  # a position that hardly moves while the wheels turn has no heading
_TURN_DEG = 55.0
_CORNER_DEG = 120.0  # a lesser turn may be half of a wide headland
_WIDEST_HEADLAND_M = 25.0


@dataclass(frozen=True)
class _Turn:
    start_m: float
    end_m: float
    angle_deg: float
    """Its sharpest. To the left is positive."""

    @property
    def middle_m(self) -> float:
        return (self.start_m + self.end_m) / 2


def row_samples(timeline: Timeline) -> list[tuple[int, int]]:
    """Each row's first and last sample. They leave nothing out, so a row includes the headland before it."""
    in_rows_m = timeline.travelled_m - timeline.mean_m(Reason.PAUSED)
    if not in_rows_m[-1] > 0:
        return []
    pauses = np.flatnonzero(np.diff(timeline.headlands) > 0) + 1
    ends = [0]
    for end in sorted({*pauses.tolist(), *_turns_without_a_pause(timeline)}):
        behind_m, ahead_m = in_rows_m[end] - in_rows_m[ends[-1]], in_rows_m[-1] - in_rows_m[end]
        if min(behind_m, ahead_m) >= _SHORTEST_ROW_M:
            ends.append(end)
    return list(pairwise([*ends, timeline.last]))


def _turns_without_a_pause(timeline: Timeline) -> list[int]:
    """The sample in the middle of each. Backing up and driving on is no turn, so that way is left out."""
    forward_m = np.maximum.accumulate(timeline.travelled_m - timeline.mean_m(Reason.REVERSED_OVER))
    fixed = timeline.fixed
    moving = fixed[np.diff(forward_m[fixed], prepend=-1) > _STEP_M / 10]
    if len(moving) < 3:
        return []
    points_m = metres_from(timeline.places[moving[0]], timeline.places[moving])
    paused_m = timeline.mean_m(Reason.PAUSED)
    samples = []
    for turn in _with_corners_joined(_turns(forward_m[moving], points_m)):
        first, last = np.searchsorted(forward_m, [turn.start_m, turn.end_m]) - [1, 0]
        has_pause = timeline.headlands[last] > timeline.headlands[first] or paused_m[last] > paused_m[first] + _STEP_M
        if not has_pause:
            samples.append(int(np.abs(forward_m - turn.middle_m).argmin()))
    return samples


def _turns(along_m: Array, points_m: Array) -> list[_Turn]:
    steps_m = np.arange(along_m[0], along_m[-1], _STEP_M)
    track = np.interp(steps_m, along_m, points_m[:, 0] + 1j * points_m[:, 1])  # east is real, and north imaginary
    reach = round(_CHORD_M / _STEP_M)
    chords = track[reach:] - track[:-reach]
    behind, ahead = chords[:-reach], chords[reach:]
    angles_deg = np.angle(ahead * behind.conj(), deg=True)
    has_headings = np.minimum(abs(behind), abs(ahead)) > _LEAST_CHORD_M
    turns = []
    # A turn reaches as far as half the angle, so that noise does not break it in two.
    for start, end in true_runs(has_headings & (abs(angles_deg) > _TURN_DEG / 2)):
        sharpest_deg = max(angles_deg[start:end], key=abs)
        if abs(sharpest_deg) > _TURN_DEG:
            turns.append(_Turn(steps_m[reach + start], steps_m[reach + end - 1], sharpest_deg))
    return turns


def _with_corners_joined(turns: list[_Turn]) -> list[_Turn]:
    """Two corners to the same side, with a short way between them, are one headland."""
    joined: list[_Turn] = []
    for turn in turns:
        earlier = joined[-1] if joined else None
        if earlier and _are_one_headland(earlier, turn):
            joined[-1] = _Turn(earlier.start_m, turn.end_m, earlier.angle_deg + turn.angle_deg)
        else:
            joined.append(turn)
    return joined


def _are_one_headland(first: _Turn, second: _Turn) -> bool:
    are_corners = max(abs(first.angle_deg), abs(second.angle_deg)) < _CORNER_DEG
    turn_alike = first.angle_deg * second.angle_deg > 0
    return are_corners and turn_alike and second.middle_m - first.middle_m < _WIDEST_HEADLAND_M
