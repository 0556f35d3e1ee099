"""What the control socket tells of the loop."""

import time

from edge.arrays import Image
from edge.logs.records import image_fields
from edge.loop.control import Answer
from edge.loop.robot import Robot, Step


def state_answer(robot: Robot, *, dry_run: bool, lent: bool) -> Answer:
    status = robot.status
    return {
        "mode": robot.rig.mode,
        "model": robot.rig.model,
        "armed": robot.is_armed,
        "dry_run": dry_run,
        "lent": lent,
        "speed_m_s": status.speed_mm_s / 1000 if status else None,
        "spraying": [bool(status and status.spraying >> nozzle & 1) for nozzle in range(len(robot.rig.nozzle))],
        "odometer_m": status.odometer_mm / 1000 if status else None,
        **robot.totals(),
        "faults": [] if lent else list(robot.faults.values()),
    }


def frame_answer(step: Step) -> Answer:
    return _pictured(step, step.segmentation.working_frame, 85) | {
        "size": step.segmentation.size,
        "mask": image_fields(step.segmentation.working_labels, "png", step.frame.number, 0)["data"],
        "boxes": [target.box for target in step.decision.result.targets],
    }


def photo_answer(step: Step) -> Answer:
    return _pictured(step, step.frame.image, 95)


def _pictured(step: Step, picture: Image, quality: int) -> Answer:
    return {
        "frame": step.frame.number,
        "age_s": round((time.monotonic_ns() - step.frame.exposed_at_ns) / 1e9, 3),
        "picture": image_fields(picture, "jpeg", step.frame.number, 0, quality)["data"],
    }
