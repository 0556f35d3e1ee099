"""What is chosen or read off a tape: the cameras, their mounting, the port, the model and the mode."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from serial.tools import list_ports

from calibration.rig.measurement import Measurement
from calibration.rig.outputs import check_outputs_stay
from edge.cameras.capture import kind_of
from edge.errors import OrchardError
from edge.rig.settings import Rig
from edge.vision.catalog import BUNDLED
from firmware_bridge.messages import MAX_CAMERAS

CAMERA_KEYS = "name", "source", "side", "rotation_deg", "height_m", "tilt_deg", "yaw_deg", "roll_deg"
_MACHINE_KEYS = {"port": "link.port", "mode": "mode", "robot_name": "name", "row_spacing_m": "row.spacing_m"}
_RIBBON_CAMERAS = "picamera2", "picamera2:1", "jetson", "jetson:1"


def set_machine(rig: Rig, camera: int | None, given: Mapping[str, Any]) -> Measurement:
    """`given` has camera keys, for which a camera must be chosen, and "model" and the machine's own keys."""
    words = "Saved."
    changes = _machine_changes(given)
    if "model" in given:
        changes |= model_changes(rig, camera, given["model"])
    if camera is None:
        return Measurement(words, changes)

    changes |= {f"camera.{key}": given[key] for key in CAMERA_KEYS if key in given}
    if given.get("name", rig.cameras[camera].name) != rig.cameras[camera].name:
        changes |= _renaming(rig, camera, given["name"])
    holder = _camera_on(rig, given["source"]) if "source" in given else None
    if holder is not None and holder != camera:  # the two cables are the other way round
        blocks: list[dict[str, Any]] = [{} for _ in rig.cameras]
        blocks[holder] = {"source": rig.cameras[camera].source}
        changes["camera"] = blocks
        words = f"Saved. That was the source of {rig.cameras[holder].label}, so the two have swapped."
    return Measurement(words, changes, camera)


def model_changes(rig: Rig, camera: int | None, model: str) -> dict[str, Any]:
    """For one of several cameras, or else for all, which then give up their own models."""
    if camera is not None and len(rig.cameras) > 1:
        return {"camera.model": model}
    if not any(one.model for one in rig.cameras):
        return {"model": model}
    return {"model": model, "camera": [{"model": None} for _ in rig.cameras]}


def add_camera(rig: Rig, given: Mapping[str, Any]) -> Measurement:
    """An only camera without a name is named after its side, and the nozzles are told to follow it."""
    if len(rig.cameras) >= MAX_CAMERAS:
        raise OrchardError(f"a rig has at most {MAX_CAMERAS} cameras; remove one first")
    if not all(given.get(key) for key in ("name", "source", "side")):
        raise OrchardError("a new camera needs a name, a source and a side; give all three")
    name = given["name"]
    _check_name_is_free(rig, name)
    holder = _camera_on(rig, given["source"])
    if holder is not None:
        raise OrchardError(f"that source is in use by {rig.cameras[holder].label}; choose another")

    words = f'Added camera "{name}".'
    blocks: list[dict[str, Any]] = [{} for _ in rig.cameras]
    first = rig.cameras[0]
    first_name = first.name or (first.side if first.side != name else "first")
    if not first.name:
        blocks[0] = {"name": first_name}
        words += f' The earlier one is now "{first_name}".'
    new_block = {key: given[key] for key in (*CAMERA_KEYS, "model") if key in given}
    changes = _machine_changes(given) | {"camera": [*blocks, new_block]}
    if rig.nozzle:
        changes["nozzle"] = [{"camera": nozzle.camera or first_name} for nozzle in rig.nozzle]
    return Measurement(f"{words} Do the other steps for the new one.", changes)


def remove_camera(rig: Rig, camera: int, rewired: bool = False) -> Measurement:
    """Its nozzles go with it."""
    if len(rig.cameras) == 1:
        raise OrchardError("a rig needs a camera; add another before you remove this one")
    own_nozzles = rig.nozzles_of(camera)
    if rig.sprays and len(own_nozzles) == len(rig.nozzle):
        raise OrchardError("no nozzle would be left to spray with; first set another camera's bands")
    if not rewired:
        check_outputs_stay(rig, own_nozzles)

    words = f"Removed {rig.cameras[camera].label}"
    changes: dict[str, Any] = {"camera": [None if place == camera else {} for place in range(len(rig.cameras))]}
    if own_nozzles:
        changes["nozzle"] = [None if place in own_nozzles else {} for place in range(len(rig.nozzle))]
        words += " and its nozzles"
    return Measurement(f"{words}.", changes)


def _machine_changes(given: Mapping[str, Any]) -> dict[str, Any]:
    return {dotted: given[key] for key, dotted in _MACHINE_KEYS.items() if key in given}


def _renaming(rig: Rig, camera: int, name: str) -> dict[str, Any]:
    """The change that keeps its nozzles with it."""
    _check_name_is_free(rig, name)
    own_nozzles = rig.nozzles_of(camera)
    if not own_nozzles:
        return {}
    return {"nozzle": [{"camera": name or None} if place in own_nozzles else {} for place in range(len(rig.nozzle))]}


def _check_name_is_free(rig: Rig, name: str) -> None:
    if any(camera.name == name for camera in rig.cameras):
        raise OrchardError(f'there is a camera "{name}" already; choose another name')


def _camera_on(rig: Rig, source: str) -> int | None:
    """The camera that has this live source. A recording can be shared."""
    if not kind_of(source):
        return None
    in_use = [camera.source.removesuffix(":0") for camera in rig.cameras]
    wanted = source.removesuffix(":0")
    return in_use.index(wanted) if wanted in in_use else None


def choices(rig_file: Path) -> dict[str, list[str]]:
    """What this machine has. The page may set nothing else, for a source can be a pipeline that writes files."""
    devices = Path("/dev")
    webcams = sorted(devices.glob("v4l/by-id/*-index0")) or sorted(devices.glob("video[0-9]"))
    by_socket = sorted(devices.glob("v4l/by-path/*-usb-*-index0"))
    if len(by_socket) > len(webcams):  # two of one make, without serial numbers, share one name
        webcams = by_socket
    steady_ports = [*devices.glob("orchard-controller"), *sorted(devices.glob("serial/by-path/*"))]
    own_models = sorted([*rig_file.parent.glob("[!.]*.onnx"), *rig_file.parent.glob("models/[!.]*.onnx")])
    return {
        "source": [*map(str, webcams), *_RIBBON_CAMERAS],
        "port": [*map(str, steady_ports), *(port.device for port in list_ports.comports())],
        "model": [*BUNDLED, "sai-lda", *(str(path.relative_to(rig_file.parent)) for path in own_models)],
    }
