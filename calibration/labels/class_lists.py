"""The files that say what a number or a colour in the labels stands for."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from calibration.labels.text import check_size, read_lines, read_text
from edge.csv_tables import number_in, read_table
from edge.errors import OrchardError, naming
from edge.vision.class_names import ClassNames
from edge.vision.classes import OTHER

_NUMBERED_LINE = re.compile(r"(\d{1,3})\s*[:=,;\s]\s*(\S.*)")
_CVAT_COLOUR = re.compile(  # name:red,green,blue:parts:actions, where the colour may be missing
    r"(?P<name>[^#].*?):(?:\s*(?P<red>\d+)\s*,\s*(?P<green>\d+)\s*,\s*(?P<blue>\d+)\s*(?::.*)?|:[^:]*:[^:]*)"
)
_CAMVID_COLOUR = re.compile(r"(?P<red>\d+)\s+(?P<green>\d+)\s+(?P<blue>\d+)\s+(?P<name>.+)")


@dataclass(frozen=True)
class ClassList:
    path: Path
    names: Mapping[int, str]
    colours: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The names that have each colour, which is written as #rrggbb."""
    source: str | None = None
    """Who made the labels, if it says."""
    has_keypoints: bool = False
    is_for_masks: bool = False

    def names_of(self, colour: str) -> Sequence[str]:
        """Tools that list no colours use Pascal VOC's."""
        if self.colours:
            return self.colours.get(colour, ())
        return [name for value, name in self.names.items() if _voc_colour(value) == colour]


def _as_hex(channels: Iterable[int]) -> str:
    return "#" + "".join(f"{channel:02x}" for channel in channels)


def _voc_colour(value: int) -> str:
    """The value's bits are dealt out to red, green and blue in turn, and fill each from the top."""
    channels = [0, 0, 0]
    for place in range(8):
        bit = (value >> place) & 1
        channels[place % 3] |= bit << (7 - place // 3)
    return _as_hex(channels)


def read_yaml(path: Path) -> dict[Any, Any]:
    try:
        fields = yaml.safe_load(read_text(path))
    except (yaml.YAMLError, RecursionError) as error:
        raise OrchardError("it is not valid YAML; mend or remove it") from error
    return fields if isinstance(fields, dict) else {}


def _from_yaml(path: Path) -> ClassList | None:
    fields = read_yaml(path)
    listed = fields.get("names")
    if isinstance(listed, list):
        listed = dict(enumerate(listed))
    if not isinstance(listed, dict):
        return None
    if not all(str(number).isdecimal() and not isinstance(name, list | dict) for number, name in listed.items()):
        raise OrchardError("its names must be a list, or each a number and a name; mend them")
    return ClassList(
        path,
        {int(number): str(name) for number, name in listed.items()},
        source=str(fields.get("description")),
        has_keypoints="kpt_shape" in fields,
        is_for_masks="masks_dir" in fields,
    )


def _from_lines(path: Path) -> ClassList:
    """A name a line, from 0, or else each after its number."""
    lines = [line for line in read_lines(path) if not line.startswith("# ")]
    numbered = [match for match in map(_NUMBERED_LINE.fullmatch, lines) if match]
    if len(numbered) == len(lines):
        return ClassList(path, {int(match[1]): match[2] for match in numbered})
    return ClassList(path, dict(enumerate(lines)))


def _from_roboflow_table(path: Path) -> ClassList:
    check_size(path)
    names = {}
    for row in read_table(path, [{"pixelvalue", "class"}], "Pixel Value, Class"):
        value = number_in(row.cells["pixelvalue"])
        if not value.is_integer():
            raise OrchardError(f"line {row.line} has no whole number for its pixel value; mend it")
        names[int(value)] = row.cells["class"]
    return ClassList(path, names)


def _from_colour_map(path: Path) -> ClassList:
    matches = [_CVAT_COLOUR.fullmatch(line) or _CAMVID_COLOUR.fullmatch(line) for line in read_lines(path)]
    entries = [match for match in matches if match]
    if not entries:
        return _from_lines(path)
    colours: dict[str, list[str]] = {}
    for entry in entries:
        if entry["red"]:
            colour = _as_hex(int(entry[channel]) for channel in ("red", "green", "blue"))
            colours.setdefault(colour, []).append(entry["name"])
    return ClassList(path, {value: entry["name"] for value, entry in enumerate(entries)}, colours)


_Readers = Mapping[str, Callable[[Path], ClassList | None]]
_MASK_LISTS: _Readers = {
    r"class_names\.txt": _from_lines,
    r"_classes\.csv": _from_roboflow_table,
    r"labelmap\.txt|label_colors\.txt": _from_colour_map,
}
_YOLO_LISTS: _Readers = {
    r"[^.].*\.ya?ml": _from_yaml,
    r"classes\.txt|[^.].*\.names|_darknet\.labels": _from_lines,
    r"class_names\.txt": _from_lines,
}


class ClassLists:
    """Finds the list that lies nearest to a file of labels: beside it, or in a folder above."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._for_yolo: dict[Path, ClassList | None] = {}
        self._for_masks: dict[Path, ClassList | None] = {}

    def for_yolo(self, path: Path) -> ClassList | None:
        """A folder such as train may be given by itself, with the names above it."""
        if path.parent not in self._for_yolo:
            places = [*self._folders_above(path), self._root / "labels", self._root.resolve().parent]
            self._for_yolo[path.parent] = next(_lists_in(places, _YOLO_LISTS), None)
        return self._for_yolo[path.parent]

    def for_mask(self, path: Path) -> ClassList | None:
        if path.parent not in self._for_masks:
            places = self._folders_above(path)
            borrowed = filter(_fits_masks, _lists_in(places, _YOLO_LISTS))
            self._for_masks[path.parent] = next(_lists_in(places, _MASK_LISTS), None) or next(borrowed, None)
        return self._for_masks[path.parent]

    def _folders_above(self, path: Path) -> list[Path]:
        return [folder for folder in path.parents if folder.is_relative_to(self._root)]


def _fits_masks(class_list: ClassList) -> bool:
    """YOLO's lists have no background, so most would shift the meaning of a mask's values by one."""
    return class_list.is_for_masks or ClassNames().known(class_list.names.get(0, "")) == OTHER


def _lists_in(folders: Sequence[Path], readers: _Readers) -> Iterator[ClassList]:
    for folder in folders:
        paths = sorted(folder.glob("*"))
        for pattern, read in readers.items():
            for path in paths:
                if re.fullmatch(pattern, path.name, re.IGNORECASE):
                    with naming(path):
                        class_list = read(path)
                    if class_list and not class_list.names:
                        raise OrchardError(f"{path} names no class; fill it in, or remove it")
                    if class_list:
                        yield class_list
