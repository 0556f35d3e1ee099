"""The GPS track of a run as applied: what each leg between two positions got."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

import numpy as np

from edge.arrays import Array
from edge.maps import Feature, Label, Place, Shape
from edge.record.amounts import RunAmounts
from edge.record.reasons import AS_MEANT, LOOKS
from edge.record.rows import Row, local_time
from edge.record.timeline import NOT_LOGGED, REASONS, Timeline
from edge.reports import Reason

_DRY_SHARE = 0.3  # of a leg, for any one nozzle


def _leg_reasons(timeline: Timeline) -> Array:
    """One for each leg. What left it dry comes first, then any liquid, and then whatever covers most of it."""
    fixed = timeline.fixed
    way_m = np.diff(timeline.travelled_m[fixed])
    reasons = np.full(len(way_m), NOT_LOGGED)
    if timeline.has_nozzles:
        longest_m = np.column_stack(
            [np.diff(timeline.metres[fixed, :, place], axis=0).max(axis=1) for place in range(len(REASONS))]
        )
        reasons = np.where(way_m > 0, longest_m.argmax(axis=1), NOT_LOGGED)
    reasons[np.diff(timeline.sprayed_m[fixed]) > 0] = REASONS.index(Reason.SPRAYED)
    if timeline.has_nozzles:
        dry_m = longest_m * [reason not in AS_MEANT for reason in REASONS]
        return np.where(dry_m.max(axis=1) > _DRY_SHARE * way_m, dry_m.argmax(axis=1), reasons)
    is_missed = np.diff(timeline.missed_m[fixed]) > _DRY_SHARE * way_m
    return np.where(is_missed, REASONS.index(Reason.NOT_SEEN), reasons)


def _places(timeline: Timeline, samples: Sequence[int] | Array) -> list[Place]:
    return list(map(tuple, timeline.places[samples].tolist()))


def row_shapes(timeline: Timeline, rows: Sequence[Row], links: Sequence[str]) -> list[list[Shape]]:
    """For each row, with a link each. Legs of one reason are joined, and standing still is left out."""
    fixed = timeline.fixed
    reasons = _leg_reasons(timeline).tolist()
    has_moved = np.diff(timeline.travelled_m[fixed]) > 0
    shapes: list[list[Shape]] = []
    for row, link in zip(rows, links, strict=True):
        first, last = np.searchsorted(fixed, row.samples, "right") - 1
        legs = [leg for leg in range(max(first, 0), last) if has_moved[leg]]
        shapes.append([])
        for reason, alike in groupby(legs, reasons.__getitem__):
            starts = list(alike)
            places = _places(timeline, fixed[[*starts, starts[-1] + 1]])
            is_notable = reason < NOT_LOGGED and REASONS[reason] not in AS_MEANT
            title = f"Row {row.number}: {LOOKS[reason].name}" if is_notable else ""
            shapes[-1].append(Shape(places, LOOKS[reason].colour, title, link))
    return shapes


def row_label(timeline: Timeline, row: Row) -> Label | None:
    """At the row's first position."""
    first = np.searchsorted(timeline.travelled_m, row.start_m)
    fixed = timeline.fixed[(timeline.fixed >= first) & (timeline.fixed <= row.samples[1])]
    return Label(_places(timeline, fixed[:1])[0], str(row.number)) if len(fixed) else None


def leg_features(
    timeline: Timeline, amounts: RunAmounts, rows: Sequence[Row], **common: str | None
) -> Iterator[Feature]:
    """`common` are properties of them all."""
    row_ends = [row.samples[1] for row in rows]
    has_sprayer = "sprayed_m" in timeline.last_health
    for (first, last), reason in zip(pairwise(timeline.fixed.tolist()), _leg_reasons(timeline), strict=True):
        job = timeline.job_at(last)
        properties = {
            **common,
            "time": local_time(timeline.times_ns[last]).isoformat(),
            "fruit_counted": round(timeline.fruit_counted[last] - timeline.fruit_counted[first]),
        }
        if has_sprayer:
            properties |= {
                "row": rows[np.searchsorted(row_ends, last)].number if rows else None,
                "block": job.block or None,
                "product": job.product or None,
                "reason": LOOKS[reason].name if reason != NOT_LOGGED else None,
                **amounts.between(first, last).fields(),
            }
        yield Feature(_places(timeline, [first, last]), properties)
