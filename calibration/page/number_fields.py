"""The page's number fields. Their limits are those of the rig file and the steps, in each field's own unit."""

from dataclasses import dataclass

from calibration.rig.checkerboard import SQUARE_RANGE_MM
from calibration.rig.encoder import DRIVE_RANGE_M
from calibration.rig.measurement import SPEED_RANGE_M_S
from calibration.rig.timing import MOST_MISS_M
from edge.rig.settings import Camera, Nozzle, Row, Section

_KM_H, _CM = 1 / 3.6, 0.01


@dataclass(frozen=True)
class NumberField:
    label: str
    unit: str
    allowed: tuple[float, float]
    """The least and the most, in the request's unit."""
    factor: float = 1
    """From the field's unit to the request's."""


def _allowed(section: type[Section], key: str) -> tuple[float, float]:
    schema = section.model_json_schema()["properties"][key]
    limits = schema.get("anyOf", [schema])[0]  # an optional key has its number first
    if "minimum" in limits:
        return limits["minimum"], limits["maximum"]
    return limits["exclusiveMinimum"] + 0.01, limits["maximum"]


NUMBER_FIELDS = {
    "height_m": NumberField("Lens above ground", "m", _allowed(Camera, "height_m")),
    "tilt_deg": NumberField("Tilted up", "°", _allowed(Camera, "tilt_deg")),
    "yaw_deg": NumberField("Turned forward", "°", _allowed(Camera, "yaw_deg")),
    "roll_deg": NumberField("Front side raised", "°", _allowed(Camera, "roll_deg")),
    "top_speed_m_s": NumberField("Your top speed", "km/h", SPEED_RANGE_M_S, _KM_H),
    "square_mm": NumberField("One printed square", "mm", SQUARE_RANGE_MM),
    "distance_m": NumberField("Or by tape", "m", _allowed(Row, "distance_m")),
    "band_m": NumberField("Nozzle", "m", _allowed(Nozzle, "top_m")),
    "offset_m": NumberField("Behind the camera", "m", _allowed(Nozzle, "offset_m")),
    "flow_l_min": NumberField("Flow of each", "L/min", _allowed(Nozzle, "flow_l_min")),
    "row_spacing_m": NumberField("Between rows", "m", _allowed(Row, "spacing_m")),
    "driven_m": NumberField("Between the marks", "m", DRIVE_RANGE_M),
    "speed_m_s": NumberField("Speed", "km/h", SPEED_RANGE_M_S, _KM_H),
    "before_m": NumberField("Wet before the tree", "cm", (-MOST_MISS_M, MOST_MISS_M), _CM),
    "after_m": NumberField("Wet after the tree", "cm", (-MOST_MISS_M, MOST_MISS_M), _CM),
}
