"""The canopy in one nozzle's band, from the nozzle up to the camera."""

from collections import deque

from edge.rig.settings import Spray
from edge.spray.canopy import Strip
from edge.spray.spans import Span

LEAST_CANOPY_M = 0.02  # anything narrower is a wire or a mismatch
_DOSE_REACH_M = 0.15


class Band:
    """A run of canopy counts once it has held `open_cover`, and then as far both ways as it holds `close_cover`."""

    def __init__(self, nozzle: int, spray: Spray) -> None:
        self._nozzle, self._spray = nozzle, spray
        self.spans: list[Span] = []
        self._run: Span | None = None
        self._run_counts = False
        self._dense_from_m = 0.0
        self._densities: deque[tuple[float, float]] = deque()

    def add(self, strip: Strip) -> None:
        if self._run and self._run[1] < strip.start_m - 1e-6:
            self._run = None
        covers = (strip.cover[:, self._nozzle] / 255).tolist()
        for column, cover in enumerate(covers):
            start_m = strip.first_column_m + column * strip.column_m
            if cover < self._spray.close_cover:
                self._run = None
                continue
            if self._run is None:
                self._run, self._run_counts = (max(start_m, strip.start_m), start_m), False
                self._dense_from_m = self._run[0]
            self._run = self._run[0], min(start_m + strip.column_m, strip.end_m)
            if self._run_counts:
                self.spans[-1:] = [self._run]
            elif cover < self._spray.open_cover:
                self._dense_from_m = self._run[1]
            elif self._run[1] - self._dense_from_m >= LEAST_CANOPY_M:
                self._run_counts = True
                self.spans.append(self._run)
        if leafy := [cover for cover in covers if cover >= self._spray.close_cover]:
            self._densities.append(((strip.start_m + strip.end_m) / 2, sum(leafy) / len(leafy)))

    def forget_before(self, along_m: float) -> None:
        while len(self.spans) > 1 and self.spans[0][1] < along_m:
            del self.spans[0]
        while len(self._densities) > 1 and self._densities[0][0] < along_m:
            self._densities.popleft()

    def dose(self, along_m: float) -> float:
        """The share of the full dose for the canopy at, or else nearest to, this place."""
        gaps = [(abs(at_m - along_m), density) for at_m, density in self._densities]
        reach_m = max(_DOSE_REACH_M, min(gaps, default=(0, 0))[0])
        near = [density for gap_m, density in gaps if gap_m <= reach_m]
        return max(self._spray.least_dose, sum(near) / len(near) if near else 0)
