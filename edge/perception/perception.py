"""One camera's part of the loop: everything that needs a frame's pixels."""

from dataclasses import replace

import cv2
import numpy as np

from edge.arrays import Array, Image
from edge.cameras.frame import Frame
from edge.errors import OrchardError
from edge.evidence import Evidence, Observation
from edge.faults import Fault, FaultKind
from edge.perception.canopy import CanopyScanner
from edge.perception.features import small_grey
from edge.perception.metres import evidence_of
from edge.perception.pose import PoseEstimator
from edge.perception.shift import ImageShift
from edge.perception.sightings import has_class_to_avoid, scan_of
from edge.reports import Mounting
from edge.rig.lens import corrected, upright_size
from edge.rig.settings import Camera, Rig
from edge.rig.view import Pose, View
from edge.vision.classes import Role
from edge.vision.exposure import exposure_fault
from edge.vision.model import Model
from edge.vision.scaling import resize_frame, size_of
from edge.vision.segmentation import Segmentation
from firmware_bridge.travel import Travel

WARM_UP_SIZE = (400, 300)
_NEEDED_ROLE = {"canopy": (Role.CANOPY, "foliage"), "fruit": (Role.FRUIT, "fruit")}
_MOST_FRUIT = 500
_LEAST_PLANT_SHARE = 0.005
_PLAUSIBLE_DISTANCE = 1.6  # as a factor on the rig file's, each way


def check_model(rig: Rig, camera: int, model: Model) -> None:
    """Refuses a model that cannot find what this camera's nozzles are to spray."""
    if rig.mode not in _NEEDED_ROLE or not rig.nozzles_of(camera):
        return
    role, what = _NEEDED_ROLE[rig.mode]
    if not set(model.class_table.ids_with(role)) & set(model.classes):
        raise OrchardError(
            f'mode = "{rig.mode}" needs a model that finds {what}, and {rig.model_of(camera)} does not; '
            "use orchard, or make one with `orchard calibrate fit`"
        )


def working_picture(image: Image, camera: Camera, model: Model) -> Image:
    """Upright, straightened and at the model's size. It is scaled first, which makes the rest cheap."""
    working_size = model.working_size(upright_size(size_of(image), camera.rotation_deg))
    return corrected(resize_frame(image, upright_size(working_size, camera.rotation_deg)), camera)


class Perception:
    def __init__(self, rig: Rig, camera: int, model: Model) -> None:
        self._rig, self._number, self._camera = rig, camera, rig.cameras[camera]
        self._model = model
        self._plant_ids = model.class_table.ids_with(Role.CANOPY, Role.FRUIT)
        self._finds_people = has_class_to_avoid(model)
        self._stream = model.stream()
        self.image_shift: ImageShift | None = None
        """While there is no odometer."""
        self._estimator: PoseEstimator | None = None
        self._scanner = CanopyScanner(rig, camera) if rig.mode == "canopy" and rig.nozzles_of(camera) else None
        self.mounting: Mounting | None = None

    def look(
        self, frame: Frame, travel: Travel | None, logged_size: tuple[int, int] | None = None
    ) -> tuple[Evidence, Segmentation]:
        """A frame from a log is already corrected, and stands for one of `logged_size`."""
        size = logged_size or upright_size(frame.full_size or size_of(frame.image), self._camera.rotation_deg)
        if logged_size:
            working = self._model.to_working_size(frame.image)
        else:
            working = working_picture(frame.image, self._camera, self._model)
        result = replace(self._stream.segment(working), size=size)
        travel = travel and Travel(travel.stretch, round(travel.odometer_m, 4), travel.speed_m_s)
        observation = Observation(
            camera=self._number,
            frame=frame.number,
            exposed_at_ns=round(frame.exposed_at_ns, -4),
            size=size,
            travel=travel,
            coverage=tuple(round(share, 3) for share in result.coverage),
            blank=exposure_fault(working) or ("frozen" if frame.frozen else None),
        )
        if not observation.blank:
            grey = small_grey(working)
            if travel:
                observation = self._with_odometer(observation, result, grey, travel)
            else:
                observation = self._without_odometer(observation, result, grey, frame.own_time_ns)
            if self._finds_people:
                observation = replace(observation, scan=scan_of(self._rig, observation, result))
        return evidence_of(self._rig, observation, self._faults()), result

    def _without_odometer(
        self, observation: Observation, result: Segmentation, grey: Array, time_ns: int
    ) -> Observation:
        fruit = result.fruit[:_MOST_FRUIT]
        shift = self.image_shift
        if shift is None or (shift.view.width_px, shift.view.height_px) != size_of(grey):
            shift = self.image_shift = ImageShift(View.of(self._rig, self._number, size_of(grey)))
        anchors = np.reshape([one.centre for one in fruit], (-1, 2)) / observation.size
        step = shift.step(grey, anchors, time_ns)
        if step is None:
            return replace(observation, fruit=fruit)
        pose = Pose(0, 0, 0, step.distance_m)
        return replace(observation, fruit=fruit, shift=step.shift, seen_step_m=step.step_m, pose=pose)

    def _with_odometer(
        self, observation: Observation, result: Segmentation, grey: Array, travel: Travel
    ) -> Observation:
        self.image_shift = None
        estimator = self._estimator_for(size_of(result.working_labels))
        plant_share = sum(observation.coverage[class_id] for class_id in self._plant_ids)
        expects_motion = self._rig.mode == "all" or plant_share > _LEAST_PLANT_SHARE
        bearing = estimator.step(grey, travel, observation.exposed_at_ns, expects_motion)
        self.mounting = estimator.mounting
        strip = None
        if self._scanner:
            strip = self._scanner.step(result, estimator.view, bearing, travel)
        seen_step_m = None if bearing.seen_step_m is None else round(bearing.seen_step_m, 3) + 0.0
        fruit = result.fruit[:_MOST_FRUIT]
        return replace(observation, fruit=fruit, pose=bearing.pose, seen_step_m=seen_step_m, strip=strip)

    def _estimator_for(self, working_size: tuple[int, int]) -> PoseEstimator:
        """A folder of photos may change its size at any frame."""
        estimator = self._estimator
        if estimator is None or (estimator.view.width_px, estimator.view.height_px) != working_size:
            view = View.of(self._rig, self._number, working_size)
            estimator = self._estimator = PoseEstimator(view, self._rig.row.depth_m)
        return estimator

    def _faults(self) -> tuple[Fault, ...]:
        label, faults = self._camera.label, []
        if self._estimator and self._estimator.mount.knocked_deg:
            message = f"{label} has been knocked out of place, by about {self._estimator.mount.knocked_deg:.0f}°"
            faults.append(Fault(FaultKind.KNOCKED, message, "check its mounting, then reload the rig", self._number))
        stated_m = self._rig.distance_m(self._number)
        if self.mounting and not 1 / _PLAUSIBLE_DISTANCE < self.mounting.distance_m / stated_m < _PLAUSIBLE_DISTANCE:
            message = f"{label} measures the row at {self.mounting.distance_m:.1f} m, not the rig's {stated_m:.1f} m"
            faults.append(Fault(FaultKind.DISTANCE, message, "check that distance and the speed source", self._number))
        if self._scanner and self._scanner.frames_are_too_far_apart:
            message = f"the frames of {label} are too far apart to tell this row from the next"
            faults.append(Fault(FaultKind.NEXT_ROW, message, "slow down, or use a faster model", self._number))
        return tuple(faults)


def warm_up_frames(ahead: int) -> list[Frame]:
    """A close shot, a distant one, and the latter sliding by: together they take every path of `look`."""
    noise = np.random.default_rng(0).integers(0, 256, (100, 134, 3), np.uint8)
    picture = cv2.resize(noise, WARM_UP_SIZE)
    cv2.circle(picture, (300, 150), 90, (40, 40, 200), -1)
    distant = picture[:, :200].repeat(2, axis=1)
    images = [picture, *(np.roll(distant, -14 * ahead * step, axis=1) for step in range(4))]
    return [Frame(number, image, number * 33_000_000) for number, image in enumerate(images)]
