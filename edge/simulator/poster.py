"""The demo's picture: frames as the model saw them, over the row with the sprayed stretches on it."""

import cv2
import numpy as np

from edge.arrays import Image
from edge.loop.robot import Step
from edge.rig.lens import upright
from edge.rig.settings import Rig
from edge.simulator.machine import Machine
from edge.simulator.scene import LEAD_IN_M, Scene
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


class Poster:
    """Watches a run, and keeps the frame with most fruit from each third of the row."""

    def __init__(self, rig: Rig, scene: Scene) -> None:
        self._rig, self._scene = rig, scene
        self._shots: dict[int, Step] = {}

    def watch(self, step: Step) -> None:
        if travel := step.sighting.travel:
            part = min(int(_SHOTS * travel.odometer_m / self._scene.length_m), _SHOTS - 1)
            if part not in self._shots or len(step.sighting.fruit) >= len(self._shots[part].sighting.fruit):
                self._shots[part] = step

    def draw(self, machine: Machine, title: str, verdict: str) -> Image:
        shots = [cv2.resize(self._annotated(step), (400, 300)) for step in self._shots.values()]
        top = np.hstack([*shots, np.zeros((300, _WIDTH_PX - 400 * len(shots), 3), np.uint8)])
        return np.vstack([_caption(title), top, _caption(verdict), *self._row_lines(machine)])

    def _annotated(self, step: Step) -> Image:
        picture = overlay(upright(step.frame.image, self._rig.camera.rotation_deg), step.segmentation)
        for target in step.decision.result.targets:
            _write(picture, str(target.id), (target.box[0], target.box[1] - 3), 0.4, (255, 255, 255))
        return picture

    def _row_lines(self, machine: Machine) -> list[Image]:
        pixel_m = _METRES_A_LINE / _WIDTH_PX
        row = self._scene.elevation(2.1, pixel_m)[0]
        wet = row.copy()
        for number, nozzle in enumerate(self._rig.nozzle):
            top, bottom = (len(row) - round(height_m / pixel_m) for height_m in (nozzle.top_m, nozzle.bottom_m))
            for start_m, end_m in machine.sprayed(number):
                corners = (round(start_m / pixel_m), top + 1), (round(end_m / pixel_m), bottom - 1)
                cv2.rectangle(wet, *corners, _SPRAY, -1)
                cv2.rectangle(row, *corners, _SPRAY, 1)
        row = cv2.addWeighted(row, 0.7, wet, 0.3, 0)[:, round((LEAD_IN_M - 0.2) / pixel_m) :]
        lines = min(_MOST_LINES, max(1, round(row.shape[1] / _WIDTH_PX + 0.4)))
        row = cv2.copyMakeBorder(row, 0, 4, 0, _WIDTH_PX, cv2.BORDER_CONSTANT, value=(32, 32, 32))
        return [row[:, line * _WIDTH_PX :][:, :_WIDTH_PX] for line in range(lines)]
