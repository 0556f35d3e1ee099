"""The host's end of the binary protocol, free of I/O: handshake, heartbeats and what the controller reports."""

import random
from dataclasses import dataclass

from firmware_bridge import messages
from firmware_bridge.flow import FlowMeter
from firmware_bridge.messages import (
    Flow,
    Heartbeat,
    Hello,
    Message,
    Plan,
    Refusal,
    Result,
    Shut,
    Status,
    Welcome,
    Window,
)
from firmware_bridge.packets import MAX_PAYLOAD_BYTES, PacketDecoder, line_time_ns, wire_bytes, wrapped
from firmware_bridge.stop import StopLatch
from firmware_bridge.travel import TravelLog

_HELLO_PERIOD_NS = 100_000_000
_HEARTBEAT_PERIOD_NS = 25_000_000
_LINK_LOST_NS = messages.LINK_LOST_MS * 10**6
_BEHIND_MM = 500  # the plan's origin lies this far back, so that no window starts before it


@dataclass(frozen=True)
class Stripe:
    """One nozzle is to spray between two odometer readings, at a share of the full dose."""

    nozzle: int
    start_m: float
    end_m: float
    dose: float = 1.0


@dataclass(frozen=True)
class SprayPlan:
    stretch: int
    odometer_m: float
    stripes: tuple[Stripe, ...]
    expires_at_ns: int


@dataclass(frozen=True)
class SpeedReading:
    speed_m_s: float
    expires_at_ns: int


class Session:
    """The binary dialect."""

    longest_result_ns = 40_000_000  # of line time, so that a heartbeat is never long behind one

    def __init__(
        self, settings: Hello, baud: int, ids: random.Random | None = None, stop: StopLatch | None = None
    ) -> None:
        self.armed = False
        self.stop = stop or StopLatch()
        self.speed: SpeedReading | None = None
        self.travel = TravelLog()
        self.handshakes = 0
        self.sprayed_m = 0.0
        """By the controller's own reports, as a mean over the nozzles."""
        self.flow = FlowMeter(settings)
        self._settings, self._baud = settings, baud
        self._ids = ids or random.SystemRandom()
        self._id = 0
        self.restart()

    def restart(self) -> None:
        """Forget the controller. A fresh id makes it refuse whatever is still on its way."""
        self._id = (self._id + self._ids.randrange(0xFFFE)) % 0xFFFF + 1
        self._stops_answered = self.stop.presses
        self._has_seen_arm_off = False
        self._decoder = PacketDecoder()
        self._sequence = 0
        self._next_due_ns = 0
        self._heard_ns: int | None = None
        self.status: Status | None = None
        self.problem: str | None = "no answer from the controller; check its cable, firmware and baud rate"
        self.travel.clear()

    def receive(self, data: bytes, now_ns: int) -> None:
        for packet in self._decoder.feed(data):
            message = messages.message_in(packet)
            if packet.session != self._id:
                if self.status and isinstance(message, Status):  # it has rebooted, or given us up
                    self.restart()
            elif isinstance(message, Welcome) and message.refusal:
                self.problem = self._explain(message)
            elif isinstance(message, Welcome) and self._heard_ns is None:
                self._heard_ns, self._next_due_ns = now_ns, now_ns
                self.handshakes += 1
            elif isinstance(message, Status) and self._heard_ns is not None:
                self._heard_ns = now_ns
                self._take_status(message, now_ns - line_time_ns(wire_bytes(len(packet.payload)), self._baud))
            elif isinstance(message, Flow):
                self.flow.take_flow(message)

    def _take_status(self, status: Status, sent_at_ns: int) -> None:
        if self.status and status.spraying:
            moved_m = wrapped(status.odometer_mm - self.status.odometer_mm, 32) / 1000
            self.sprayed_m += moved_m * status.spraying.bit_count() / max(len(self._settings.lags_ms), 1)
            self.flow.take_status(self.status, status)
        self.status, self.problem = status, None
        self.travel.add(status, sent_at_ns)

        self.stop.confirmed = self._stops_answered
        self._has_seen_arm_off |= bool(status.shut & Shut.ARM_INPUT_OFF.value)
        if self._has_seen_arm_off and not status.shut & Shut.ARM_NOT_CYCLED.value:
            self.stop.released = self._stops_answered

    def _obey_stop(self) -> None:
        """A new session shuts the valves at once, and makes the controller wait for the arm switch too."""
        if self._stops_answered != self.stop.presses:
            self.restart()

    def upkeep(self, now_ns: int) -> bytes:
        """The hello or heartbeat that is due, if any."""
        self._obey_stop()
        if self._heard_ns is not None and now_ns - self._heard_ns > _LINK_LOST_NS:
            self.restart()
        if now_ns < self._next_due_ns:
            return b""
        if self._heard_ns is None:
            self._next_due_ns = now_ns + _HELLO_PERIOD_NS
            return self._encode(self._settings)
        self._next_due_ns = now_ns + _HEARTBEAT_PERIOD_NS
        armed = self.armed and not self.stop.is_set
        speed = self.speed
        if not (self.status and speed and speed.expires_at_ns > now_ns and abs(speed.speed_m_s) < 30):
            return self._encode(Heartbeat(armed, speed_mm_s=-0x8000))
        expires_ms = self.travel.clock_ms(speed.expires_at_ns)
        return self._encode(Heartbeat(armed, round(speed.speed_m_s * 1000), expires_ms))

    def farewell(self) -> bytes:
        self.armed = False
        return self._encode(Heartbeat()) if self.status else b""

    def encode_plan(self, plan: SprayPlan, now_ns: int) -> bytes:
        """Nothing, if the plan was made for an odometer that has since been reset or interrupted."""
        self._obey_stop()
        travel = self.travel.at(now_ns)
        if travel is None or travel.stretch != plan.stretch:
            return b""
        origin_mm = round(plan.odometer_m * 1000) - _BEHIND_MM
        windows = []
        for stripe in sorted(plan.stripes, key=lambda stripe: stripe.start_m):
            start, end = (round(min(max(m * 1000 - origin_mm, 0), 0xFFFF)) for m in (stripe.start_m, stripe.end_m))
            if start < end:
                windows.append(Window(stripe.nozzle, min(max(round(stripe.dose * 256) - 1, 0), 255), start, end))
        nearest = tuple(windows[: messages.MAX_WINDOWS])
        expires_ms = self.travel.clock_ms(plan.expires_at_ns)
        message = Plan(expires_ms, self.travel.controller_mm(origin_mm), nearest)
        self.flow.note_plan(message)
        return self._encode(message)

    def result_bytes(self, result: Result) -> int:
        size = len(result.payload())
        return wire_bytes(size) if size <= MAX_PAYLOAD_BYTES else 1 << 30

    def encode_result(self, result: Result) -> bytes:
        return self._encode(result)

    def has_received(self, frame: int) -> bool:
        return self.status is not None and self.status.last_frame == frame

    def _encode(self, message: Message) -> bytes:
        self._sequence += 1
        return messages.encode(message, self._id, self._sequence)

    def _explain(self, welcome: Welcome) -> str:
        if welcome.refusal == Refusal.VERSION:
            return f"the controller speaks protocol {welcome.version}, not {messages.PROTOCOL_VERSION}; flash it again"
        if welcome.refusal == Refusal.NOZZLE_COUNT:
            nozzles = len(self._settings.lags_ms)
            return f"the controller drives {welcome.valve_count} valves but the rig has {nozzles} nozzles; remove some"
        return "the controller refused the rig's speed or valve settings; check them against docs/protocol.md"
