"""What logged runs did, as figures."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timezone
from typing import Any

from edge.errors import OrchardError
from edge.logs import records
from edge.logs.reading import Run
from edge.record.amounts import Amounts, RunAmounts, total_of
from edge.record.applications import Application, Machine, applications_of, joined
from edge.record.rows import Row, RowMaker
from edge.record.timeline import LoggedFault, Timeline, read_timeline

_FAULTS_OF_A_KIND = 30
_LASTING_NS = 10**9
_RUNNING_TOTALS = (
    "frames_dropped",
    "fruit_counted",
    "records_lost",
    "travelled_m",
    "planned_m",
    "sprayed_m",
    "missed_m",
    "doubtful_m",
    "kept_clear_m",
)


@dataclass(frozen=True)
class RunFigures:
    run: str
    robot: str | None
    started: str | None
    simulated: bool
    software: str | None
    model: str | None
    mode: str | None
    dry_run: bool | None
    duration_s: float
    frames: int
    totals: dict[str, float]
    """Those that the run kept: one that did not spray has no metres."""
    fruit_by_class: dict[str, int]
    cameras: list[records.Fields]
    nozzles: list[records.Fields]
    frame_ms_median: float | None
    frame_ms_p99: float | None
    age_ms_p99: float | None
    hottest_c: float | None
    faults: dict[str, int]
    segments_cut_short: list[str]


@dataclass(frozen=True)
class LoggedRun:
    """What is kept of every run, however many there are."""

    run: Run
    machine: Machine
    started_ns: int
    figures: RunFigures
    amounts: Amounts
    rows: list[Row]
    applications: list[Application]
    faults: list[LoggedFault]
    """The first few of each kind."""
    lasting_faults: set[str]
    """The kinds that stood for more than a moment."""

    def losses(self) -> list[str]:
        """What of its log is known to be lost, in words."""
        unwritten = self.figures.totals.get("records_lost")
        return self.run.losses() + ([f"the disk could not take {unwritten} records"] if unwritten else [])

    def fields(self) -> dict[str, Any]:
        """As the command prints them, with the totals at the top level."""
        fields: dict[str, Any] = {}
        for name, value in vars(self.figures).items():
            fields.update(value | _liquid_fields(self.amounts) if name == "totals" else {name: value})
        return fields | {"lost": self.losses(), "rows": [row.fields() for row in self.rows]}


@dataclass(frozen=True)
class ReadRun:
    """A run with its timeline, which is too large to keep for a whole season."""

    logged: LoggedRun
    timeline: Timeline
    amounts: RunAmounts


def read_runs(runs: Iterable[Run], on_problem: Callable[[OrchardError], None]) -> Iterator[ReadRun]:
    """The oldest must come first, for rows are numbered on through a day."""
    rows_so_far: Counter[tuple[Machine, date]] = Counter()
    for run in runs:
        try:
            timeline = read_timeline(run)
            figures = _figures(run, timeline)
        except OrchardError as problem:
            on_problem(problem)
            continue
        machine = Machine(run.robot, run.folder.resolve().parent.name, figures.simulated)
        amounts = RunAmounts(run, timeline)
        rows = []
        for row in RowMaker(run, timeline, amounts).rows():
            rows_so_far[machine, row.started.date()] += 1
            rows.append(replace(row, number=rows_so_far[machine, row.started.date()]))
        logged = LoggedRun(
            run=run,
            machine=machine,
            started_ns=int(timeline.times_ns[0]),
            figures=figures,
            amounts=amounts.between(0, timeline.last),
            rows=rows,
            applications=applications_of(machine, timeline, amounts, rows),
            faults=_first_of_each_kind(timeline.faults),
            lasting_faults=_lasting_kinds(timeline.faults),
        )
        yield ReadRun(logged, timeline, amounts)


def without_copies(runs: Sequence[Run]) -> list[Run]:
    """A robot that was pulled under two names has its runs here twice."""
    distinct: dict[tuple[str, int], Run] = {}
    for run in runs:
        identity = run.folder.name, run.order_ns()
        distinct[identity] = distinct[identity].joined_with(run) if identity in distinct else run
    return list(distinct.values())


def _figures(run: Run, timeline: Timeline) -> RunFigures:
    started_ns, health = int(timeline.times_ns[0]), timeline.last_health
    return RunFigures(
        run=run.folder.name,
        robot=run.robot,
        started=datetime.fromtimestamp(started_ns // 10**9, timezone.utc).isoformat() if started_ns else None,
        simulated=run.about.get("simulated") == "true",
        software=run.about.get("software"),
        model=run.about.get("model"),
        mode=run.rig.mode if run.about else None,
        dry_run=run.start.dry_run if run.is_current_format else None,
        duration_s=round((timeline.ended_ns - started_ns) / 1e9, 1),
        frames=timeline.frames.age_us.total(),
        totals={name: health[name] for name in (*_RUNNING_TOTALS, "share_saved") if name in health},
        fruit_by_class=records.fruit_by_class_from(health),
        cameras=records.cameras_from(health),
        nozzles=records.nozzles_from(health),
        frame_ms_median=_quantile_ms(timeline.frames.work_us, 0.5),
        frame_ms_p99=_quantile_ms(timeline.frames.work_us, 0.99),
        age_ms_p99=_quantile_ms(timeline.frames.age_us, 0.99),
        hottest_c=timeline.hottest_c,
        faults=dict(timeline.fault_counts),
        segments_cut_short=sorted(run.cut_short),
    )


def _first_of_each_kind(faults: Iterable[LoggedFault]) -> list[LoggedFault]:
    counts: Counter[str] = Counter()
    kept = []
    for fault in faults:
        counts[fault.kind] += 1
        if counts[fault.kind] <= _FAULTS_OF_A_KIND:
            kept.append(fault)
    return kept


def _lasting_kinds(faults: Iterable[LoggedFault]) -> set[str]:
    stood_ns: dict[str, float] = {}
    for fault in faults:
        stood_ns[fault.kind] = stood_ns.get(fault.kind, 0) + fault.ended_ns - fault.began_ns
    return {kind for kind, time_ns in stood_ns.items() if time_ns >= _LASTING_NS}


def _quantile_ms(counts_by_us: Counter[int], share: float) -> float | None:
    wanted, passed = share * counts_by_us.total(), 0
    for time_us in sorted(counts_by_us):
        passed += counts_by_us[time_us]
        if passed >= wanted:
            return round(time_us / 1000, 2)
    return None


def _liquid_fields(amounts: Amounts) -> dict[str, Any]:
    return {name: value for name, value in amounts.fields().items() if not name.endswith("_m")}


def all_applications(runs: Iterable[LoggedRun]) -> list[Application]:
    return joined(application for run in runs for application in run.applications)


def days_of(runs: Iterable[LoggedRun]) -> dict[date, Amounts]:
    """Those on which something was sprayed, by all machines together."""
    parts: dict[date, list[Amounts]] = {}
    for application in all_applications(runs):
        parts.setdefault(application.day, []).append(application.amounts)
    return {day: total_of(amounts) for day, amounts in parts.items()}


def totals_of(runs: Sequence[LoggedRun]) -> dict[str, Any]:
    totals: dict[str, Any] = {}
    fruit_by_class: Counter[str] = Counter()
    for run in runs:
        figures = run.figures
        for name, value in {"frames": figures.frames, "duration_s": figures.duration_s, **figures.totals}.items():
            if name != "share_saved":
                totals[name] = round(totals.get(name, 0) + value, 3)
        fruit_by_class.update(figures.fruit_by_class)
    liquid = _liquid_fields(total_of([run.amounts for run in runs]))
    return totals | liquid | {"fruit_by_class": dict(fruit_by_class)}
