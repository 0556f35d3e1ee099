"""Which model is in use, and which was before. Those of the page and the fleet stay in models/ beside the rig file."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from calibration.rig.machine import model_changes
from calibration.rig.measurement import Measurement
from calibration.rig.saving import save
from edge import DEFAULT_MODEL
from edge.atomic import write_atomically
from edge.errors import OrchardError
from edge.rig.file import read_document, read_rig

_HISTORY_VERSION = 1


class _Choice(NamedTuple):
    """Of models, as the rig file names them."""

    model: str
    by_camera: dict[str, str]
    """For the cameras that have their own."""


def _shared(models: list[str]) -> str | None:
    return models[0] if len(set(models)) == 1 else None


class ModelHistory:
    def __init__(self, rig_file: Path) -> None:
        self._rig_file = rig_file
        self.folder = rig_file.parent / "models"
        self._history_file = self.folder / "history.json"

    def state(self, camera: int | None) -> dict[str, Any]:
        """For one camera, or for all. A model is None where the cameras differ."""
        history = self._history()
        now = self._choice_now()
        previous = self._previous_choice()
        in_use = self._models_in(now, camera)
        earlier = self._models_in(previous, camera) if previous else in_use
        return {
            "newest": history["newest"],
            "in_use": _shared(in_use),
            "in_use_by_camera": in_use,
            "previous": _shared(earlier) if previous else None,
            "can_go_back": earlier != in_use,
        }

    @property
    def has_gone_back(self) -> bool:
        """The last change was a fleet's undo."""
        return bool(self._history().get("has_gone_back"))

    def use(self, model: str, camera: int | None) -> None:
        """For that camera, or for all, even those that had their own."""
        before = self._choice_now()
        if _shared(self._models_in(before, camera)) != model:
            self._change(before, model_changes(read_rig(self._rig_file), camera, model), camera)

    def go_back(self, camera: int | None) -> None:
        """For all cameras, each gets back the model that it had."""
        previous = self._previous_choice()
        if previous is None:
            raise OrchardError("no other model has been in use; choose one from the list")
        if camera is not None:
            [model] = self._models_in(previous, camera)
            self.use(model, camera)
            return
        blocks = [{"model": previous.by_camera.get(one.name)} for one in read_rig(self._rig_file).cameras]
        self._change(self._choice_now(), {"model": previous.model, "camera": blocks}, None)

    def _change(self, before: _Choice, changes: dict[str, Any], camera: int | None) -> None:
        """The history comes first: after a power cut in between, going back then never skips a model."""
        earlier = self._history()
        self.remember(previous=before.model, previous_by_camera=before.by_camera)
        try:
            save(self._rig_file, Measurement("", changes, camera))
        except (OrchardError, OSError):
            self.remember(previous=earlier["previous"], previous_by_camera=earlier.get("previous_by_camera", {}))
            raise
        self.remember(has_gone_back=False)

    def _choice_now(self) -> _Choice:
        fields = read_document(self._rig_file).unwrap()
        given = fields.get("camera", {})
        blocks = given if isinstance(given, list) else [given]
        by_camera = {block.get("name", ""): block["model"] for block in blocks if block.get("model")}
        return _Choice(fields.get("model", DEFAULT_MODEL), by_camera)

    def _previous_choice(self) -> _Choice | None:
        history = self._history()
        return _Choice(history["previous"], history.get("previous_by_camera", {})) if history["previous"] else None

    def _models_in(self, choice: _Choice, camera: int | None) -> list[str]:
        """That camera's, or each one's."""
        cameras = read_rig(self._rig_file).cameras
        models = [choice.by_camera.get(one.name, choice.model) for one in cameras]
        return models if camera is None else [models[camera]]

    def _history(self) -> dict[str, Any]:
        with suppress(FileNotFoundError, ValueError):
            return dict(json.loads(self._history_file.read_bytes()))
        return {"format_version": _HISTORY_VERSION, "newest": None, "previous": None}

    def remember(self, **changes: Any) -> None:
        text = json.dumps(self._history() | changes, indent=2)
        write_atomically(self._history_file, text.encode(), durable=True)
