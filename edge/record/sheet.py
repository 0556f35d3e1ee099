"""The spray record to file: a page for each day, and the same as a table."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

from edge.csv_tables import csv_table, text_cell
from edge.record.amounts import Amounts, rounded
from edge.record.applications import Application
from edge.record.attention import Concern
from edge.record.pages import rendered
from edge.record.words import ranges

_COLUMNS = (
    *("date", "start", "end", "time_zone", "block", "latitude", "longitude", "product", "rate", "operator"),
    *("machine", "rows", "area_ha", "litres", "litres_per_ha", "litres_estimated", "incomplete", "simulated"),
)


def sheet_page(applications: Sequence[Application], days: dict[date, Amounts], concerns: Sequence[Concern]) -> bytes:
    return rendered("sheet.html", applications=applications, days=days, concerns=concerns).encode(errors="replace")


def application_fields(one: Application) -> dict[str, object]:
    latitude, longitude = one.place or (None, None)
    fields = {
        "date": one.day.isoformat(),
        "start": f"{one.started:%H:%M:%S}",
        "end": f"{one.ended:%H:%M:%S}",
        "time_zone": f"UTC{one.started:%z}",
        "latitude": rounded(latitude, 6),
        "longitude": rounded(longitude, 6),
        **one.job.model_dump(),
        "machine": one.machine.robot,
        "rows": ranges(one.rows),
        **one.amounts.fields(),
        "incomplete": one.amounts.is_incomplete,
        "simulated": one.machine.simulated,
    }
    return {column: fields[column] for column in _COLUMNS}


def write_sheet_table(path: Path, applications: Sequence[Application]) -> None:
    with csv_table(path, _COLUMNS) as table:
        for application in applications:
            cells = application_fields(application).values()
            table.writerow(text_cell(cell) if isinstance(cell, str) else cell for cell in cells)
