"""What a grower should do something about, in plain words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date

from edge.faults import FaultKind
from edge.logs.deletions import Deletion
from edge.record.applications import Machine
from edge.record.reasons import LOOKS
from edge.record.rows import Row, local_time
from edge.record.summary import LoggedRun, all_applications
from edge.record.words import figure, numbered

_LEAST_MISSED_M = 3.0  # in a log without nozzles; less is the start of a run
_LEAST_SPRAYED_M = 20.0  # by the others, before an idle nozzle is odd
_LONGEST_LIST = 60  # characters
_HOT_C = 80.0
_STALE_JOB_S = 20 * 3600
_FAULT_WORDS: dict[str, tuple[str, str]] = {
    FaultKind.SATURATED: ("Some trees got too little: the nozzles could not keep up.", "Drive more slowly."),
    FaultKind.DRY_STRIPES: ("The spray may have gone on in stripes: the machine crawled.", "Drive a little faster."),
    FaultKind.KNOCKED: ("A camera was knocked out of line.", "Set it straight, and tighten its bracket."),
    FaultKind.DISTANCE: ("The trees were not at the distance that was set.", "Drive in the middle, or set it again."),
    FaultKind.NEXT_ROW: ("Trees of the next row may have been sprayed for.", "Look at the pictures."),
    FaultKind.ODOMETER: ("The wheel and the pictures disagreed on the distance.", "Check the wheel sensor."),
    FaultKind.CAMERA: ("A camera stopped for a while.", "Check its cable."),
    FaultKind.GUARD: ("The watch for people fell behind or failed.", "Give it a faster model, or drive more slowly."),
    FaultKind.WATCHDOG_RESET: ("The valve controller restarted by itself.", "Check its power and wires."),
    FaultKind.CALIBRATION: ("The model was taught with other camera settings.", "Teach it again."),
    FaultKind.LOG: ("The robot could not keep all of its log.", "Pull the logs, and check its disk."),
}


@dataclass(frozen=True)
class Concern:
    day: date | None
    machine: str
    what: str
    remedy: str
    is_dry: bool = False
    """Trees may have gone without spray."""
    row: Row | None = field(default=None, compare=False)
    """The worst one."""
    is_about_figures: bool = False

    @property
    def line(self) -> str:
        when = f"{self.day}, " if self.day else ""
        return f"{when}{self.machine}: {self.what} {self.remedy}".strip()

    @property
    def is_on_record(self) -> bool:
        return self.is_dry or self.is_about_figures


def concerns_of(runs: Sequence[LoggedRun], deletions: Sequence[Deletion]) -> list[Concern]:
    """The newest day first, and in each what left trees dry."""
    by_day: dict[tuple[date, Machine], list[LoggedRun]] = {}
    rows: dict[tuple[date, Machine], list[Row]] = {}
    concerns = []
    for run in runs:
        day = local_time(run.started_ns).date() if run.started_ns else None
        concerns += _about_the_log(day, run)
        if day:
            by_day.setdefault((day, run.machine), []).append(run)
        for row in run.rows:
            rows.setdefault((row.started.date(), run.machine), []).append(row)
    for (day, machine), own_rows in rows.items():
        concerns += _about_dry_ground(day, machine, own_rows)
    for (day, machine), own_runs in by_day.items():
        concerns += _about_the_machine(day, machine, own_runs)
    concerns += _about_the_record(runs)
    for one in deletions:
        what = f"Part of {one.run} is lost: {one.words}."
        concerns.append(Concern(None, one.folder, what, "Pull the logs more often.", is_about_figures=one.results > 0))
    newest = max((one.day for one in concerns if one.day), default=date.min)
    return sorted(dict.fromkeys(concerns), key=lambda one: (one.day or newest, one.is_dry), reverse=True)


def _about_dry_ground(day: date, machine: Machine, rows: list[Row]) -> Iterator[Concern]:
    for look in LOOKS:
        dry_m = [sum(stretch.length_m for stretch in row.dry if stretch.reason == look.name) for row in rows]
        if any(dry_m):
            worst = rows[dry_m.index(max(dry_m))]
            numbers = [row.number for row, length_m in zip(rows, dry_m, strict=True) if length_m]
            where = numbered("row", numbers)
            if len(where) > _LONGEST_LIST:
                where = f"{len(numbers)} rows, most of all row {worst.number},"
            what = f"{figure(round(sum(dry_m), 1))} m of {where} stayed dry, because {look.cause}."
            yield Concern(day, machine.label, what, look.remedy, is_dry=True, row=worst)
    for row in rows:
        if not row.nozzles and row.amounts.missed_m > _LEAST_MISSED_M:
            what = f"{figure(row.amounts.missed_m)} m of row {row.number} were missed; this older log does not say why."
            yield Concern(day, machine.label, what, "Spray the row again.", is_dry=True, row=row)


def _about_the_machine(day: date, machine: Machine, runs: list[LoggedRun]) -> Iterator[Concern]:
    for kind, (what, remedy) in _FAULT_WORDS.items():
        if any(kind in run.lasting_faults for run in runs):
            yield Concern(day, machine.label, what, remedy)
    sprayed_m: dict[int, float] = {}
    for nozzle in (nozzle for run in runs for nozzle in run.figures.nozzles):
        sprayed_m[nozzle["nozzle"]] = sprayed_m.get(nozzle["nozzle"], 0) + nozzle["metres"]["sprayed"]
    idle = [nozzle for nozzle, length_m in sprayed_m.items() if not length_m]
    if idle and max(sprayed_m.values()) > _LEAST_SPRAYED_M:
        what = f"{numbered('Nozzle', idle)} never opened."
        yield Concern(day, machine.label, what, "If there are leaves at that height, check the band and the camera.")
    for run in runs:
        if run.figures.dry_run and run.rows:
            what = f"Nothing was sprayed in {numbered('row', [row.number for row in run.rows])}: it was a dry run."
            yield Concern(day, machine.label, what, "To spray, start the robot with --arm.", is_dry=True)
        elif run.amounts.travelled_m > _LEAST_SPRAYED_M and not run.amounts.sprayed_m:
            what = f"No liquid went on in {numbered('row', [row.number for row in run.rows])}."
            yield Concern(day, machine.label, what, "Look at the strips and the pictures.", is_dry=True)
    hottest_c = max(run.figures.hottest_c or 0 for run in runs)
    if hottest_c >= _HOT_C:
        yield Concern(day, machine.label, f"The computer reached {hottest_c:.0f} °C.", "Give it shade or a fan.")


def _about_the_record(runs: Sequence[LoggedRun]) -> Iterator[Concern]:
    for one in all_applications(runs):
        if one.machine.robot is None:  # nothing could be entered then
            continue
        concerns = []
        if not (one.job.block and one.job.product):
            what = f"The record of {numbered('row', one.rows)} lacks the block or the product."
            concerns.append((what, "Write it in by hand, and next time enter it on the field page."))
        elif one.started.timestamp() - one.job.entered > _STALE_JOB_S:
            what = f'The product "{one.job.product}" was entered on an earlier day.'
            concerns.append((what, "Check that it is what was in the tank."))
        if one.amounts.litres is None:
            concerns.append(("The record has no litres.", "Set each nozzle's flow_l_min in the rig file."))
        elif one.amounts.litres_estimated:
            concerns.append(("The litres are estimated.", "Flash the valve controller again, so that it counts."))
        if one.amounts.area_ha is None:
            concerns.append(("The record has no area.", "Set row.spacing_m in the rig file."))
        yield from (Concern(one.day, one.machine.label, what, remedy) for what, remedy in concerns)


def _about_the_log(day: date | None, run: LoggedRun) -> list[Concern]:
    losses = run.losses()
    if not losses:
        return []
    more = f", and {len(losses) - 1} more" if len(losses) > 1 else ""
    what = f"Part of the log of {run.figures.run} is missing: {losses[0]}{more}."
    remedy = "Pull the logs again. If that does not help, the litres may be too low."
    return [Concern(day, run.machine.label, what, remedy, is_about_figures=True)]
