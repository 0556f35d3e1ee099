"""Maps of an orchard that need no internet: SVG for a page, and GeoJSON for QGIS."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from edge.arrays import Array
from edge.atomic import replacing

Place = tuple[float, float]
"""Latitude and longitude, in degrees."""

# WGS 84
_EQUATOR_RADIUS_M = 6_378_137.0
_ECCENTRICITY_SQUARED = 0.006_694_38
_WIDTH, _LEAST_HEIGHT, _MOST_HEIGHT, _MARGIN = 600, 80, 520, 36  # in the drawing's own units
_LEAST_EXTENT_M = 10.0
_LABEL_GAP = 36


@dataclass(frozen=True)
class Shape:
    """A line through several places, or a dot at one."""

    places: Sequence[Place]
    colour: str
    title: str = ""
    """Shown under the pointer."""
    link: str = ""


@dataclass(frozen=True)
class Label:
    place: Place
    text: str


@dataclass(frozen=True)
class Feature:
    """A line through several places, or a point at one."""

    places: Sequence[Place]
    properties: Mapping[str, Any]


def metres_from(origin: Place, places: Sequence[Place] | Array) -> Array:
    """A row of east and north for each place, on the plane that touches the Earth at the origin."""
    east_radius_m, north_radius_m = _radii_m(origin)
    north_deg, east_deg = (np.reshape(places, (-1, 2)) - np.array(origin)).T
    east_deg = (east_deg + 180) % 360 - 180
    return np.column_stack([np.radians(east_deg) * east_radius_m, np.radians(north_deg) * north_radius_m])


def places_from(origin: Place, points_m: Array) -> list[Place]:
    """The reverse of `metres_from`."""
    east_deg, north_deg = np.degrees(points_m / _radii_m(origin)).T
    longitudes = (origin[1] + east_deg + 180) % 360 - 180
    return list(zip((origin[0] + north_deg).tolist(), longitudes.tolist(), strict=True))


def _radii_m(origin: Place) -> tuple[float, float]:
    """Of the way east, and of the way north."""
    latitude = math.radians(origin[0])
    flattening = 1 - _ECCENTRICITY_SQUARED * math.sin(latitude) ** 2
    east_radius_m = _EQUATOR_RADIUS_M * math.cos(latitude) / math.sqrt(flattening)
    north_radius_m = _EQUATOR_RADIUS_M * (1 - _ECCENTRICITY_SQUARED) / flattening**1.5
    return east_radius_m, north_radius_m


def svg_map(shapes: Sequence[Shape], labels: Sequence[Label] = ()) -> str:
    """North is up, with a scale bar. Later shapes lie on top, and a label that would cover another is left out."""
    origin = shapes[0].places[0]
    places = [place for shape in shapes for place in shape.places] + [label.place for label in labels]
    points_m = metres_from(origin, places) * (1, -1)
    middle_m = (points_m.min(axis=0) + points_m.max(axis=0)) / 2
    width_m, height_m = np.maximum(np.ptp(points_m, axis=0), _LEAST_EXTENT_M)
    units_per_m = min((_WIDTH - 2 * _MARGIN) / width_m, _MOST_HEIGHT / height_m)
    height = round(max(height_m * units_per_m, _LEAST_HEIGHT)) + 2 * _MARGIN
    points = iter(((points_m - middle_m) * units_per_m + (_WIDTH / 2, height / 2)).round(1).tolist())

    drawn = [_svg_shape(shape, [next(points) for _ in shape.places]) for shape in shapes]
    taken: list[list[float]] = []
    for label, point in zip(labels, points, strict=True):
        if all(math.dist(point, other) >= _LABEL_GAP for other in taken):
            taken.append(point)
            drawn.append(f'<text x="{point[0]}" y="{point[1]}" dy="5">{escape(label.text)}</text>')
    return (
        f'<svg class="map" role="img" aria-label="Map" viewBox="0 0 {_WIDTH} {height}" font-size="16" '
        'text-anchor="middle"><style>.map path{fill:none;stroke-width:3;stroke-linejoin:round}'
        ".map text{paint-order:stroke;stroke:#fff;stroke-width:4;pointer-events:none}</style>"
        f"{''.join(drawn)}{_svg_scale(units_per_m, height)}</svg>"
    )


def _svg_shape(shape: Shape, points: list[list[float]]) -> str:
    title = f"<title>{escape(shape.title)}</title>" if shape.title else ""
    colour = escape(shape.colour)
    if len(points) == 1:
        element = f'<circle cx="{points[0][0]}" cy="{points[0][1]}" r="3" fill="{colour}">{title}</circle>'
    else:
        course = " ".join(f"{x:g} {y:g}" for x, y in points)
        element = f'<path d="M{course}" stroke="{colour}">{title}</path>'
    return f'<a href="{escape(shape.link)}">{element}</a>' if shape.link else element


def _svg_scale(units_per_m: float, height: int) -> str:
    """A bar of 1, 2 or 5 times a power of ten metres, and the north arrow."""
    longest_m = _WIDTH / 4 / units_per_m
    power_m = 10 ** math.floor(math.log10(longest_m))
    bar_m = max(digit * power_m for digit in (1, 2, 5) if digit * power_m <= longest_m)
    bar = round(bar_m * units_per_m, 1)
    return (
        f'<path d="M10 {height - 12}h{bar}" stroke="#222"/>'
        f'<text x="{bar + 18}" y="{height - 7}" text-anchor="start">{bar_m:g} m</text>'
        f'<text x="{_WIDTH - 22}" y="20">N ↑</text>'
    )


def write_geojson(path: Path, features: Iterable[Feature]) -> int:
    """Returns how many there were."""
    count = 0
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.write('{"type":"FeatureCollection","features":[')
        for feature in features:
            file.write(",\n" if count else "\n")
            file.write(json.dumps(_geojson_feature(feature), separators=(",", ":"), allow_nan=False))
            count += 1
        file.write("\n]}\n")
    return count


def _geojson_feature(feature: Feature) -> dict[str, Any]:
    positions = [[round(longitude, 8), round(latitude, 8)] for latitude, longitude in feature.places]
    if len(positions) == 1:
        geometry: dict[str, Any] = {"type": "Point", "coordinates": positions[0]}
    else:
        geometry = {"type": "LineString", "coordinates": positions}
    return {"type": "Feature", "geometry": geometry, "properties": dict(feature.properties)}
