"""The canopy in one nozzle's band, from the nozzle up to the camera."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from edge.rig.settings import Spray
from edge.spray import spans
from edge.spray.spans import Span

LEAST_CANOPY_M = 0.02  # anything narrower is a wire or a mismatch
DOSE_REACH_M = 0.15
_DOUBTFUL_SHARE = 0.3  # of the band
_DOUBT_BRIDGE_M = 0.05
_LEAST_DOUBTFUL_M = 0.25  # anything narrower is a post, a trunk, or the outline of a tree


class Band:
    """A run of canopy counts once it has held `open_cover`, and then as far both ways as it holds `close_cover`."""

    def __init__(self, spray: Spray) -> None:
        self._spray = spray
        self.canopy: list[Span] = []
        self._suspect: list[Span] = []
        self._run: Span | None = None
        self._run_counts = False
        self._dense_from_m = 0.0
        self._densities: list[float] = []
        self._density_places_m: list[float] = []

    @property
    def doubtful(self) -> list[Span]:
        """Where something near fills the band over some length, whatever the model called it."""
        return [span for span in self._suspect if span[1] - span[0] >= _LEAST_DOUBTFUL_M]

    def add(
        self, seen: Span, first_column_m: float, column_m: float, covers: Sequence[float], doubts: Sequence[float]
    ) -> None:
        """The columns of the next strip, of which the part `seen` counts."""
        if self._run and self._run[1] < seen[0] - 1e-6:
            self._run = None
        if not (any(covers) or any(doubts)):  # a gap
            self._run = None
            return
        if min(covers) >= max(self._spray.open_cover, _DOUBTFUL_SHARE):  # inside a crown, no edge is to be found
            self._add_suspect(*seen)
            self._extend_run(*seen, min(covers))
        else:
            self._follow_edges(seen, first_column_m, column_m, covers, doubts)
        # Amid canopy, what the model left out is canopy too.
        densities = [
            min(cover + doubt, 1)
            for cover, doubt in zip(covers, doubts, strict=True)
            if cover >= self._spray.close_cover or cover + doubt >= _DOUBTFUL_SHARE
        ]
        if densities:
            self._densities.append(sum(densities) / len(densities))
            self._density_places_m.append(sum(seen) / 2)

    def forget_before(self, along_m: float) -> None:
        while len(self.canopy) > 1 and self.canopy[0][1] < along_m:
            del self.canopy[0]
        while len(self._densities) > 1 and self._density_places_m[0] < along_m:
            del self._densities[0], self._density_places_m[0]
        self._suspect = spans.after(self._suspect, along_m)

    def density(self, along_m: float) -> float:
        """Of the canopy at, or else nearest to, this place."""
        places_m = self._density_places_m
        first, end = bisect_left(places_m, along_m - DOSE_REACH_M), bisect_right(places_m, along_m + DOSE_REACH_M)
        if first < end:
            return sum(self._densities[first:end]) / (end - first)
        samples = zip(places_m, self._densities, strict=True)
        return min(samples, key=lambda sample: abs(sample[0] - along_m), default=(0, 0))[1]

    def _follow_edges(
        self, seen: Span, first_column_m: float, column_m: float, covers: Sequence[float], doubts: Sequence[float]
    ) -> None:
        last_column = len(covers) - 1
        for column, (cover, doubt) in enumerate(zip(covers, doubts, strict=True)):
            start_m = first_column_m + column * column_m if column else seen[0]
            end_m = first_column_m + (column + 1) * column_m if column < last_column else seen[1]
            if cover + doubt >= _DOUBTFUL_SHARE:
                self._add_suspect(start_m, end_m)
            if cover >= self._spray.close_cover:
                self._extend_run(start_m, end_m, cover)
            else:
                self._run = None

    def _extend_run(self, start_m: float, end_m: float, cover: float) -> None:
        if self._run is None:
            self._run, self._run_counts, self._dense_from_m = (start_m, end_m), False, start_m
        self._run = self._run[0], end_m
        if self._run_counts:
            self.canopy[-1:] = [self._run]
        elif cover < self._spray.open_cover:
            self._dense_from_m = end_m
        elif end_m - self._dense_from_m >= LEAST_CANOPY_M:
            self._run_counts = True
            self.canopy.append(self._run)

    def _add_suspect(self, start_m: float, end_m: float) -> None:
        if self._suspect and start_m - self._suspect[-1][1] <= _DOUBT_BRIDGE_M:
            start_m = self._suspect.pop()[0]
        self._suspect.append((start_m, end_m))
