"""The link and the safety rules, as in orchard_controller.c."""

from dataclasses import dataclass

from firmware_bridge import messages
from firmware_bridge.messages import (
    Flow,
    Heartbeat,
    Hello,
    Notice,
    Plan,
    Refusal,
    Result,
    Shut,
    SpeedSource,
    Status,
    Welcome,
)
from firmware_bridge.packets import Packet, PacketDecoder, wrapped
from firmware_bridge.simulated.odometer import Odometer
from firmware_bridge.simulated.valves import Valves

_ARM_CYCLE_MS = 100  # a shorter break is a loose contact, not a hand on the switch
_ROBOT_SPEED_LIFETIME_MS = 250
_LONGEST_STEP_MS = 255
_MOST_TICKS = 1000  # in one step
# Plain integers: combining enum flags would take most of a step's time.
_NO_LINK, _SILENT, _DISARMED = Shut.NO_LINK.value, Shut.LINK_SILENT.value, Shut.HOST_DISARMED.value
_ARM_OFF, _NOT_CYCLED, _PAUSED = Shut.ARM_INPUT_OFF.value, Shut.ARM_NOT_CYCLED.value, Shut.PAUSED.value
_NO_SPEED, _EXPIRED = Shut.NO_SPEED.value, Shut.PLAN_EXPIRED.value


@dataclass(frozen=True)
class Inputs:
    """The controller's wires at one step."""

    arm: bool = False
    pause: bool = False
    forward: bool = False
    ticks: int = 0
    """Encoder ticks since the last step; negative in reverse."""
    robot_speed_mm_s: int | None = None
    """A new reading from the robot's own drive, if there is one."""


class Controller:
    """Give it each received byte, step it every millisecond, and send what `step` returns."""

    def __init__(self, valve_count: int = messages.MAX_NOZZLES, now_ms: int = 0, after_watchdog: bool = False) -> None:
        self._valve_count = valve_count
        self._after_watchdog = after_watchdog
        self._now_ms = self._status_ms = self._flow_sent_ms = now_ms
        self._flow_ms = [0] * messages.MAX_NOZZLES
        self._counted_pins = 0
        self._decoder = PacketDecoder()
        self._sent = self._lost = self._refused = 0
        self._welcome: tuple[int, Refusal] | None = None
        self.shut = _NO_LINK
        self._begin(0, 0, Hello())

    def _begin(self, session: int, sequence: int, settings: Hello) -> None:
        """Nothing outlives a session. Session 0 is none."""
        self._session, self._sequence, self._settings = session, sequence, settings
        self._odometer, self._valves = Odometer(settings), Valves(settings)
        self._plan: Plan | None = None
        self._speed_mm_s: int | None = None
        self._speed_expires_ms = self._silent_ms = self._arm_off_ms = self._paused_ms = 0
        self._host_armed = self._arm_cycled = False
        self._last_frame = messages.NO_FRAME

    @property
    def pins(self) -> int:
        """A bit for each valve that is driven open."""
        return self._valves.pins

    @property
    def spraying(self) -> int:
        return self._valves.spraying

    def receive(self, data: bytes) -> list[Result]:
        """Returns the new frame results among the bytes, for a robot to act on."""
        taken = [self._take(packet) for packet in self._decoder.feed(data)]
        return [result for result in taken if result]

    def step(self, now_ms: int, inputs: Inputs) -> bytes:
        elapsed_ms = min((now_ms - self._now_ms) & 0xFFFF_FFFF, _LONGEST_STEP_MS)
        self._now_ms = now_ms
        if self._session:
            self._silent_ms += elapsed_ms
            if self._silent_ms >= messages.LINK_LOST_MS:
                self._begin(0, 0, Hello())
        self._measure(inputs, elapsed_ms)
        self._arm_off_ms = 0 if inputs.arm else min(self._arm_off_ms + elapsed_ms, _ARM_CYCLE_MS)
        self._arm_cycled |= bool(self._session) and self._arm_off_ms >= _ARM_CYCLE_MS

        silent = self._silent_ms >= messages.SILENCE_MS
        motion = self._odometer.shut
        if self._plan and (silent or inputs.pause or motion & _NO_SPEED or not self._is_ahead(self._plan.expires_ms)):
            self._plan = None
        self.shut = (
            motion
            | _NO_LINK * (not self._session)
            | _SILENT * silent
            | _DISARMED * (not self._host_armed)
            | _ARM_OFF * (not inputs.arm)
            | _NOT_CYCLED * (not self._arm_cycled)
            | _PAUSED * inputs.pause
            | _EXPIRED * (self._plan is None)
        )
        plan = None if self.shut else self._plan
        self._valves.step(plan, self._odometer.position_mm, self._odometer.speed_mm_s, elapsed_ms)
        self._count_flow(elapsed_ms)
        return self._reply()

    def _count_flow(self, elapsed_ms: int) -> None:
        """Liquid flows for as long as the valve was open, and by the difference of its lags longer."""
        were_open, self._counted_pins = self._counted_pins, self.pins
        for nozzle, (open_lag_ms, close_lag_ms) in enumerate(self._settings.lags_ms if were_open else ()):
            if were_open >> nozzle & 1:
                has_shut = not self.pins >> nozzle & 1
                self._flow_ms[nozzle] += elapsed_ms + (close_lag_ms - open_lag_ms if has_shut else 0)

    def _is_flow_due(self) -> bool:
        """Halfway between two statuses, so that neither waits for the other."""
        since_status_ms = (self._now_ms - self._status_ms) & 0xFFFF_FFFF
        since_flow_ms = (self._now_ms - self._flow_sent_ms) & 0xFFFF_FFFF
        is_time = since_status_ms >= messages.STATUS_PERIOD_MS // 2 and since_flow_ms >= messages.FLOW_PERIOD_MS
        return is_time and bool(self._settings.lags_ms)

    def _is_ahead(self, deadline_ms: int) -> bool:
        return 0 < wrapped(deadline_ms - self._now_ms, 32) <= messages.MAX_LIFETIME_MS

    def _take(self, packet: Packet) -> Result | None:
        message = messages.message_in(packet)
        if packet.kind == Hello.KIND and packet.session and packet.payload:
            self._greet(packet, message if isinstance(message, Hello) else None)
            return None
        step = wrapped(packet.sequence - self._sequence, 16)
        if not self._session or packet.session != self._session or step <= 0:
            self._refused += 1
            return None
        self._lost += step - 1
        self._sequence, self._silent_ms = packet.sequence, 0
        if isinstance(message, Heartbeat):
            self._host_armed = message.armed == 1
            if self._settings.speed_source in (SpeedSource.NMEA, SpeedSource.FIXED):
                self._speed_mm_s, self._speed_expires_ms = message.speed_mm_s, message.speed_expires_ms
        elif isinstance(message, Plan) and self._is_sound(message):
            self._plan = message
        elif isinstance(message, Result):
            is_new, self._last_frame = message.frame != self._last_frame, message.frame
            return message if is_new else None
        else:
            self._refused += 1
        return None

    def _greet(self, packet: Packet, hello: Hello | None) -> None:
        refusal = Refusal.NONE
        if packet.payload[0] != messages.PROTOCOL_VERSION:
            refusal = Refusal.VERSION
        elif hello and len(hello.lags_ms) > self._valve_count:
            refusal = Refusal.NOZZLE_COUNT
        elif not hello or not _is_workable(hello):
            refusal = Refusal.SETTINGS
        if refusal or not hello:
            self._begin(0, 0, Hello())
        elif packet.session != self._session:
            self._begin(packet.session, packet.sequence, hello)
        self._welcome = packet.session, refusal

    def _is_sound(self, plan: Plan) -> bool:
        nozzles = len(self._settings.lags_ms)
        return (
            self._is_ahead(plan.expires_ms)
            and len(plan.windows) <= messages.MAX_WINDOWS
            and all(window.nozzle < nozzles and window.start_mm < window.end_mm for window in plan.windows)
        )

    def _measure(self, inputs: Inputs, elapsed_ms: int) -> None:
        source = self._settings.speed_source
        if source == SpeedSource.ROBOT and inputs.robot_speed_mm_s is not None:
            self._speed_mm_s, self._speed_expires_ms = inputs.robot_speed_mm_s, self._now_ms + _ROBOT_SPEED_LIFETIME_MS
        if self._speed_mm_s is not None and not self._is_ahead(self._speed_expires_ms):
            self._speed_mm_s = None
        if source == SpeedSource.ENCODER:
            self._odometer.count(max(-_MOST_TICKS, min(inputs.ticks, _MOST_TICKS)), elapsed_ms)
        elif source == SpeedSource.NMEA and self._speed_mm_s and not inputs.forward:
            self._odometer.integrate(-abs(self._speed_mm_s), elapsed_ms)
        else:
            self._odometer.integrate(self._speed_mm_s, elapsed_ms)
        self._paused_ms = min(self._paused_ms + elapsed_ms, messages.HEADLAND_MS) if inputs.pause else 0
        if self._paused_ms >= messages.HEADLAND_MS:
            self._odometer.start_new_ground()

    def _reply(self) -> bytes:
        message: Welcome | Status | Flow
        if self._welcome:
            (session, refusal), self._welcome = self._welcome, None
            message = Welcome(messages.PROTOCOL_VERSION, self._valve_count, refusal)
        elif (self._now_ms - self._status_ms) & 0xFFFF_FFFF >= messages.STATUS_PERIOD_MS:
            self._status_ms, session = self._now_ms, self._session
            message = Status(
                self._now_ms & 0xFFFF_FFFF,
                self._odometer.position_mm,
                self._odometer.speed_mm_s,
                self.spraying,
                self.shut,
                Notice.SATURATED * self._valves.saturated | Notice.WATCHDOG_RESET * self._after_watchdog,
                self._last_frame,
                self._decoder.damaged & 0xFFFF,
                self._lost & 0xFFFF,
                self._refused & 0xFFFF,
            )
            self._valves.saturated = False
        elif self._is_flow_due():
            self._flow_sent_ms, session = self._now_ms, self._session
            counters = self._flow_ms[: len(self._settings.lags_ms)]
            message = Flow(tuple(flow_ms & 0xFFFF for flow_ms in counters))
        else:
            return b""
        self._sent += 1
        return messages.encode(message, session, self._sent)


def _is_workable(hello: Hello) -> bool:
    return (
        hello.speed_source <= max(SpeedSource)
        and (hello.speed_source != SpeedSource.ENCODER or hello.tick_um > 0)
        and hello.least_speed_mm_s > 0
        and hello.least_pulse_ms > 0
        and all(lag <= messages.MAX_LAG_MS for lags in hello.lags_ms for lag in lags)
    )
