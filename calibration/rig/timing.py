"""Lags and offsets, from where the spray landed at two speeds.

An edge's error is a length plus a time × the speed. The length is the offset's error, and the time the lag's. A camera
delay that the rig does not know of looks just like more lag, and is made good in the same way.
"""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from pathlib import Path

from calibration.rig.measurement import Measurement, check_speed
from calibration.rig.step_record import StepRecord
from edge.errors import OrchardError
from edge.rig.file import read_rig
from edge.rig.settings import Nozzle, Rig
from firmware_bridge.messages import MAX_LAG_MS

_LEAST_SPEED_RATIO, _LEAST_SPEED_GAP_M_S = 1.5, 0.5
MOST_MISS_M = 1.5
_MOST_SPREAD_M = 0.4


@dataclass(frozen=True)
class Pass:
    """One drive past a target, in the direction of travel. Both lengths should come out as the margin."""

    speed_m_s: float
    before_m: float
    """From the start of the wet patch to the start of the target. Negative if the spray began late."""
    after_m: float
    """From the end of the target to the end of the wet patch. Negative if the spray stopped early."""


@dataclass(frozen=True)
class _Errors:
    """How much later than the rig says."""

    opens_late_s: float
    closes_late_s: float
    lands_late_m: float


def timing_correction(
    rig_file: Path, one: Pass, other: Pass, only_nozzle: int | None = None, camera: int | None = None
) -> Measurement:
    """For every nozzle, or only one camera's, or only one, which is counted from 1.

    A correction adds to what is there, so a nozzle that these very passes have corrected is left as it is.
    """
    rig = read_rig(rig_file)
    record = StepRecord(rig_file)
    passes = tuple(sorted([astuple(one), astuple(other)]))
    wanted = _nozzles_to_correct(rig, only_nozzle, camera)
    places = [place for place in wanted if not record.holds((passes, place), _timing_of(dict(rig.nozzle[place])))]
    if not places:
        return Measurement("These passes are already allowed for. To check the timing, spray two new ones.", {}, camera)
    measurement = measure_timing(rig, one, other, places, camera)
    # Before the save, so that no interruption can leave a correction without its record.
    corrected = measurement.changes["nozzle"]
    record.note({(passes, place): _timing_of(corrected[place]) for place in places})
    return measurement


def _timing_of(nozzle: Mapping[str, float]) -> tuple[float, ...]:
    return tuple(float(nozzle[key]) for key in ("open_lag_s", "close_lag_s", "offset_m"))


def measure_timing(rig: Rig, one: Pass, other: Pass, places: list[int], camera: int | None) -> Measurement:
    slow, fast = sorted((one, other), key=lambda drive: drive.speed_m_s)
    _check_passes(slow, fast)
    errors = _errors_from(slow, fast, rig.spray.margin_m)

    changes: list[dict[str, float]] = [{} for _ in rig.nozzle]
    for place in places:
        changes[place] = _corrected(rig.nozzle[place], errors)
    first = changes[places[0]]
    words = (
        f"Nozzle {places[0] + 1} lags {first['open_lag_s'] * 1000:.0f} ms in opening and "
        f"{first['close_lag_s'] * 1000:.0f} ms in closing, and is {first['offset_m']:.2f} m behind the camera."
    )
    return Measurement(words, {"nozzle": changes}, camera)


def _nozzles_to_correct(rig: Rig, only_nozzle: int | None, camera: int | None) -> list[int]:
    if not 1 <= (only_nozzle or 1) <= len(rig.nozzle):
        raise OrchardError(f"the rig has {len(rig.nozzle)} nozzles; set their bands first")
    if camera is None:
        return [only_nozzle - 1] if only_nozzle else list(range(len(rig.nozzle)))
    places, label = rig.nozzles_of(camera), rig.cameras[camera].label
    if not places:
        raise OrchardError(f"{label} has no nozzles; set their bands first")
    if only_nozzle and only_nozzle - 1 not in places:
        raise OrchardError(f"nozzle {only_nozzle} does not follow {label}; count them by the controller's outputs")
    return [only_nozzle - 1] if only_nozzle else places


def _errors_from(slow: Pass, fast: Pass, margin_m: float) -> _Errors:
    gap_m_s = fast.speed_m_s - slow.speed_m_s
    opens_late_s = (slow.before_m - fast.before_m) / gap_m_s
    closes_late_s = (fast.after_m - slow.after_m) / gap_m_s
    start_late_m = margin_m - slow.before_m - opens_late_s * slow.speed_m_s
    end_late_m = slow.after_m - margin_m - closes_late_s * slow.speed_m_s
    if abs(end_late_m - start_late_m) > _MOST_SPREAD_M:
        raise OrchardError("the starts and the ends of the patches disagree; check the signs, and measure again")
    lands_late_m = (start_late_m + end_late_m) / 2  # the fan's own width moves the two edges opposite ways
    return _Errors(opens_late_s, closes_late_s, lands_late_m)


def _corrected(nozzle: Nozzle, errors: _Errors) -> dict[str, float]:
    open_lag_s = nozzle.open_lag_s + errors.opens_late_s
    close_lag_s = nozzle.close_lag_s + errors.closes_late_s
    offset_m = nozzle.offset_m - errors.lands_late_m
    lags_are_possible = all(-0.01 <= lag_s <= MAX_LAG_MS / 1000 for lag_s in (open_lag_s, close_lag_s))
    if not lags_are_possible or offset_m <= 0:
        raise OrchardError(
            "no valve lags by that much or that little; check the signs, and the distance behind the camera"
        )
    corrected = {"open_lag_s": open_lag_s, "close_lag_s": close_lag_s, "offset_m": offset_m}
    return {key: max(round(value, 3), 0.0) for key, value in corrected.items()}


def _check_passes(slow: Pass, fast: Pass) -> None:
    check_speed(slow.speed_m_s)
    check_speed(fast.speed_m_s)
    if fast.speed_m_s < max(_LEAST_SPEED_RATIO * slow.speed_m_s, slow.speed_m_s + _LEAST_SPEED_GAP_M_S):
        raise OrchardError("the two speeds are too alike to tell lag from offset; make one twice the other")
    if not all(abs(length) <= MOST_MISS_M for drive in (slow, fast) for length in (drive.before_m, drive.after_m)):
        raise OrchardError(f"the spray missed by over {MOST_MISS_M} m; check the unit, and the nozzles' offset")
