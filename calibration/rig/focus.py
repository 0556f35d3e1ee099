"""Sharpness and exposure."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from calibration.rig.measurement import Measurement, check_speed
from calibration.rig.viewfinder import Viewfinder
from edge.arrays import Array, Image
from edge.cameras.capture import kind_of
from edge.errors import OrchardError
from edge.vision.exposure import exposure_fault
from edge.vision.scaling import to_working_size

LEAST_SHARPNESS = 35
_PROBE_PX = 1.5
_SHARPEST_PX = 0.6
_MOST_CLIPPED = 0.35  # a white sky is normal
_RED, _BLUE = (0, 0, 255), (255, 120, 0)
_SMEAR_M = 0.016  # about three pixels at the row


@dataclass(frozen=True)
class Focus:
    sharpness: int
    """From 0 to 100."""
    burnt_out: float

    @property
    def problem(self) -> str | None:
        if self.burnt_out > _MOST_CLIPPED:
            return f"{self.burnt_out:.0%} of the picture is burnt out; shade the lens, or turn it from the sun"
        if self.sharpness < LEAST_SHARPNESS:
            return f"the picture is blurred (sharpness {self.sharpness}); stand still, clean the lens and turn its ring"
        return None


def _clipping(frame: Image) -> tuple[Array, Array]:
    """Where it is burnt out, and where black."""
    return cv2.inRange(frame, (248,) * 3, (255,) * 3) > 0, cv2.inRange(frame, (0,) * 3, (8,) * 3) > 0


def with_clipping(frame: Image) -> Image:
    """Striped red where it is burnt out, and blue where black."""
    diagonals = np.indices(frame.shape[:2]).sum(axis=0)
    stripes = diagonals // 4 % 2 == 0
    burnt_out, black = _clipping(frame)
    marked = frame.copy()
    marked[burnt_out & stripes] = _RED
    marked[black & stripes] = _BLUE
    return marked


def measure_focus(frame: Image) -> Focus:
    """A known blur weakens a sharp edge far more than a soft one, whatever its contrast. That gives its width."""
    frame = to_working_size(frame)
    grey = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY).astype(np.float32)
    blurred = cv2.GaussianBlur(grey, (0, 0), _PROBE_PX)
    weakening = (_steepest(grey) + 1e-3) / (_steepest(blurred) + 1e-3)
    width_px = _PROBE_PX / math.sqrt(max(weakening**2 - 1, 1e-6))
    burnt_out, _ = _clipping(frame)
    sharpness = min(100, round(100 * _SHARPEST_PX / width_px))
    return Focus(sharpness, round(float(burnt_out.mean()), 3))


def _steepest(grey: Array) -> float:
    slopes = cv2.magnitude(cv2.Sobel(grey, -1, 1, 0), cv2.Sobel(grey, -1, 0, 1))
    return float(np.quantile(slopes, 0.99))


def measure_exposure(viewfinder: Viewfinder, camera: int, top_speed_m_s: float) -> Measurement:
    """Caps the exposure for that speed, and checks the picture under that cap."""
    check_speed(top_speed_m_s)
    settings = viewfinder.rig().cameras[camera]
    kind = kind_of(settings.source)
    exposure_s = round(min(_SMEAR_M / top_speed_m_s, 1 / settings.fps), 4)
    is_ours_to_set = kind in ("usb", "picamera2", "jetson")
    if is_ours_to_set and exposure_s != settings.longest_exposure_s:
        frame = viewfinder.picture_with(camera, longest_exposure_s=exposure_s)
    else:
        frame = viewfinder.picture(camera)

    fault = exposure_fault(frame)
    if fault:
        raise OrchardError(f"the picture is {fault}; check the lens and the light, or give a lower top speed")
    focus = measure_focus(frame)
    if focus.problem:
        raise OrchardError(focus.problem)

    exposure = "The exposure is held to" if is_ours_to_set else "In the camera itself, hold the exposure to"
    words = f"Sharpness {focus.sharpness} of 100, {focus.burnt_out:.0%} burnt out. {exposure} {exposure_s * 1000:g} ms."
    changes: dict[str, float] = {"camera.longest_exposure_s": exposure_s}
    if kind and len(frame) < settings.height_px:  # a wide sensor; the loop checks the bands by the rig's size first
        changes["camera.height_px"] = len(frame)
        words += f" This camera's whole width needs only {len(frame)} rows."
    return Measurement(words, changes, camera)
