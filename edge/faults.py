"""What can go wrong while the loop runs, as records for the operator and the log."""

from dataclasses import dataclass
from enum import Enum

from firmware_bridge.messages import Shut


class FaultKind(str, Enum):
    CAMERA = "camera"
    PICTURE = "picture"
    KNOCKED = "knocked"
    DISTANCE = "distance"
    DOUBTFUL = "doubtful"
    GUARD = "guard"
    KEEPING_CLEAR = "keeping clear"
    SPRAYING_OFF = "spraying off"
    NEXT_ROW = "next row"
    ODOMETER = "odometer"
    SPEED = "speed"
    TOO_FAST = "too fast"
    DRY_STRIPES = "dry stripes"
    SATURATED = "saturated"
    WATCHDOG_RESET = "watchdog_reset"
    SHUT = "shut"
    LINK = "link"
    LOG = "log"
    CALIBRATION = "calibration"
    CONTROL = "control"


@dataclass(frozen=True)
class Fault:
    kind: FaultKind
    message: str
    remedy: str = ""
    camera: int | None = None
    """Its place among the rig's cameras. None for a fault of the whole machine."""
    shuts_valves: bool = False
    """Those of its camera, or else all."""

    @classmethod
    def from_line(cls, kind: FaultKind, line: str, camera: int | None = None, shuts_valves: bool = False) -> "Fault":
        """From the form that our error messages have: "cause; remedy"."""
        message, _, remedy = line.partition("; ")
        return cls(kind, message, remedy, camera, shuts_valves)

    @property
    def line(self) -> str:
        return f"{self.message}; {self.remedy}" if self.remedy else self.message


_SHUT_WORDS = {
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


def shut_in_words(shut: int) -> str:
    return ", ".join(words for reason, words in _SHUT_WORDS.items() if shut & reason.value)


def shut_fault(shut: int) -> Fault:
    return Fault(FaultKind.SHUT, f"valves shut: {shut_in_words(shut)}", shuts_valves=True)
