"""Each row of a run: its amounts, and the stretches that stayed dry."""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

import numpy as np

from edge.arrays import Array, true_runs
from edge.logs.job import Job
from edge.logs.reading import Run
from edge.record.amounts import Amounts, NozzleAmounts, RunAmounts
from edge.record.reasons import AS_MEANT, LOOKS
from edge.record.row_ends import row_samples
from edge.record.timeline import REASONS, Timeline
from edge.reports import CELL_M, MISSED, Reason

_BRIDGED_CELLS, _LEAST_CELLS = 5, 4
_START_UP_M = 1.0  # beyond the nozzles' offset, until the first frames have been judged
_MOVING_M = 0.05  # between two samples


@dataclass(frozen=True)
class DryStretch:
    start_m: float
    end_m: float
    """From the start of the row."""
    reason: str
    nozzles: list[int]
    fault: str | None
    """The message of one that stood at the time."""

    @property
    def length_m(self) -> float:
        return self.end_m - self.start_m


@dataclass(frozen=True)
class Row:
    number: int
    """In the order driven, for each robot and day."""
    samples: tuple[int, int]
    started: datetime
    ended: datetime
    job: Job
    start_m: float
    """After so much of the run."""
    length_m: float
    fruit_counted: int
    amounts: Amounts
    nozzles: list[NozzleAmounts]
    dry: list[DryStretch]

    @property
    def cells(self) -> slice:
        return _cells_of(self.start_m, self.start_m + self.length_m)

    def fields(self) -> dict[str, Any]:
        return {
            "row": self.number,
            "started": self.started.isoformat(timespec="seconds"),
            "ended": self.ended.isoformat(timespec="seconds"),
            "block": self.job.block or None,
            "product": self.job.product or None,
            "length_m": round(self.length_m, 1),
            "fruit_counted": self.fruit_counted,
            **self.amounts.fields(),
            "nozzles": list(map(asdict, self.nozzles)),
            "dry": list(map(asdict, self.dry)),
        }


def local_time(time_ns: int) -> datetime:
    """In this computer's time zone, since a robot's is seldom set."""
    return datetime.fromtimestamp(time_ns // 10**9).astimezone()


def _cells_of(start_m: float, end_m: float) -> slice:
    return slice(round(start_m / CELL_M), round(end_m / CELL_M))


class RowMaker:
    def __init__(self, run: Run, timeline: Timeline, amounts: RunAmounts) -> None:
        self._run, self._timeline, self._amounts = run, timeline, amounts
        self._unpaused_m = timeline.travelled_m - timeline.mean_m(Reason.PAUSED)
        self._faults_began_ns = np.array([fault.began_ns for fault in timeline.faults])
        self._faults_ended_ns = np.array([fault.ended_ns for fault in timeline.faults])

    def rows(self) -> list[Row]:
        """They are not numbered yet."""
        return [self._row(first, last) for first, last in row_samples(self._timeline)]

    def _row(self, first: int, last: int) -> Row:
        timeline = self._timeline
        moves = first + np.flatnonzero(np.diff(self._unpaused_m[first : last + 1]) > _MOVING_M)
        began, ended = (moves[0], moves[-1] + 1) if len(moves) else (first, last)
        start_m, end_m = self._without_headlands(float(timeline.travelled_m[first]), float(timeline.travelled_m[last]))
        middle = int(np.searchsorted(timeline.travelled_m, (start_m + end_m) / 2))
        return Row(
            number=0,
            samples=(first, last),
            started=local_time(timeline.times_ns[began]),
            ended=local_time(timeline.times_ns[ended]),
            job=timeline.job_at(middle),
            start_m=start_m,
            length_m=end_m - start_m,
            fruit_counted=round(timeline.fruit_counted[last] - timeline.fruit_counted[first]),
            amounts=self._amounts.between(first, last),
            nozzles=self._amounts.nozzles_between(first, last),
            dry=self._dry_stretches(_cells_of(start_m, end_m)),
        )

    def _without_headlands(self, start_m: float, end_m: float) -> tuple[float, float]:
        cells = _cells_of(start_m, end_m)
        is_paused = self._timeline.cells[:, cells] == REASONS.index(Reason.PAUSED)
        unpaused = [run for run in true_runs(~is_paused.all(axis=0)) if run[1] - run[0] >= _LEAST_CELLS]
        if not unpaused:
            return start_m, end_m
        return (cells.start + unpaused[0][0]) * CELL_M, (cells.start + unpaused[-1][1]) * CELL_M

    def _dry_stretches(self, cells: slice) -> list[DryStretch]:
        if not self._timeline.has_nozzles or self._run.start.dry_run:
            return []
        reasons = self._timeline.cells[:, cells]
        # No camera has seen the ground that lies between it and its nozzles when a row starts.
        start_up_m = max(nozzle.offset_m for nozzle in self._run.rig.nozzle) + _START_UP_M
        stretches = []
        for place, reason in enumerate(REASONS):
            if reason in AS_MEANT:
                continue
            has_reason = reasons == place
            for start, end in _bridged_runs(has_reason.any(axis=0)):
                start_m, end_m = (cells.start + start) * CELL_M, (cells.start + end) * CELL_M
                is_start_up = end * CELL_M <= start_up_m and reason in (*MISSED, Reason.DISARMED)
                if end - start >= _LEAST_CELLS and not is_start_up:
                    nozzles = np.flatnonzero(has_reason[:, start:end].any(axis=1)) + 1
                    fault = self._fault_between(start_m - start_up_m, end_m, place)
                    along_m = round(start * CELL_M, 1), round(end * CELL_M, 1)
                    stretches.append(DryStretch(*along_m, reason.value, nozzles.tolist(), fault))
        return sorted(stretches, key=lambda stretch: stretch.start_m)

    def _fault_between(self, start_m: float, end_m: float, reason: int) -> str | None:
        """The likeliest cause among the faults that stood while the machine drove that way."""
        timeline, kinds = self._timeline, LOOKS[reason].faults
        if not kinds:
            return None
        first, last = np.searchsorted(timeline.travelled_m, [start_m, end_m]) - [1, 0]
        start_ns, end_ns = timeline.times_ns[np.clip([first, last], 0, timeline.last)]
        overlaps = (self._faults_began_ns <= end_ns) & (self._faults_ended_ns >= start_ns)
        standing = [timeline.faults[number] for number in np.flatnonzero(overlaps)]
        causes = [fault for kind in kinds for fault in standing if fault.kind == kind]
        return causes[0].message.partition("; ")[0] if causes else None


def _bridged_runs(flags: Array) -> list[tuple[int, int]]:
    runs: list[tuple[int, int]] = []
    for start, end in true_runs(flags):
        if runs and start - runs[-1][1] <= _BRIDGED_CELLS:
            start = runs.pop()[0]
        runs.append((start, end))
    return runs
