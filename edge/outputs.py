"""The one shape of the link, the log, the page and whatever else follows the loop, and what they are told."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from edge.cameras.frame import Frame
from edge.evidence import Observation, Scan
from edge.faults import Fault
from edge.reports import Cells, Totals
from edge.tracking.position import CountedFruit
from edge.vision.segmentation import Segmentation
from firmware_bridge.messages import Result, Status
from firmware_bridge.session import SprayPlan
from firmware_bridge.travel import Progress


@dataclass(frozen=True)
class RunStart:
    """What the loop is told besides the rig. A replay needs it too."""

    dry_run: bool = False
    behind_m: float = 0
    """How far the machine stands behind the furthest ground that it has sprayed, from before a reload."""


@dataclass(frozen=True)
class Decision:
    camera: int
    decided_at_ns: int
    progress: Progress | None
    result: Result | None
    """None if the camera gave no frame, and for a guard's scan."""
    plan: SprayPlan | None
    """None if the last one still holds."""
    counted: Sequence[CountedFruit] = ()
    """The fruit that have just left the picture."""
    track_ids: Sequence[int] = ()
    """Of the frame's fruit. The result has only their lowest 16 bits."""
    guard_scan: Scan | None = None
    """What it was made on, if not on a frame or the lack of one."""


@dataclass(frozen=True, eq=False)
class Step:
    """One frame's whole way."""

    frame: Frame
    segmentation: Segmentation
    observation: Observation
    decision: Decision
    work_ns: int
    """From the frame in hand until every output's `act` had returned."""


@dataclass(frozen=True)
class Health:
    time_ns: int
    totals: Totals
    status: Status | None
    cells: Sequence[Cells] = ()
    """Each nozzle's, since the last report."""
    headlands: int = 0
    """How many pauses so far have led to new ground."""


class Output:
    """Override what you need. The loop calls one method at a time, and for a live camera none may block."""

    def act(self, decision: Decision) -> None:
        """For what cannot wait. It comes first, for a frame, for one that failed to come, and for a guard's scan."""

    def on_step(self, step: Step) -> None:
        pass

    def on_sighting(self, scan: Scan, step: Step) -> None:
        """The model or the guard has found something to avoid in that step's frame."""

    def on_counted(self, camera: int, fruit: Sequence[CountedFruit]) -> None:
        """Each fruit of the count, once: as it leaves the picture, or at the end."""

    def on_health(self, health: Health) -> None:
        """Each second, at each headland, and at the end."""

    def on_fault(self, fault: Fault, has_ended: bool) -> None:
        pass

    def faults(self) -> Sequence[Fault]:
        """Its own, as they stand now."""
        return ()

    def counts(self) -> dict[str, Any]:
        """For the run's summary."""
        return {}
