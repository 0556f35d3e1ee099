"""The checks of one camera and its model."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing

import numpy as np

import edge
from edge.arrays import Image
from edge.cameras.frame import Frame
from edge.cameras.live import STARTING
from edge.cameras.settings import match_model
from edge.diagnosis.check import Check
from edge.errors import OrchardError
from edge.loop.guard import check_guard_model
from edge.perception.perception import Perception, check_model
from edge.perception.sightings import has_class_to_avoid
from edge.rig.settings import Rig
from edge.rig.view import View, check_bands
from edge.service.parts import check_plugged_in, open_source
from edge.spray.clearance.limits import check_room, top_watching_speed_m_s
from edge.spray.limits import top_speed_m_s
from edge.vision.exposure import exposure_fault
from edge.vision.model import Model

_PATIENCE_S, _FRAMES = 10, 30
_USEFUL_SPEED_M_S = 1.0
_LONGEST_PERIOD_S = 0.2
_GUARD_FRAMES = 5
_TOO_SLOW_REMEDY = "use a faster model, or move the camera further ahead of the nozzles"


def _raise(problem: OrchardError) -> None:
    raise problem


class CameraChecks:
    """Run them in the order in which they stand."""

    def __init__(self, rig: Rig, number: int) -> None:
        self._rig, self._number, self._camera = rig, number, rig.cameras[number]
        self._model: Model | None = None
        self._frames: list[Frame] = []
        self._period_s = 1 / self._camera.fps

    def model(self) -> Iterator[Check]:
        name = self._rig.model_of(self._number)
        model = edge.load(name, self._rig.threads)
        check_model(self._rig, self._number, model)
        if self._rig.sprays:
            check_bands(self._rig, self._number)
        _, mismatch = match_model(self._camera, model)
        self._model = model
        yield Check("model", not mismatch, mismatch or f"{name} passes its self-check on {model.provider}")

    def camera(self) -> Iterator[Check]:
        self._take_frames()
        last = self._frames[-1]
        problem = "frozen" if last.frozen else exposure_fault(last.image)
        if problem:
            remedy = "check the lens, the light and camera.longest_exposure_s"
            yield Check("camera", False, f"the picture is {problem}; {remedy}")
        else:
            height, width, _ = last.image.shape
            yield Check("camera", True, f"{width}×{height} at {1 / self._period_s:.0f} frames a second")
        yield _colour_order(last.image)

    def frame_rate(self) -> Iterator[Check]:
        if not (self._model and self._frames):
            yield Check("frame rate", None, "it needs the model and the camera")
            return
        perception = Perception(self._rig, self._number, self._model)
        evidence, _ = perception.look(self._frames[0], None)  # loads the kernels
        work_s = _median_s(lambda frame: perception.look(frame, None), self._frames)
        period_s = max(work_s, self._period_s)
        detail = f"{1000 * work_s:.1f} ms a frame, so {1 / period_s:.0f} frames a second"
        if not (self._rig.sprays and self._rig.nozzles_of(self._number)):
            yield Check("frame rate", True, detail)
            return
        age_s = self._camera.delay_s + period_s + work_s
        top_m_s = top_speed_m_s(self._rig, self._number, evidence.reach_m, age_s, period_s)
        passed = top_m_s >= _USEFUL_SPEED_M_S and period_s < _LONGEST_PERIOD_S
        remedy = "" if passed else f"; {_TOO_SLOW_REMEDY}"
        yield Check("frame rate", passed, f"{detail} and a top speed of {top_m_s:.1f} m/s{remedy}")

    def keeping_clear(self) -> Iterator[Check]:
        """Nothing, unless some model of this camera looks for people."""
        rig = self._rig
        watcher = edge.load(rig.guard.model, rig.threads) if rig.guard else self._model
        if watcher:
            check_guard_model(rig, watcher)
        nozzles = [rig.nozzle[number] for number in rig.nozzles_on(self._camera.side)]
        if not (watcher and has_class_to_avoid(watcher) and rig.sprays and nozzles and self._frames):
            return
        check_room(rig, self._number)
        work_s = _median_s(lambda frame: watcher.segment(frame.image), self._frames[:_GUARD_FRAMES])
        period_s = max(work_s, self._period_s)
        age_s = self._camera.delay_s + self._period_s + work_s
        _, front_slope = View.of(rig, self._number).side_slopes
        at_row_m_s, near_m_s = (
            min(top_watching_speed_m_s(rig, nozzle, front_slope * range_m, age_s, period_s) for nozzle in nozzles)
            for range_m in (rig.distance_m(self._number), rig.distance_m(self._number) / 2)
        )
        detail = (
            f"{1000 * work_s:.0f} ms a frame, so the top speed is {at_row_m_s:.1f} m/s for a walker at the row, "
            f"and {near_m_s:.1f} m/s for one halfway to it"
        )
        passed = near_m_s >= _USEFUL_SPEED_M_S
        yield Check("keeping clear", passed, detail + ("" if passed else f"; {_TOO_SLOW_REMEDY}"))

    def _take_frames(self) -> None:
        check_plugged_in([self._camera])
        source = open_source(self._camera, _raise)
        deadline, fault = time.monotonic() + _PATIENCE_S, "it gave no frame"
        with closing(source.frames()) as frames:
            for frame in frames:
                if isinstance(frame, Frame):
                    self._frames.append(frame)
                elif frame == STARTING:
                    deadline = time.monotonic() + _PATIENCE_S
                else:
                    fault = frame.message
                if len(self._frames) >= _FRAMES or time.monotonic() > deadline:
                    break
        if not self._frames:
            raise OrchardError(fault)
        first, last = self._frames[0], self._frames[-1]
        if source.live and last is not first:
            self._period_s = (last.exposed_at_ns - first.exposed_at_ns) / 1e9 / (last.number - first.number)


def _median_s(work: Callable[[Frame], object], frames: Sequence[Frame]) -> float:
    times_s = []
    for frame in frames:
        start = time.perf_counter()
        work(frame)
        times_s.append(time.perf_counter() - start)
    return float(np.median(times_s))


def _colour_order(image: Image) -> Check:
    blue, green, red = image[::4, ::4].reshape(-1, 3).T.astype(float)
    is_leaf = green > 1.1 * np.maximum(blue, red)
    if is_leaf.mean() < 0.05:
        return Check("colour order", None, "point the camera at leaves to check it")
    if red[is_leaf].mean() < 0.9 * blue[is_leaf].mean():  # leaves reflect more red than blue
        return Check("colour order", False, "leaves look blue; check the white balance, and for swapped red and blue")
    return Check("colour order", True, "leaves look right")
