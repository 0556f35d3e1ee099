"""A camera sees only some of the fruit. Counts of a few stretches by hand say how many more there are."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge.counting.rows import RowFruit
from edge.counting.videos import VideoCount
from edge.csv_tables import Row, number_in, read_table
from edge.errors import OrchardError, naming

MAX_MB = 1
_MEASURES = {"m": "along_m", "tree": "tree", "s": "time_s"}  # by the ending of the two columns
_HEADERS = [{"count", f"from{unit}", f"to{unit}"} for unit in _MEASURES]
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
    with naming(path):
        stretches = [_stretch(row, path) for row in read_table(path, _HEADERS, _COLUMNS) if _is_stretch(row)]
    if not stretches:
        raise OrchardError(f"{path} has no stretches; add a line for each")
    return stretches


def _is_stretch(row: Row) -> bool:
    """And not a comment, or a spreadsheet's total."""
    first_cell = next(iter(row.cells.values())).casefold()
    return not first_cell.startswith("#") and first_cell not in ("total", "sum")


def _stretch(row: Row, path: Path) -> Stretch:
    cells = row.cells
    unit = next(unit for unit in _MEASURES if {f"from{unit}", f"to{unit}"} <= cells.keys())
    start, end = number_in(cells[f"from{unit}"]), number_in(cells[f"to{unit}"])
    try:
        count = _whole_number(cells["count"])
        row_number = _whole_number(cells["row"]) if cells.get("row") else None
        if not -math.inf < start <= end < math.inf:
            raise ValueError
    except ValueError as error:
        raise OrchardError(
            f"line {row.line} needs a whole count, and two numbers in rising order; correct it"
        ) from error
    video, class_name = row.under(["video"]) or "", row.under(["class"]) or ""
    return Stretch(f"line {row.line} of {path}", video, row_number, class_name, _MEASURES[unit], start, end, count)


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
