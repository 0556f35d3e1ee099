"""One pass over a run's results, which keeps its running totals as arrays."""

import json
import math
import re
from array import array
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat

import numpy as np
from pydantic_core import from_json

from edge.arrays import Array
from edge.logs import records
from edge.logs.job import Job
from edge.logs.reading import Run
from edge.logs.records import Fields
from edge.logs.segment_file import Batch
from edge.reports import Reason
from firmware_bridge.messages import Shut

REASONS = tuple(Reason)
NOT_LOGGED = len(REASONS)
"""Stands in for a reason's place among `REASONS`, where the log has lost it or never had it."""
_NOZZLE_COLUMNS = (*records.REASON_COLUMNS.values(), "open_s")
_COLUMNS = "travelled_m", "sprayed_m", "missed_m", "fruit_counted", "headlands", "shut", "temperature_c"
_WORK_US = re.compile(rb'"work_us": ?(\d+)')
_MOST_FAULTS = 5000


@dataclass
class LoggedFault:
    kind: str
    camera: int | None
    message: str
    began_ns: int
    ended_ns: float = math.inf


@dataclass
class FrameTimes:
    """How many frames took each time."""

    work_us: Counter[int] = field(default_factory=Counter)
    age_us: Counter[int] = field(default_factory=Counter)


@dataclass(frozen=True)
class Timeline:
    """Each array has an entry for each sample: first the run's start, and then each health record."""

    times_ns: Array
    travelled_m: Array
    sprayed_m: Array
    missed_m: Array
    fruit_counted: Array
    headlands: Array
    places: Array
    """Latitude and longitude, or NaN."""
    metres: Array
    """By sample, nozzle and reason. A log of format 1 has no nozzles."""
    open_s: Array
    """By sample and nozzle."""
    jobs: dict[int, Job]
    """By the sample from which each held."""
    cells: Array
    """By nozzle and cell, the place of the reason among `REASONS`."""
    ended_ns: int
    hottest_c: float | None
    last_health: Fields
    frames: FrameTimes
    faults: list[LoggedFault]
    fault_counts: Counter[str]

    @property
    def last(self) -> int:
        return len(self.times_ns) - 1

    @property
    def has_nozzles(self) -> bool:
        return bool(self.metres.shape[1])

    @cached_property
    def fixed(self) -> Array:
        """The samples that have a GPS position."""
        return np.flatnonzero(~np.isnan(self.places[:, 0]))

    def mean_m(self, reason: Reason) -> Array:
        """Over the nozzles, by sample."""
        if not self.has_nozzles:
            return np.zeros_like(self.travelled_m)
        return np.asarray(self.metres[:, :, REASONS.index(reason)].mean(axis=1))

    def job_at(self, sample: int) -> Job:
        return self.jobs[max(first for first in self.jobs if first <= sample)]


class _Collector:
    def __init__(self, run: Run) -> None:
        self._nozzle_count = len(run.rig.nozzle) if run.about and run.is_current_format and run.rig.sprays else 0
        self._letters = json.loads(run.about.get("reasons", "{}"))
        self._times_ns = [0]
        self._ended_ns = 0
        self._totals = array("d", repeat(0, len(_COLUMNS)))
        self._nozzles = array("d", repeat(0, self._nozzle_count * len(_NOZZLE_COLUMNS)))
        self._cells = [bytearray() for _ in range(self._nozzle_count)]
        self._places: dict[int, tuple[float, float]] = {}
        self._jobs = {0: Job()}
        self._health: Fields = {}
        self._frames = FrameTimes()
        self._faults: list[LoggedFault] = []
        self._standing: dict[tuple[str, int | None], LoggedFault] = {}
        self._fault_counts: Counter[str] = Counter()

    def add(self, batch: Batch) -> None:
        self._times_ns[0] = self._times_ns[0] or int(batch.heads["log"][0])
        self._ended_ns = int(batch.heads["log"][-1])
        self._add_frames(batch.only(records.FRAME))
        for message in batch.only(records.HEALTH, records.GPS, records.FAULT).messages():
            fields = from_json(message.data)
            if message.topic == records.HEALTH:
                self._add_health(fields, message.time_ns)
            elif message.topic == records.GPS:  # it follows its health record
                self._places[len(self._times_ns) - 1] = fields["latitude"], fields["longitude"]
            else:
                self._add_fault(fields, message.time_ns)

    def _add_frames(self, frames: Batch) -> None:
        """Without parsing them, for there are millions. `work_us` is among the first fields of each."""
        for work_us, count in Counter(_WORK_US.findall(frames.openings())).items():
            self._frames.work_us[int(work_us)] += count
        ages_us = np.round((frames.heads["log"] - frames.heads["publish"]) // 1000, -2)
        distinct_us, counts = np.unique(ages_us, return_counts=True)
        self._frames.age_us.update(dict(zip(distinct_us.tolist(), counts.tolist(), strict=True)))

    def _add_health(self, health: Fields, time_ns: int) -> None:
        if health.get("job") != self._health.get("job"):
            self._jobs[len(self._times_ns)] = Job(**health.get("job", {}))
        self._health = health
        self._times_ns.append(time_ns)
        self._totals.extend(map(health.get, _COLUMNS, repeat(0)))
        nozzles = health.get("nozzles") or [{}] * self._nozzle_count
        for nozzle, cells in zip(nozzles, self._cells, strict=True):
            self._nozzles.extend(map(nozzle.get, _NOZZLE_COLUMNS, repeat(0)))
            lost_cells = nozzle.get("first_cell", 0) - len(cells)
            if lost_cells > 0:
                cells += bytes(lost_cells)
            cells += nozzle.get("cells", "").encode()

    def _add_fault(self, fields: Fields, time_ns: int) -> None:
        kind = fields["kind"].partition(":")[0]  # format 1 put the reasons to shut behind it
        key = kind, fields.get("camera")
        if key in self._standing:
            self._standing.pop(key).ended_ns = time_ns
        if fields["message"]:
            self._fault_counts[kind] += 1
            self._standing[key] = LoggedFault(*key, fields["message"], time_ns)
            if self._fault_counts[kind] <= _MOST_FAULTS:
                self._faults.append(self._standing[key])

    def timeline(self) -> Timeline:
        samples = len(self._times_ns)
        totals = dict(zip(_COLUMNS, np.frombuffer(self._totals).reshape(samples, -1).T, strict=True))
        nozzles = np.frombuffer(self._nozzles).reshape(samples, self._nozzle_count, len(_NOZZLE_COLUMNS))
        places = np.full((samples, 2), np.nan)
        places[list(self._places)] = np.reshape(list(self._places.values()), (-1, 2))
        return Timeline(
            times_ns=np.array(self._times_ns),
            travelled_m=totals["travelled_m"],
            sprayed_m=totals["sprayed_m"],
            missed_m=totals["missed_m"],
            fruit_counted=totals["fruit_counted"],
            headlands=totals["headlands"] if self._nozzle_count else _pauses_so_far(totals["shut"]),
            places=places,
            metres=nozzles[:, :, :-1],
            open_s=nozzles[:, :, -1],
            jobs=self._jobs,
            cells=self._cell_reasons(),
            ended_ns=self._ended_ns,
            hottest_c=float(totals["temperature_c"].max()) or None,
            last_health=self._health,
            frames=self._frames,
            faults=self._faults,
            fault_counts=self._fault_counts,
        )

    def _cell_reasons(self) -> Array:
        names = [reason.value for reason in REASONS]
        by_letter = np.full(256, NOT_LOGGED, np.uint8)
        for letter, name in self._letters.items():
            if name in names:
                by_letter[ord(letter)] = names.index(name)
        count = min(map(len, self._cells), default=0)
        letters = [np.frombuffer(cells, np.uint8)[:count] for cells in self._cells]
        return by_letter[np.array(letters, np.uint8).reshape(len(letters), count)]


def _pauses_so_far(shut: Array) -> Array:
    """Format 1 did not count headlands."""
    is_paused = shut.astype(int) & Shut.PAUSED.value > 0
    return np.cumsum(np.diff(is_paused.astype(int), prepend=0) > 0)


def read_timeline(run: Run) -> Timeline:
    collector = _Collector(run)
    for batch in run.batches("results"):
        collector.add(batch)
    return collector.timeline()
