"""The lines of a spray record: one for each machine, day and job."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from itertools import pairwise

import numpy as np

from edge.logs.job import Job
from edge.maps import Place
from edge.record.amounts import Amounts, RunAmounts, total_of
from edge.record.rows import Row, local_time
from edge.record.timeline import Timeline


@dataclass(frozen=True)
class Machine:
    robot: str | None
    """Its name, which logs of format 1 lack."""
    folder: str
    """The one that holds its runs. It tells robots of one name apart."""
    simulated: bool

    @property
    def label(self) -> str:
        name = self.robot or f"the robot of {self.folder}/"
        return f"{name} (simulated)" if self.simulated and name != "simulated" else name


@dataclass(frozen=True)
class Application:
    machine: Machine
    day: date
    job: Job
    started: datetime
    ended: datetime
    """Of the first and the last liquid."""
    place: Place | None
    """A GPS position halfway through."""
    rows: list[int]
    amounts: Amounts


def applications_of(
    machine: Machine, timeline: Timeline, amounts: RunAmounts, rows: Sequence[Row]
) -> list[Application]:
    """Those of one run. It is cut at midnight, and where the operator entered another job."""
    days = np.array([date.fromtimestamp(time_s).toordinal() for time_s in (timeline.times_ns // 10**9).tolist()])
    job_ends = [first - 1 for first in timeline.jobs if first]
    ends = sorted({0, *np.flatnonzero(np.diff(days)).tolist(), *job_ends, timeline.last})
    has_flowed = (np.diff(timeline.sprayed_m) > 0) | np.diff(timeline.open_s, axis=0).any(axis=1)
    applications = []
    for first, last in pairwise(ends):
        spraying = first + np.flatnonzero(has_flowed[first:last])
        if not len(spraying):
            continue
        began, ended = spraying[0], spraying[-1] + 1
        fixed = np.intersect1d(timeline.fixed, spraying + 1)
        application = Application(
            machine=machine,
            day=date.fromordinal(days[last]),
            job=timeline.job_at(last),
            started=local_time(timeline.times_ns[began]),
            ended=local_time(timeline.times_ns[ended]),
            place=tuple(timeline.places[fixed[len(fixed) // 2]].tolist()) if len(fixed) else None,
            rows=[row.number for row in rows if row.samples[0] < ended and row.samples[1] > began],
            amounts=amounts.between(first, last),
        )
        applications.append(application)
    return applications


def joined(applications: Iterable[Application]) -> list[Application]:
    """Those of one machine, day and job become one, however often the loop was restarted."""
    groups: dict[tuple[Machine, date, Job], list[Application]] = {}
    for one in applications:
        job = one.job.model_copy(update={"entered": 0})
        groups.setdefault((one.machine, one.day, job), []).append(one)
    whole = [
        replace(
            parts[0],
            started=min(part.started for part in parts),
            ended=max(part.ended for part in parts),
            place=next((part.place for part in parts if part.place), None),
            rows=sorted({row for part in parts for row in part.rows}),
            amounts=total_of([part.amounts for part in parts]),
        )
        for parts in groups.values()
    ]
    return sorted(whole, key=lambda one: one.started)
