"""Where a fruit hangs, and how large it is."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Size:
    """From the views in which a fruit was roundest, least hidden and nearest to the middle of the picture."""

    width_m: float
    tall_m: float
    doubt_share: float
    """One standard deviation, from the scatter of those views and the doubt of the range."""
    fill: float
    """How much of the oval in its box was fruit."""


@dataclass(frozen=True)
class Position:
    """`along_m` is the odometer reading at which the camera is square with it."""

    along_m: float
    height_m: float
    range_m: float
    width_m: float
    tall_m: float
    measured: bool
    """The range comes from its own parallax. Otherwise it is that of the row."""


@dataclass(frozen=True)
class CountedFruit:
    id: int
    class_id: int
    position: Position
    size: Size | None
    """None if the frame's edge cut nearly every view of it, or its range is unknown."""
    sightings: int
    confidence: float
    """The model's, on average over those."""
