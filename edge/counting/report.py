"""The count as one page that needs no other file."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import jinja2
import numpy as np

from edge.arrays import Array
from edge.counting.rows import Row
from edge.counting.summary import Summary, all_fruit, diameters_by_class
from edge.counting.videos import VideoCount
from edge.maps import Label, Shape, svg_map

_MOST_BARS = 120
_MOST_SIZE_BARS = 30
_TICKS = 5
_MAP_COLOURS = ("#fed976", "#fd8d3c", "#e31a1c", "#800026")  # from few fruit to many
_MAP_PIECES = 2000  # in all, at most


@dataclass(frozen=True)
class _Chart:
    title: str
    bars: list[tuple[str, float]]
    """Each one's label and value."""
    ticks: list[str]
    """Evenly spaced, from one end to the other."""

    @property
    def top(self) -> float:
        return max(value for _, value in self.bars) or 1


def report_page(videos: Sequence[VideoCount], summary: Summary) -> str:
    rows = [row for video in videos for row in video.rows]
    size_charts = [_size_chart(name, own) for name, own in diameters_by_class(all_fruit(videos)).items()]
    template = jinja2.Template(Path(__file__).with_name("report.html").read_text("utf-8"), autoescape=True)
    page: str = template.render(
        summary=summary,
        problems=[video.problem for video in videos if video.problem],
        size_charts=size_charts,
        rows=list(zip(summary.rows, map(_row_charts, rows), strict=True)),
        map=_map(rows),
    )
    return page


def _edges(values: Array, least_width: float, most_bars: int) -> Array:
    """Of bars whose width is 1, 2 or 5 times a power of ten."""
    needed = max(float(np.ptp(values)) / most_bars, least_width)
    power = 10 ** math.floor(math.log10(needed))
    width = min(digit * power for digit in (1, 2, 5, 10) if digit * power >= needed)
    return np.asarray(width * np.arange(math.floor(values.min() / width), math.floor(values.max() / width) + 2))


def _histogram(title: str, values: Array, edges: Array, unit: str, per: float = 1) -> _Chart:
    labels = [f"{start:g} to {end:g} {unit}" for start, end in pairwise(edges)]
    heights = (np.histogram(values, edges)[0] / per).round(1).tolist()
    ticks = [f"{value:g} {unit}" for value in np.linspace(edges[0], edges[-1], _TICKS)]
    return _Chart(title, list(zip(labels, heights, strict=True)), ticks)


def _size_chart(class_name: str, diameters_mm: list[float]) -> _Chart:
    values = np.array(diameters_mm)
    return _histogram(f"Diameters: {class_name}", values, _edges(values, 1, _MOST_SIZE_BARS), "mm")


def _row_charts(row: Row) -> list[_Chart]:
    if not row.fruit:
        return []
    if row.length_m is None:
        title, unit, values = "Fruit a second of video", "s", np.array([fruit.time_s for fruit in row.fruit])
    else:
        title, unit, values = "Fruit a metre", "m", np.array([fruit.along_m for fruit in row.fruit])
    edges = _edges(np.append(values, row.from_s if row.length_m is None else 0), 1, _MOST_BARS)
    charts = [_histogram(title, values, edges, unit, per=edges[1] - edges[0])]
    if row.trees_by:
        counts = np.bincount([fruit.tree or 0 for fruit in row.fruit])[1:].tolist()
        bars = [(f"tree {number}", float(count)) for number, count in enumerate(counts, 1)]
        charts.append(_Chart(f"Fruit a tree, by their {row.trees_by}", bars, ["tree 1", f"tree {len(counts)}"]))
    return charts


@dataclass(frozen=True)
class _Map:
    svg: str
    legend: list[tuple[str, str]]
    """Each colour, and what it stands for."""


def _map(rows: Sequence[Row]) -> _Map | None:
    """The camera's course in grey, and beside it a dot for each metre or so of row, coloured by its fruit."""
    mapped = [(number, row) for number, row in enumerate(rows, 1) if row.course]
    if not mapped:
        return None
    piece_m = math.ceil(sum(row.length_m or 0 for _, row in mapped) / _MAP_PIECES) or 1
    pieces: dict[tuple[int, int], list[tuple[float, float]]] = {}
    for number, row in mapped:
        for fruit in row.fruit:
            if fruit.place and fruit.along_m is not None:
                pieces.setdefault((number, math.floor(fruit.along_m / piece_m)), []).append(fruit.place)

    step = math.ceil(max(map(len, pieces.values()), default=1) / piece_m / len(_MAP_COLOURS))
    shapes = [Shape(row.course, "#aaa", f"The camera, along {number}") for number, row in mapped]
    for (_, piece), places in pieces.items():
        per_m = len(places) / piece_m
        latitude, longitude = np.mean(places, axis=0).tolist()
        colour = _MAP_COLOURS[math.ceil(per_m / step) - 1]
        shapes.append(Shape([(latitude, longitude)], colour, f"At {piece * piece_m} m: {per_m:.0f} fruit a metre"))
    labels = [Label(row.course[0], str(number)) for number, row in mapped]
    legend = [(colour, f"up to {step * level}") for level, colour in enumerate(_MAP_COLOURS, 1)]
    return _Map(svg_map(shapes, labels), legend)
