"""The output folder as a COCO or YOLO data set: images/, with coco.json, or with labels/ and data.yaml."""

import filecmp
import json
import shutil
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from edge.atomic import replacing, write_atomically
from edge.batch.outlines import Outline
from edge.batch.receipts import Receipt
from edge.errors import OrchardError
from edge.vision.classes import CLASS_NAMES, MODEL_LABELLED

_INDEXES = {"coco": "coco.json", "yolo": "data.yaml"}


def begin_dataset(out: Path, formats: Collection[str], classes: Sequence[int], source: str) -> None:
    """Refuses to overwrite labels that somebody else made."""
    for kind in formats:
        index = out / _INDEXES[kind]
        if index.exists():
            with index.open("rb") as file:
                foreign = MODEL_LABELLED.encode() not in file.read(100)
        else:
            foreign = kind == "yolo" and any(out.glob("labels/*"))
        if foreign:
            raise OrchardError(f"{out} holds {kind.upper()} labels that no model made; choose another --out")
    if "yolo" in formats:
        fields = {"description": source, "train": "images", "val": "images", "names": [CLASS_NAMES[c] for c in classes]}
        text = "".join(f"{key}: {json.dumps(value)}\n" for key, value in fields.items())
        write_atomically(out / _INDEXES["yolo"], text.encode())


def place_photo(out: Path, photo: Path, stem: str) -> str:
    """Makes it appear under images/, and gives its name there."""
    if photo.is_relative_to(images := (out / "images").resolve()):
        return photo.relative_to(images).as_posix()
    images.mkdir(exist_ok=True)
    place = images / f"{stem}{photo.suffix}"
    if place.exists() and not place.is_symlink():
        if not filecmp.cmp(place, photo):
            raise OrchardError(f"{place} is another photo than {photo}; remove it, or choose another --out")
        return place.name
    with replacing(place) as draft:
        try:
            draft.symlink_to(photo)
        except PermissionError:  # a memory card has no links
            shutil.copy2(photo, draft)
    return place.name


def yolo_text(outlines: Iterable[Outline], size: tuple[int, int], classes: Sequence[int]) -> str:
    return "".join(
        f"{classes.index(one.class_id)} {' '.join(f'{share:.5f}' for share in (one.points / size).ravel())}\n"
        for one in outlines
    )


def coco_annotation(outline: Outline) -> dict[str, Any]:
    near, far = outline.points.min(axis=0), outline.points.max(axis=0)
    return {
        "category_id": outline.class_id,
        "segmentation": [outline.points.ravel().round(2).tolist()],
        "bbox": np.round([*near, *far - near], 2).tolist(),
        "area": round(outline.area, 1),
        "iscrowd": 0,
    } | ({} if outline.confidence is None else {"score": round(outline.confidence, 3)})


def write_coco(out: Path, receipts: Callable[[], Iterable[Receipt]], classes: Sequence[int], source: str) -> None:
    """An entry at a time, since a season's would not fit in memory."""
    head = {"info": {"description": source}, "categories": [{"id": c, "name": CLASS_NAMES[c]} for c in classes]}
    lists = {
        "images": ({"id": number, **one.image} for number, one in enumerate(receipts(), 1)),
        "annotations": (
            {"image_id": number, **entry} for number, one in enumerate(receipts(), 1) for entry in one.annotations
        ),
    }
    with replacing(out / _INDEXES["coco"]) as draft, draft.open("w", encoding="ascii") as file:
        file.write(json.dumps(head).removesuffix("}"))
        for name, entries in lists.items():
            file.write(f',\n"{name}": [')
            for number, entry in enumerate(entries, 1):
                file.write(("\n" if number == 1 else ",\n") + json.dumps({"id": number} | entry))
            file.write("]")
        file.write("}\n")
