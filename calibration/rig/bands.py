"""The heights that each nozzle wets."""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from calibration.rig.measurement import Measurement
from calibration.rig.outputs import check_outputs_stay
from edge.arrays import Image
from edge.errors import OrchardError
from edge.rig.lens import corrected
from edge.rig.settings import Rig
from edge.rig.view import View
from edge.vision.scaling import size_of
from firmware_bridge.messages import MAX_NOZZLES

_HIGHEST_CM = 1200  # that a rig file takes
_BLACK, _AMBER = (0, 0, 0), (0, 230, 255)
_LABEL_LEFT_PX, _LABEL_DROP_PX = 10, 26


def set_bands(
    rig: Rig,
    camera: int,
    bands_m: Sequence[tuple[float, float]],
    offset_m: float | None,
    rewired: bool = False,
    flow_l_min: float | None = None,
) -> Measurement:
    """Each band is a bottom and a top, for one of this camera's nozzles. Further nozzles take the next free outputs.

    Without an offset or a flow, nozzles keep theirs, and new ones take the last one's. Without bands, they keep those.
    """
    places = rig.nozzles_of(camera)
    if not bands_m and not places:
        raise OrchardError("there is no band; give one for each nozzle")
    if offset_m is None and not places:
        raise OrchardError("the nozzles' offset is not known yet; give how far they are behind the camera")
    outputs_left = MAX_NOZZLES - (len(rig.nozzle) - len(places))
    if len(bands_m) > outputs_left:
        raise OrchardError(f"a controller drives at most {MAX_NOZZLES} nozzles; give this camera up to {outputs_left}")
    given = {"offset_m": offset_m, "flow_l_min": flow_l_min}
    for_all = {key: value for key, value in given.items() if value is not None}
    heights = [{"bottom_m": round(bottom_m, 3), "top_m": round(top_m, 3)} for bottom_m, top_m in bands_m]
    wanted = [band | for_all for band in heights] or [for_all] * len(places)

    changes: list[dict[str, Any] | None] = [{} for _ in rig.nozzle]
    for place, own in zip(places, wanted, strict=False):
        changes[place] = own
    removed = places[len(wanted) :]
    if not rewired:
        check_outputs_stay(rig, removed)
    for place in removed:
        changes[place] = None
    added = wanted[len(places) :]
    changes += [_new_nozzle(rig, camera) | own for own in added]

    outputs = [*places[: len(wanted)], *range(len(rig.nozzle), len(changes))]
    bands_m = bands_m or [(rig.nozzle[place].bottom_m, rig.nozzle[place].top_m) for place in places]
    return Measurement(_in_words(rig, bands_m, outputs), {"nozzle": changes}, camera)


def _new_nozzle(rig: Rig, camera: int) -> dict[str, Any]:
    """It is taken to be like the camera's last one."""
    places = rig.nozzles_of(camera)
    like_last = rig.nozzle[places[-1]].model_dump(exclude_none=True) if places else {}
    follows = {"camera": rig.cameras[camera].name} if len(rig.cameras) > 1 else {}
    return follows | like_last


def _in_words(rig: Rig, bands_m: Sequence[tuple[float, float]], outputs: Sequence[int]) -> str:
    lowest_m = min(bottom_m for bottom_m, _ in bands_m)
    highest_m = max(top_m for _, top_m in bands_m)
    count = "One nozzle wets" if len(bands_m) == 1 else f"{len(bands_m)} nozzles wet"
    words = f"{count} from {lowest_m:.2f} to {highest_m:.2f} m"
    if len(rig.cameras) == 1:
        return f"{words}."
    numbers = ", ".join(str(place + 1) for place in outputs)
    return f"{words}, on the controller's {'output' if len(outputs) == 1 else 'outputs'} {numbers}."


def with_bands(frame: Image, rig: Rig, camera: int) -> Image:
    """Each is numbered by its output."""
    picture = corrected(frame, rig.cameras[camera]).copy()
    view = View.of(rig, camera, size_of(picture))
    for place in rig.nozzles_of(camera):
        outline = np.rint(view.band_outline(rig.nozzle[place])).astype(np.int32)
        top_left_y = int(outline[0, 1])
        label_at = _LABEL_LEFT_PX, max(top_left_y, 0) + _LABEL_DROP_PX
        for colour, weight in ((_BLACK, 4), (_AMBER, 2)):
            cv2.polylines(picture, [outline], True, colour, weight)
            cv2.putText(picture, str(place + 1), label_at, cv2.FONT_HERSHEY_SIMPLEX, 0.8, colour, weight)
    return picture


def height_ruler(view: View) -> list[tuple[float, float, float]]:
    """For each centimetre of the row that is in sight: its height, and where it crosses the picture's two sides.

    Those are shares of the way down, left and right. With them a browser draws and drags bands, knowing no geometry.
    """
    lowest_m, highest_m = view.heights_seen_m
    lowest_cm = min(max(math.ceil(100 * lowest_m), 0), _HIGHEST_CM)
    highest_cm = min(max(math.floor(100 * highest_m), lowest_cm), _HIGHEST_CM)
    ruler = []
    for height_cm in range(lowest_cm, highest_cm + 1):
        left_y, right_y = view.line_at_height(height_cm / 100)
        ruler.append((height_cm / 100, round(left_y / view.height_px, 4), round(right_y / view.height_px, 4)))
    return ruler
