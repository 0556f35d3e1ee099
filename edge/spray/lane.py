"""What is known of the row ahead of one nozzle, and where that nozzle is to spray."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from edge.arrays import Array, kernel
from edge.evidence import Strip
from edge.rig.settings import Rig
from edge.spray import spans
from edge.spray.band import Band
from edge.spray.clearance.keep_clear import DryGround
from edge.spray.limits import least_dose
from edge.spray.spans import Span
from edge.tracking.tracks import ALONG, HEIGHT, TALL, WIDTH

_LEAST_OVERLAP_M = 0.005  # of a fruit with a band


@dataclass(frozen=True)
class Verdicts:
    """On the row, as they stood when a plan was made."""

    windows: list[Span] = field(default_factory=list)
    seen: list[Span] = field(default_factory=list)
    doubtful: list[Span] = field(default_factory=list)
    hurried: list[Span] = field(default_factory=list)
    """Passed so fast that targets may have gone unnoticed."""
    kept_clear: list[Span] = field(default_factory=list)


class Lane:
    """Places are those on the row: where the camera was when it was abreast."""

    def __init__(self, rig: Rig, number: int) -> None:
        self._rig = rig
        self.number, self.nozzle = number, rig.nozzle[number]
        self._least_dose = least_dose(rig, self.nozzle)
        self.forget()

    def forget(self) -> None:
        self._band = Band(self._rig.spray)
        self._seen: list[Span] = []
        self._hurried: list[Span] = []
        self._fruit: list[Span] = []

    def forget_before(self, along_m: float) -> None:
        self._band.forget_before(along_m)
        self._seen = spans.after(self._seen, along_m)
        self._hurried = spans.after(self._hurried, along_m)

    def add_seen(self, seen: Span, is_hurried: bool) -> None:
        if is_hurried:
            self._hurried = spans.merged([*self._hurried, *spans.without([seen], self._seen)])
        self._seen = spans.merged([*self._seen, seen])

    def add_strip(self, strip: Strip, place: int, correction_m: float) -> None:
        """`place` is this nozzle's among those of the strip."""
        if place in strip.blind:
            return
        start_m, end_m = strip.start_m + correction_m, strip.end_m + correction_m
        if self._seen:
            # A correction of the odometer may open a crack or an overlap between two strips that truly join.
            last_end_m = self._seen[-1][1]
            joins = strip.follows and start_m - last_end_m < 2 * (end_m - start_m) + 0.1
            start_m = last_end_m if joins else max(start_m, last_end_m)
        first_column_m = strip.first_column_m + correction_m
        judged_columns = max(int((start_m - first_column_m) / strip.column_m), 0)
        covers = (strip.cover[judged_columns:, place] / 255).tolist()
        doubts = (strip.doubt[judged_columns:, place] / 255).tolist()
        if start_m < end_m and covers:
            first_column_m += judged_columns * strip.column_m
            self._band.add((start_m, end_m), first_column_m, strip.column_m, covers, doubts)
            self.add_seen((start_m, end_m), is_hurried=False)

    def set_fruit(self, positions: Array) -> None:
        self._fruit = list(map(tuple, _widths_in_band(positions, self.nozzle.bottom_m, self.nozzle.top_m).tolist()))

    @property
    def canopy(self) -> list[Span]:
        return self._band.canopy

    def verdicts(self, speed_m_s: float, crowns: Sequence[Span], dry: DryGround) -> Verdicts:
        """`crowns` is where any band of this camera has canopy. What is near and joins them is part of them."""
        doubtful = self._band.doubtful
        targets = self._band.canopy + spans.shared(doubtful, crowns) if self._rig.mode == "canopy" else self._fruit
        free = spans.without(self._seen, dry.barred)
        windows = free if self._rig.mode == "all" else self._windows(targets, free, abs(speed_m_s))
        return Verdicts(windows, free, spans.without(doubtful, dry.barred), self._hurried, dry.kept_clear)

    def dose(self, along_m: float) -> float:
        """The share of the full dose for that place."""
        return max(self._least_dose, self._band.density(along_m)) if self._rig.mode == "canopy" else 1.0

    def _windows(self, targets: list[Span], free: list[Span], speed_m_s: float) -> list[Span]:
        """They are cut to the `free` ground last, so that no margin or bridged gap reaches beyond it."""
        spray = self._rig.spray
        # The least times hold for the valve's signal, which unequal lags make longer or shorter than the flow.
        extra_flow_s = self.nozzle.close_lag_s - self.nozzle.open_lag_s
        least_on_m = speed_m_s * (spray.least_on_s + extra_flow_s)
        least_off_m = speed_m_s * max(spray.least_pulse_s - extra_flow_s, 0)
        wanted = spans.merged(spans.widened(targets, spray.margin_m, least_on_m), least_off_m)
        return [span for span in spans.shared(wanted, free) if span[1] - span[0] >= least_on_m - 1e-6]


@kernel
def _widths_in_band(positions: Array, bottom_m: float, top_m: float) -> Array:
    """The start and end of each fruit, taken as an ellipse, where it is widest inside the band."""
    widths = np.empty((len(positions), 2))
    count = 0
    for fruit in positions:
        outside_m = max(bottom_m - fruit[HEIGHT], fruit[HEIGHT] - top_m, 0.0)
        if outside_m == 0 or outside_m < fruit[TALL] / 2 - _LEAST_OVERLAP_M:
            half_m = fruit[WIDTH] / 2 * np.sqrt(1 - (2 * outside_m / fruit[TALL]) ** 2)
            widths[count, 0], widths[count, 1] = fruit[ALONG] - half_m, fruit[ALONG] + half_m
            count += 1
    return widths[:count]
