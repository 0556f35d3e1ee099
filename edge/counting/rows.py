"""From a walk to its rows: each fruit's place and size in metres, its tree, and where it is on the map."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge.arrays import Array
from edge.counting import scale
from edge.counting.following import Walk
from edge.counting.legs import Leg, legs_of, split_at_headlands, without_next_row
from edge.counting.sizes import diameters
from edge.counting.trees import trees_by_spacing, trees_by_trunks, trunks_from
from edge.maps import Place, places_from
from edge.odometry.gps_track import GpsTrack

_LEAST_TRAVEL = 0.25  # of the picture's width: with less, a speed or a track gives no scale
_MOST_RESCALING = 0.35
_LEAST_TRACK_M = 0.5


@dataclass(frozen=True)
class Filming:
    """What the user knows of how the videos were made."""

    field_of_view_deg: float | None = None
    distance_m: float | None = None
    speed_m_s: float | None = None
    track: GpsTrack | None = None
    camera_height_m: float = 1.5
    tree_spacing_m: float | None = None


@dataclass(slots=True)
class RowFruit:
    """What is not known is None."""

    track_id: int
    class_name: str
    time_s: float
    """When the camera was first abreast of it."""
    sightings: int
    along_m: float | None = None
    """From where the row's filming began."""
    height_m: float | None = None
    range_m: float | None = None
    diameter_mm: float | None = None
    diameter_doubt_mm: float | None = None
    tree: int | None = None
    place: Place | None = None
    id: int = 0
    """Its place among all of the video's fruit, from 1."""


@dataclass(frozen=True)
class Row:
    fruit: list[RowFruit]
    """In their order along the row."""
    from_s: float
    to_s: float
    length_m: float | None
    """That the camera covered. None if there is no scale."""
    trees_by: str | None
    course: Sequence[Place]
    """The camera's, if there is a track."""
    fruit_behind: int
    """Seen in the next row, and not counted."""


def rows_of(walk: Walk, filming: Filming, class_names: Sequence[str], track_offset_s: float) -> list[Row]:
    legs, track = legs_of(walk), filming.track
    if track:
        legs = [part for leg in legs for part in split_at_headlands(leg, track.at(leg.time_s + track_offset_s))]
    rows = [_RowMaker(leg, walk, filming, track_offset_s).row(class_names) for leg in legs]
    for number, fruit in enumerate((fruit for row in rows for fruit in row.fruit), 1):
        fruit.id = number
    return rows


class _RowMaker:
    def __init__(self, leg: Leg, walk: Walk, filming: Filming, track_offset_s: float) -> None:
        self._leg, self._view, self._filming = without_next_row(leg), walk.view, filming
        self._fruit_behind = len(leg.fruit) - len(self._leg.fruit)
        self._course_m = filming.track.at(leg.time_s + track_offset_s) if filming.track else None
        self._start = int(leg.time_s.argmin())
        self._forward = 1 if self._start < len(leg.time_s) / 2 else -1  # to the right, or to the left

    def row(self, class_names: Sequence[str]) -> Row:
        leg = self._leg
        fruit = [
            RowFruit(one.id, class_names[one.class_id], time_s, one.sightings)
            for one, time_s in zip(leg.fruit, leg.at_fruit(leg.time_s).tolist(), strict=True)
        ]
        unit_m = self._unit_m()
        length_m, course = None, []
        if unit_m is not None:
            steps_m = np.diff(leg.steady) * (unit_m[1:] + unit_m[:-1]) / 2
            knots_m = np.concatenate([[0], np.cumsum(steps_m)])
            length_m = float(knots_m[-1])
            self._measure(fruit, knots_m - knots_m[self._start], leg.at_fruit(unit_m / leg.scale))
            course = self._put_on_map(fruit)
        trees_by = self._number_trees(fruit) if fruit else None
        from_s, to_s = float(leg.time_s.min()), float(leg.time_s.max())
        return Row(fruit[:: self._forward], from_s, to_s, length_m, trees_by, course, self._fruit_behind)

    def _unit_m(self) -> Array | None:
        """A speed or a track comes first, since sizes then hold whatever the lens and the distance."""
        leg, filming = self._leg, self._filming
        has_travelled = np.ptp(leg.odometer_m) > _LEAST_TRAVEL * 2 * self._view.reach_m
        if has_travelled and self._course_m is not None and np.ptp(self._course_m, axis=0).max() > _LEAST_TRACK_M:
            return scale.by_track(leg, self._course_m)
        if has_travelled and filming.speed_m_s:
            return scale.by_speed(leg, filming.speed_m_s)
        return scale.by_distance(leg, filming.distance_m, self._view.distance_m) if filming.distance_m else None

    def _measure(self, fruit: list[RowFruit], knots_m: Array, factors: Array) -> None:
        """`factors` turn the odometer's lengths at each fruit into metres."""
        leg = self._leg
        places_m = leg.fruit_places_m
        beyond_ends_m = (places_m - places_m.clip(leg.odometer_m[0], leg.odometer_m[-1])) * factors
        along_m = self._forward * (leg.at_fruit(knots_m) + beyond_ends_m)
        sizes = diameters(leg.fruit, self._view.focal_px)
        # The odometer's scale jumps when the row first comes into sight, which skews the range of what is passing.
        entering, leaving = (
            np.interp(places_m + way * self._view.reach_m, leg.odometer_m, leg.scale) for way in (-1, 1)
        )
        is_steady = np.abs(np.log(leaving / entering)) < _MOST_RESCALING
        for number, one in enumerate(fruit):
            position, size, factor = leg.fruit[number].position, sizes[number], float(factors[number])
            one.along_m = float(along_m[number])
            one.height_m = self._filming.camera_height_m + factor * (position.height_m - self._view.camera_height_m)
            one.range_m = factor * position.range_m
            if size and is_steady[number]:
                one.diameter_mm = 1000 * factor * size.length_m
                one.diameter_doubt_mm = one.diameter_mm * size.doubt_share

    def _put_on_map(self, fruit: list[RowFruit]) -> list[Place]:
        """Gives the camera's course."""
        leg, track, course_m = self._leg, self._filming.track, self._course_m
        if track is None or course_m is None:
            return []
        right = course_m[-1] - course_m[0]  # of the picture, as east and north
        right /= max(float(np.linalg.norm(right)), 1e-6)
        towards_row = np.array([-right[1], right[0]])
        abreast_m = np.column_stack([leg.at_fruit(axis_m) for axis_m in course_m.T])
        ranges_m = np.array([one.range_m for one in fruit])
        places = places_from(track.origin, abreast_m + np.outer(ranges_m, towards_row))
        for one, place in zip(fruit, places, strict=True):
            one.place = place
        return places_from(track.origin, course_m)[:: self._forward]

    def _number_trees(self, fruit: list[RowFruit]) -> str | None:
        """Says by what."""
        spacing_m = self._filming.tree_spacing_m
        trunks_m = trunks_from(self._forward * self._leg.trunks_m, 2 * self._view.reach_m)
        if spacing_m and fruit[0].along_m is not None:
            trees_by, numbers = "spacing", trees_by_spacing(np.array([one.along_m for one in fruit]), spacing_m)
        elif len(trunks_m):
            trees_by, numbers = "trunks", trees_by_trunks(self._forward * self._leg.fruit_places_m, trunks_m)
        else:
            return None
        for one, number in zip(fruit, numbers.tolist(), strict=True):
            one.tree = number
        return trees_by
