"""Reading a rig file, with mistakes named in the user's own terms."""

import difflib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import ValidationError
from tomlkit.exceptions import TOMLKitError

from edge.errors import OrchardError, first_problem
from edge.rig.settings import RIG_FORMAT_VERSION, Camera, GuardSettings, Logs, Nozzle, Rig, Section

TEMPLATE = Path(__file__).with_name("template.toml")
_MAX_BYTES = 1 << 20
_UNIT_SLIPS = {
    "_m_s": (("km/h", 3.6),),
    "_per_m": (),
    "_l_min": (("millilitres a minute", 1000),),
    "_m": (("centimetres", 100), ("millimetres", 1000)),
    "_s": (("milliseconds", 1000),),
    "_cover": (("a percentage", 100),),
    "_dose": (("a percentage", 100),),
}


def read_document(path: Path) -> tomlkit.TOMLDocument:
    if not path.is_file():
        raise OrchardError(f"there is no rig file {path}; make one with `orchard init {path}`")
    if not path.stat().st_size:
        raise OrchardError(f"{path} is empty; restore it, or remove it and run `orchard init`")
    if path.stat().st_size > _MAX_BYTES:
        raise OrchardError(f"{path} is over the 1 MB limit for a rig file; check the path")
    try:
        return tomlkit.parse(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise OrchardError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except TOMLKitError as error:
        raise OrchardError(f"{path} is not valid TOML: {error}; mend that line") from error


def read_rig(path: Path, overrides: Mapping[str, Any] | None = None) -> Rig:
    """`overrides` have dotted keys, such as "link.port". Those that are None are passed over.

    "camera.source" takes one source, or a sequence with one for each camera. "model" is for every camera.
    """
    return rig_in(read_document(path), path, overrides)


def rig_in(document: tomlkit.TOMLDocument, path: Path, overrides: Mapping[str, Any] | None = None) -> Rig:
    fields = document.unwrap()
    cameras = _camera_tables(fields)
    _anchor_model(fields, path.parent)
    for camera in cameras:
        _anchor_model(camera, path.parent)
        _anchor_source(camera, path.parent)
    if isinstance(fields.get("guard"), dict):
        _anchor_model(fields["guard"], path.parent)
    _anchor_logs(fields, path.parent)

    given = {dotted: value for dotted, value in (overrides or {}).items() if value is not None}
    _override_sources(cameras, given.pop("camera.source", ()))
    if "model" in given:
        for camera in cameras:
            camera.pop("model", None)
    for dotted, value in given.items():
        *sections, key = dotted.split(".")
        table = fields.setdefault(sections[0], {}) if sections else fields
        if isinstance(table, dict):
            table[key] = value
    return rig_from(fields, str(path))


def rig_from(fields: Mapping[str, Any], name: str) -> Rig:
    version = fields.get("format_version", RIG_FORMAT_VERSION)
    if isinstance(version, int) and version > RIG_FORMAT_VERSION:
        raise OrchardError(f"{name} has rig format {version}, not {RIG_FORMAT_VERSION}; upgrade orchard-edge")
    try:
        return Rig.model_validate(fields)
    except ValidationError as error:
        has_one_camera = not isinstance(fields.get("camera"), list)
        raise OrchardError(f"{name}: {_explain(error, has_one_camera)}") from error


def _camera_tables(fields: dict[str, Any]) -> list[dict[str, Any]]:
    """Whatever is no table is left for validation to name."""
    given = fields.setdefault("camera", {})
    tables = given if isinstance(given, list) else [given]
    return [table for table in tables if isinstance(table, dict)]


def _override_sources(cameras: list[dict[str, Any]], given: str | Sequence[str]) -> None:
    sources = [given] if isinstance(given, str) else given
    if sources and len(sources) != len(cameras):
        raise OrchardError(f"the rig has {len(cameras)} [[camera]] blocks; give --source once for each, in their order")
    for camera, source in zip(cameras, sources, strict=False):
        camera["source"] = source


def _anchor_model(table: dict[str, Any], folder: Path) -> None:
    """A file's path is relative to the rig file. A bundled model's name stays as it is."""
    model = table.get("model")
    if isinstance(model, str) and model.lower().endswith(".onnx"):
        table["model"] = str(folder / Path(model).expanduser())


def _anchor_source(camera: dict[str, Any], folder: Path) -> None:
    """A recording's path is relative to the rig file. A camera's name has no file there, and stays as it is."""
    source = camera.get("source")
    if isinstance(source, str) and not source.startswith(("gst:", "rtsp")):
        path = folder / Path(source).expanduser()
        if path.exists():
            camera["source"] = str(path)


def _anchor_logs(fields: dict[str, Any], folder: Path) -> None:
    logs = fields.setdefault("logs", {})
    given = logs.get("folder", Logs().folder) if isinstance(logs, dict) else None
    if isinstance(given, str):
        logs["folder"] = str(folder / Path(given).expanduser())


def _explain(error: ValidationError, has_one_camera: bool) -> str:
    problems = error.errors()
    for problem in problems:  # a mistyped key also shows up as a missing one, so it comes first
        if problem["type"] == "extra_forbidden":
            return _explain_unknown_key([part for part in problem["loc"] if isinstance(part, str)])
    problem = problems[0]
    words = first_problem(error)
    if has_one_camera:
        words = words.replace("camera.1", "camera", 1)
    if problem["type"] != "less_than_equal":
        return words
    key = str(problem["loc"][-1])
    slips = next((units for ending, units in _UNIT_SLIPS.items() if key.endswith(ending)), ())
    for unit, factor in slips:
        meant = problem["input"] / factor
        if meant <= problem["ctx"]["le"]:
            return f"{words}; if {problem['input']} is {unit}, write {meant:.3g}"
    return words


def _explain_unknown_key(parts: list[str]) -> str:
    typed = ".".join(parts)
    known = _dotted_keys()
    in_another_section = [name for name in known if name.endswith(f".{parts[-1].lower()}")]
    likely = in_another_section or difflib.get_close_matches(typed.lower(), known)
    remedy = f"did you mean {likely[0]}?" if likely else "see docs/rig.md"
    return f"unknown key {typed}; {remedy}"


def _dotted_keys() -> list[str]:
    top_level = {field.alias or name: field.annotation for name, field in Rig.model_fields.items()}
    sections: dict[str, Any] = top_level | {"camera": Camera, "guard": GuardSettings, "nozzle": Nozzle}
    keys = list(sections)
    for name, kind in sections.items():
        if kind in Section.__subclasses__():
            keys += [f"{name}.{key}" for key in kind.model_fields]
    return keys
