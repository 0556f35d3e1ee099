"""What one frame says about the row, in metres. It is all that odometry, tracking and planning learn of a camera."""

from dataclasses import dataclass
from typing import NamedTuple

from edge.arrays import Array
from edge.faults import Fault
from edge.rig.view import Pose
from edge.vision.segmentation import Fruit
from firmware_bridge.travel import Travel

TRUSTED_SHARE = 0.5
"""Of a camera's reach each way, the part in which one frame counts as having seen the row. Parallax misleads beyond."""
LEAST_BASELINE_SHARE = 0.06
"""Of its reach, the least travel between two frames that are compared for parallax: 12 of 400 pixels."""


@dataclass(frozen=True, eq=False)
class Strip:
    """A stretch of row in equal columns, on the odometer's scale. The first column starts at `first_column_m`."""

    start_m: float
    end_m: float
    first_column_m: float
    column_m: float
    cover: Array
    """For each column and each of the camera's nozzles, the share of the band that is canopy, in 255ths."""
    doubt: Array
    """Likewise, the share that may be canopy of this row although it was not called so."""
    follows: bool = False
    """No unseen ground lies between it and the strip before."""
    blind: tuple[int, ...] = ()
    """The places, among the camera's nozzles, of those whose band is out of the picture."""


@dataclass(frozen=True, eq=False)
class FruitSightings:
    """A frame's fruit, where their rays meet the plane at `plane_m`. The tracker finds how far off each truly is."""

    plane_m: float
    reach_m: float
    """How far ahead and behind the picture reaches on that plane, at most."""
    spots: Array
    """A row for each fruit: metres ahead of the camera, height, width and tallness."""
    is_whole: Array
    """For each, that the edge of the frame does not cut it."""
    fills: Array
    """For each, how much of the oval in its box is fruit. 0 if any edge of the frame cuts it."""
    class_ids: Array
    boxes: tuple[Fruit, ...]
    """In pixels, only to be passed on to the link and the log."""


@dataclass(frozen=True)
class Sighting:
    """Something to avoid. One picture gives no range, so its edges are slopes: metres for each metre out."""

    name: str
    """Of its class."""
    box: tuple[int, int, int, int]
    """In pixels, only to be passed on to the log."""
    rear_slope: float
    front_slope: float
    """Ahead is positive."""
    foot_slope: float
    """Of its lowest point. Up is positive."""
    is_cut_at_rear: bool
    is_cut_at_front: bool
    """By the edge of the picture."""


@dataclass(frozen=True)
class Scan:
    """One model's search of one frame for things to avoid. Its numbers are rounded, like an observation's."""

    camera: int
    frame: int
    exposed_at_ns: int
    travel: Travel | None
    distance_m: float
    """To the face of the row."""
    rear_slope: float
    front_slope: float
    """Of the picture's two sides."""
    sightings: tuple[Sighting, ...] = ()
    failure: str | None = None
    """Why the model gave no result."""


class Shift(NamedTuple):
    """How the row moved in the picture since the last frame."""

    right: float
    down: float
    """Both are shares of the picture."""
    roll_rad: float = 0
    """Clockwise."""
    zoom: float = 0
    ends_row: int = 0
    """1 if the camera has swung round as at a headland."""


class Slide(NamedTuple):
    """The same, on the row."""

    ahead_m: float
    up_m: float
    roll_rad: float
    """What is ahead rose."""
    zoom: float


@dataclass(frozen=True, eq=False)
class Observation:
    """What was read off a frame's pixels. Its numbers are rounded, so that a log keeps them exactly in few bytes."""

    camera: int
    frame: int
    exposed_at_ns: int
    size: tuple[int, int]
    travel: Travel | None
    coverage: tuple[float, ...]
    blank: str | None = None
    """Why the picture shows nothing."""
    fruit: tuple[Fruit, ...] = ()
    pose: Pose | None = None
    seen_step_m: float | None = None
    """How far the camera has travelled since its last frame, by the pictures."""
    shift: Shift | None = None
    """Only with no odometer."""
    strip: Strip | None = None
    scan: Scan | None = None
    """None unless the camera's own model has a class to avoid."""


@dataclass(frozen=True, eq=False)
class Evidence:
    observation: Observation
    fruit: FruitSightings
    distance_m: float
    """To the face of the row, as measured."""
    reach_m: float
    """How far ahead and behind the picture reaches there, at least."""
    slide: Slide | None
    """Only with no odometer."""
    faults: tuple[Fault, ...]
