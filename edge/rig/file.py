"""Reading a rig file, with mistakes named in the user's own terms."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import ValidationError
from tomlkit.exceptions import TOMLKitError

from edge.errors import OrchardError, first_problem
from edge.rig.settings import RIG_FORMAT_VERSION, Logs, Nozzle, Rig, Section

TEMPLATE = Path(__file__).with_name("template.toml")
_MAX_BYTES = 1 << 20
_UNIT_SLIPS = {
    "_m_s": (("km/h", 3.6),),
    "_per_m": (),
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
    """`overrides` have dotted keys, such as "link.port". Those that are None are passed over."""
    return rig_in(read_document(path), path, overrides)


def rig_in(document: tomlkit.TOMLDocument, path: Path, overrides: Mapping[str, Any] | None = None) -> Rig:
    fields = document.unwrap()
    _anchor(fields, "model", path.parent)
    _anchor(fields.get("camera"), "source", path.parent)
    if isinstance(logs := fields.setdefault("logs", {}), dict) and isinstance(
        logs.setdefault("folder", Logs().folder), str
    ):
        logs["folder"] = str(path.parent / Path(logs["folder"]).expanduser())
    for dotted, value in (overrides or {}).items():
        *sections, key = dotted.split(".")
        table = fields.setdefault(sections[0], {}) if sections else fields
        if value is not None and isinstance(table, dict):
            table[key] = value
    return rig_from(fields, str(path))


def rig_from(fields: Mapping[str, Any], name: str) -> Rig:
    version = fields.get("format_version", RIG_FORMAT_VERSION)
    if isinstance(version, int) and version > RIG_FORMAT_VERSION:
        raise OrchardError(f"{name} has rig format {version}, not {RIG_FORMAT_VERSION}; upgrade orchard-edge")
    try:
        return Rig.model_validate(fields)
    except ValidationError as error:
        raise OrchardError(f"{name}: {_explain(error)}") from error


def _anchor(table: Any, key: str, folder: Path) -> None:
    """Make a path relative to the rig file. Names of models and cameras have no file there, and stay as they are."""
    value = table.get(key) if isinstance(table, dict) else None
    if (
        isinstance(value, str)
        and not value.startswith(("gst:", "rtsp"))
        and (key != "model" or value.lower().endswith(".onnx"))
    ):
        path = folder / Path(value).expanduser()
        if key == "model" or path.exists():
            table[key] = str(path)


def _explain(error: ValidationError) -> str:
    problems = error.errors()
    for problem in problems:  # a mistyped key also shows up as a missing one, so it comes first
        if problem["type"] == "extra_forbidden":
            typed = ".".join(part for part in problem["loc"] if isinstance(part, str))
            key = str(problem["loc"][-1]).lower()
            known = _dotted_keys()
            likely = [name for name in known if name.endswith(f".{key}")] or difflib.get_close_matches(
                typed.lower(), known
            )
            return f"unknown key {typed}; " + (f"did you mean {likely[0]}?" if likely else "see docs/rig.md")
    problem = problems[0]
    if problem["type"] == "less_than_equal":
        slips = next((units for ending, units in _UNIT_SLIPS.items() if str(problem["loc"][-1]).endswith(ending)), ())
        for unit, factor in slips:
            if (meant := problem["input"] / factor) <= problem["ctx"]["le"]:
                return f"{first_problem(error)}; if {problem['input']} is {unit}, write {meant:.3g}"
    return first_problem(error)


def _dotted_keys() -> list[str]:
    sections: dict[str, Any] = {name: field.annotation for name, field in Rig.model_fields.items()} | {"nozzle": Nozzle}
    return [
        *sections,
        *(
            f"{name}.{key}"
            for name, kind in sections.items()
            if kind in Section.__subclasses__()
            for key in kind.model_fields
        ),
    ]
