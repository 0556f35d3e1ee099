"""The output folder as a COCO or YOLO data set: images/, with annotations/, or with labels/ and data.yaml."""

import json
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from edge.atomic import replacing, write_atomically
from edge.batch.outlines import Outline
from edge.batch.receipts import Receipt
from edge.errors import OrchardError
from edge.vision.classes import MODEL_LABELLED, PixelClass

_COCO, _COCO_COPY = "annotations/instances_default.json", "coco.json"
_YOLO, _YOLOV5 = "data.yaml", "yolov5.yaml"
_INDEXES = {"coco": (_COCO, _COCO_COPY), "yolo": (_YOLO, _YOLOV5)}


def refuse_foreign_labels(out: Path, formats: Collection[str]) -> None:
    """Labels that somebody else made are never overwritten."""
    for kind in formats:
        indexes = [out / name for name in _INDEXES[kind] if (out / name).exists()]
        has_loose_labels = kind == "yolo" and not indexes and any(out.glob("labels/*"))
        if has_loose_labels or not all(map(_is_ours, indexes)):
            raise OrchardError(f"{out} holds {kind.upper()} labels that no model made; choose another --out")


def _is_ours(index: Path) -> bool:
    with index.open("rb") as file:
        return MODEL_LABELLED.encode() in file.read(100)  # ours begin by saying who made them


def write_yolo_indexes(out: Path, classes: Sequence[PixelClass], source: str) -> None:
    """Ultralytics looks for the photos beside data.yaml, wherever that is moved. YOLOv5 must be told the path."""
    names = [one.name for one in classes]
    fields = {"description": source, "train": "images", "val": "images", "nc": len(names), "names": names}
    for name, entries in (_YOLO, fields), (_YOLOV5, fields | {"path": str(out)}):
        lines = [f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in entries.items()]
        write_atomically(out / name, "".join(lines).encode(errors="replace"))


def yolo_text(outlines: Iterable[Outline], size: tuple[int, int], classes: Sequence[int]) -> str:
    lines = []
    for outline in outlines:
        shares = (outline.points / size).ravel()
        points = " ".join(f"{share:.5f}" for share in shares)
        lines.append(f"{classes.index(outline.class_id)} {points}\n")
    return "".join(lines)


def coco_annotation(outline: Outline) -> dict[str, Any]:
    corner = outline.points.min(axis=0)
    extent = outline.points.max(axis=0) - corner
    annotation = {
        "category_id": outline.class_id,
        "segmentation": [outline.points.ravel().round(2).tolist()],
        "bbox": np.round([*corner, *extent], 2).tolist(),
        "area": round(outline.area, 1),
        "iscrowd": 0,
    }
    if outline.confidence is not None:
        annotation["score"] = round(outline.confidence, 3)
    return annotation


def _coco_annotations(receipts: Iterable[Receipt]) -> Iterator[dict[str, Any]]:
    for image_id, receipt in enumerate(receipts, 1):
        for annotation in receipt.annotations:
            yield {"image_id": image_id, **annotation}


def write_coco(
    out: Path, receipts: Callable[[], Iterable[Receipt]], classes: Sequence[PixelClass], source: str
) -> None:
    """An entry at a time, since a season's would not fit in memory."""
    categories = [{"id": one.id, "name": one.name} for one in classes]
    head = {"info": {"description": source}, "categories": categories}
    lists = {
        "images": (receipt.image for receipt in receipts()),
        "annotations": _coco_annotations(receipts()),
    }
    with replacing(out / _COCO) as draft, draft.open("w", encoding="ascii") as file:
        file.write(json.dumps(head).removesuffix("}"))
        for name, entries in lists.items():
            file.write(f',\n"{name}": [')
            for number, entry in enumerate(entries, 1):
                separator = "\n" if number == 1 else ",\n"
                file.write(separator + json.dumps({"id": number} | entry))
            file.write("]")
        file.write("}\n")
    with replacing(out / _COCO_COPY) as draft:
        shutil.copyfile(out / _COCO, draft)
