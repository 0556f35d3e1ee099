"""Makes a model from the painted photos, while the page goes on answering."""

import json
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Any

from calibration.page.camera_photos import camera_of_photos
from calibration.page.exchange import holding
from calibration.page.own_classes import new_class_options
from calibration.page.painted_folder import PaintedFolder
from calibration.rig.model_history import ModelHistory
from edge.atomic import write_atomically
from edge.errors import OrchardError
from edge.rig.file import read_rig

_LONGEST_FIT_S = 1800


class Fitter:
    def __init__(self, rig_file: Path, painted: PaintedFolder, history: ModelHistory) -> None:
        self._rig_file, self._painted, self._history = rig_file, painted, history
        self._fitting = threading.Lock()
        self._problem: str | None = None
        self._under_way = history.folder / ".fitting"
        """Names the model that is being made. If it is there at the start, that fit was cut short."""
        self._abandoned: str | None = None
        if self._under_way.exists():
            self._abandoned = self._under_way.read_text()
            self._problem = "the robot restarted before the model was finished; your strokes are safe, so make it again"

    def state(self) -> dict[str, Any]:
        return {"fitting": self._fitting.locked(), "problem": self._problem}

    def has_newer_strokes(self, newest: dict[str, Any] | None) -> bool:
        learnt = newest and newest.get("learnt")
        return bool(learnt) and learnt != self._painted_times()

    def start(self, camera: int | None) -> None:
        """The new model is judged against that camera's, or else the first one's."""
        painted_times = self._painted_times()
        if not painted_times:
            raise OrchardError("there is nothing to learn from yet; paint some strokes under Teach")
        if self._fitting.locked():
            raise OrchardError("a model is being made already; when it is done, make another from the newer strokes")
        out = self._next_model_file()
        write_atomically(self._under_way, out.name.encode(), durable=True)
        self._fitting.acquire()
        self._problem = None
        threading.Thread(target=self._fit, args=(out, camera or 0, painted_times), name="fit", daemon=True).start()

    def _painted_times(self) -> dict[str, int]:
        with holding(self._painted.lock):
            return self._painted.painted_times

    def _fit(self, out: Path, camera: int, painted_times: dict[str, int]) -> None:
        """In a process of its own, which gives its memory back."""
        try:
            in_use = self._history.state(camera)["in_use"]
            command = self._fit_command(out, camera, painted_times)
            done = subprocess.run(command, capture_output=True, text=True, timeout=_LONGEST_FIT_S)
            if done.returncode:
                last_line = done.stderr.strip().rpartition("\n")[2]
                message = last_line.removeprefix("Error: ")
                self._problem = message or "the fit was killed, perhaps for lack of memory; remove some photos"
            else:
                summary = json.loads(done.stdout)
                summary["model"] = f"{self._history.folder.name}/{out.name}"
                summary["in_use"] = in_use
                summary["learnt"] = painted_times
                self._history.remember(newest=summary)
            was_stopped = done.returncode in (-signal.SIGTERM, -signal.SIGINT)  # as the page is about to be
            if not was_stopped:
                self._under_way.unlink()
        except (OSError, ValueError, OrchardError, subprocess.TimeoutExpired) as error:
            self._problem = f"the fit failed: {error}"
        finally:
            self._fitting.release()

    def _next_model_file(self) -> Path:
        """A fit that was cut off from its page may yet write its file."""
        paths = (self._history.folder / f"field-{number}.onnx" for number in count(1))
        return next(path for path in paths if not path.exists() and path.name != self._abandoned)

    def _fit_command(self, out: Path, camera: int, stems: Iterable[str]) -> list[str]:
        rig = read_rig(self._rig_file)
        folder = self._painted.folder.resolve()
        options = [f"--out={out}", f"--against={rig.model_of(camera)}", "--json"]
        options += [f"--new-class={option}" for option in new_class_options(self._painted.class_table)]
        taken_by = camera_of_photos(rig, stems)
        if taken_by is not None:  # so that the model keeps this camera's settings
            options += [f"--rig={self._rig_file}", f"--camera={rig.cameras[taken_by].name}"]
        return [sys.executable, "-m", "edge.cli", "calibrate", "fit", str(folder), *options]
