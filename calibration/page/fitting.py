"""Makes a model from the painted photos, while the page goes on answering."""

import json
import subprocess
import sys
import threading
from itertools import count
from pathlib import Path
from typing import Any

from calibration.page.camera_photos import camera_of_photos
from calibration.page.painted_folder import PaintedFolder
from calibration.rig.model_history import ModelHistory
from edge.errors import OrchardError
from edge.rig.file import read_rig

_LONGEST_FIT_S = 1800


class Fitter:
    def __init__(self, rig_file: Path, painted: PaintedFolder, history: ModelHistory) -> None:
        self._rig_file, self._painted, self._history = rig_file, painted, history
        self._fitting = threading.Lock()
        self._problem: str | None = None

    def state(self) -> dict[str, Any]:
        return {"fitting": self._fitting.locked(), "problem": self._problem}

    def start(self, camera: int | None) -> None:
        """The new model is judged against that camera's, or else the first one's."""
        if not self._painted.painted_stems:
            raise OrchardError("there is nothing to learn from yet; paint some strokes under Teach")
        if self._fitting.acquire(blocking=False):
            self._problem = None
            threading.Thread(target=self._fit, args=(camera or 0,), name="fit", daemon=True).start()

    def _fit(self, camera: int) -> None:
        """In a process of its own, which gives its memory back."""
        try:
            out = self._next_model_file()
            in_use = self._history.state(camera)["in_use"]
            command = self._fit_command(out, camera)
            done = subprocess.run(command, capture_output=True, text=True, timeout=_LONGEST_FIT_S)
            if done.returncode:
                last_line = done.stderr.strip().rpartition("\n")[2]
                message = last_line.removeprefix("Error: ")
                self._problem = message or "the fit was killed, perhaps for lack of memory; remove some photos"
            else:
                summary = json.loads(done.stdout)
                summary["model"] = f"{self._history.folder.name}/{out.name}"
                summary["in_use"] = in_use
                self._history.remember(newest=summary)
        except (OSError, OrchardError, subprocess.TimeoutExpired) as error:
            self._problem = f"the fit failed: {error}"
        finally:
            self._fitting.release()

    def _next_model_file(self) -> Path:
        paths = (self._history.folder / f"field-{number}.onnx" for number in count(1))
        return next(path for path in paths if not path.exists())

    def _fit_command(self, out: Path, camera: int) -> list[str]:
        rig = read_rig(self._rig_file)
        folder = self._painted.folder.resolve()
        options = [f"--out={out}", f"--against={rig.model_of(camera)}", "--json"]
        taken_by = camera_of_photos(rig, self._painted.painted_stems)
        if taken_by is not None:  # so that the model keeps this camera's settings
            options += [f"--rig={self._rig_file}", f"--camera={rig.cameras[taken_by].name}"]
        return [sys.executable, "-m", "edge.cli", "calibrate", "fit", str(folder), *options]
