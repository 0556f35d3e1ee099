"""Lags and offsets, from where the spray landed at two speeds.

An edge's error is a length plus a time × the speed. The length is the offset's error, and the time the lag's. A camera
delay that the rig does not know of looks just like more lag, and is made good in the same way.
"""

from dataclasses import dataclass

from calibration.rig.saving import Finding
from edge.errors import OrchardError
from edge.rig.settings import Rig
from firmware_bridge.messages import MAX_LAG_MS

_LEAST_SPEED_RATIO, _LEAST_SPEED_GAP_M_S = 1.5, 0.5
_MOST_MISS_M = 1.5
_MOST_SPREAD_M = 0.4


@dataclass(frozen=True)
class Pass:
    """One drive past a target, in the direction of travel. Both lengths should come out as the margin."""

    speed_m_s: float
    before_m: float
    """From the start of the wet patch to the start of the target. Negative if the spray began late."""
    after_m: float
    """From the end of the target to the end of the wet patch. Negative if the spray stopped early."""


def timing_finding(rig: Rig, one: Pass, other: Pass, only_nozzle: int | None = None) -> Finding:
    slow, fast = sorted((one, other), key=lambda drive: drive.speed_m_s)
    _check(rig, slow, fast, only_nozzle)
    gap_m_s = fast.speed_m_s - slow.speed_m_s
    opens_late_s, closes_late_s = (slow.before_m - fast.before_m) / gap_m_s, (fast.after_m - slow.after_m) / gap_m_s
    start_late_m = rig.spray.margin_m - slow.before_m - opens_late_s * slow.speed_m_s
    end_late_m = slow.after_m - rig.spray.margin_m - closes_late_s * slow.speed_m_s
    if abs(end_late_m - start_late_m) > _MOST_SPREAD_M:
        raise OrchardError("the starts and the ends of the patches disagree; check the signs, and measure again")
    late_m = (start_late_m + end_late_m) / 2  # the fan's own width moves the two edges opposite ways

    changes: list[dict[str, float]] = []
    for number, nozzle in enumerate(rig.nozzle, 1):
        lags = {"open_lag_s": nozzle.open_lag_s + opens_late_s, "close_lag_s": nozzle.close_lag_s + closes_late_s}
        if only_nozzle not in (None, number):
            changes.append({})
        elif min(lags.values()) < -0.01 or max(lags.values()) > MAX_LAG_MS / 1000 or nozzle.offset_m <= late_m:
            raise OrchardError("no valve lags by that much or that little; check the signs, units and camera.delay_s")
        else:
            own = lags | {"offset_m": nozzle.offset_m - late_m}
            changes.append({key: max(round(value, 3), 0.0) for key, value in own.items()})
    first = next(filter(None, changes))
    words = (
        f"Nozzle {changes.index(first) + 1} lags {first['open_lag_s'] * 1000:.0f} ms in opening and "
        f"{first['close_lag_s'] * 1000:.0f} ms in closing, and is {first['offset_m']:.2f} m behind the camera."
    )
    return Finding(words, {"nozzle": changes})


def _check(rig: Rig, slow: Pass, fast: Pass, only_nozzle: int | None) -> None:
    if not rig.nozzle or not 1 <= (only_nozzle or 1) <= len(rig.nozzle):
        raise OrchardError(f"the rig has {len(rig.nozzle)} nozzles; set their bands first")
    if not 0.1 <= slow.speed_m_s <= fast.speed_m_s <= 10:
        raise OrchardError("the speeds must be from 0.1 to 10 m/s; divide km/h by 3.6")
    if fast.speed_m_s < max(_LEAST_SPEED_RATIO * slow.speed_m_s, slow.speed_m_s + _LEAST_SPEED_GAP_M_S):
        raise OrchardError("the two speeds are too alike to tell lag from offset; make one twice the other")
    if not all(abs(length) <= _MOST_MISS_M for drive in (slow, fast) for length in (drive.before_m, drive.after_m)):
        raise OrchardError(f"the spray missed by over {_MOST_MISS_M} m; check the unit, and the nozzles' offset")
