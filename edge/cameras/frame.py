"""What a source of frames hands to the loop."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Protocol

from edge.arrays import Image


@dataclass(frozen=True, eq=False)
class Frame:
    number: int
    """Counts dropped frames too, so a gap shows a drop."""
    image: Image
    exposed_at_ns: int
    """On the host's monotonic clock."""
    frozen: bool = False
    """A live camera has sent this same picture several times."""
    full_size: tuple[int, int] | None = None
    """Of a photo that was decoded smaller. Results are in these pixels."""
    filmed_at_ns: int | None = None
    """Of a recording: the time since its first frame, by its own clock."""

    @property
    def own_time_ns(self) -> int:
        """For the time between two frames, which a recording keeps however fast it is read."""
        return self.exposed_at_ns if self.filmed_at_ns is None else self.filmed_at_ns


@dataclass(frozen=True)
class CameraFault:
    """Stands in for a frame that did not come."""

    message: str


class Source(Protocol):
    live: bool
    """A live source drops frames that the loop is too slow for. A source of files waits."""

    def frames(self) -> Generator[Frame | CameraFault, None, None]: ...
