"""A camera sees only some of the fruit. Counts of a few stretches by hand say how many more there are."""

import csv
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge.counting.rows import RowFruit
from edge.counting.videos import VideoCount
from edge.errors import OrchardError

MAX_MB = 1
_MEASURES = {"m": "along_m", "tree": "tree", "s": "time_s"}  # by the ending of the two columns
_COLUMNS = "count, and from_m,to_m or from_tree,to_tree or from_s,to_s"


@dataclass(frozen=True)
class Stretch:
    where: str
    """In the file, for messages."""
    video: str
    row: int | None
    class_name: str
    measure: str
    """The field of `RowFruit` that `start` and `end` are in. Both belong to the stretch."""
    start: float
    end: float
    count: float


@dataclass(frozen=True)
class Correction:
    stretches: int
    by_hand: int
    by_camera: int
    factor: float
    fruit_estimated: int
    error: int | None
    """The true number is within this of the estimate, 19 times in 20. None from a single stretch."""


def read_hand_counts(path: Path) -> list[Stretch]:
    if path.stat().st_size > MAX_MB * 10**6:
        raise OrchardError(f"{path} is over the limit of {MAX_MB} MB; give a table with a line for each stretch")
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise OrchardError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from error
    lines = [(number, line) for number, line in enumerate(text.splitlines(), 1) if re.search(r"\w", line)]
    lines = [(number, line) for number, line in lines if not line.lower().startswith(("sep=", "#"))]
    if len(lines) < 2:
        raise OrchardError(f"{path} has no stretches; give the columns {_COLUMNS}, and a line for each stretch")
    separator = max(",;\t", key=lines[0][1].count)
    header, *rows = csv.reader((line for _, line in lines), delimiter=separator, skipinitialspace=True)
    columns = [name.strip().lower() for name in header]
    unit = next((unit for unit in _MEASURES if {"count", f"from_{unit}", f"to_{unit}"} <= set(columns)), None)
    if unit is None:
        raise OrchardError(f"{path} lacks a column; its first line must name {_COLUMNS}")
    return [
        _stretch(f"line {number} of {path}", columns, row, unit)
        for (number, _), row in zip(lines[1:], rows, strict=False)
    ]


def _stretch(where: str, columns: list[str], row: list[str], unit: str) -> Stretch:
    if any(cell.strip() for cell in row[len(columns) :]):
        raise OrchardError(f"{where} has more cells than the first line; write decimals with a point")
    cells = dict(zip(columns, map(str.strip, row), strict=False))
    try:
        start, end = (float(cells[name].replace(",", ".")) for name in (f"from_{unit}", f"to_{unit}"))
        count = _whole_number(cells["count"])
        row_number = _whole_number(cells["row"]) if cells.get("row") else None
        if not -math.inf < start <= end < math.inf:
            raise ValueError
    except (KeyError, ValueError) as error:
        raise OrchardError(f"{where} needs a whole count, and two numbers in rising order; correct it") from error
    return Stretch(
        where, cells.get("video", ""), row_number, cells.get("class", ""), _MEASURES[unit], start, end, count
    )


def _whole_number(text: str) -> int:
    """A spreadsheet may write 12 as 12.0 or 12,00. But 1.000 and 1,000 may be a thousand."""
    match = re.fullmatch(r"(\d{1,7})([.,]0{1,2})?", text)
    if not match:
        raise ValueError(text)
    return int(match[1])


def correction_from(stretches: Sequence[Stretch], videos: Sequence[VideoCount]) -> Correction:
    """The ratio estimator of survey sampling. The stretches stand for the whole, so they must be picked blindly."""
    class_names = {stretch.class_name for stretch in stretches}
    if len(class_names) > 1:
        raise OrchardError("the hand counts are of several classes; give those of one class at a time")
    by_hand = np.array([stretch.count for stretch in stretches])
    by_camera = np.array([_counted_in(stretch, videos) for stretch in stretches])
    if not by_camera.sum():
        raise OrchardError("the camera counted no fruit in any hand-counted stretch; check their places in fruit.csv")
    factor = float(by_hand.sum() / by_camera.sum())
    counted = sum(_is_of(stretches[0], fruit) for video in videos for row in video.rows for fruit in row.fruit)

    error = None
    if len(stretches) > 1:
        freedom = len(stretches) - 1
        scatter = float(((by_hand - factor * by_camera) ** 2).sum()) / freedom
        unchecked_share = max(1 - by_camera.sum() / counted, 0)
        factor_doubt = math.sqrt(unchecked_share * scatter / len(stretches)) / by_camera.mean()
        error = math.ceil(student_t(freedom) * factor_doubt * counted)
    return Correction(
        len(stretches), int(by_hand.sum()), int(by_camera.sum()), round(factor, 3), round(factor * counted), error
    )


def student_t(freedom: int) -> float:
    """The standard errors, each way, that hold 95%. SciPy has it too, but a lean install has no SciPy."""
    for_few = 12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262
    if freedom <= len(for_few):
        return for_few[freedom - 1]
    return 1.96 + 2.372 / freedom + 2.823 / freedom**2  # the Cornish-Fisher expansion


def _is_of(stretch: Stretch, fruit: RowFruit) -> bool:
    return stretch.class_name in ("", fruit.class_name)


def _counted_in(stretch: Stretch, videos: Sequence[VideoCount]) -> int:
    named = [video for video in videos if stretch.video in ("", video.label, Path(video.label).stem)]
    if len(named) != 1:
        raise OrchardError(f"{stretch.where} must name one of the videos; put its file name in a column `video`")
    rows = [row for number, row in enumerate(named[0].rows, 1) if stretch.row in (None, number)]
    if not rows or (len(rows) > 1 and stretch.measure != "time_s"):
        raise OrchardError(f"{stretch.where} must name one of its video's {len(named[0].rows)} rows in a column `row`")
    places = [getattr(fruit, stretch.measure) for row in rows for fruit in row.fruit if _is_of(stretch, fruit)]
    if None in places:
        raise OrchardError(f"{stretch.where} goes by {stretch.measure}, which this count lacks; use from_s and to_s")
    return sum(stretch.start <= place <= stretch.end for place in places)
