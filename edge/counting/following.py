"""Takes a video through the loop's perception and decisions. What comes out is not yet in true metres."""

import math
from array import array
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from edge.arrays import Array
from edge.cameras.frame import Frame
from edge.counting.looks import Looks
from edge.counting.trees import trunks_ahead_m
from edge.errors import OrchardError
from edge.evidence import Observation
from edge.loop.decisions import Decider
from edge.media.videos import Video
from edge.outputs import RunStart
from edge.perception.perception import Perception
from edge.rig.settings import Camera, Rig
from edge.rig.view import View
from edge.tracking.position import CountedFruit
from edge.vision.model import Model
from edge.vision.scaling import size_of
from edge.vision.segmentation import Fruit

USUAL_FIELD_OF_VIEW_DEG = 67
"""A phone's main camera, across the longer side of its picture."""
_LEAST_PERSISTENCE = 0.16  # a fruit's mean confidence over all the looks in which it was in the picture
_RECENT_LOOKS = 400
_PATH_COLUMNS = ("time_s", "odometer_m", "scale", "turned_rad", "ends_row")

OnLook = Callable[[float, float, Sequence[int], Sequence[Fruit]], None]
"""Is told a frame's time, the video's stated length, and the frame's fruit: their tracks' ids, and themselves."""


@dataclass(frozen=True, eq=False)
class Walk:
    """Its lengths are those of `view`, which assumes a distance to the row. The odometer counts to the right."""

    view: View
    """At the size that the model worked at."""
    path: "np.recarray[Any, Any]"
    """For each look: `time_s`, `odometer_m`, `ends_row`, and the `scale` and `turned_rad` of `ImageShift`."""
    fruit: list[tuple[int, CountedFruit]]
    """Each with the number of the look at which it left the picture."""
    trunks: Array
    """A row for each sighting of one: the look's number, and the odometer reading abreast of it."""
    problem: str | None
    """Why the video ended early."""


def _rig_for(size: tuple[int, int], field_of_view_deg: float | None) -> Rig:
    """The field of view is across the upright picture's width."""
    if field_of_view_deg is None:
        half_width = math.tan(math.radians(USUAL_FIELD_OF_VIEW_DEG / 2)) * size[0] / max(size)
        field_of_view_deg = max(2 * math.degrees(math.atan(half_width)), 10)
    return Rig(camera=[Camera(side="left", field_of_view_deg=field_of_view_deg)])


def follow_video(path: Path, model: Model, field_of_view_deg: float | None, on_look: OnLook) -> Walk:
    """A broken video gives what it has. One with no frame at all raises."""
    follower, problem = None, None
    with Video(path) as video:
        looks = Looks(video)
        try:
            for frame in looks.frames():
                follower = follower or Follower(size_of(frame.image), model, field_of_view_deg)
                observation, track_ids = follower.look(frame)
                looks.note(observation)
                on_look(frame.exposed_at_ns / 1e9, video.stated_s, track_ids, observation.fruit)
        except OrchardError as error:
            if not follower:
                raise
            problem = str(error)
    assert follower
    return follower.walk(problem)


class Follower:
    """For frames of one size."""

    def __init__(self, size: tuple[int, int], model: Model, field_of_view_deg: float | None) -> None:
        rig = _rig_for(size, field_of_view_deg)
        self._view = View.of(rig, 0, model.working_size(size))
        self._perception, self._decider = Perception(rig, 0, model.lenient()), Decider(rig, RunStart())
        self._path, self._trunks = array("d"), array("d")
        self._fruit: list[tuple[int, CountedFruit]] = []
        self._recent_places_m: deque[float] = deque(maxlen=_RECENT_LOOKS)
        self._look = -1

    def look(self, frame: Frame) -> tuple[Observation, Sequence[int]]:
        self._look += 1
        evidence, segmentation = self._perception.look(frame, None)
        observation = evidence.observation
        decision = self._decider.decide(evidence, None, frame.exposed_at_ns)

        odometer_m = self._decider.odometry.by_pictures[0].odometer_m
        flow = self._perception.image_shift  # there is none until a picture shows something
        scale, turned_rad = (flow.scale, flow.turned_rad) if flow else (1, 0)
        ends_row = observation.shift.ends_row if observation.shift else 0
        self._path.extend((frame.exposed_at_ns / 1e9, odometer_m, scale, turned_rad, ends_row))
        for ahead_m in trunks_ahead_m(segmentation, self._view):
            self._trunks.extend((self._look, odometer_m + ahead_m * evidence.distance_m / self._view.distance_m))
        self._recent_places_m.append(odometer_m)
        self._keep_persistent(decision.counted)
        return observation, decision.track_ids

    def walk(self, problem: str | None = None) -> Walk:
        self._keep_persistent(self._decider.fruit_in_view()[0])
        path = np.frombuffer(self._path, [(name, float) for name in _PATH_COLUMNS]).view(np.recarray)
        return Walk(self._view, path, self._fruit, np.reshape(self._trunks, (-1, 2)), problem)

    def _keep_persistent(self, counted: Sequence[CountedFruit]) -> None:
        """The model offers doubtful fruit too. A true one is found again and again as it crosses the picture."""
        for fruit in counted:
            position = fruit.position
            reach_m = self._view.reach_m * position.range_m / self._view.distance_m
            is_in_view = np.abs(np.array(self._recent_places_m) - position.along_m) < reach_m
            chances = max(int(is_in_view.sum()), fruit.sightings)
            if fruit.confidence * fruit.sightings / chances >= _LEAST_PERSISTENCE:
                self._fruit.append((self._look, fruit))
