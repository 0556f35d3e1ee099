from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from datetime import datetime
from pathlib import Path

import click
from tqdm import tqdm

from edge.atomic import write_atomically
from edge.cli.output import EXISTING_PATH, FILE, FOLDER, Problems, json_option, print_table, report, say
from edge.errors import OrchardError
from edge.logs.deletions import Deletion, deletions_under
from edge.logs.pull import ROBOT_LOGS, PullSettings, pull_robot
from edge.logs.reading import runs_in
from edge.record.attention import concerns_of
from edge.record.export import Export
from edge.record.report import Report
from edge.record.sheet import application_fields, sheet_page, write_sheet_table
from edge.record.summary import LoggedRun, ReadRun, all_applications, days_of, read_runs, totals_of, without_copies

_ROBOTS_AT_ONCE = 16
_SHOWN = "date", "start", "end", "machine", "block", "product", "area_ha", "litres"


@click.group()
def logs() -> None:
    """Pull, summarise and export logs, and write the spray record."""


@logs.command()
@click.argument("hosts", nargs=-1, required=True)
@click.option("--to", required=True, type=FOLDER, help="Each robot gets a folder in here.")
@click.option("--from", "folder", default=ROBOT_LOGS, help="The log folder on the robots.")
@click.option("--results-only", is_flag=True, help="Leave out the pictures.")
@click.option("--limit", type=click.IntRange(1), help="Kilobytes a second, for all robots together.")
@click.option("--delete", is_flag=True, help="Delete on the robot what has been verified here.")
@click.option("--ssh-config", type=click.Path(path_type=Path, exists=True), help="Instead of ~/.ssh/config.")
@json_option
def pull(
    hosts: tuple[str, ...],
    to: Path,
    folder: str,
    results_only: bool,
    limit: int | None,
    delete: bool,
    ssh_config: Path | None,
    as_json: bool,
) -> None:
    """Fetch new logs from robots over SSH. Run it again to resume."""
    hosts = tuple(dict.fromkeys(hosts))
    at_once = min(len(hosts), _ROBOTS_AT_ONCE)
    settings = PullSettings(to, folder, results_only, delete, limit and max(1, limit * 1000 // at_once), ssh_config)
    with tqdm(unit="B", unit_scale=True, disable=None, leave=False) as progress, ThreadPoolExecutor(at_once) as pool:
        pulled = pool.map(lambda host: pull_robot(host, settings, progress.update), hosts)
        outcomes = {host: asdict(outcome) for host, outcome in zip(hosts, pulled, strict=True)}
    errors = {host: outcome["error"] for host, outcome in outcomes.items() if outcome["error"]}
    if as_json:
        report(outcomes, as_json)
    else:
        for outcome in outcomes.values():
            del outcome["error"]
        print_table(outcomes)
    problems = Problems()
    for host, error in errors.items():
        problems(OrchardError(f"{host}: {error}"))
    problems.exit_if_any()


def _read(folder: Path, problems: Problems) -> Iterator[ReadRun]:
    runs = without_copies(runs_in(folder))
    return read_runs(tqdm(runs, unit="run", disable=None, leave=False), problems)


def _folder_of(path: Path) -> Path:
    return path if path.is_dir() else path.parent


@logs.command()
@click.argument("folder", type=EXISTING_PATH)
@click.option("--out", type=FILE, help="The HTML report.  [default: report.html in FOLDER]")
@click.option(
    "--row", "rows", type=click.IntRange(1), multiple=True, help="Give all the room for pictures to this row."
)
@json_option
def summary(folder: Path, out: Path | None, rows: tuple[int, ...], as_json: bool) -> None:
    """Print each run under FOLDER, and write one report that needs no other file."""
    problems, whole = Problems(), Report()
    whole.add_all(_read(folder, problems))
    concerns = concerns_of(whole.runs, deletions_under(folder))
    out = out or _folder_of(folder) / "report.html"
    whole.write(out, concerns, rows)
    if as_json:
        days = [{"date": day.isoformat(), **amounts.fields()} for day, amounts in days_of(whole.runs).items()]
        figures = totals_of(whole.runs) | {"attention": [concern.line for concern in concerns], "days": days}
        report(figures | {"runs": [run.fields() for run in whole.runs], "report": str(out)}, as_json)
    else:
        for run in whole.runs:
            report(run.fields() | {"rows": len(run.rows)}, as_json)
            click.echo()
        for concern in reversed(concerns):  # the most urgent is then nearest to the prompt
            click.echo(concern.line)
        click.echo(f"The report is {out}")
    problems.exit_if_any()


@logs.command()
@click.argument("folder", type=EXISTING_PATH)
@click.option("--out", type=FOLDER, help="For spray-record.html and spray-record.csv.  [default: FOLDER]")
@click.option("--day", type=click.DateTime(["%Y-%m-%d"]), help="Only this day.")
@json_option
def record(folder: Path, out: Path | None, day: datetime | None, as_json: bool) -> None:
    """Write the spray record of the runs under FOLDER: a page a day to print, and a CSV table."""
    problems = Problems()
    runs = [read.logged for read in _read(folder, problems)]
    applications = [one for one in all_applications(runs) if day is None or one.day == day.date()]
    if not applications:
        when = f" on {day.date()}" if day else ""
        raise OrchardError(f"the logs in {folder} show no spraying{when}; `orchard logs summary` shows what they hold")
    page, table = ((out or _folder_of(folder)) / f"spray-record.{ending}" for ending in ("html", "csv"))
    deletions = deletions_under(folder)
    write_atomically(page, sheet_page(applications, days_of(runs), concerns_of(runs, deletions)))
    write_sheet_table(table, applications)
    _say_lost(runs, deletions)
    lines = list(map(application_fields, applications))
    if as_json:
        report({"applications": lines, "page": str(page), "table": str(table)}, as_json)
    else:
        print_table({str(number): {name: line[name] for name in _SHOWN} for number, line in enumerate(lines, 1)})
        click.echo(f"The record is {page}, and {table}")
    problems.exit_if_any()


@logs.command()
@click.argument("folder", type=EXISTING_PATH)
@click.option("--out", required=True, type=FOLDER)
@json_option
def export(folder: Path, out: Path, as_json: bool) -> None:
    """Write the runs under FOLDER as CSV tables, GeoJSON, and photos to label."""
    problems, exported = Problems(), Export(out)
    exported.write(_read(folder, problems))
    lost = _say_lost(exported.runs, deletions_under(folder))
    report({**exported.counts, "lost": lost if as_json else len(lost)}, as_json)
    problems.exit_if_any()


def _say_lost(runs: Sequence[LoggedRun], deletions: Sequence[Deletion]) -> list[str]:
    lost = [f"{logged.run.title}: {loss}" for logged in runs for loss in logged.losses()]
    lost += [f"{deletion.run} in {deletion.folder}: {deletion.words}" for deletion in deletions]
    for line in lost:
        say(f"Lost from {line}.")
    return lost
