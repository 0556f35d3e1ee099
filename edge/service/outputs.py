"""The outputs that each run opens. To add one, write its opener in a file of its own, and name it in `OUTPUTS`."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

from edge.faults import Fault, FaultKind
from edge.logs.job import read_job
from edge.logs.recorder import Recorder
from edge.loop.link_output import LinkOutput
from edge.odometry.feed import SpeedFeed
from edge.odometry.nmea import Fix
from edge.outputs import Output, RunStart
from edge.service.setup import Setup
from firmware_bridge.link import Link

# Each takes the `RunParts` and is a context manager that gives an `Output`. The link comes first, being most urgent.
OUTPUTS = (
    "edge.service.outputs:open_link_output",
    "edge.service.outputs:open_log",
    "edge.service.outputs:open_part_faults",
)


@dataclass(frozen=True)
class RunParts:
    rig_file: Path
    setup: Setup
    start: RunStart
    link: Link | None
    feeds: Sequence[SpeedFeed]


def open_outputs(parts: RunParts, stack: ExitStack) -> list[Output]:
    return [stack.enter_context(resolve_name(opener)(parts)) for opener in OUTPUTS]


@contextmanager
def open_link_output(parts: RunParts) -> Iterator[Output]:
    recorded = frozenset(number for number, source in enumerate(parts.setup.sources) if not source.live)
    yield LinkOutput(parts.setup.rig, parts.link, recorded) if parts.link else Output()


def open_log(parts: RunParts) -> Recorder:
    def fix() -> Fix | None:
        fixes = [feed.fix() for feed in parts.feeds]
        return next(filter(None, fixes), None)

    rig, job = parts.setup.rig, partial(read_job, parts.rig_file)
    return Recorder(Path(rig.logs.folder), rig, parts.setup.models, parts.start, fix=fix, job=job)


@contextmanager
def open_part_faults(parts: RunParts) -> Iterator[Output]:
    yield _PartFaults(parts)


class _PartFaults(Output):
    """Sends nothing. It brings the faults of the set-up and of the speed feeds to the loop's list."""

    def __init__(self, parts: RunParts) -> None:
        self._parts = parts

    def faults(self) -> list[Fault]:
        problems = [feed.problem() for feed in self._parts.feeds]
        return self._parts.setup.faults + [Fault.from_line(FaultKind.SPEED, line) for line in problems if line]
