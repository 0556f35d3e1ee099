"""The log, as an output of the loop. It only queues: encoding and writing happen on the writer's thread."""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from edge.board import temperature_c
from edge.errors import OrchardError
from edge.evidence import Scan
from edge.faults import Fault, FaultKind
from edge.logs import records
from edge.logs.frames import decision_fields, frame_fields, guard_fields
from edge.logs.job import Job
from edge.logs.review import Candidate, ReviewPicker, review_fields
from edge.logs.segments import Series
from edge.logs.sighting_pictures import SightingPictures
from edge.logs.writer import LogWriter
from edge.odometry.nmea import Fix
from edge.outputs import Decision, Health, Output, RunStart, Step
from edge.rig.settings import Rig
from edge.tracking.position import CountedFruit
from edge.vision.model import Model


def about_run(rig: Rig, models: Sequence[Model], start: RunStart, simulated: bool) -> dict[str, str]:
    """The metadata that each segment begins with."""
    return {
        "format_version": str(records.LOG_FORMAT_VERSION),
        "software": version("orchard-edge"),
        "robot": rig.robot_name,
        "rig": records.rig_without_secrets(rig),
        "start": json.dumps(asdict(start)),
        "model": ", ".join(dict.fromkeys(map(rig.model_of, range(len(models))))),
        "model_sha256": ", ".join(dict.fromkeys(model.sha256 for model in models)),
        "classes": json.dumps([list(map(asdict, model.class_table)) for model in models]),
        "reasons": json.dumps({letter: reason.value for reason, letter in records.CELL_LETTERS.items()}),
        "simulated": str(simulated).lower(),
    }


class Recorder(Output):
    """A context manager. Log times are the wall clock at the start plus monotonic time, so they never jump."""

    def __init__(
        self,
        folder: Path,
        rig: Rig,
        models: Sequence[Model],
        start: RunStart = RunStart(),  # noqa: B008 (it is immutable)
        *,
        clock: Callable[[], int] = time.monotonic_ns,
        fix: Callable[[], Fix | None] = lambda: None,
        job: Callable[[], Job] = Job,
        simulated: bool = False,
    ) -> None:
        self._settings, self._clock, self._fix, self._job = rig.logs, clock, fix, job
        self._to_log_time = round(time.time_ns(), -6) - round(clock(), -6)
        about = about_run(rig, models, start, simulated)
        self._writer = LogWriter(folder, rig.logs.free_floor_mb, about)
        self._job_problem: str | None = None
        self._rig, self._picker = rig, ReviewPicker()
        self._decisions = 0  # numbers the records that a replay needs, so that it notices a gap
        self._class_names = [model.class_table.names for model in models]
        self._next_picture_ns = [0 for _ in models]
        self._sighting_pictures = [SightingPictures() for _ in models]

    def __enter__(self) -> "Recorder":
        self._writer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._queue_for_review(self._picker.take(), self._clock() + self._to_log_time)
        self._writer.close()

    def act(self, decision: Decision) -> None:
        if decision.result:  # a frame's record is made of its whole step
            return
        time_ns, sequence = decision.decided_at_ns + self._to_log_time, self._next_sequence()

        def write(series: Series) -> None:
            scan = decision.guard_scan
            if scan:
                exposed_ns = scan.exposed_at_ns + self._to_log_time
                series.add(records.GUARD, guard_fields(scan, decision), time_ns, exposed_ns, sequence)
            else:
                series.add(records.OUTAGE, decision_fields(decision), time_ns, None, sequence)

        self._writer.queue("results", write)

    def on_step(self, step: Step) -> None:
        observation, decision, work_ns = step.observation, step.decision, step.work_ns  # not the pictures
        time_ns = decision.decided_at_ns + self._to_log_time
        exposed_ns = observation.exposed_at_ns + self._to_log_time
        sequence = self._next_sequence()

        def write(series: Series) -> None:
            series.add(records.FRAME, frame_fields(observation, decision, work_ns), time_ns, exposed_ns, sequence)

        self._writer.queue("results", write)
        period_s = self._settings.picture_every_s
        if self._settings.every_frame or (period_s and time_ns >= self._next_picture_ns[observation.camera]):
            self._next_picture_ns[observation.camera] = time_ns + round(period_s * 1e9)
            self._queue_pictures(step, time_ns)
        if period_s:
            self._queue_for_review(self._picker.consider(step), time_ns)
        self._writer.between_frames()

    def on_sighting(self, scan: Scan, step: Step) -> None:
        if not self._settings.every_frame and self._sighting_pictures[scan.camera].is_due(scan.exposed_at_ns):
            self._queue_pictures(step, step.decision.decided_at_ns + self._to_log_time)

    def on_counted(self, camera: int, fruit: Sequence[CountedFruit]) -> None:
        time_ns, names = self._clock() + self._to_log_time, self._class_names[camera]

        def write(series: Series) -> None:
            for one in fruit:
                series.add(records.FRUIT, records.fruit_fields(one, names[one.class_id], camera), time_ns)

        self._writer.queue("results", write)

    def on_health(self, health: Health) -> None:
        fix, time_ns = self._fix(), health.time_ns + self._to_log_time

        def write(series: Series) -> None:
            fields = records.health_fields(health) | {"records_lost": self._writer.records_lost}
            heat_c = temperature_c()
            if heat_c:
                fields["temperature_c"] = heat_c
            job = self._current_job()
            if not job.is_blank:
                fields["job"] = job.model_dump()
            series.add(records.HEALTH, fields, time_ns)
            if fix:
                series.add(records.GPS, records.gps_fields(fix.latitude_deg, fix.longitude_deg, time_ns), time_ns)

        self._writer.queue("results", write)

    def on_fault(self, fault: Fault, has_ended: bool) -> None:
        fields, time_ns = records.fault_fields(fault, has_ended), self._clock() + self._to_log_time
        self._writer.queue("results", lambda series: series.add(records.FAULT, fields, time_ns))

    def faults(self) -> list[Fault]:
        problem = self._writer.problem or self._job_problem
        return [Fault.from_line(FaultKind.LOG, problem)] if problem else []

    def counts(self) -> dict[str, Any]:
        run = self._writer.run
        return {"logs": str(run) if run else None, "records_lost": self._writer.records_lost}

    def _current_job(self) -> Job:
        """It reads a file, and so belongs on the writer's thread."""
        try:
            job, self._job_problem = self._job(), None
        except OrchardError as error:
            job, self._job_problem = Job(), str(error)
        return job

    def _next_sequence(self) -> int:
        self._decisions += 1
        return self._decisions - 1

    def _queue_for_review(self, candidates: Sequence[Candidate], time_ns: int) -> None:
        def write(series: Series) -> None:
            for candidate in candidates:
                series.add(records.REVIEW, review_fields(candidate, self._rig, time_ns), time_ns)

        if candidates:
            self._writer.queue("pictures", write)

    def _queue_pictures(self, step: Step, time_ns: int) -> None:
        frame, labels = step.segmentation.working_frame, step.segmentation.working_labels
        camera, number = step.observation.camera, step.observation.frame
        quality = 95 if self._settings.every_frame else 80

        def write(series: Series) -> None:
            series.add(records.PICTURES[camera], records.image_fields(frame, "jpeg", number, time_ns, quality), time_ns)
            series.add(records.MASKS[camera], records.image_fields(labels, "png", number, time_ns), time_ns)

        self._writer.queue("pictures", write)
