"""Which set-up steps have a tick: those that were saved, and whose figures the rig file still holds."""

from pathlib import Path

from calibration.rig.step_record import StepRecord
from edge.errors import OrchardError
from edge.rig.file import read_rig
from edge.rig.settings import Rig
from edge.rig.view import View, check_bands

_FOR_ALL_CAMERAS = "encoder", "mode"


def _figures_by_step(rig: Rig, camera: int) -> dict[str, object]:
    settings = rig.cameras[camera]
    nozzles = [rig.nozzle[place] for place in rig.nozzles_of(camera)]
    return {
        "machine": (settings.rotation_deg, settings.height_m),
        "focus": settings.longest_exposure_s,
        "grey-card": (settings.colour_gains, settings.white_balance_k),
        "lens": (settings.field_of_view_deg, settings.distortion),
        "scale": (rig.distance_m(camera), settings.tilt_deg),
        "bands": [(nozzle.bottom_m, nozzle.top_m) for nozzle in nozzles],
        "encoder": (rig.speed.source, rig.speed.ticks_per_m),
        "mode": rig.mode,
        "timing": [(nozzle.offset_m, nozzle.open_lag_s, nozzle.close_lag_s) for nozzle in nozzles],
    }


def _subject(step: str, rig: Rig, camera: int) -> object:
    """A camera keeps its ticks under a new name, and loses them if another device takes its place."""
    if step in _FOR_ALL_CAMERAS:
        return step
    return step, rig.cameras[camera].source, rig.cameras[camera].side


class DoneSteps:
    def __init__(self, rig_file: Path) -> None:
        self._rig_file = rig_file

    def note(self, step: str, camera: int | None) -> None:
        """It has just been saved for that camera, or for all."""
        rig = read_rig(self._rig_file)
        cameras = range(len(rig.cameras)) if camera is None else [camera]
        figures = {_subject(step, rig, one): _figures_by_step(rig, one)[step] for one in cameras}
        StepRecord(self._rig_file).note(figures)

    def of(self, rig: Rig, camera: int, view: View) -> list[str]:
        record = StepRecord(self._rig_file)
        figures_by_step = _figures_by_step(rig, camera)
        if not rig.nozzles_of(camera):
            del figures_by_step["timing"]
        try:
            check_bands(rig, camera, (view.width_px, view.height_px))
        except OrchardError:
            del figures_by_step["bands"]
        return [step for step, figures in figures_by_step.items() if record.holds(_subject(step, rig, camera), figures)]
