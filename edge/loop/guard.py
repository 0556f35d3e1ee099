"""A second model on one camera's frames, of which only the classes to avoid count."""

import threading

from edge.arrays import Image
from edge.errors import OrchardError
from edge.evidence import Scan
from edge.outputs import Step
from edge.perception.perception import working_picture
from edge.perception.sightings import failed_scan, has_class_to_avoid, scan_of
from edge.rig.settings import Rig
from edge.vision.model import Model
from edge.vision.scaling import size_of

_LONGEST_FAILURE = 120  # characters


def check_guard_model(rig: Rig, model: Model) -> None:
    if rig.guard and not has_class_to_avoid(model):
        raise OrchardError(
            f"the guard {rig.guard.model} has no class to avoid, so it would protect nobody; "
            "use a model that finds people, or give its class that role with `orchard import --new-class NAME=avoid`"
        )


class Guard:
    """It works at its own rate: it is offered every frame, and takes the newest whenever it is free."""

    def __init__(self, rig: Rig, camera: int, model: Model) -> None:
        self._rig, self._camera = rig, rig.cameras[camera]
        self._model, self._stream = model, model.stream()
        self._offered = threading.Condition()
        self._newest: Step | None = None

    def offer(self, step: Step) -> None:
        with self._offered:
            self._newest = step
            self._offered.notify()

    def take(self, patience_s: float = 0) -> Step | None:
        with self._offered:
            self._offered.wait_for(lambda: self._newest, patience_s)
            step, self._newest = self._newest, None
        return step

    def scan(self, step: Step) -> Scan:
        try:
            result = self._stream.segment(self._picture_of(step))
            return scan_of(self._rig, step.observation, result)
        except Exception as error:  # whatever it is, the valves must shut and the operator be told
            failure = " ".join(str(error).replace(";", ",").split()) or type(error).__name__
            return failed_scan(self._rig, step.observation, failure[:_LONGEST_FAILURE])

    def _picture_of(self, step: Step) -> Image:
        """The first model's will do, unless the guard works at another size."""
        picture = step.segmentation.working_frame
        if size_of(picture) == self._model.working_size(step.observation.size):
            return picture
        return working_picture(step.frame.image, self._camera, self._model)
