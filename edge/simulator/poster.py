"""The demo's picture: frames as the model saw them, over the row with the sprayed stretches on it."""

from dataclasses import replace

import cv2
import numpy as np

from edge.arrays import Image
from edge.outputs import Output, Step
from edge.rig.lens import upright
from edge.rig.settings import Rig
from edge.simulator.drive import Drive
from edge.simulator.painting import Layer
from edge.simulator.people import Person
from edge.simulator.scene import LEAD_IN_M
from edge.vision.overlay import overlay

_WIDTH_PX = 1200
_METRES_A_LINE = 9.0
_MOST_LINES = 6
_SHOTS = 3
_SPRAY = (255, 120, 0)


def _write(picture: Image, text: str, at: tuple[int, int], scale: float, colour: tuple[int, int, int]) -> None:
    cv2.putText(picture, text, at, cv2.FONT_HERSHEY_SIMPLEX, scale, colour, 1, cv2.LINE_AA)


def _caption(text: str) -> Image:
    bar = np.full((30, _WIDTH_PX, 3), 32, np.uint8)
    _write(bar, text, (10, 21), 0.55, (255, 255, 255))
    return bar


class Poster(Output):
    """Watches a run, and keeps the frame with most fruit from each third of the row. The cameras take turns."""

    def __init__(self, rig: Rig, length_m: float) -> None:
        self._rig, self._length_m = rig, length_m
        self._shots: dict[int, Step] = {}

    def on_step(self, step: Step) -> None:
        observation = step.observation
        if not observation.travel or observation.travel.odometer_m > self._length_m - 1:
            return
        part = max(int(_SHOTS * observation.travel.odometer_m / self._length_m), 0)
        is_its_turn = observation.camera == part % len(self._rig.cameras)
        kept = self._shots.get(part)
        if is_its_turn and (kept is None or len(observation.fruit) >= len(kept.observation.fruit)):
            self._shots[part] = step

    def draw(self, drive: Drive, title: str, verdict: str) -> Image:
        shots = [cv2.resize(self._annotated(step), (400, 300)) for _, step in sorted(self._shots.items())]
        top = np.hstack([*shots, np.zeros((300, _WIDTH_PX - 400 * len(shots), 3), np.uint8)])
        parts = [_caption(title), top, _caption(verdict)]
        for side in drive.scenes:
            if len(drive.scenes) > 1:
                parts.append(_caption(f"The row on the {side}"))
            parts += self._row_lines(drive, side)
        return np.vstack(parts)

    def _annotated(self, step: Step) -> Image:
        camera = self._rig.cameras[step.observation.camera]
        picture = overlay(upright(step.frame.image, camera.rotation_deg), step.segmentation)
        for target in step.decision.result.targets if step.decision.result else ():
            _write(picture, str(target.id), (target.box[0], target.box[1] - 3), 0.4, (255, 255, 255))
        _write(picture, camera.name, (8, 20), 0.6, (0, 0, 0))
        return picture

    def _as_passed(self, drive: Drive, person: Person) -> Layer:
        """Where they were when the first nozzle came nearest."""
        nozzle_m = np.array(drive.machine.positions_m) - self._rig.nozzle[0].offset_m
        times_s = np.arange(len(nozzle_m)) / 1000
        return person.layer(times_s[np.abs(person.along_m(times_s) - nozzle_m).argmin()])

    def _row_lines(self, drive: Drive, side: str) -> list[Image]:
        pixel_m = _METRES_A_LINE / _WIDTH_PX
        scene = drive.scenes[side]
        passed = [self._as_passed(drive, person) for person in scene.people]
        row = replace(scene, row=[*scene.row, *passed]).elevation(2.1, pixel_m)[0]
        wet = row.copy()
        for number in self._rig.nozzles_on(side):
            nozzle = self._rig.nozzle[number]
            top, bottom = (len(row) - round(height_m / pixel_m) for height_m in (nozzle.top_m, nozzle.bottom_m))
            for start_m, end_m in drive.machine.sprayed(number):
                corners = (round(start_m / pixel_m), top + 1), (round(end_m / pixel_m), bottom - 1)
                cv2.rectangle(wet, *corners, _SPRAY, -1)
                cv2.rectangle(row, *corners, _SPRAY, 1)
        row = cv2.addWeighted(row, 0.7, wet, 0.3, 0)[:, round((LEAD_IN_M - 0.2) / pixel_m) :]
        lines = min(_MOST_LINES, max(1, round(row.shape[1] / _WIDTH_PX + 0.4)))
        row = cv2.copyMakeBorder(row, 0, 4, 0, _WIDTH_PX, cv2.BORDER_CONSTANT, value=(32, 32, 32))
        return [row[:, line * _WIDTH_PX :][:, :_WIDTH_PX] for line in range(lines)]
