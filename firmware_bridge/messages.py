"""What packets say. See docs/protocol.md.

`from_payload` raises `struct.error` for a payload of the wrong length.
"""

import struct
from dataclasses import dataclass, field
from enum import IntEnum, IntFlag
from typing import ClassVar, get_args

from firmware_bridge.packets import Packet, line_time_ns, wire_bytes

PROTOCOL_VERSION = 1
DEFAULT_BAUD = 115_200
MAX_CAMERAS = 4
MAX_NOZZLES = 16
MAX_WINDOWS = 32
MAX_SPEED_MM_S = 10_000
MAX_LAG_MS = 500
MAX_LIFETIME_MS = 500
SILENCE_MS = 90
LINK_LOST_MS = 250
STATUS_PERIOD_MS = 20
FLOW_PERIOD_MS = 100
HEADLAND_MS = 200
"""A shorter pause is a loose contact, and does not mean new ground."""
NO_FRAME = 0xFFFF_FFFF


class SpeedSource(IntEnum):
    NONE = 0
    ENCODER = 1
    ROBOT = 2
    NMEA = 3
    FIXED = 4


class Refusal(IntEnum):
    NONE = 0
    VERSION = 1
    NOZZLE_COUNT = 2
    SETTINGS = 3


class Shut(IntFlag):
    """Why the valves are held shut."""

    NO_LINK = 1
    LINK_SILENT = 2
    HOST_DISARMED = 4
    ARM_INPUT_OFF = 8
    ARM_NOT_CYCLED = 16
    PAUSED = 32
    NO_SPEED = 64
    STANDSTILL = 128
    REVERSE = 256
    RETRACING = 512
    PLAN_EXPIRED = 1024


class Notice(IntFlag):
    SATURATED = 1
    WATCHDOG_RESET = 2


@dataclass(frozen=True)
class Hello:
    """Opens a session. Its settings hold until the session ends."""

    KIND: ClassVar = 0x01
    _HEAD: ClassVar = struct.Struct("<BBHHHB")
    _LAGS: ClassVar = struct.Struct("<HH")

    speed_source: int = SpeedSource.NONE
    tick_um: int = 0
    least_speed_mm_s: int = 100
    full_duty_speed_mm_s: int = 0
    least_pulse_ms: int = 20
    lags_ms: tuple[tuple[int, int], ...] = ()
    """Each nozzle's opening and closing lag."""
    version: int = PROTOCOL_VERSION

    def payload(self) -> bytes:
        speeds = self.least_speed_mm_s, self.full_duty_speed_mm_s
        head = self._HEAD.pack(self.version, self.speed_source, self.tick_um, *speeds, self.least_pulse_ms)
        return head + b"".join(self._LAGS.pack(*lags) for lags in self.lags_ms)

    @classmethod
    def from_payload(cls, payload: bytes) -> "Hello":
        version, source, tick, least, full, pulse = cls._HEAD.unpack_from(payload)
        return cls(source, tick, least, full, pulse, tuple(cls._LAGS.iter_unpack(payload[cls._HEAD.size :])), version)


@dataclass(frozen=True)
class Heartbeat:
    KIND: ClassVar = 0x02
    _LAYOUT: ClassVar = struct.Struct("<BhI")

    armed: int = 0
    """1 is armed; anything else is not."""
    speed_mm_s: int = 0
    speed_expires_ms: int = 0

    def payload(self) -> bytes:
        return self._LAYOUT.pack(self.armed, self.speed_mm_s, self.speed_expires_ms)

    @classmethod
    def from_payload(cls, payload: bytes) -> "Heartbeat":
        return cls(*cls._LAYOUT.unpack(payload))


@dataclass(frozen=True)
class Window:
    """Liquid is to flow from one nozzle between two odometer readings, counted from the plan's origin."""

    nozzle: int
    dose: int
    """(dose + 1) / 256 of the full dose."""
    start_mm: int
    end_mm: int


@dataclass(frozen=True)
class Plan:
    """Replaces every earlier plan."""

    KIND: ClassVar = 0x03
    _HEAD: ClassVar = struct.Struct("<Ii")
    _WINDOW: ClassVar = struct.Struct("<BBHH")

    expires_ms: int
    origin_mm: int
    windows: tuple[Window, ...]

    def payload(self) -> bytes:
        windows = (self._WINDOW.pack(w.nozzle, w.dose, w.start_mm, w.end_mm) for w in self.windows)
        return self._HEAD.pack(self.expires_ms, self.origin_mm) + b"".join(windows)

    @classmethod
    def from_payload(cls, payload: bytes) -> "Plan":
        expires_ms, origin_mm = cls._HEAD.unpack_from(payload)
        windows = tuple(Window(*fields) for fields in cls._WINDOW.iter_unpack(payload[cls._HEAD.size :]))
        return cls(expires_ms, origin_mm, windows)


def plan_line_time_ns(window_count: int, baud: int) -> int:
    return line_time_ns(wire_bytes(Plan._HEAD.size + window_count * Plan._WINDOW.size), baud)


@dataclass(frozen=True)
class Place:
    """Where a fruit hangs, from the camera at the moment of exposure. Height is above the ground."""

    ahead_mm: int
    height_mm: int
    range_mm: int
    diameter_mm: int
    measured: bool
    """The range comes from parallax. Otherwise it is the rig's distance to the row."""


@dataclass(frozen=True)
class Target:
    id: int
    box: tuple[int, int, int, int]
    confidence_percent: int
    place: Place | None = None
    class_name: str = field(default="", compare=False)
    """Only JSON Lines carries it."""


@dataclass(frozen=True)
class Result:
    """What one frame showed. Either all of its targets have a place, or none has."""

    KIND: ClassVar = 0x04
    _HEAD: ClassVar = struct.Struct("<IHHH4HHB")
    _TARGET: ClassVar = struct.Struct("<H4HB")
    _PLACED_TARGET: ClassVar = struct.Struct("<H4HBhhHH?")
    _PLACED: ClassVar = 1
    _UNSEEN: ClassVar = 2
    _CAMERA_SHIFT: ClassVar = 2

    frame: int
    age_ms: int
    size: tuple[int, int]
    coverage_per_10000: tuple[int, ...]
    found: int
    """Fruit in the frame, sent or not."""
    targets: tuple[Target, ...]
    unseen: bool = False
    """The picture was dark or blinded."""
    camera: int = 0
    """Its place among the rig's cameras."""
    own_coverage: tuple[tuple[str, float], ...] = field(default=(), compare=False)
    """The name and the share of each of a model's own classes that is in the picture. Only JSON Lines carries it."""

    def payload(self) -> bytes:
        placed = any(target.place for target in self.targets)
        flags = self._PLACED * placed | self._UNSEEN * self.unseen | self.camera << self._CAMERA_SHIFT
        parts = [self._HEAD.pack(self.frame, self.age_ms, *self.size, *self.coverage_per_10000, self.found, flags)]
        for target in self.targets:
            place = vars(target.place).values() if target.place else ()
            layout = self._PLACED_TARGET if placed else self._TARGET
            parts.append(layout.pack(target.id, *target.box, target.confidence_percent, *place))
        return b"".join(parts)

    @classmethod
    def from_payload(cls, payload: bytes) -> "Result":
        frame, age_ms, width, height, *coverage, found, flags = cls._HEAD.unpack_from(payload)
        layout = cls._PLACED_TARGET if flags & cls._PLACED else cls._TARGET
        targets = tuple(
            Target(target_id, (x0, y0, x1, y1), confidence, Place(*place) if place else None)
            for target_id, x0, y0, x1, y1, confidence, *place in layout.iter_unpack(payload[cls._HEAD.size :])
        )
        unseen = bool(flags & cls._UNSEEN)
        camera = (flags >> cls._CAMERA_SHIFT) % MAX_CAMERAS
        return cls(frame, age_ms, (width, height), tuple(coverage), found, targets, unseen, camera)


@dataclass(frozen=True)
class Welcome:
    """Answers a hello. Its layout is the same in every version of the protocol."""

    KIND: ClassVar = 0x81
    _LAYOUT: ClassVar = struct.Struct("<BBB")

    version: int
    valve_count: int
    refusal: int

    def payload(self) -> bytes:
        return self._LAYOUT.pack(self.version, self.valve_count, self.refusal)

    @classmethod
    def from_payload(cls, payload: bytes) -> "Welcome":
        return cls(*cls._LAYOUT.unpack(payload))


@dataclass(frozen=True)
class Status:
    KIND: ClassVar = 0x82
    _LAYOUT: ClassVar = struct.Struct("<IihHHBIHHH")

    clock_ms: int
    odometer_mm: int
    speed_mm_s: int
    spraying: int
    """A bit for each nozzle that is inside a window, whatever its pulse is doing."""
    shut: int
    notices: int
    last_frame: int
    damaged: int
    lost: int
    refused: int

    def payload(self) -> bytes:
        return self._LAYOUT.pack(*vars(self).values())

    @classmethod
    def from_payload(cls, payload: bytes) -> "Status":
        return cls(*cls._LAYOUT.unpack(payload))


@dataclass(frozen=True)
class Flow:
    """For how long liquid has flowed from each nozzle since boot. A controller need not send it."""

    KIND: ClassVar = 0x83

    flow_ms: tuple[int, ...]

    def payload(self) -> bytes:
        return struct.pack(f"<{len(self.flow_ms)}H", *self.flow_ms)

    @classmethod
    def from_payload(cls, payload: bytes) -> "Flow":
        return cls(struct.unpack(f"<{len(payload) // 2}H", payload))


Message = Hello | Heartbeat | Plan | Result | Welcome | Status | Flow
_BY_KIND: dict[int, type[Message]] = {kind.KIND: kind for kind in get_args(Message)}


def encode(message: Message, session: int, sequence: int) -> bytes:
    return Packet(message.KIND, session, sequence & 0xFFFF, message.payload()).encode()


def message_in(packet: Packet) -> Message | None:
    """None for an unknown kind, or a payload of the wrong length."""
    try:
        return _BY_KIND[packet.kind].from_payload(packet.payload)
    except (KeyError, struct.error):
        return None
