"""CSV files that appear whole, and whose text stays text in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from edge.atomic import replacing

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
