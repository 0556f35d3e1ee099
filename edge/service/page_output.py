"""What the control socket tells of the loop, for the field page and `orchard status`."""

import threading
import time
from typing import Any

import numpy as np

from edge.arrays import Image
from edge.errors import OrchardError
from edge.logs.records import image_fields
from edge.loop.robot import Robot
from edge.outputs import Output, Step
from edge.service.control import Answer
from edge.vision.segmentation import Segmentation
from firmware_bridge.messages import Shut, Status

_FRAME_PATIENCE_S, _PHOTO_PATIENCE_S = 0.2, 4.0
_NOT_ARMED = Shut.NO_LINK | Shut.HOST_DISARMED | Shut.ARM_INPUT_OFF | Shut.ARM_NOT_CYCLED


class PageOutput(Output):
    """Keeps each camera's newest step, and encodes nothing until it is asked."""

    def __init__(self) -> None:
        self._newest: dict[int, Step] = {}
        self._stepped = threading.Condition()

    def on_step(self, step: Step) -> None:
        with self._stepped:
            self._newest[step.observation.camera] = step
            self._stepped.notify_all()

    def forget(self) -> None:
        self._newest = {}

    def frame_answer(self, camera: int) -> Answer:
        step = self._next_step(camera, _FRAME_PATIENCE_S)
        return _picture_answer(step, step.segmentation.working_frame, 85) | {
            "size": step.segmentation.size,
            "mask": image_fields(step.segmentation.working_labels, "png", step.frame.number, 0)["data"],
            "classes": _classes_in(step.segmentation),
            "boxes": [fruit.box for fruit in step.observation.fruit],
        }

    def photo_answer(self, camera: int) -> Answer:
        step = self._next_step(camera, _PHOTO_PATIENCE_S)
        return _picture_answer(step, step.frame.image, 95)

    def _next_step(self, camera: int, patience_s: float) -> Step:
        """Waits for a frame to be finished, so that its pictures are encoded while the loop rests."""
        with self._stepped:
            earlier = self._newest.get(camera)
            self._stepped.wait_for(lambda: self._newest.get(camera) is not earlier, patience_s)
            step = self._newest.get(camera)
        if step is None:
            raise OrchardError("no frame has come yet; wait a moment, or check the camera")
        return step


def _classes_in(segmentation: Segmentation) -> list[Answer]:
    """Those that the mask holds."""
    pixel_counts = np.bincount(segmentation.working_labels.ravel(), minlength=len(segmentation.class_table))
    return [{"id": one.id, "name": one.name} for one in segmentation.class_table if pixel_counts[one.id]]


def _picture_answer(step: Step, picture: Image, quality: int) -> Answer:
    return {
        "frame": step.frame.number,
        "age_s": round((time.monotonic_ns() - step.frame.exposed_at_ns) / 1e9, 3),
        "picture": image_fields(picture, "jpeg", step.frame.number, 0, quality)["data"],
    }


def is_armed(status: Status | None) -> bool:
    """Valves may open as soon as the vehicle moves."""
    return status is not None and not status.shut & _NOT_ARMED.value


def state_answer(robot: Robot, status: Status | None, *, dry_run: bool, lent: bool) -> Answer:
    rig, faults = robot.rig, [] if lent else robot.faults.standing
    spraying = status.spraying if status else 0
    totals: dict[str, Any] = robot.totals().fields()
    for number, camera in enumerate(totals["cameras"]):
        camera["side"] = rig.cameras[number].side
        camera["model"] = rig.model_of(number)
        camera["nozzles"] = [nozzle + 1 for nozzle in rig.nozzles_of(number)]
        camera["faults"] = [fault.line for fault in faults if fault.camera == number]
    return {
        "name": rig.robot_name,
        "mode": rig.mode,
        "model": rig.model,
        "armed": is_armed(status),
        "dry_run": dry_run,
        "lent": lent,
        "speed_m_s": status.speed_mm_s / 1000 if status else None,
        "spraying": [bool(spraying >> nozzle & 1) for nozzle in range(len(rig.nozzle))],
        "odometer_m": status.odometer_mm / 1000 if status else None,
        **totals,
        "faults": [fault.line for fault in faults],
        "fault_kinds": [fault.kind.value for fault in faults],
    }
