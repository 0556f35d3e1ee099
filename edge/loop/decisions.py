"""The second half of a frame's way: from a sighting to targets and a spray plan. Free of I/O and of pixels."""

from collections.abc import Sequence
from dataclasses import dataclass

from edge.loop.perception import Sighting
from edge.rig.settings import Rig
from edge.rig.view import View
from edge.spray.planner import Planner, top_speed_m_s
from edge.spray.spans import Span
from edge.tracking.track import Position, Track
from edge.tracking.tracker import Tracker
from firmware_bridge.messages import NO_FRAME, Place, Result, Target
from firmware_bridge.session import SprayPlan
from firmware_bridge.travel import Travel

_CLEAR_MOTION_M = 0.008  # in one frame; less may be wind or shaking
_DISAGREEING_FRAMES = 8
_SMOOTHING = 0.05


@dataclass(frozen=True)
class Decision:
    result: Result
    plan: SprayPlan | None
    faults: dict[str, str]
    """Each fault's kind, and its wording for the operator."""
    counted: Sequence[Position]
    """The fruit that have just left the picture."""


def _clamp(value: float, lowest: int, highest: int) -> int:
    return min(max(round(value), lowest), highest)


class Decider:
    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self.tracker = Tracker(rig.row.depth_m)
        self.planner = Planner(rig) if rig.sprays else None
        self._previous: Sighting | None = None
        self._disagreement = 0
        self._age_s, self._period_s = rig.camera.delay_s, 1 / rig.camera.fps

    def decide(self, sighting: Sighting, now_ns: int) -> Decision:
        view, travel = View.of(self._rig, sighting.size), sighting.travel
        age_s = max(0, now_ns - sighting.exposed_at_ns) / 1e9
        faults = {"picture": f"the picture is {sighting.fault}; check the lens and the light"} if sighting.fault else {}
        tracks = self.tracker.step(sighting.fruit, view, sighting.shift, travel)
        plan = None
        if self.planner and travel:
            view.check_bands(self._rig)
            faults |= self._speed_fault(sighting, travel, view, age_s)
            if self._disagrees(sighting, travel, view):
                faults["odometer"] = "the picture moves against the odometer; check the speed source and camera.side"
                self.planner.forget()
            fruit = self.tracker.positions(self.planner.oldest_m(travel)) if self._rig.mode == "fruit" else []
            seen = None if "odometer" in faults else self._seen(sighting, travel, view)
            plan = self.planner.step(now_ns, age_s, travel, seen, sighting.strip, fruit)
        self._previous = sighting

        targets = tuple(
            Target(
                track.id & 0xFFFF, one.box, round(one.confidence * 100), _place(track, view, travel) if travel else None
            )
            for one, track in zip(sighting.fruit, tracks, strict=True)
        )
        coverage = tuple(round(share * 10_000) for share in sighting.coverage)
        frame, age_ms = sighting.frame % NO_FRAME, _clamp(age_s * 1000, 0, 0xFFFF)
        return Decision(
            Result(frame, age_ms, sighting.size, coverage, len(targets), targets, bool(sighting.fault)),
            plan,
            faults,
            self.tracker.newly_counted,
        )

    def _seen(self, sighting: Sighting, travel: Travel, view: View) -> Span | None:
        if self._rig.mode == "canopy":
            return (sighting.strip.start_m, sighting.strip.end_m) if sighting.strip else None
        return None if sighting.fault else (travel.odometer_m - view.trusted_m, travel.odometer_m + view.trusted_m)

    def _speed_fault(self, sighting: Sighting, travel: Travel, view: View, age_s: float) -> dict[str, str]:
        period_s = (sighting.exposed_at_ns - self._previous.exposed_at_ns) / 1e9 if self._previous else self._period_s
        self._age_s += _SMOOTHING * (age_s - self._age_s)
        self._period_s += _SMOOTHING * (min(period_s, 0.25) - self._period_s)
        top = top_speed_m_s(self._rig, view, self._age_s, self._period_s)
        message = f"the nozzles are too near the camera for this speed; the top usable speed is {top:.1f} m/s"
        return {"too fast": message} if travel.speed_m_s > top else {}

    def _disagrees(self, sighting: Sighting, travel: Travel, view: View) -> bool:
        """The row has clearly moved for several frames, while the odometer stood still or went the other way."""
        earlier = self._previous.travel if self._previous else None
        if sighting.shift and earlier and earlier.stretch == travel.stretch:
            seen_m = -view.ahead * sighting.shift[0] * view.width_px * view.pixel_m
            wrong = abs(seen_m) > _CLEAR_MOTION_M and seen_m * (travel.odometer_m - earlier.odometer_m) <= 0
            moving = abs(seen_m) > _CLEAR_MOTION_M
            change = 1 if wrong else -1 if moving or self._disagreement < _DISAGREEING_FRAMES else 0
            self._disagreement = _clamp(self._disagreement + change, 0, 2 * _DISAGREEING_FRAMES)
        return self._disagreement >= _DISAGREEING_FRAMES


def _place(track: Track, view: View, travel: Travel) -> Place:
    position = track.position(view)
    ahead, height = (
        _clamp(m * 1000, -0x8000, 0x7FFF) for m in (position.along_m - travel.odometer_m, position.height_m)
    )
    distance, diameter = (
        _clamp(m * 1000, 0, 0xFFFF) for m in (position.range_m, max(position.width_m, position.tall_m))
    )
    return Place(ahead, height, distance, diameter, position.measured)
