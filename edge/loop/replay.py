"""Feeds a logged run through the production odometry, tracker and planner. It opens no port."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from edge.cameras.frame import Frame
from edge.errors import OrchardError
from edge.evidence import Evidence
from edge.logs import records
from edge.logs.frames import observation_from, plan_rows, progress_from, scan_from
from edge.logs.reading import Picture, Record, Run
from edge.loop.decisions import Decider
from edge.outputs import Decision
from edge.perception.metres import evidence_of
from edge.perception.perception import Perception
from edge.rig.settings import Rig
from edge.rig.view import View
from edge.vision.model import Model
from firmware_bridge.flow import FlowMeter

_COMPARED_TOTALS = ("travelled_m", "planned_m", "missed_m", "doubtful_m", "kept_clear_m", "share_saved")
_PICTURE_KEYS = (
    *("width_px", "height_px", "fps", "delay_s", "rotation_deg", "distortion", "sensor_px"),
    *("longest_exposure_s", "lock_colour", "colour_gains", "white_balance_k"),
)


@dataclass
class ReplayReport:
    run: str
    robot: str | None
    identical: bool | None = None
    """None if no difference was found, but something was not compared."""
    not_compared: list[str] = field(default_factory=list)
    frames: int = 0
    gaps: int = 0
    frames_with_other_commands: int = 0
    frames_with_other_ids: int = 0
    first_other_command: int | None = None
    logged: dict[str, float | None] = field(default_factory=dict)
    replayed: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class SampleReport:
    """Another model's masks against the logged ones."""

    run: str
    robot: str | None
    pictures: int
    pixels_alike: float
    fruit_found: int
    logged_coverage: list[float]
    replayed_coverage: list[float]


def needs_pictures(run: Run, rig: Rig) -> bool:
    has_other_canopy = rig.mode == "canopy" and _canopy_setting(rig) != _canopy_setting(run.rig)
    return has_other_canopy or (run.rig.logs.every_frame and bool(_other_models(run, rig)))


def _other_models(run: Run, rig: Rig) -> list[str]:
    """Those of the rig that did not make the log. A file goes by its content if it is here, and else by its name."""
    if rig is run.rig or len(rig.cameras) != len(run.rig.cameras):
        return []
    logged_sha256s = run.about["model_sha256"].split(", ")  # one for each camera, unless some share a model
    others = []
    for camera in range(len(rig.cameras)):
        model = Path(rig.model_of(camera))
        is_same = model.name == Path(run.rig.model_of(camera)).name
        if model.suffix and model.is_file():
            candidates = [logged_sha256s[camera]] if len(logged_sha256s) == len(rig.cameras) else logged_sha256s
            is_same = hashlib.sha256(model.read_bytes()).hexdigest() in candidates
        if not is_same:
            others.append(str(model))
    return list(dict.fromkeys(others))


def _not_compared(run: Run, rig: Rig, looks_again: bool) -> list[str]:
    """What the rig changes that a replay cannot show, and what the log has lost."""
    missing = [
        f"the model {model}: the log has only sample pictures, so the logged model's findings were used; "
        "--model tries it on the samples"
        for model in ([] if looks_again else _other_models(run, rig))
    ]
    for camera, logged in zip(rig.cameras, run.rig.cameras, strict=True):
        changed = [key for key in _PICTURE_KEYS if getattr(camera, key) != getattr(logged, key)]
        if changed:
            missing.append(f"{', '.join(changed)} of {camera.label}: the pictures are those that were logged")
    if rig.guard and run.rig.guard and Path(rig.guard.model).name != Path(run.rig.guard.model).name:
        missing.append(f"the guard's model {rig.guard.model}: what the logged guard saw was used")
    if rig.mode == run.rig.mode and rig.hello() != run.rig.hello():
        missing.append("what the controller would have done with other lags, pulses or speed settings")
    return missing + [f"the damaged part of {name}" for name in sorted(run.damaged)]


def _canopy_setting(rig: Rig) -> object:
    """All that went into the logged canopy evidence, and so cannot be changed without the pictures."""
    views = [View.of(rig, camera) for camera in range(len(rig.cameras))]
    bands = [(nozzle.bottom_m, nozzle.top_m, rig.camera_number(nozzle.camera)) for nozzle in rig.nozzle]
    return rig.mode, rig.row.depth_m, views, bands


def replay_run(run: Run, rig: Rig, models: Sequence[Model] = ()) -> ReplayReport:
    """With a model for each camera, the frames are looked at again, which needs a run that logged every one."""
    _check_replayable(run, rig, models)
    decider, report = Decider(rig, run.start), ReplayReport(run.folder.name, run.robot)
    second_look = _SecondLook(run, rig, models) if models else None
    logged_totals: records.Fields = {}
    next_sequence = 0
    for record in run.records("results"):
        if record.topic == records.HEALTH:
            logged_totals = record.fields
        if record.topic not in (records.FRAME, records.OUTAGE, records.GUARD):
            continue
        decision = _decide_again(decider, rig, record, second_look)
        if decision:
            report.gaps += record.sequence != next_sequence
            next_sequence = record.sequence + 1
            _compare(report, record, decision, run.is_current_format)

    if not report.frames:
        raise OrchardError(f"{run.title} has no frames to replay, so nothing was compared; choose another run")
    report.not_compared = _not_compared(run, rig, looks_again=bool(models))
    if report.gaps:
        report.not_compared.append("the frames in the log's gaps, after each of which the replay may differ")
    if report.frames_with_other_commands or report.frames_with_other_ids:
        report.identical = False
    elif not report.not_compared:
        report.identical = True
    report.replayed = {"fruit_counted": decider.fruit_counted()}
    spray = decider.spray_totals(sprayed_m=0, flow=FlowMeter(rig.hello()).times)
    if spray:
        report.replayed |= {name: getattr(spray, name) for name in _COMPARED_TOTALS}
    report.logged = {name: logged_totals.get(name) for name in report.replayed}
    return report


def _check_replayable(run: Run, rig: Rig, models: Sequence[Model]) -> None:
    if len(rig.cameras) != len(run.rig.cameras):
        raise OrchardError(
            f"{run.folder.name} was logged by {len(run.rig.cameras)} cameras, and the rig has {len(rig.cameras)}; "
            "give it the same, in the same order"
        )
    if bool(rig.guard) != bool(run.rig.guard):
        had, remedy = ("a guard", "add its [guard] to") if run.rig.guard else ("no guard", "take [guard] out of")
        raise OrchardError(f"{run.folder.name} was logged with {had}; {remedy} the rig")
    if models and not run.rig.logs.every_frame:
        raise OrchardError(
            f"{run.folder.name} kept only sample pictures, too few to judge the canopy anew; "
            "keep its mode, bands and geometry, or record with logs.every_frame = true"
        )


class _SecondLook:
    """Takes the logged pictures through perception again."""

    def __init__(self, run: Run, rig: Rig, models: Sequence[Model]) -> None:
        self._perceptions = [Perception(rig, camera, model) for camera, model in enumerate(models)]
        self._pictures: Iterator[Picture] = run.pictures()
        self._picture = next(self._pictures, None)

    def evidence_for(self, record: Record) -> Evidence | None:
        """None if this frame's picture was lost."""
        logged = observation_from(record.fields, record.exposed_at_ns)
        while self._picture and self._picture.time_ns <= record.time_ns:
            picture = self._picture
            is_wanted = (picture.camera, picture.frame) == (logged.camera, logged.frame)
            if not is_wanted and picture.time_ns == record.time_ns:
                break  # another camera's, of the same moment
            self._picture = next(self._pictures, None)
            if is_wanted:
                frame = Frame(logged.frame, records.image_from(picture.jpeg), logged.exposed_at_ns)
                return self._perceptions[logged.camera].look(frame, logged.travel, logged.size)[0]
        return None


def _decide_again(decider: Decider, rig: Rig, record: Record, second_look: _SecondLook | None) -> Decision | None:
    progress = progress_from(record.fields)
    if record.topic == records.OUTAGE:
        return decider.decide_without_frame(record.fields.get("camera", 0), progress, record.time_ns)
    if record.topic == records.GUARD:
        return decider.decide_on_guard_scan(scan_from(record.fields, record.exposed_at_ns), progress, record.time_ns)
    if second_look:
        evidence = second_look.evidence_for(record)
    else:
        evidence = evidence_of(rig, observation_from(record.fields, record.exposed_at_ns))
    return decider.decide(evidence, progress, record.time_ns) if evidence else None


def _compare(report: ReplayReport, record: Record, decision: Decision, is_current_format: bool) -> None:
    if decision.result:
        report.frames += 1
        logged_ids = [row["id"] for row in record.fields["fruit"]]
        report.frames_with_other_ids += [target.id for target in decision.result.targets] != logged_ids
    logged, replayed = record.fields.get("plan"), plan_rows(decision.plan)
    if not is_current_format and logged is not None:
        logged = _as_planned_now(logged, decision)
    if replayed != logged:
        report.frames_with_other_commands += 1
        if report.first_other_command is None:
            report.first_other_command = record.fields.get("n")


def _as_planned_now(logged: list[records.Fields], decision: Decision) -> list[records.Fields] | None:
    """A plan of format 1 also held the windows that were far off, or just past. Those are not compared."""
    replayed = plan_rows(decision.plan)
    if replayed is None or decision.plan is None:
        return None
    here_mm = round(decision.plan.odometer_m * 1000)
    due = [row for row in logged if row in replayed or row["start_mm"] < here_mm < row["end_mm"]]
    return replayed if len(due) == len(replayed) and all(row in replayed for row in due) else due


def try_on_samples(run: Run, model: Model) -> SampleReport:
    agreements, logged_covers, new_covers, fruit = [], [], [], 0
    for picture in run.pictures():
        result = model.segment(records.image_from(picture.jpeg))
        logged = records.image_from(picture.mask_png)
        agreements.append(np.mean(result.labels == logged))
        logged_covers.append([np.mean(logged == one.id) for one in model.class_table])
        new_covers.append(result.coverage)
        fruit += len(result.fruit)
    if not agreements:
        raise OrchardError(f"{run.folder.name} has no pictures to try a model on; pull them too")
    return SampleReport(
        run=run.folder.name,
        robot=run.robot,
        pictures=len(agreements),
        pixels_alike=round(float(np.mean(agreements)), 4),
        fruit_found=fruit,
        logged_coverage=np.mean(logged_covers, axis=0).round(4).tolist(),
        replayed_coverage=np.mean(new_covers, axis=0).round(4).tolist(),
    )
