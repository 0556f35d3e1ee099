"""The first half of a frame's way: everything that needs its pixels. Free of I/O."""

from dataclasses import dataclass, replace

import cv2

from edge.arrays import Image
from edge.cameras.frame import Frame
from edge.errors import OrchardError
from edge.rig.settings import Rig
from edge.spray.canopy import CanopyScanner, Strip
from edge.tracking.motion import ImageMotion
from edge.vision.classes import CLASS_NAMES, FOLIAGE, FRUIT
from edge.vision.exposure import exposure_fault
from edge.vision.model import Model
from edge.vision.scaling import size_of, to_working_size
from edge.vision.segmentation import Fruit, Segmentation
from firmware_bridge.travel import Travel

_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}
_NEEDED_CLASS = {"canopy": FOLIAGE, "fruit": FRUIT}
_MOST_FRUIT = 500


@dataclass(frozen=True)
class Sighting:
    """All that the tracker and the planner learn from one frame."""

    frame: int
    exposed_at_ns: int
    size: tuple[int, int]
    travel: Travel | None
    coverage: tuple[float, ...]
    fault: str | None = None
    """Why the picture shows nothing."""
    fruit: tuple[Fruit, ...] = ()
    shift: tuple[float, float] | None = None
    strip: Strip | None = None


def upright(image: Image, rotation_deg: int) -> Image:
    return cv2.rotate(image, _TURNS[rotation_deg]) if rotation_deg else image


def upright_size(size: tuple[int, int], rotation_deg: int) -> tuple[int, int]:
    return (size[1], size[0]) if rotation_deg in (90, 270) else size


class Perception:
    def __init__(self, rig: Rig, model: Model) -> None:
        needed = _NEEDED_CLASS.get(rig.mode)
        if needed and needed not in model.classes:
            raise OrchardError(
                f'mode = "{rig.mode}" needs a model that finds {CLASS_NAMES[needed]}, and {rig.model} does not; '
                "make one with `orchard calibrate fit`"
            )
        self._rig, self._working_pixels = rig, model.working_pixels
        self._stream = model.stream()
        self._motion = ImageMotion()
        self._scanner = CanopyScanner(rig) if rig.mode == "canopy" else None

    def look(self, frame: Frame, travel: Travel | None) -> tuple[Sighting, Segmentation]:
        rotation_deg = self._rig.camera.rotation_deg
        width, height = size = upright_size(size_of(frame.image), rotation_deg)
        working = upright(to_working_size(frame.image, self._working_pixels), rotation_deg)
        result = replace(self._stream.segment(working), size=size)
        sighting = Sighting(frame.number, frame.exposed_at_ns, size, travel, result.coverage)
        if fault := exposure_fault(working):
            return replace(sighting, fault=fault), result
        fruit = result.fruit[:_MOST_FRUIT]
        anchors = [(one.centre[0] / width, one.centre[1] / height) for one in fruit]
        shift = self._motion.step(cv2.cvtColor(working, cv2.COLOR_BGR2GRAY), anchors)
        strip = self._scanner.step(result, shift, travel) if self._scanner and travel else None
        return replace(sighting, fruit=fruit, shift=shift, strip=strip), result
