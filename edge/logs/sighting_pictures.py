"""When to keep a picture of somebody whom the spray keeps clear of."""

_FIRST_PERIOD_NS, _LONGEST_PERIOD_NS = 250_000_000, 16 * 10**9
_GONE_AFTER_NS = 10**9


class SightingPictures:
    """The first picture shows only a part of them, so more follow. Ever fewer, since they may stand there all day."""

    def __init__(self) -> None:
        self._sighted_at_ns: int | None = None
        self._due_ns, self._period_ns = 0, _FIRST_PERIOD_NS

    def is_due(self, sighted_at_ns: int) -> bool:
        """Call it at every sighting."""
        if self._sighted_at_ns is None or sighted_at_ns - self._sighted_at_ns > _GONE_AFTER_NS:
            self._due_ns, self._period_ns = sighted_at_ns, _FIRST_PERIOD_NS
        self._sighted_at_ns = sighted_at_ns
        if sighted_at_ns < self._due_ns:
            return False
        self._due_ns = sighted_at_ns + self._period_ns
        self._period_ns = min(2 * self._period_ns, _LONGEST_PERIOD_NS)
        return True
