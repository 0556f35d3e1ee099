"""The figures of a count, as the command prints them and the report shows them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge.counting.hand_counts import Correction
from edge.counting.rows import Filming, Row, RowFruit
from edge.counting.videos import VideoCount

_DISAGREEING = 1.3  # times the given distance, either way


def rounded(value: float | None, digits: int) -> float | None:
    return None if value is None else round(value, digits) + 0.0


@dataclass(frozen=True)
class RowSummary:
    video: str
    row: int
    fruit_counted: int
    length_m: float | None
    fruit_per_m: float | None
    trees: int | None
    from_s: float
    to_s: float

    @classmethod
    def of(cls, video: str, number: int, row: Row) -> "RowSummary":
        fruit_per_m = len(row.fruit) / row.length_m if row.length_m and row.length_m >= 1 else None
        trees = max((fruit.tree for fruit in row.fruit if fruit.tree), default=None)
        lengths = rounded(row.length_m, 1), rounded(fruit_per_m, 1)
        return cls(video, number, len(row.fruit), *lengths, trees, round(row.from_s, 1), round(row.to_s, 1))


@dataclass(frozen=True)
class Summary:
    fruit_counted: int
    fruit_by_class: dict[str, int]
    fruit_sized: int
    median_diameter_mm: dict[str, float]
    """By class."""
    fruit_in_rows_behind: int
    rows: list[RowSummary]
    correction: Correction | None
    notes: list[str]


def all_fruit(videos: Sequence[VideoCount]) -> list[RowFruit]:
    return [fruit for video in videos for row in video.rows for fruit in row.fruit]


def diameters_by_class(fruit: Sequence[RowFruit]) -> dict[str, list[float]]:
    diameters: dict[str, list[float]] = {}
    for one in fruit:
        if one.diameter_mm:
            diameters.setdefault(one.class_name, []).append(one.diameter_mm)
    return diameters


def summary_of(videos: Sequence[VideoCount], filming: Filming, correction: Correction | None) -> Summary:
    fruit = all_fruit(videos)
    diameters = diameters_by_class(fruit)
    return Summary(
        fruit_counted=len(fruit),
        fruit_by_class=dict(Counter(one.class_name for one in fruit)),
        fruit_sized=sum(map(len, diameters.values())),
        median_diameter_mm={name: round(float(np.median(own)), 1) for name, own in diameters.items()},
        fruit_in_rows_behind=sum(row.fruit_behind for video in videos for row in video.rows),
        rows=[RowSummary.of(video.label, number, row) for video in videos for number, row in enumerate(video.rows, 1)],
        correction=correction,
        notes=_notes(videos, filming),
    )


def _notes(videos: Sequence[VideoCount], filming: Filming) -> list[str]:
    if not (filming.speed_m_s or filming.track or filming.distance_m):
        return ["Sizes and metres are empty. To get them, give --speed, --track, or --distance with --field-of-view."]
    notes = []
    has_travel = filming.speed_m_s or filming.track
    if not has_travel and not filming.field_of_view_deg:
        notes.append("Sizes assume a phone's main lens, not zoomed. For another, give --field-of-view.")
    ranges_m = [fruit.range_m for fruit in all_fruit(videos) if fruit.range_m]
    if has_travel and filming.distance_m and ranges_m:
        measured_m = float(np.median(ranges_m))
        if not 1 / _DISAGREEING < measured_m / filming.distance_m < _DISAGREEING:
            notes.append(
                f"By the camera's travel, which the sizes go by, the fruit are {measured_m:.1f} m off and not "
                f"{filming.distance_m:g} m. Check the speed or the track, and --field-of-view."
            )
    for video in videos:
        if video.track_offset:
            offset = video.track_offset
            notes.append(f"{video.label} starts {offset.seconds:.1f} s into the track, {offset.told_by}.")
        if any(row.length_m is None for row in video.rows):
            notes.append(f"In {video.label} the camera or the track hardly moves, so sizes there need --distance.")
    return notes
