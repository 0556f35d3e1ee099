"""All that can be done to a simulated machine. Each function takes the time in seconds."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from edge.arrays import Image
from edge.odometry.nmea import Fix
from edge.simulator.ground import GROUNDS, Ground
from firmware_bridge.simulated.controller import Controller


def wavering(top_m_s: float) -> Callable[[float], float]:
    """Between three quarters of that speed and all of it, every five seconds."""
    return lambda time_s: top_m_s * (0.875 + 0.125 * math.cos(2 * math.pi * time_s / 5))


@dataclass(frozen=True)
class Conditions:
    speed_m_s: Callable[[float], float]
    ground: Ground = GROUNDS["calm"]
    seed: int = 0
    longest_s: float = 3600

    camera_delay_s: float = 0.08
    stamp_jitter_s: float = 0
    drop_rate: float = 0.05
    work_ms: tuple[int, int] = (3, 12)
    """The least and the most that the host takes over a frame."""
    spoil: Callable[[float, Image], Image | None] = lambda time_s, image: image
    """May darken or drop the frame that is exposed at that time."""
    knock_deg: Callable[[float], tuple[float, float, float]] = lambda time_s: (0, 0, 0)
    """Tilt, yaw and roll."""
    troubled_camera: int | None = None
    """The only one that is spoilt or knocked, or whose guard stalls. By default all are."""
    guard_work_ms: tuple[int, int] = (25, 35)
    guard_stalls: Callable[[float], bool] = lambda time_s: False

    wheel_m_s: Callable[[float, float], float] = lambda time_s, speed_m_s: speed_m_s
    """From the true speed to the one that the encoder counts."""
    fix: Callable[[float], Fix | None] = lambda driven_m: None
    """The GPS position after so many metres."""
    paused: Callable[[float], bool] = lambda time_s: False
    arm_switch: Callable[[float], bool] = lambda time_s: time_s > 0.3
    armed: bool = True
    """False for a dry run."""
    stop_at_s: float | None = None
    host_stalls: Callable[[float], bool] = lambda time_s: False
    controller: Controller | None = None
