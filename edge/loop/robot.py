"""Takes each frame through perception and decisions to the link, and keeps the run's summary."""

import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Protocol

import numpy as np

from edge.cameras.frame import CameraFault, Frame
from edge.loop.decisions import Decider, Decision
from edge.loop.perception import Perception, Sighting, check_model, warm_up
from edge.rig.settings import Rig
from edge.vision.model import Model
from edge.vision.segmentation import Segmentation
from firmware_bridge.link import Link
from firmware_bridge.messages import Notice, Shut, Status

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
_UNARMED = Shut.NO_LINK | Shut.HOST_DISARMED | Shut.ARM_INPUT_OFF | Shut.ARM_NOT_CYCLED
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


class Log(Protocol):
    """None of these may block."""

    @property
    def problem(self) -> str | None: ...
    def on_step(self, robot: "Robot", step: Step) -> None: ...
    def on_health(self, robot: "Robot") -> None: ...
    def on_fault(self, kind: str, message: str | None) -> None: ...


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
        log: Log | None = None,
    ) -> None:
        """`on_fault` hears when a kind of fault begins, and with None when it ends."""
        self.rig, self.link = rig, link
        self._live, self._watchers, self._on_fault = live, watchers, on_fault
        self._clock = link.clock if link else time.monotonic_ns
        check_model(rig, model, live)
        warm_up(rig, model)
        self._log = log
        self.standing_faults: dict[str, str] = {}
        self._perception, self.decider = Perception(rig, model), Decider(rig)
        self.faults: dict[str, str] = {}
        self._fault_counts: Counter[str] = Counter()
        self._work_ns: deque[int] = deque(maxlen=_LATENCY_FRAMES)
        self._frames = self._dropped = self._next_frame = self._fruit_found = 0

    def handle(self, frame: Frame | CameraFault) -> None:
        if isinstance(frame, CameraFault):
            if self.link:
                self.link.withdraw_plan()
            self._note_faults({"camera": frame.message})
            return
        started_ns = time.perf_counter_ns()
        link = self.link
        sighting, segmentation = self._perception.look(frame, link.travel_at(frame.exposed_at_ns) if link else None)
        decided_at_ns = round(self._clock(), -4)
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
        if self._log:
            self._log.on_step(self, step)
        for watcher in self._watchers:
            watcher(step)

    def finish(self) -> None:
        if self._log:
            self._log.on_health(self)

    @property
    def is_armed(self) -> bool:
        """Valves may open as soon as the vehicle moves."""
        return bool((status := self.status) and not status.shut & _UNARMED.value)

    @property
    def status(self) -> Status | None:
        return self.link.session.status if self.link and self.link.session else None

    def totals(self) -> dict[str, Any]:
        totals: dict[str, Any] = {
            "frames": self._frames,
            "frames_dropped": self._dropped,
            "fruit_sightings": self._fruit_found,
            "fruit_counted": self.decider.tracker.count,
        }
        if (planner := self.decider.planner) and self.link and self.link.session:
            metres = vars(planner.tally) | {
                "sprayed_m": self.link.session.sprayed_m,
                "share_saved": planner.tally.share_saved,
            }
            totals |= {name: round(value, 3) + 0.0 for name, value in metres.items()}
        return totals

    def summary(self) -> dict[str, Any]:
        median_ms, p99_ms = (np.quantile(list(self._work_ns) or [0], [0.5, 0.99]) / 1e6).round(2).tolist()
        return {
            "mode": self.rig.mode,
            **self.totals(),
            "frame_ms_median": median_ms,
            "frame_ms_p99": p99_ms,
            "faults": dict(self._fault_counts),
            **(asdict(self.link.counts) if self.link else {}),
        }

    def _note_faults(self, found: dict[str, str]) -> None:
        faults = self.standing_faults | found
        if self._log and (problem := self._log.problem):
            faults["log"] = problem
        if self.link and (problem := self.link.problem):
            faults["link"] = problem
        if status := self.status:
            faults |= {str(n.name).lower(): words for n, words in _NOTICE_WORDS.items() if status.notices & n.value}
            if self.rig.sprays and status.shut:
                faults[f"shut: {shut_in_words(status.shut)}"] = f"valves shut: {shut_in_words(status.shut)}"
        changes: dict[str, str | None] = {kind: None for kind in self.faults if kind not in faults}
        for kind, message in faults.items():
            # A camera's or a link's fault goes through stages. The others only reword the same news.
            if kind not in self.faults or (kind != "too fast" and message != self.faults[kind]):
                changes[kind] = message
                self._fault_counts[kind.partition(":")[0]] += kind not in self.faults
        for kind, change in changes.items():
            self._on_fault(kind, change)
            if self._log:
                self._log.on_fault(kind, change)
        self.faults = faults
