"""Takes each frame through perception and decisions to the link, and keeps the run's summary."""

import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from edge.cameras.frame import CameraFault, Frame
from edge.loop.decisions import Decider, Decision
from edge.loop.perception import Perception, Sighting, upright_size
from edge.rig.settings import Rig
from edge.rig.view import View
from edge.vision.model import Model
from edge.vision.segmentation import Segmentation
from firmware_bridge.link import Link
from firmware_bridge.messages import Notice, Shut, Status
from firmware_bridge.travel import Travel

SHUT_WORDS = {
    Shut.NO_LINK: "no link",
    Shut.LINK_SILENT: "the link went silent",
    Shut.HOST_DISARMED: "not armed (dry run)",
    Shut.ARM_INPUT_OFF: "the arm switch is off",
    Shut.ARM_NOT_CYCLED: "turn the arm switch off and on",
    Shut.PAUSED: "paused",
    Shut.NO_SPEED: "no speed (a receiver must send 5 fixes a second)",
    Shut.STANDSTILL: "standing still",
    Shut.REVERSE: "reversing",
    Shut.RETRACING: "on ground already driven",
    Shut.PLAN_EXPIRED: "no fresh plan",
}
_NOTICE_WORDS = {
    Notice.SATURATED: "the nozzles cannot give the full dose at this speed; slow down",
    Notice.WATCHDOG_RESET: "the controller hung and was restarted by its watchdog",
}
_LATENCY_FRAMES = 10_000


def shut_in_words(shut: int) -> str:
    return ", ".join(words for reason, words in SHUT_WORDS.items() if shut & reason.value)


@dataclass(frozen=True, eq=False)
class Step:
    """One frame's whole way, for whoever watches. Watchers must not block."""

    frame: Frame
    segmentation: Segmentation
    sighting: Sighting
    decided_at_ns: int
    decision: Decision
    status: Status | None
    work_ns: int
    """From the frame in hand until the serial write returned."""


class Robot:
    def __init__(
        self,
        rig: Rig,
        model: Model,
        link: Link | None,
        *,
        live: bool = True,
        watchers: Sequence[Callable[[Step], None]] = (),
        on_fault: Callable[[str, str | None], None] = lambda kind, message: None,
    ) -> None:
        """`on_fault` hears when a kind of fault begins, and with None when it ends."""
        self.rig, self.link = rig, link
        self._live, self._watchers, self._on_fault = live, watchers, on_fault
        self._clock = link.clock if link else time.monotonic_ns
        if rig.sprays and live:
            View.of(
                rig, upright_size((rig.camera.width_px, rig.camera.height_px), rig.camera.rotation_deg)
            ).check_bands(rig)
        _compile_kernels(rig, model)
        self._perception, self.decider = Perception(rig, model), Decider(rig)
        self.faults: dict[str, str] = {}
        self._fault_counts: Counter[str] = Counter()
        self._work_ns: deque[int] = deque(maxlen=_LATENCY_FRAMES)
        self._frames = self._dropped = self._next_frame = self._fruit_found = 0

    def handle(self, frame: Frame | CameraFault) -> None:
        if isinstance(frame, CameraFault):
            self._note_faults({"camera": frame.message})
            return
        started_ns = time.perf_counter_ns()
        link = self.link
        sighting, segmentation = self._perception.look(frame, link.travel_at(frame.exposed_at_ns) if link else None)
        decided_at_ns = self._clock()
        decision = self.decider.decide(sighting, decided_at_ns)
        if link:
            if decision.plan:
                link.send_plan(decision.plan)
            if self._live:
                link.offer(decision.result)
            else:
                link.deliver(decision.result)
        self._work_ns.append(time.perf_counter_ns() - started_ns)
        self._frames += 1
        self._dropped += frame.number - self._next_frame
        self._next_frame = frame.number + 1
        self._fruit_found += decision.result.found
        self._note_faults(decision.faults)
        step = Step(frame, segmentation, sighting, decided_at_ns, decision, self.status, self._work_ns[-1])
        for watcher in self._watchers:
            watcher(step)

    @property
    def status(self) -> Status | None:
        return self.link.session.status if self.link and self.link.session else None

    def summary(self) -> dict[str, Any]:
        median_ms, p99_ms = (np.quantile(list(self._work_ns) or [0], [0.5, 0.99]) / 1e6).round(2).tolist()
        summary: dict[str, Any] = {
            "mode": self.rig.mode,
            "frames": self._frames,
            "frames_dropped": self._dropped,
            "fruit_sightings": self._fruit_found,
            "fruit_counted": self.decider.tracker.count,
            "frame_ms_median": median_ms,
            "frame_ms_p99": p99_ms,
            "faults": dict(self._fault_counts),
        }
        if self.link:
            summary |= asdict(self.link.counts)
        if (planner := self.decider.planner) and self.link and self.link.session:
            figures = asdict(planner.tally) | {
                "sprayed_m": self.link.session.sprayed_m,
                "share_saved": planner.tally.share_saved,
            }
            summary |= {name: round(value, 3) + 0.0 for name, value in figures.items()}
        return summary

    def _note_faults(self, found: dict[str, str]) -> None:
        faults = dict(found)
        if self.link and (problem := self.link.problem):
            faults["link"] = problem
        if status := self.status:
            faults |= {str(n.name).lower(): words for n, words in _NOTICE_WORDS.items() if status.notices & n.value}
            if self.rig.sprays and status.shut:
                faults[f"shut: {shut_in_words(status.shut)}"] = f"valves shut: {shut_in_words(status.shut)}"
        for kind in self.faults.keys() - faults.keys():
            self._on_fault(kind, None)
        for kind in faults.keys() - self.faults.keys():
            self._fault_counts[kind.partition(":")[0]] += 1
            self._on_fault(kind, faults[kind])
        self.faults = faults


def _compile_kernels(rig: Rig, model: Model) -> None:
    """Numba loads a kernel at its first call, which would make a real frame late."""
    perception = Perception(rig, model)
    speckle = np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8)
    for number in range(2 if rig.mode == "canopy" else 1):
        odometer_m = number * View.of(rig, (300, 300)).trusted_m / 4
        perception.look(Frame(number, speckle, 0), Travel(0, odometer_m, 1))
