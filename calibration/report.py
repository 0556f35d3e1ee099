"""The calibration report: one page that needs no other file."""

import base64
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import cv2
import jinja2
import numpy as np

from calibration.fitting.fit import Calibration
from calibration.fitting.rival import Rival
from calibration.fitting.validation import Found
from edge.arrays import Array, Image
from edge.media.photos import jpeg_bytes
from edge.vision.classes import UNLABELLED
from edge.vision.overlay import CLASS_COLOURS, tinted

_MOST_PHOTOS = 8


def report_page(summary: Mapping[str, Any], new: Calibration, rival: Rival) -> str:
    """Shows the photos that the new model does worst on, since those say what to label next."""
    photos, table = new.scorer.photos, new.scorer.table
    found = new.held_out or {0: Found.by(new.model, photos[0].frame)}

    def errors(index: int) -> int:
        mask = photos[index].mask
        return int(np.count_nonzero((mask != found[index].labels) & (mask != UNLABELLED)))

    rows = []
    for index in sorted(found, key=errors, reverse=True)[:_MOST_PHOTOS]:
        photo = photos[index]
        labelled = Found(photo.mask, photo.boxes.corners if photo.boxes else np.zeros((0, 4)))
        shown = labelled, found[index], rival.found_in(index)
        rows.append(
            {
                "name": photo.name.encode(errors="replace").decode(),
                "iou": new.scorer.scores({index: found[index]}, new.model.classes).iou,
                "pictures": [_picture(photo.frame, one.labels, one.fruit if photo.boxes else []) for one in shown],
            }
        )
    shown_classes = sorted({*new.model.classes, *rival.classes})
    colours = {table[class_id].name: CLASS_COLOURS[class_id][::-1].tobytes().hex() for class_id in shown_classes}
    template = jinja2.Template(Path(__file__).with_name("report.html").read_text("utf-8"), autoescape=True)
    page: str = template.render(summary, rows=rows, colours=colours)
    return page


def _picture(frame: Image, labels: Array, boxes: Iterable[Array]) -> str:
    shaded = np.where(labels[..., None] == UNLABELLED, frame // 3, frame)
    picture = tinted(shaded, labels)
    for box in boxes:
        x0, y0, x1, y1 = np.rint(box[:4]).astype(int).tolist()
        cv2.rectangle(picture, (x0, y0), (x1 - 1, y1 - 1), (255, 255, 255))
    return base64.b64encode(jpeg_bytes(picture)).decode()
