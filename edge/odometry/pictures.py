"""The pictures as an odometer. It is good enough to count by, and is never sprayed by."""

from edge.evidence import Evidence
from firmware_bridge.travel import Travel

_STRETCH = -1  # the controller's count from 0


class PictureOdometer:
    """For one camera. `Odometry` sets it to each reading of a better odometer, from which it carries on."""

    def __init__(self) -> None:
        self.odometer_m = 0.0

    def advance(self, evidence: Evidence) -> Travel:
        step_m = evidence.observation.seen_step_m
        if step_m is not None:
            self.odometer_m += step_m
        elif evidence.slide:  # logs of format 1 have only that
            self.odometer_m -= evidence.slide.ahead_m
        return Travel(_STRETCH, self.odometer_m, speed_m_s=0)
