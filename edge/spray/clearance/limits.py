"""How fast a machine may drive and still shut its valves before an oncoming walker is within the clearance."""

import math

from edge.errors import OrchardError
from edge.rig.settings import Nozzle, Rig
from edge.rig.view import View
from edge.spray.clearance.watch import NEAR_SHARE, NOTICED_SHARE
from edge.spray.clearance.zone import WALKING_M_S
from edge.spray.limits import LINE_S


def top_watching_speed_m_s(rig: Rig, nozzle: Nozzle, reach_m: float, scan_age_s: float, scan_period_s: float) -> float:
    """`reach_m` is how far ahead the picture reaches at the walker's range."""
    delay_s = scan_age_s + scan_period_s + LINE_S + nozzle.close_lag_s
    in_time_m_s = _warning_m(rig, nozzle, reach_m) / delay_s
    still_seen_m_s = 2 * NEAR_SHARE * reach_m / scan_period_s  # any faster, and they pass between two scans
    return max(min(in_time_m_s, still_seen_m_s) - WALKING_M_S, 0)


def check_room(rig: Rig, camera: int) -> None:
    """For a camera that watches for people. Refuses a nozzle that could not shut in time even at a crawl."""
    view, settings = View.of(rig, camera), rig.cameras[camera]
    _, front_slope = view.side_slopes
    for number in rig.nozzles_of(camera) if rig.sprays else ():
        nozzle = rig.nozzle[number]
        delay_s = settings.delay_s + 1 / settings.fps + LINE_S + nozzle.close_lag_s
        needed_m = (WALKING_M_S + rig.speed.least_m_s) * delay_s
        lacking_m = needed_m - _warning_m(rig, nozzle, front_slope * view.distance_m)
        if lacking_m > 0:
            least_offset_m = math.ceil(10 * (nozzle.offset_m + lacking_m)) / 10
            raise OrchardError(
                f"nozzle {number + 1} is too near {settings.label} to keep {rig.spray.keep_clear_m:g} m clear of "
                f"people; mount it at least {least_offset_m} m behind, or lower spray.keep_clear_m"
            )


def _warning_m(rig: Rig, nozzle: Nozzle, reach_m: float) -> float:
    """From where somebody ahead is first noticed to where this nozzle's liquid would be too near them."""
    return NOTICED_SHARE * reach_m + nozzle.offset_m - nozzle.fan_m / 2 - rig.spray.keep_clear_m
