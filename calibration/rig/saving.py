"""Changing a rig file: only while disarmed, only into one that runs, and with its comments and last version kept."""

import stat
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import tomlkit

import edge
from calibration.rig.editing import edit
from calibration.rig.measurement import Measurement
from calibration.rig.viewfinder import Viewfinder
from edge.atomic import alone_in, write_atomically
from edge.errors import OrchardError
from edge.loop.robot import check_models
from edge.rig.file import read_document, rig_in
from edge.rig.settings import Rig
from edge.rig.view import check_bands
from edge.service.control import ARMED_REFUSAL, NotRunningError, ask

_RELOAD_PATIENCE_S = 120


def save(rig_file: Path, measurement: Measurement, viewfinder: Viewfinder | None = None) -> Measurement:
    """Returns what was saved. A running loop takes it up; if the loop refuses, the files are left as they were.

    A viewfinder that has had pictures knows their real size, against which the bands are checked.
    """
    if not measurement.changes:
        return measurement
    with alone_in(rig_file.resolve().parent, "another change to the rig is being saved; try again in a moment"):
        rig, text = _edited(rig_file, measurement)
        _check_models(rig)
        checked = _with_bands_checked(rig, measurement, viewfinder or Viewfinder(rig_file))
        if checked.changes != measurement.changes:
            rig, text = _edited(rig_file, checked)
        if tomlkit.parse(text).unwrap() != read_document(rig_file).unwrap():
            refuse_if_armed(rig_file)
            _write_and_reload(rig_file, text, rig if _sets_a_model(checked) else None)
    return checked


def _edited(rig_file: Path, measurement: Measurement) -> tuple[Rig, str]:
    document = read_document(rig_file)
    edit(document, measurement)
    text = tomlkit.dumps(document)
    return rig_in(tomlkit.parse(text), rig_file), text


def _models_of(rig: Rig) -> list[str]:
    return [rig.model_of(camera) for camera in range(len(rig.cameras))]


def _check_models(rig: Rig) -> None:
    names = _models_of(rig)
    models = {name: edge.load(name) for name in set(names)}
    check_models(rig, [models[name] for name in names], guard_models=())


def _with_bands_checked(rig: Rig, measurement: Measurement, viewfinder: Viewfinder) -> Measurement:
    """New bands must be in sight. But a camera that has moved is a fact, so then it is the spraying that gives way."""
    problems = _unseen_bands(rig, viewfinder)
    if not problems:
        return measurement
    nozzle_changes = measurement.changes.get("nozzle", ())
    sets_bands = any("top_m" in changes for changes in nozzle_changes if changes)
    if sets_bands and measurement.camera in problems:
        raise problems[measurement.camera]

    problem = next(iter(problems.values()))
    cause, _, _ = str(problem).rpartition("; ")
    cause = cause[0].upper() + cause[1:]
    if not rig.sprays:
        return replace(measurement, warning=f"{cause}. Set the bands again before you spray.")
    if "mode" in measurement.changes or measurement.camera is None or _sets_a_model(measurement):
        raise problem
    warning = f'SPRAYING IS NOW OFF. {cause}. Set the bands again, and then set the mode back to "{rig.mode}".'
    return replace(measurement, changes={**measurement.changes, "mode": "targets"}, warning=warning)


def _unseen_bands(rig: Rig, viewfinder: Viewfinder) -> dict[int, OrchardError]:
    """By camera."""
    problems = {}
    for number in range(len(rig.cameras)):
        if not rig.nozzles_of(number):
            continue
        try:
            check_bands(rig, number, viewfinder.upright_size(rig, number))
        except OrchardError as problem:
            problems[number] = problem
    return problems


def _sets_a_model(measurement: Measurement) -> bool:
    changes = measurement.changes
    in_a_block = any("model" in own for own in changes.get("camera", ()) if own)
    return in_a_block or "model" in changes or "camera.model" in changes


def refuse_if_armed(rig_file: Path) -> None:
    with suppress(NotRunningError):
        if ask(rig_file, "state")["armed"]:
            raise OrchardError(ARMED_REFUSAL)


def _write_and_reload(rig_file: Path, text: str, with_models_of: Rig | None) -> None:
    path = rig_file.resolve()
    previous = rig_file.with_suffix(".previous.toml")
    mode = stat.S_IMODE(path.stat().st_mode)  # it may hold a camera's password
    kept = {file: file.read_bytes() for file in (path, previous) if file.exists()}
    write_atomically(previous, kept[path], durable=True, mode=mode)
    write_atomically(path, text.encode(), durable=True, mode=mode)
    try:
        _reload(rig_file, with_models_of)
    except OrchardError:
        if previous not in kept:
            previous.unlink()
        for file, content in kept.items():
            write_atomically(file, content, durable=True, mode=mode)
        raise


def _reload(rig_file: Path, with_models_of: Rig | None) -> None:
    try:
        answer = ask(rig_file, "reload", _RELOAD_PATIENCE_S, may_stop_spraying=True)
    except NotRunningError:
        return
    if with_models_of is None:
        return
    in_use = [Path(model).name for model in answer["models"]]
    wanted = [Path(model).name for model in _models_of(with_models_of)]
    if in_use != wanted:
        raise OrchardError("the loop was started with --model, which overrides the rig; start it without")
