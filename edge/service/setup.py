"""Everything that a run can be refused for is refused here, before anything in use is given up."""

from collections.abc import Callable
from dataclasses import dataclass

import edge
from edge.cameras.frame import Source
from edge.cameras.settings import match_model
from edge.errors import OrchardError
from edge.faults import Fault, FaultKind
from edge.loop.robot import check_models, warm_up
from edge.rig.settings import Rig
from edge.rig.view import check_bands
from edge.service.parts import check_plugged_in, open_source
from edge.vision.model import Model


@dataclass(frozen=True)
class Setup:
    rig: Rig
    models: list[Model]
    guard_models: list[Model]
    """Empty without a guard."""
    sources: list[Source]
    """Like the models, one for each camera. None is open yet."""
    faults: list[Fault]
    """Those that hold for as long as this set-up does."""


def prepare(rig: Rig, armed: bool, on_problem: Callable[[OrchardError], None]) -> Setup:
    check_plugged_in(rig.cameras)
    paced = rig.speed.source != "none"
    sources = [open_source(camera, on_problem, paced) for camera in rig.cameras]
    if armed:
        _check_arming(rig, sources)

    # Each camera has its own, since a model keeps its own buffers.
    models = [edge.load(rig.model_of(number), rig.threads) for number in range(len(rig.cameras))]
    guard_models = [edge.load(rig.guard.model, rig.threads) for _ in rig.cameras] if rig.guard else []
    check_models(rig, models, guard_models)

    faults = []
    for number, (camera, model) in enumerate(zip(rig.cameras, models, strict=True)):
        if not sources[number].live:
            if any(one.decoded_pixels is None for one in (model, *guard_models)):
                sources[number] = open_source(camera, on_problem, paced, least_pixels=None)
            continue
        if rig.sprays:
            check_bands(rig, number)
        camera, mismatch = match_model(camera, model)
        rig = rig.with_camera(number, camera)
        sources[number] = open_source(camera, on_problem)
        if mismatch:
            mismatch = f"for {camera.label}, {mismatch}" if camera.name else mismatch
            if armed:
                raise OrchardError(mismatch)
            faults.append(Fault.from_line(FaultKind.CALIBRATION, mismatch, number))
    warm_up(rig, models, guard_models)
    return Setup(rig, models, guard_models, sources, faults)


def _check_arming(rig: Rig, sources: list[Source]) -> None:
    if not rig.sprays:
        raise OrchardError('mode = "targets" drives no valve; choose a spray mode in the rig file, or leave out --arm')
    if not all(source.live for source in sources) and rig.speed.source != "fixed":
        raise OrchardError(
            'a recording is not the row ahead; arm on one only on the bench, with speed.source = "fixed"'
        )
