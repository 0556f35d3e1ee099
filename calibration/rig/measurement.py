"""What a set-up step gives, and which camera it is for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from edge.errors import OrchardError
from edge.rig.settings import Rig, Section

SPEED_RANGE_M_S = 0.1, 10


@dataclass(frozen=True)
class Measurement:
    words: str
    changes: Mapping[str, Any]
    """To the rig file, by dotted key. None removes a key.

    "nozzle" and "camera" take a list, with the changes to each block in turn. There, None removes a block, and
    entries past the last block add new ones.
    """
    camera: int | None = None
    """The place of the camera that was measured, and that keys such as "camera.height_m" belong to."""
    warning: str = ""
    """What the user must do next, because of these changes."""


def chosen_camera(rig: Rig, name: str | None, how_to_choose: str = " with --camera") -> int:
    """Its place among the cameras. The name is needed only if there are several."""
    try:
        return rig.camera_number(name)
    except ValueError as error:
        raise OrchardError(f"{error}{how_to_choose if name is None else ''}") from None


def check_speed(speed_m_s: float) -> None:
    least_m_s, most_m_s = SPEED_RANGE_M_S
    if not least_m_s <= speed_m_s <= most_m_s:
        raise OrchardError(f"a speed of {speed_m_s:g} m/s is not from {least_m_s} to {most_m_s}; divide km/h by 3.6")


def allowed_range(section: type[Section], key: str) -> tuple[float, float]:
    """The least and the most that the rig file takes."""
    schema = section.model_json_schema()["properties"][key]
    limits = schema.get("anyOf", [schema])[0]  # an optional key has its number first
    if "minimum" in limits:
        return limits["minimum"], limits["maximum"]
    return limits["exclusiveMinimum"] + 0.01, limits["maximum"]
