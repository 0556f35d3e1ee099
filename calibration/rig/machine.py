"""What is chosen or read off a tape: the camera, its mounting, the port, the model and the mode."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from serial.tools import list_ports

from calibration.rig.saving import Finding
from edge.vision.catalog import BUNDLED

KEYS = {
    "source": "camera.source",
    "side": "camera.side",
    "rotation_deg": "camera.rotation_deg",
    "height_m": "camera.height_m",
    "port": "link.port",
    "model": "model",
    "mode": "mode",
}


def machine_finding(given: Mapping[str, Any]) -> Finding:
    return Finding("Saved.", {KEYS[name]: value for name, value in given.items() if value is not None})


def choices(rig_file: Path) -> dict[str, list[str]]:
    """What this machine has. The page may set nothing else, for a source can be a pipeline that writes files."""
    devices = Path("/dev")
    cameras = sorted(devices.glob("v4l/by-id/*-index0")) or sorted(devices.glob("video[0-9]"))
    steady_ports = [*devices.glob("orchard-controller"), *sorted(devices.glob("serial/by-path/*"))]
    own_models = sorted([*rig_file.parent.glob("[!.]*.onnx"), *rig_file.parent.glob("models/[!.]*.onnx")])
    return {
        "source": [*map(str, cameras), "picamera2", "jetson"],
        "port": [*map(str, steady_ports), *(port.device for port in list_ports.comports())],
        "model": [*BUNDLED, "sai-lda", *(str(path.relative_to(rig_file.parent)) for path in own_models)],
    }
