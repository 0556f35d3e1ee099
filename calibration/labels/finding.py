"""Finds the LabelMe, COCO and YOLO files that belong to a folder's photos."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from calibration.labels.coco import coco_drawings
from calibration.labels.drawing import Drawing
from calibration.labels.labelme import labelme_drawing
from calibration.labels.names import ClassNames, by_stem, stem_of
from calibration.labels.text import read_text
from calibration.labels.yolo import yolo_drawings
from edge.errors import OrchardError, first_problem, naming


def find_drawings(
    folder: Path, photo_folder: Path, stems: Collection[str], names: ClassNames, note: Callable[[str], None]
) -> dict[str, Drawing]:
    """By the stem of each photo that has one. LabelMe comes before COCO, and that before YOLO."""
    homes = [photo_folder, folder / "labels", folder / "annotations"]
    own, others = {}, {path for path in folder.iterdir() if path.suffix.lower() == ".json" and path.name[0] != "."}
    for home in homes:
        for stem, path in by_stem(home, [".json"]).items():
            others.add(path)
            if stem in stems:
                own[stem] = path
    drawings = {}
    for stem, path in own.items():
        with _parsed(path) as fields:
            if "shapes" in fields:
                drawings[stem] = labelme_drawing(path, fields, names)
    for path in sorted(others - set(own.values())):
        with _parsed(path) as fields:
            if "annotations" in fields:
                drawings = _matched(coco_drawings(path, fields, names), stems, note) | drawings
            elif "shapes" in fields:
                note(f"{path} has no photo of the same name, so it is left out.")
    texts = {stem: path for home in homes for stem, path in by_stem(home, [".txt"]).items() if stem in stems}
    return yolo_drawings(folder, {stem: path for stem, path in texts.items() if stem not in drawings}, names) | drawings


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


def _matched(drawings: dict[str, Drawing], stems: Collection[str], note: Callable[[str], None]) -> dict[str, Drawing]:
    """Tools write more of a photo's path than we have, or less, so one need only end in the other."""
    by_name = defaultdict(list)
    for stem in stems:
        by_name[stem.rpartition("/")[2]].append(f"/{stem}")
    matched, missing = {}, []
    for name, drawing in drawings.items():
        wanted = f"/{stem_of(name)}"
        namesakes = by_name[wanted.rpartition("/")[2]]
        found = [one for one in namesakes if one == wanted] or [
            one for one in namesakes if one.endswith(wanted) or wanted.endswith(one)
        ]
        if len(found) > 1 or (found and found[0][1:] in matched):
            raise OrchardError(f"it is unclear which photo {name} means; give each photo its own name")
        if found:
            matched[found[0][1:]] = drawing
        else:
            missing.append((name, drawing.path))
    if missing:
        note(f"{missing[0][1]} labels {len(missing)} photos that are not here, such as {missing[0][0]}.")
    return matched
