"""What a run has done so far."""

from dataclasses import asdict, dataclass, field
from enum import Enum
from typing import Any


class Reason(str, Enum):
    """Each piece of ground that a nozzle passes has exactly one."""

    SPRAYED = "sprayed"
    NO_TARGET = "no target"
    DOUBTFUL = "doubtful"
    KEPT_CLEAR = "kept clear"
    NOT_SEEN = "not seen"
    TOO_FAST = "too fast"
    NO_SPEED = "no speed"
    PAUSED = "paused"
    DISARMED = "disarmed"
    REVERSED_OVER = "reversed over"


MISSED = Reason.NOT_SEEN, Reason.TOO_FAST, Reason.NO_SPEED
CELL_M = 0.1


@dataclass(frozen=True)
class Cells:
    """A piece of one nozzle's way, as the reason of each `CELL_M`."""

    first: int
    """How many cells of the run came before."""
    reasons: tuple[Reason, ...]


@dataclass(frozen=True)
class NozzleTotals:
    nozzle: int
    """From 1."""
    metres: dict[str, float]
    """By reason. They add up to the distance driven."""
    planned_m: float
    """What was sprayed, or in a dry run would have been."""
    open_s: float
    """For how long liquid flowed. The pauses between pulses do not count."""
    litres: float | None
    """None without the nozzle's `flow_l_min`."""


@dataclass(frozen=True)
class SprayTotals:
    """Lengths are means over the nozzles."""

    travelled_m: float
    planned_m: float
    sprayed_m: float
    """As the controller reported it."""
    missed_m: float
    doubtful_m: float
    kept_clear_m: float
    share_saved: float
    """Of the ground that a sprayer without cameras would have sprayed, the part that was seen to have no target."""
    litres: float | None
    """Of all nozzles together. None unless each has its `flow_l_min`."""
    flow_measured: bool
    """The controller counted the time of flow. Otherwise it is estimated."""
    nozzles: tuple[NozzleTotals, ...]


@dataclass(frozen=True)
class Mounting:
    """As learnt while driving, in the rig file's terms."""

    yaw_deg: float
    roll_deg: float
    distance_m: float
    bumps_deg: float
    """The root mean square of the camera's swaying."""


@dataclass(frozen=True)
class CameraTotals:
    name: str
    frames: int
    frames_dropped: int
    mounting: Mounting | None
    """None until it has been driven far enough to tell."""


@dataclass(frozen=True)
class Totals:
    frames: int
    frames_dropped: int
    fruit_sightings: int
    fruit_counted: int
    cameras: tuple[CameraTotals, ...]
    spray: SprayTotals | None
    fruit_by_class: dict[str, int] = field(default_factory=dict)

    def fields(self) -> dict[str, Any]:
        """As the commands print them, with the spraying figures at the top level."""
        fields = asdict(self)
        spray = fields.pop("spray")
        return fields | (spray or {})


@dataclass(frozen=True)
class RunSummary:
    mode: str
    dry_run: bool
    totals: Totals
    frame_ms_median: float
    frame_ms_p99: float
    faults: dict[str, int]
    """How often each kind began."""
    outputs: dict[str, Any]
    """Each output's own counts."""

    def fields(self) -> dict[str, Any]:
        return {
            "mode": self.mode,
            "dry_run": self.dry_run,
            **self.totals.fields(),
            "frame_ms_median": self.frame_ms_median,
            "frame_ms_p99": self.frame_ms_p99,
            "faults": self.faults,
            **self.outputs,
        }
