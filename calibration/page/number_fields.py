"""The page's number fields. Their limits are those of the rig file and the steps, in each field's own unit."""

from dataclasses import dataclass

from calibration.rig.checkerboard import SQUARE_RANGE_MM
from calibration.rig.encoder import DRIVE_RANGE_M
from calibration.rig.measurement import SPEED_RANGE_M_S, allowed_range
from calibration.rig.timing import MOST_MISS_M
from edge.rig.settings import Camera, Nozzle, Row

_KM_H, _CM = 1 / 3.6, 0.01


@dataclass(frozen=True)
class NumberField:
    label: str
    unit: str
    allowed: tuple[float, float]
    """The least and the most, in the request's unit."""
    factor: float = 1
    """From the field's unit to the request's."""


NUMBER_FIELDS = {
    "height_m": NumberField("Lens above ground", "m", allowed_range(Camera, "height_m")),
    "tilt_deg": NumberField("Tilted up", "°", allowed_range(Camera, "tilt_deg")),
    "yaw_deg": NumberField("Turned forward", "°", allowed_range(Camera, "yaw_deg")),
    "roll_deg": NumberField("Front side raised", "°", allowed_range(Camera, "roll_deg")),
    "top_speed_m_s": NumberField("Your top speed", "km/h", SPEED_RANGE_M_S, _KM_H),
    "square_mm": NumberField("One printed square", "mm", SQUARE_RANGE_MM),
    "distance_m": NumberField("Or by tape", "m", allowed_range(Row, "distance_m")),
    "band_m": NumberField("Nozzle", "m", allowed_range(Nozzle, "top_m")),
    "offset_m": NumberField("Behind the camera", "m", allowed_range(Nozzle, "offset_m")),
    "flow_l_min": NumberField("Flow of each", "L/min", allowed_range(Nozzle, "flow_l_min")),
    "row_spacing_m": NumberField("Between rows", "m", allowed_range(Row, "spacing_m")),
    "driven_m": NumberField("Between the marks", "m", DRIVE_RANGE_M),
    "speed_m_s": NumberField("Speed", "km/h", SPEED_RANGE_M_S, _KM_H),
    "before_m": NumberField("Wet before the tree", "cm", (-MOST_MISS_M, MOST_MISS_M), _CM),
    "after_m": NumberField("Wet after the tree", "cm", (-MOST_MISS_M, MOST_MISS_M), _CM),
}
