"""Stretches of row, as sorted (start, end) pairs in metres."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from operator import itemgetter

Span = tuple[float, float]
_END = itemgetter(1)


def merged(spans: Iterable[Span], bridge_m: float = 1e-6) -> list[Span]:
    """Sorted, and joined wherever the gap is at most `bridge_m`."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start - joined[-1][1] <= bridge_m:
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        else:
            joined.append((start, end))
    return joined


def widened(spans: Iterable[Span], margin_m: float, least_m: float = 0) -> list[Span]:
    grown = []
    for start, end in spans:
        extra_m = margin_m if end - start + 2 * margin_m >= least_m else (least_m - (end - start)) / 2
        grown.append((start - extra_m, end + extra_m))
    return grown


def moved(spans: Iterable[Span], by_m: float) -> list[Span]:
    return [(start + by_m, end + by_m) for start, end in spans]


def shared(ones: Sequence[Span], others: Sequence[Span]) -> list[Span]:
    """Both must be sorted and free of overlaps."""
    common = []
    for start, end in ones:
        for other_start, other_end in others[bisect_right(others, start, key=_END) :]:
            if other_start >= end:
                break
            common.append((max(start, other_start), min(end, other_end)))
    return common


def length_m(spans: Iterable[Span]) -> float:
    return sum(end - start for start, end in spans)


def without(ones: Sequence[Span], others: Sequence[Span]) -> list[Span]:
    """Both must be sorted and free of overlaps."""
    rest = []
    for start, end in ones:
        for other_start, other_end in others:
            if other_start >= end:
                break
            if other_end > start:
                if other_start > start:
                    rest.append((start, other_start))
                start = other_end
        if start < end:
            rest.append((start, end))
    return rest


def after(spans: Sequence[Span], from_m: float) -> list[Span]:
    """Those that reach beyond that place, whole."""
    return [span for span in spans if span[1] > from_m]
