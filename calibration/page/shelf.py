"""The models that the page makes. They stay in models/ beside the rig file."""

import json
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from calibration.page.album import FROM_CAMERA, Album
from calibration.rig.saving import save_changes
from edge.atomic import write_atomically
from edge.errors import OrchardError
from edge.rig.file import read_document, read_rig

_LONGEST_FIT_S = 1800
_HISTORY_VERSION = 1


class Shelf:
    def __init__(self, rig_file: Path, album: Album) -> None:
        self._rig_file, self._album = rig_file, album
        self._folder = rig_file.parent / "models"
        self._history_file = self._folder / "history.json"
        self._fitting = threading.Lock()
        self._problem: str | None = None

    @property
    def in_use(self) -> str:
        """As the rig file names it."""
        return str(read_document(self._rig_file).get("model", "apple"))

    def state(self) -> dict[str, Any]:
        fitting = self._fitting.locked()  # first, so that a finished fit never lacks its result
        return {"fitting": fitting, "problem": self._problem, "in_use": self.in_use, **self._history()}

    def start_fit(self) -> None:
        if not any(map(self._album.revision, self._album.names)):
            raise OrchardError("there is nothing to learn from yet; paint some strokes under Teach")
        in_use = read_rig(self._rig_file).model
        if self._fitting.acquire(blocking=False):
            self._problem = None
            threading.Thread(target=self._fit, args=(in_use,), name="fit", daemon=True).start()

    def use(self, model: str) -> None:
        if model != (before := self.in_use):
            save_changes(self._rig_file, {"model": model})
            self._remember(previous=before)

    def _fit(self, in_use: str) -> None:
        """In a process of its own, which gives its memory back."""
        try:
            number = 1
            while (out := self._folder / f"field-{number}.onnx").exists():
                number += 1
            command = ["calibrate", "fit", str(self._album.folder.resolve()), f"--out={out}", f"--against={in_use}"]
            if any(stem.endswith(FROM_CAMERA) and self._album.revision(stem) for stem in self._album.names):
                command.append(f"--rig={self._rig_file}")
            done = subprocess.run(
                [sys.executable, "-m", "edge.cli", *command, "--json"],
                capture_output=True,
                text=True,
                timeout=_LONGEST_FIT_S,
            )
            if done.returncode:
                last_words = done.stderr.strip().rpartition("\n")[2].removeprefix("Error: ")
                self._problem = last_words or "the fit was killed, perhaps for lack of memory; remove some photos"
            else:
                found = json.loads(done.stdout) | {"model": f"{self._folder.name}/{out.name}"}
                self._remember(newest=found | {"in_use": self.in_use})
        except (OSError, OrchardError, subprocess.TimeoutExpired) as error:
            self._problem = f"the fit failed: {error}"
        finally:
            self._fitting.release()

    def _history(self) -> dict[str, Any]:
        with suppress(FileNotFoundError, ValueError):
            return dict(json.loads(self._history_file.read_bytes()))
        return {"format_version": _HISTORY_VERSION, "newest": None, "previous": None}

    def _remember(self, **news: Any) -> None:
        write_atomically(self._history_file, json.dumps(self._history() | news, indent=2).encode(), durable=True)
