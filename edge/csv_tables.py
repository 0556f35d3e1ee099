"""CSV files. Ours appear whole, and their text stays text in a spreadsheet. Users' come in many forms."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edge.atomic import replacing
from edge.errors import OrchardError

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 20  # a spreadsheet may have a title above it
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


@contextmanager
def csv_table(path: Path, columns: Iterable[str]) -> Iterator[Any]:
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8", errors="replace") as file:
        table = csv.writer(file)
        table.writerow(columns)
        yield table


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def path_cell(name: str) -> str:
    """A spreadsheet would run a cell that starts like a formula. With ./ in front it is text, and the same path."""
    return f"./{name}" if _looks_like_a_formula(name) else name


def text_cell(text: str) -> str:
    """For text that is no path. A spreadsheet takes an apostrophe in front to mean text."""
    return f"'{text}" if _looks_like_a_formula(text) else text


def _looks_like_a_formula(text: str) -> bool:
    return text.lstrip(" ").startswith(_FORMULA_STARTS)


@dataclass(frozen=True)
class Row:
    line: int
    cells: Mapping[str, str]
    """By the column's title, in lower case and without spaces or signs."""

    def under(self, titles: Sequence[str]) -> str | None:
        """The cell under the first of the titles that the table has."""
        cell = next((self.cells[title] for title in titles if title in self.cells), None)
        if cell and "\N{REPLACEMENT CHARACTER}" in cell:
            raise OrchardError(f"line {self.line} is not UTF-8 text; save the table as UTF-8")
        return cell


def read_table(path: Path, headers: Sequence[set[str]], example: str) -> Iterator[Row]:
    """The rows below the first line that has all the titles of one of the headers."""
    lines = path.read_text("utf-8-sig", errors="replace").split("\n")  # a column that we do not read may hold anything
    for number, line in enumerate(lines[:_HEADER_WITHIN_LINES], 1):
        for separator in _SEPARATORS:
            titles = [re.sub(r"[\W_]", "", title.casefold()) for title in line.split(separator)]
            if any(header <= set(titles) for header in headers):
                return _rows(lines, number, separator, titles)
    raise OrchardError(f"it needs the header {example}; add or rename those columns, and save it as UTF-8")


def _rows(lines: Sequence[str], header_line: int, separator: str, titles: Sequence[str]) -> Iterator[Row]:
    reader = csv.reader(lines[header_line:], delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            line = header_line + reader.line_num
            cells = [cell.strip() for cell in row] + [""] * (len(titles) - len(row))
            if any(cells[len(titles) :]):
                raise OrchardError(f"line {line} has more cells than the header; write decimals with a point")
            if any(cells):
                yield Row(line, dict(zip(titles, cells, strict=False)))
    except csv.Error as error:
        raise OrchardError(f"line {header_line + reader.line_num} is not CSV ({error}); save it again") from error


def number_in(cell: str) -> float:
    """NaN if it holds none."""
    try:
        return float(cell.replace(",", "."))  # most of Europe writes 12,5
    except ValueError:
        return math.nan
