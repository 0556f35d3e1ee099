"""Finds, in a model's labels, the people, animals and whatever else has the role `avoid`."""

from dataclasses import replace

import cv2
import numpy as np

from edge.arrays import Array
from edge.evidence import Observation, Scan, Sighting
from edge.rig.settings import Rig
from edge.rig.view import View
from edge.vision.classes import Role
from edge.vision.model import Model
from edge.vision.scaling import size_of
from edge.vision.segmentation import Segmentation

_LEAST_SHARE = 0.0004  # of the picture, for a patch's box. Anything smaller is a speck: 3 cm square at 1.5 m
_CUT_WITHIN = 0.02  # of the picture's width, from its edge
_SAME_BODY_SLOPE = 0.08  # patches that lie closer together are one body with leaves in front of it
_MOST_SIGHTINGS = 8


def has_class_to_avoid(model: Model) -> bool:
    return bool(set(model.class_table.ids_with(Role.AVOID)) & set(model.classes))


def scan_of(rig: Rig, observation: Observation, result: Segmentation) -> Scan:
    """`result` may be of any size, and by another model than the observation."""
    view = _view_of(rig, observation, size_of(result.working_labels))
    return _scan(observation, view, sightings=_sightings(result, view, observation.size))


def failed_scan(rig: Rig, observation: Observation, failure: str) -> Scan:
    return _scan(observation, _view_of(rig, observation, observation.size), failure=failure)


def _view_of(rig: Rig, observation: Observation, size: tuple[int, int]) -> View:
    view = View.of(rig, observation.camera, size)
    return view.posed(observation.pose) if observation.pose else view


def _scan(
    observation: Observation, view: View, sightings: tuple[Sighting, ...] = (), failure: str | None = None
) -> Scan:
    rear_slope, front_slope = view.side_slopes
    return Scan(
        camera=observation.camera,
        frame=observation.frame,
        exposed_at_ns=observation.exposed_at_ns,
        travel=observation.travel,
        distance_m=view.distance_m,
        rear_slope=round(rear_slope, 3),
        front_slope=round(front_slope, 3),
        sightings=sightings,
        failure=failure,
    )


def _sightings(result: Segmentation, view: View, frame_size: tuple[int, int]) -> tuple[Sighting, ...]:
    labels = result.working_labels
    if not result.class_table.is_avoided[: int(labels.max()) + 1].any():  # far quicker than the look-up below
        return ()
    is_avoided = cv2.LUT(labels, result.class_table.is_avoided.view(np.uint8))
    outlines, _ = cv2.findContours(is_avoided, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    patches = []
    for outline in outlines:
        _, _, width, height = cv2.boundingRect(outline)
        if width * height >= _LEAST_SHARE * labels.size:
            x, y = outline[0, 0]
            patches.append(_sighting(result.class_table[labels[y, x]].name, outline[:, 0], view, frame_size))
    return as_bodies(patches)


def _sighting(name: str, outline_px: Array, view: View, frame_size: tuple[int, int]) -> Sighting:
    ahead_slopes, up_slopes = view.slopes(outline_px + 0.5).T
    half_pixel = 0.5 / view.focal_px
    size_px = np.array([view.width_px, view.height_px])
    near_corner, far_corner = outline_px.min(axis=0) / size_px, (outline_px.max(axis=0) + 1) / size_px
    x0, y0, x1, y1 = np.rint([*near_corner * frame_size, *far_corner * frame_size]).astype(int).tolist()
    is_cut_at_left, is_cut_at_right = bool(near_corner[0] < _CUT_WITHIN), bool(far_corner[0] > 1 - _CUT_WITHIN)
    return Sighting(
        name=name,
        box=(x0, y0, x1, y1),
        rear_slope=round(float(ahead_slopes.min()) - half_pixel, 4),
        front_slope=round(float(ahead_slopes.max()) + half_pixel, 4),
        foot_slope=round(float(up_slopes.min()), 3),
        is_cut_at_rear=is_cut_at_left if view.ahead > 0 else is_cut_at_right,
        is_cut_at_front=is_cut_at_right if view.ahead > 0 else is_cut_at_left,
    )


def as_bodies(patches: list[Sighting]) -> tuple[Sighting, ...]:
    """In a crowd, ever wider gaps are bridged until few enough are left. Nobody is dropped."""
    bodies, bridged_slope = sorted(patches, key=lambda patch: patch.rear_slope), _SAME_BODY_SLOPE
    while True:
        joined: list[Sighting] = []
        for body in bodies:
            if joined and body.rear_slope - joined[-1].front_slope < bridged_slope:
                body = _as_one(joined.pop(), body)
            joined.append(body)
        if len(joined) <= _MOST_SIGHTINGS:
            return tuple(joined)
        bodies, bridged_slope = joined, 2 * bridged_slope


def _as_one(rear: Sighting, other: Sighting) -> Sighting:
    x0, y0 = map(min, rear.box[:2], other.box[:2])
    x1, y1 = map(max, rear.box[2:], other.box[2:])
    return replace(
        rear,
        box=(x0, y0, x1, y1),
        front_slope=max(rear.front_slope, other.front_slope),
        foot_slope=min(rear.foot_slope, other.foot_slope),
        is_cut_at_rear=rear.is_cut_at_rear or other.is_cut_at_rear,
        is_cut_at_front=rear.is_cut_at_front or other.is_cut_at_front,
    )
