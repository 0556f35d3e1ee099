"""The camera settings that travel with a calibrated model."""

from typing import Any

from edge.rig.settings import Camera
from edge.vision.model import Model

_MODE = ("width_px", "height_px", "sensor_px")
_COLOUR = ("colour_gains", "white_balance_k")


def settings_for_model(camera: Camera) -> dict[str, Any]:
    return camera.model_dump(include={*_MODE, *_COLOUR})


def match_model(camera: Camera, model: Model) -> tuple[Camera, str | None]:
    """The camera with the model's colour wherever the rig sets none, and what still differs."""
    calibrated, own = model.provenance.get("camera"), settings_for_model(camera)
    if not isinstance(calibrated, dict):
        return camera, None
    inherited = {key: calibrated.get(key) for key in _COLOUR if own[key] is None}
    differences = [
        f"{key} = {calibrated.get(key)}, not {value}"
        for key, value in (own | inherited).items()
        if calibrated.get(key) != value
    ]
    mismatch = (
        f"the model was calibrated with camera.{', and '.join(differences)}; set the rig to match, or calibrate again"
    )
    return camera.model_copy(update=inherited), mismatch if differences else None
