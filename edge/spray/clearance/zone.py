"""A stretch of ground on which somebody may be. It grows as fast as they may walk."""

import math
from typing import NamedTuple

from edge.spray.spans import Span

WALKING_M_S = 1.4
"""Assumed, each way, of anybody whose speed has not been measured."""
_NEVER_NS = 2**63


class Passage(NamedTuple):
    """A nozzle's way along the row while one plan is in force."""

    now_ns: int
    nozzle_m: float
    speed_m_s: float
    lasts_s: float
    """Until the last liquid of that plan may land."""


class Zone(NamedTuple):
    time_ns: int
    rear_m: float
    front_m: float
    backward_m_s: float = 0
    forward_m_s: float = 0
    """How fast each end moves outward. Neither ever moves in, since a walker may stop."""
    grows_until_ns: int = _NEVER_NS

    def at(self, time_ns: int) -> "Zone":
        walked_s = max(min(time_ns, self.grows_until_ns) - self.time_ns, 0) / 1e9
        rear_m = self.rear_m - self.backward_m_s * walked_s
        front_m = self.front_m + self.forward_m_s * walked_s
        if time_ns >= self.grows_until_ns:
            return Zone(time_ns, rear_m, front_m)
        return Zone(time_ns, rear_m, front_m, self.backward_m_s, self.forward_m_s, self.grows_until_ns)

    def unseen_at(self, time_ns: int, camera_m: float) -> "Zone":
        """After a picture that did not show them. They cannot have walked past the camera without being seen."""
        grown = self.at(time_ns)
        return grown._replace(front_m=min(grown.front_m, max(self.front_m, camera_m)))

    def widened(self, passage: Passage, margin_m: float, lead_m: float) -> Span:
        """With a margin at each end, and with each end where it will be when the nozzle meets it.

        The camera that saw it is `lead_m` ahead of the one by which the nozzle is placed.
        """
        now = self.at(passage.now_ns)
        rear_m, front_m = now.rear_m + lead_m - margin_m, now.front_m + lead_m + margin_m
        return _meeting_m(passage, rear_m, -now.backward_m_s), _meeting_m(passage, front_m, now.forward_m_s)


def _meeting_m(passage: Passage, edge_m: float, edge_m_s: float) -> float:
    """Where a moving edge will be when the nozzle reaches it, or else when the plan has run out."""
    if not edge_m_s:
        return edge_m
    closing_m_s = passage.speed_m_s - edge_m_s
    meets_in_s = (edge_m - passage.nozzle_m) / closing_m_s if closing_m_s > 0 else math.inf
    return edge_m + edge_m_s * min(max(meets_in_s, 0), passage.lasts_s)
