"""The speeds and doses between which a machine can do its work."""

from edge.evidence import LEAST_BASELINE_SHARE, TRUSTED_SHARE
from edge.faults import Fault, FaultKind
from edge.rig.settings import Nozzle, Rig

PLAN_LIFETIME_NS = 250_000_000
LINE_S = 0.02
"""For a plan to reach the controller."""
_FRUIT_SIGHTINGS = 6  # to follow a fruit and find its range, with a dropped frame and some hidden ones to spare
_PULSES_A_FAN = 2


def top_speed_m_s(rig: Rig, camera: int, reach_m: float, frame_age_s: float, frame_period_s: float) -> float:
    """Any faster, and row reaches a nozzle before the plan for it does, or slips through between the frames."""
    waiting_frames = 2 if len(rig.cameras) > 1 or rig.guard else 1.5  # a plan may wait for another's turn
    delay_s = frame_age_s + waiting_frames * frame_period_s + LINE_S
    # Canopy is judged abreast of the camera, once it has moved on a little. The rest is known from further ahead.
    lead_m = (-LEAST_BASELINE_SHARE if rig.mode == "canopy" else TRUSTED_SHARE / 2) * reach_m - rig.spray.margin_m
    nozzles = [rig.nozzle[number] for number in rig.nozzles_of(camera)]
    in_time = min((nozzle.offset_m + lead_m) / (delay_s + nozzle.open_lag_s) for nozzle in nozzles)
    longest_step_m = 2 * reach_m / _FRUIT_SIGHTINGS if rig.mode == "fruit" else 2 * TRUSTED_SHARE * reach_m
    return max(0, min(in_time, longest_step_m / frame_period_s))


def least_dose(rig: Rig, nozzle: Nozzle) -> float:
    """The rig's, or more if pulses would then lie too far apart for this nozzle's fan to blend them."""
    if not rig.spray.pwm:
        return rig.spray.least_dose
    return min(max(rig.spray.least_dose, _PULSES_A_FAN * _full_dose_pulse_m(rig) / nozzle.fan_m), 1)


def least_speed_m_s(rig: Rig) -> float:
    """Any slower, and even at the full dose the gap between two pulses is wider than the narrowest fan."""
    if not (rig.spray.pwm and rig.mode in ("canopy", "all")):
        return 0
    narrowest_m = min(nozzle.fan_m for nozzle in rig.nozzle)
    # Each pulse lasts until a least pulse's worth has been paid ahead, and the gap until that is used up.
    return rig.spray.full_duty_speed_m_s if _full_dose_pulse_m(rig) > narrowest_m else 0


def dry_stripes_fault(rig: Rig) -> Fault:
    message = (
        f"pulses leave dry stripes wider than the fan below the least usable speed, {least_speed_m_s(rig):.1f} m/s"
    )
    remedy = "drive faster, or fit a wider fan, quicker valves, or smaller nozzles with a lower full_duty_speed_m_s"
    return Fault(FaultKind.DRY_STRIPES, message, remedy)


def _full_dose_pulse_m(rig: Rig) -> float:
    """How much row one least pulse gives the full dose."""
    return rig.spray.full_duty_speed_m_s * rig.spray.least_pulse_s
