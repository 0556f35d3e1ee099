"""The order of a nozzle's reasons along the way, for the log."""

from collections import defaultdict, deque

from edge.reports import CELL_M, Cells, Reason

_MOST_KEPT = 5000


class CellTrail:
    """Cuts the way into cells, and gives each the reason that covers most of it."""

    def __init__(self) -> None:
        self._finished: deque[Reason] = deque(maxlen=_MOST_KEPT)
        self._count = 0
        self._room_m = CELL_M
        self._lengths_m: defaultdict[Reason, float] = defaultdict(float)

    def add(self, reason: Reason, length_m: float) -> None:
        while length_m >= self._room_m:
            self._lengths_m[reason] += self._room_m
            length_m -= self._room_m
            self._finished.append(max(self._lengths_m, key=self._lengths_m.__getitem__))
            self._count += 1
            self._lengths_m.clear()
            self._room_m = CELL_M
        self._lengths_m[reason] += length_m
        self._room_m -= length_m

    def take(self) -> Cells:
        """Those that were finished since the last call."""
        cells = Cells(self._count - len(self._finished), tuple(self._finished))
        self._finished.clear()
        return cells
