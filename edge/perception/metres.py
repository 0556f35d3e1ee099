"""From what was read off a frame to evidence in metres. A replay enters here, with what the log kept."""

import math

import numpy as np

from edge.evidence import Evidence, FruitSightings, Observation, Shift, Slide
from edge.faults import Fault, FaultKind
from edge.rig.settings import Rig
from edge.rig.view import Pose, View

_CUT_WITHIN = 0.01  # of the frame's width, from its edge


def evidence_of(rig: Rig, observation: Observation, faults: tuple[Fault, ...] = ()) -> Evidence:
    nominal = View.of(rig, observation.camera, observation.size)
    pose = observation.pose or Pose(0, 0, 0, nominal.distance_m)
    # Fruit are placed on the rig file's plane, which stays put while the measured distance changes.
    view = nominal.posed(Pose(pose.tilt_deg, pose.yaw_deg, pose.roll_deg, nominal.distance_m))
    boxes_px = np.array([fruit.box for fruit in observation.fruit], float).reshape(-1, 4)
    edge_px = _CUT_WITHIN * view.width_px
    spots = view.boxes_on_row(boxes_px) if observation.fruit else boxes_px
    is_whole, fills = np.zeros(len(boxes_px), bool), np.zeros(len(boxes_px))
    for place, one in enumerate(observation.fruit):  # for so few, quicker than NumPy
        x0, y0, x1, y1 = one.box
        if edge_px < x0 and x1 < view.width_px - edge_px:
            is_whole[place] = True
            if edge_px < y0 and y1 < view.height_px - edge_px:
                fills[place] = one.area / (math.pi / 4 * (x1 - x0) * (y1 - y0))
    class_ids = np.array([fruit.class_id for fruit in observation.fruit], np.int64)
    fruit = FruitSightings(
        view.distance_m, nominal.widest_reach_m, spots, is_whole, fills, class_ids, observation.fruit
    )

    if observation.blank:
        camera = rig.cameras[observation.camera]
        whose = f"the picture of {camera.label}" if camera.name else "the picture"
        message = f"{whose} is {observation.blank}"
        faults = (*faults, Fault(FaultKind.PICTURE, message, "check the lens and the light", observation.camera))
    return Evidence(
        observation=observation,
        fruit=fruit,
        distance_m=pose.distance_m,
        reach_m=nominal.reach_m * pose.distance_m / nominal.distance_m,
        slide=_slide_of(observation.shift, nominal) if observation.shift else None,
        faults=faults,
    )


def _slide_of(shift: Shift, view: View) -> Slide:
    ahead_m, up_m = view.shift_on_row(shift.right, shift.down)
    return Slide(ahead_m, up_m, float(-view.ahead * shift.roll_rad), float(shift.zoom))
