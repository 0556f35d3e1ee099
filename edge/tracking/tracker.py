"""For one camera: gives each fruit one id while it is in view, and says once that it has passed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from edge.arrays import Array
from edge.evidence import Evidence, FruitSightings
from edge.tracking import tracks
from edge.tracking.position import CountedFruit, Position
from edge.tracking.seen_ground import SeenGround, were_new
from edge.tracking.tracks import ALONG, OF_THIS_ROW, TRACK, Jolt, Setting
from firmware_bridge.travel import Travel

MAX_TRACKS = 1000


@dataclass(frozen=True)
class Tracked:
    """What one frame did."""

    ids: list[int]
    """Of the frame's fruit, in their order."""
    positions: list[list[float]]
    """Likewise, in the columns of `tracks.positions`."""
    passed: list[CountedFruit]
    """The fruit of this row, on new ground, that have just left the picture."""


def position_in(row: list[float]) -> Position:
    along_m, height_m, range_m, width_m, tall_m, measured, _ = row
    return Position(along_m, height_m, range_m, width_m, tall_m, bool(measured))


def _counted_fruit(track: Any, row: list[float]) -> CountedFruit:
    return CountedFruit(
        id=int(track["id"]),
        class_id=int(track["class_id"]),
        position=position_in(row),
        size=tracks.best_size(track),
        sightings=int(track["hits"]),
        confidence=float(track["sum_confidence"] / track["hits"]),
    )


class Tracker:
    def __init__(self, camera_height_m: float, row_depth_m: float, ids: Iterator[int]) -> None:
        """Cameras share `ids`, so that no two fruit have the same."""
        self._camera_height_m, self._row_depth_m, self._ids = camera_height_m, row_depth_m, ids
        self._tracks = np.zeros(0, TRACK)
        self._positions = np.zeros((0, OF_THIS_ROW + 1))
        self._left_behind = self._positions
        self._size: tuple[int, int] | None = None
        self._stretch: int | None = None
        self._has_odometer = False
        self._travel_m = 0.0
        self._ground = SeenGround()

    def in_view(self) -> list[CountedFruit]:
        """The fruit of this row, on new ground, that have not passed yet."""
        return self._countable(np.ones(len(self._tracks), bool))

    def fruit_from(self, along_m: float) -> Array:
        """Rows of `tracks.positions` for this row's fruit from that place on, in view or not."""
        self._left_behind = self._left_behind[self._left_behind[:, ALONG] >= along_m]
        return np.concatenate([self._left_behind, self._positions[self._positions[:, OF_THIS_ROW] > 0]])

    def start_new_row(self) -> None:
        """Reversing on a headland is not held against the next row's fruit."""
        self._ground = SeenGround()

    def step(self, evidence: Evidence, travel: Travel) -> Tracked:
        """`travel` is on the ground's own scale. If the frame came with none, it is by the pictures."""
        fruit = evidence.fruit
        setting = Setting(
            travel_m=travel.odometer_m,
            has_odometer=evidence.observation.travel is not None,
            plane_m=float(fruit.plane_m),
            reach_m=fruit.reach_m,
            distance_m=float(evidence.distance_m),
            furthest_m=evidence.distance_m + self._row_depth_m,
            camera_height_m=float(self._camera_height_m),
        )
        passed = self._start_over_if_needed(evidence.observation.size, travel.stretch, setting)
        tracks.age(self._tracks, self._jolt(evidence, setting), setting)
        self._travel_m = setting.travel_m
        self._ground.look_from(setting.travel_m, setting.reach_m)

        places = tracks.match(self._tracks, fruit.spots, fruit.class_ids, setting)
        self._begin_tracks(places, fruit)
        tracks.see(self._tracks, places, fruit.spots, fruit.is_whole, setting)
        tracks.weigh_sizes(self._tracks, places, fruit.spots, fruit.fills, setting)
        self._tracks["sum_confidence"][places] += [one.confidence for one in fruit.boxes]
        self._positions = tracks.positions(self._tracks, setting)
        ids, positions = self._tracks["id"][places].tolist(), self._positions[places].tolist()

        is_gone = tracks.are_gone(self._tracks, setting)
        is_gone[:-MAX_TRACKS] = True
        return Tracked(ids, positions, passed + self._retire(is_gone))

    def _jolt(self, evidence: Evidence, setting: Setting) -> Jolt:
        """With an odometer, the camera's pose has been allowed for already."""
        if not evidence.slide:
            return Jolt()
        slide = evidence.slide
        if setting.has_odometer:  # a log of format 1, which has no pose
            return Jolt(up_m=slide.up_m)
        by_travel_m = (self._travel_m - setting.travel_m) * setting.plane_m / setting.distance_m
        return Jolt(slide.ahead_m - by_travel_m, slide.up_m, slide.roll_rad, slide.zoom)

    def _begin_tracks(self, places: Array, fruit: FruitSightings) -> None:
        unmatched = np.flatnonzero(places < 0)
        if not len(unmatched):
            return
        known = len(self._tracks)
        grown = np.zeros(known + len(unmatched), TRACK)
        grown[:known] = self._tracks
        grown["id"][known:] = [next(self._ids) for _ in unmatched]
        grown["ground"][known:] = self._ground.bounds_m
        grown["class_id"][known:] = fruit.class_ids[unmatched]
        places[unmatched] = np.arange(known, len(grown))
        self._tracks = grown

    def _countable(self, is_chosen: Array) -> list[CountedFruit]:
        was_new = were_new(self._tracks["ground"], self._positions[:, ALONG])
        counts = is_chosen & was_new & (self._positions[:, OF_THIS_ROW] > 0)
        return list(map(_counted_fruit, self._tracks[counts], self._positions[counts].tolist()))

    def _retire(self, is_gone: Array) -> list[CountedFruit]:
        if not is_gone.any():
            return []
        passed = self._countable(is_gone)
        for fruit in passed:  # it may have been counted from a glimpse, just before the camera turned back
            self._ground.include_fruit(fruit.position.along_m)
        if self._has_odometer:
            gone = self._positions[is_gone & (self._positions[:, OF_THIS_ROW] > 0)]
            self._left_behind = np.concatenate([self._left_behind, gone])[-MAX_TRACKS:]
        self._tracks, self._positions = self._tracks[~is_gone], self._positions[~is_gone]
        return passed

    def _start_over_if_needed(self, size: tuple[int, int], stretch: int, setting: Setting) -> list[CountedFruit]:
        """When the odometer comes, goes or is interrupted, fruit in view keep their ids, but not their positions."""
        if (size, stretch) == (self._size, self._stretch):
            return []
        is_another_picture = size != self._size
        passed = self._retire(np.full(len(self._tracks), is_another_picture))
        if is_another_picture or not self._has_odometer:  # an odometer that comes back has not followed the pictures
            self.start_new_row()
        tracks.rebase(self._tracks, self._travel_m, setting)
        self._left_behind = self._left_behind[:0]
        self._size, self._stretch, self._has_odometer = size, stretch, setting.has_odometer
        return passed
