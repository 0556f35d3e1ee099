"""Gives each fruit one id while it is in view, and counts it once."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from edge.rig.view import View
from edge.tracking.track import Position, Track
from edge.vision.segmentation import Fruit
from firmware_bridge.travel import Travel

MAX_TRACKS = 1000
_PATIENCE_FRAMES = 90
_UNCONFIRMED_PATIENCE_FRAMES = 6
_LONG_LOOK_HITS = 30
_GATE = 0.7  # of a fruit's size
_RETRACE_SLACK_M = 0.02


class Tracker:
    def __init__(self, row_depth_m: float) -> None:
        self._row_depth_m = row_depth_m
        self._tracks: list[Track] = []
        self._left_behind: deque[Position] = deque(maxlen=MAX_TRACKS)
        self._view: View | None = None
        self._stretch: int | None = None
        self._slide_px = 0.0
        self._furthest_m = -math.inf
        self._next_id = self._counted = 0
        self.newly_counted: list[Position] = []
        """The fruit that the last step saw out, where an odometer gave them a place."""

    @property
    def count(self) -> int:
        """The fruit of this row so far, those still in view included."""
        return self._counted + sum(track.on_new_ground and self._is_of_this_row(track) for track in self._tracks)

    def positions(self, since_m: float) -> list[Position]:
        """Of this row's fruit from that odometer reading on, in view or not."""
        while self._left_behind and self._left_behind[0].along_m < since_m:
            self._left_behind.popleft()
        view = self._view
        return [*self._left_behind, *(t.position(view) for t in self._tracks if view and self._is_of_this_row(t))]

    def step(
        self, fruit: Sequence[Fruit], view: View, shift: tuple[float, float] | None, travel: Travel | None
    ) -> list[Track]:
        """The track of each fruit. It follows the odometer if there is one, and else the picture's own `shift`."""
        self.newly_counted = []
        stretch = travel.stretch if travel else None
        if (view, stretch) != (self._view, self._stretch):
            self._start_over(view, travel)
        right, down = shift or (0, 0)
        self._slide_px = (
            -view.ahead * travel.odometer_m / view.pixel_m if travel else self._slide_px + right * view.width_px
        )
        for track in self._tracks:
            track.misses += 1
            track.y_px += down * view.height_px

        matches = self._match(fruit, view)
        on_new_ground = travel is None or travel.odometer_m >= self._furthest_m - _RETRACE_SLACK_M
        self._furthest_m = max(self._furthest_m, travel.odometer_m) if travel else -math.inf
        for place, one in enumerate(fruit):
            if place in matches:
                matches[place].misses -= 1
                matches[place].see(one, self._slide_px, view)
            else:
                matches[place] = Track(self._next_id, one, self._slide_px, view, on_new_ground)
                self._tracks.append(matches[place])
                self._next_id += 1
        self._retire(self._tracks[:-MAX_TRACKS] + [t for t in self._tracks[-MAX_TRACKS:] if self._is_gone(t, view)])
        return [matches[place] for place in range(len(fruit))]

    def _match(self, fruit: Sequence[Fruit], view: View) -> dict[int, Track]:
        """Closest first, and established tracks before new ones."""
        if not (fruit and self._tracks):
            return {}
        known = np.array(
            [
                (
                    track.expected_x_px(self._slide_px),
                    track.y_px,
                    track.size_px,
                    abs(self._slide_px - track.slide_px) * (0.1 if track.is_measured(view) else 0.7),
                    0 if track.is_confirmed else 0.3,
                )
                for track in self._tracks
            ]
        )
        x, y, size, range_doubt, novelty = known.T[:, :, None]
        seen_x, seen_y, seen_size = np.array(
            [(*f.centre, max(f.box[2] - f.box[0], f.box[3] - f.box[1])) for f in fruit]
        ).T
        gate = _GATE * np.maximum(size, seen_size)
        distance = np.hypot((x - seen_x) / (gate + range_doubt), (y - seen_y) / gate)
        tracks, places = np.nonzero(distance < 1)
        cost = (distance + novelty + 0.3 * np.abs(np.log(size / seen_size)))[tracks, places]
        matches: dict[int, Track] = {}
        taken = set()
        for pair in np.argsort(cost, kind="stable").tolist():
            if tracks[pair] not in taken and places[pair] not in matches:
                taken.add(tracks[pair])
                matches[int(places[pair])] = self._tracks[tracks[pair]]
        return matches

    def _is_of_this_row(self, track: Track) -> bool:
        view = self._view
        if view is None or self._stretch is None:
            return track.is_confirmed
        # A glimpse gives no range, and may be of the next row. A long look without one means a standstill.
        is_placed = track.is_measured(view) or track.hits >= _LONG_LOOK_HITS
        return (
            track.is_confirmed and is_placed and track.gain * (view.distance_m + self._row_depth_m) >= view.distance_m
        )

    def _is_gone(self, track: Track, view: View) -> bool:
        outside = abs(track.expected_x_px(self._slide_px) - view.width_px / 2) > view.width_px / 2 + track.size_px
        patience = _PATIENCE_FRAMES if track.is_confirmed else _UNCONFIRMED_PATIENCE_FRAMES
        return track.misses > (0 if outside else patience)

    def _retire(self, tracks: list[Track]) -> None:
        for track in tracks:
            self._tracks.remove(track)
            if self._is_of_this_row(track):
                self._counted += track.on_new_ground
                if self._view and self._stretch is not None:
                    self._left_behind.append(track.position(self._view))
                    if track.on_new_ground:
                        self.newly_counted.append(self._left_behind[-1])

    def _start_over(self, view: View, travel: Travel | None) -> None:
        """The odometer came, went or was reset. Fruit in view keep their ids, but not their positions."""
        if view != self._view:
            self._retire(list(self._tracks))
        slide_px = -view.ahead * travel.odometer_m / view.pixel_m if travel else 0.0
        for track in self._tracks:
            track.rebase(self._slide_px, slide_px)
        self._left_behind.clear()
        self._view, self._stretch = view, travel.stretch if travel else None
        self._slide_px, self._furthest_m = slide_px, -math.inf
