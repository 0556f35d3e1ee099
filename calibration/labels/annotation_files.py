"""Reads the files of shapes that belong to a folder's photos, each with the reader of its format."""

import filecmp
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import msgspec

from calibration.labels.annotation import Annotation
from calibration.labels.class_lists import ClassLists
from calibration.labels.coco import coco_annotations
from calibration.labels.cvat import cvat_annotations
from calibration.labels.label_studio import label_studio_annotations
from calibration.labels.labelme import labelme_annotation
from calibration.labels.layout import Layout
from calibration.labels.text import check_size, read_undecoded
from calibration.labels.voc import voc_annotation
from calibration.labels.yolo import yolo_annotations
from edge.errors import OrchardError, naming
from edge.vision.class_names import ClassNames

_TOP_LEVEL = msgspec.json.Decoder(dict[str, msgspec.Raw] | list[msgspec.Raw] | str | float | bool | None)
_COCO_COMPANION = re.compile(r"(captions|image_info|labels|panoptic|person_keypoints|stuff)_")
"""Files of other tasks, which COCO puts beside instances_SUBSET.json."""


def find_annotations(layout: Layout, names: ClassNames, note: Callable[[str], None]) -> dict[str, Annotation]:
    """By the key of each photo that has one. A photo's own JSON or XML comes first, then a shared one, then YOLO."""
    own_files = {path: key for ending in (".json", ".xml") for key, path in layout.named_like_photos(ending).items()}
    shared_files = [path for path in layout.files_ending(".json", ".xml") if path not in own_files]
    if any(path.name.startswith("instances_") for path in shared_files):
        shared_files = [path for path in shared_files if not _COCO_COMPANION.match(path.name)]
    if layout.masks.keys() == layout.photos.keys():  # only Pascal VOC has boxes that add to its masks
        own_files = {path: key for path, key in own_files.items() if path.suffix.lower() == ".xml"}
        shared_files = []

    annotations: dict[str, Annotation] = {}
    for path in [*own_files, *_without_our_copy(shared_files)]:
        found = _read(path, own_files.get(path), layout, names, note)
        repeated = [key for key in found if key in annotations]
        if repeated and path not in own_files:
            first = annotations[repeated[0]].path
            note(f"{path} is left out for {len(repeated)} photos that another file labels, such as {first.name}.")
        for key, annotation in found.items():
            annotations.setdefault(key, annotation)

    labelled = annotations.keys() | layout.masks.keys()
    texts = {key: path for key, path in layout.named_like_photos(".txt").items() if key not in labelled}
    return annotations | yolo_annotations(texts, ClassLists(layout.root), names, note)


def _without_our_copy(paths: list[Path]) -> Iterator[Path]:
    """`orchard segment` writes its COCO file both in annotations/ and as coco.json."""
    for path in paths:
        original = path.parent / "annotations" / "instances_default.json"
        is_copy = path.name == "coco.json" and original in paths and filecmp.cmp(path, original, shallow=False)
        if not is_copy:
            yield path


class _PhotoFinder:
    """Finds the photos that one file names, and remembers those that are not there."""

    def __init__(self, layout: Layout, path: Path) -> None:
        self._layout, self._path = layout, path
        self._names_by_key: dict[str, tuple[str, str]] = {}
        self.missing: list[str] = []

    def __call__(self, name: str, subset: str) -> str | None:
        key = self._layout.photo_called(name, self._path, subset)
        if key is None:
            self.missing.append(name)
        elif self._names_by_key.setdefault(key, (name, subset)) != (name, subset):
            raise OrchardError(f"it is unclear which photo {name} means; give each photo its own name")
        return key


def _read(
    path: Path, own_key: str | None, layout: Layout, names: ClassNames, note: Callable[[str], None]
) -> dict[str, Annotation]:
    """`own_key` is that of the photo with the file's name. A file in no format that we know gives nothing."""
    find = _PhotoFinder(layout, path)
    with naming(path):
        read = _read_json if path.suffix.lower() == ".json" else _read_xml
        found = read(path, own_key, names, find)
    if find.missing:
        note(f"{path} labels photos that are not here: {len(find.missing)} in all, such as {find.missing[0]!r}.")
    return found


def _read_json(path: Path, own_key: str | None, names: ClassNames, find: _PhotoFinder) -> dict[str, Annotation]:
    content = read_undecoded(path)
    try:
        top_level = _TOP_LEVEL.decode(content)
        if isinstance(top_level, list):
            return label_studio_annotations(path, top_level, names, find)
        fields = top_level if isinstance(top_level, dict) else {}
        if "annotations" in fields:
            return coco_annotations(path, content, names, find)
        if "shapes" in fields and own_key:
            return {own_key: labelme_annotation(path, content, names)}
        if "shapes" in fields:
            find.missing.append(path.stem)
        return {}
    except msgspec.ValidationError as error:
        raise OrchardError(f"{error}; export it again") from error
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise OrchardError(f"it is not valid JSON in UTF-8 ({error}); save it again, or remove it") from error


def _read_xml(path: Path, own_key: str | None, names: ClassNames, find: _PhotoFinder) -> dict[str, Annotation]:
    check_size(path)
    with _xml_errors(), path.open("rb") as file:
        events = ElementTree.iterparse(file, ("start", "end"))
        _, root = next(events)
        closed_elements = (element for event, element in events if event == "end")
        if root.tag == "annotations":
            return cvat_annotations(path, closed_elements, names, find)
        if root.tag == "annotation" and own_key:
            *_, whole_root = closed_elements
            return {own_key: voc_annotation(path, whole_root, names)}
        if root.tag == "annotation":
            find.missing.append(path.stem)
        return {}


@contextmanager
def _xml_errors() -> Iterator[None]:
    try:
        yield
    except ElementTree.ParseError as error:
        raise OrchardError(f"it is not valid XML ({error}); save it again, or remove it") from error
    except (LookupError, ValueError, OverflowError) as error:
        raise OrchardError(f"one of its values is missing or wrong ({error}); export it again") from error
