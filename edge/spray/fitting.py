"""Fits a plan into the windows that a controller can hold."""

from collections.abc import Sequence

from edge.spray import spans
from edge.spray.spans import Span
from firmware_bridge.messages import MAX_WINDOWS
from firmware_bridge.session import Stripe


def fitted(stripes: list[Stripe], due_before_m: float, barred: Sequence[Sequence[Span]]) -> list[Stripe]:
    """The nearest first. What starts after `due_before_m` can wait for a later plan.

    If too many are due even so, the narrowest gaps are sprayed through, since no target may be lost. But never
    one with ground that is `barred` to its nozzle: the furthest stripes are then left out.
    """
    nearest = sorted(stripes, key=lambda stripe: stripe.start_m)
    if len(nearest) <= MAX_WINDOWS:
        return nearest
    due = [stripe for stripe in nearest if stripe.start_m < due_before_m]
    if len(due) <= MAX_WINDOWS:
        return nearest[:MAX_WINDOWS]

    due.sort(key=lambda stripe: (stripe.nozzle, stripe.start_m))
    gaps = []
    for place in range(1, len(due)):
        before, after = due[place - 1], due[place]
        if before.nozzle == after.nozzle and not spans.shared([(before.end_m, after.start_m)], barred[after.nozzle]):
            gaps.append((after.start_m - before.end_m, place))
    bridged = {place for _, place in sorted(gaps)[: len(due) - MAX_WINDOWS]}
    joined: list[Stripe] = []
    for place, stripe in enumerate(due):
        if place in bridged:
            earlier = joined.pop()
            stripe = Stripe(stripe.nozzle, earlier.start_m, stripe.end_m, max(earlier.dose, stripe.dose))
        joined.append(stripe)
    return sorted(joined, key=lambda stripe: stripe.start_m)[:MAX_WINDOWS]
