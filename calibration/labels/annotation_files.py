"""Finds the LabelMe, COCO and YOLO files that belong to a folder's photos."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from calibration.labels.annotation import Annotation
from calibration.labels.coco import coco_annotations
from calibration.labels.labelme import labelme_annotation
from calibration.labels.names import by_stem, stem_of
from calibration.labels.text import read_text
from calibration.labels.yolo import yolo_annotations
from edge.errors import OrchardError, first_problem, naming
from edge.vision.class_names import ClassNames


def find_annotations(
    folder: Path, photo_folder: Path, stems: Collection[str], names: ClassNames, note: Callable[[str], None]
) -> dict[str, Annotation]:
    """By the stem of each photo that has one. LabelMe comes before COCO, and that before YOLO."""
    places = [photo_folder, folder / "labels", folder / "annotations"]
    named_like_a_photo = _files_named_like(stems, places, ".json")
    all_json = {path for path in folder.iterdir() if path.suffix.lower() == ".json" and path.name[0] != "."}
    for place in places:
        all_json.update(by_stem(place, [".json"]).values())

    annotations = {}
    for stem, path in named_like_a_photo.items():
        with _parsed(path) as fields:
            if "shapes" in fields:
                annotations[stem] = labelme_annotation(path, fields, names)
    for path in sorted(all_json - set(named_like_a_photo.values())):
        with _parsed(path) as fields:
            if "annotations" in fields:
                from_coco = _matched(coco_annotations(path, fields, names), stems, note)
                annotations = from_coco | annotations
            elif "shapes" in fields:
                note(f"{path} has no photo of the same name, so it is left out.")

    still_unlabelled = set(stems) - annotations.keys()
    texts = _files_named_like(still_unlabelled, places, ".txt")
    return yolo_annotations(folder, texts, names) | annotations


def _files_named_like(stems: Collection[str], places: Iterable[Path], ending: str) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for place in places:
        files |= by_stem(place, [ending])
    return {stem: path for stem, path in files.items() if stem in stems}


@contextmanager
def _parsed(path: Path) -> Iterator[dict[str, Any]]:
    with naming(path):
        try:
            fields = json.loads(read_text(path))
            yield fields if isinstance(fields, dict) else {}
        except (json.JSONDecodeError, RecursionError) as error:
            raise OrchardError(f"it is not valid JSON ({error}); save it again, or remove it") from error
        except ValidationError as error:
            raise OrchardError(f"{first_problem(error)}; export it again") from error


def _matched(
    annotations: dict[str, Annotation], stems: Collection[str], note: Callable[[str], None]
) -> dict[str, Annotation]:
    """Tools write more of a photo's path than we have, or less, so one need only end in the other."""
    by_file_name = defaultdict(list)
    for stem in stems:
        by_file_name[stem.rpartition("/")[2]].append(stem)
    matched = {}
    missing = []
    for name, annotation in annotations.items():
        wanted = stem_of(name)
        namesakes = by_file_name[wanted.rpartition("/")[2]]
        found = [wanted] if wanted in namesakes else [stem for stem in namesakes if _share_an_end(stem, wanted)]
        if not found:
            missing.append(name)
        elif len(found) > 1 or found[0] in matched:
            raise OrchardError(f"it is unclear which photo {name} means; give each photo its own name")
        else:
            matched[found[0]] = annotation
    if missing:
        path = annotations[missing[0]].path
        note(f"{path} labels {len(missing)} photos that are not here, such as {missing[0]}.")
    return matched


def _share_an_end(one: str, other: str) -> bool:
    """Whether one path ends in the other, in whole names."""
    return one.endswith(f"/{other}") or other.endswith(f"/{one}")
