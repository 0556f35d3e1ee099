"""The video again with each fruit's id drawn on, for a person to check the count by."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, pairwise
from pathlib import Path
from typing import IO

import cv2
import numpy as np

from edge.arrays import Array, Image
from edge.atomic import replacing
from edge.errors import OrchardError
from edge.media.videos import Video
from edge.vision.scaling import resize_frame, size_of

_LONGER_SIDE_PX = 960
_NOT_COUNTED = (170, 170, 170)
_COLOURS = ((0, 255, 255), (255, 255, 0), (255, 120, 255), (0, 165, 255), (255, 255, 255), (120, 255, 120))
_Look = tuple[float, dict[int, Array]]
"""A time, and each track's box."""


class SightingFile:
    """Which fruit count is known only at the end. Until then their boxes wait on disk."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._count = file, 0

    def add(self, time_s: float, track_ids: Sequence[int], boxes: Sequence[tuple[int, int, int, int]]) -> None:
        np.save(self._file, time_s)
        np.save(self._file, np.column_stack([track_ids, np.reshape(boxes, (-1, 4))]).astype(np.int32))
        self._count += 1

    def looks(self) -> Iterator[_Look]:
        self._file.seek(0)
        for _ in range(self._count):
            time_s, table = float(np.load(self._file)), np.load(self._file)
            yield time_s, {int(row[0]): row[1:] for row in table}


def write_marked_video(source: Path, sightings: SightingFile, ids: Mapping[int, int], path: Path) -> None:
    """`ids` are those of the counted fruit, by their tracks. Other boxes are grey."""
    with replacing(path) as draft, Video(source) as video:
        writer = None
        with suppress(OrchardError):  # the count has named a broken video already
            for time_s, boxes in _boxes_in_each_frame(video, sightings):
                picture = video.picture()
                zoom = _LONGER_SIDE_PX / max(size_of(picture))
                width, height = (2 * max(round(side * zoom / 2), 1) for side in size_of(picture))
                picture = resize_frame(picture, (width, height))
                for track_id, box in boxes.items():
                    _draw(picture, box * zoom, ids.get(track_id))
                _write(picture, f"{time_s:.1f} s", (8, 22), (255, 255, 255))
                writer = writer or cv2.VideoWriter(
                    str(draft), cv2.VideoWriter.fourcc(*"mp4v"), video.fps, (width, height)
                )
                writer.write(picture)
        if writer:
            writer.release()


def _boxes_in_each_frame(video: Video, sightings: SightingFile) -> Iterator[tuple[float, dict[int, Array]]]:
    """Between two looks, a box that is in both glides from one to the other."""
    gaps = pairwise(chain(sightings.looks(), [(np.inf, {})]))
    (before_s, before), (after_s, after) = next(gaps)
    for time_s in video.times():
        while time_s > after_s - 1e-6:
            (before_s, before), (after_s, after) = next(gaps)
        share = (time_s - before_s) / (after_s - before_s)
        if time_s < before_s + 1e-6:
            yield time_s, before
        else:
            yield time_s, {key: box + share * (after[key] - box) for key, box in before.items() if key in after}


def _draw(picture: Image, box: Array, fruit_id: int | None) -> None:
    x0, y0, x1, y1 = np.rint(box).astype(int).tolist()
    if fruit_id is None:
        cv2.rectangle(picture, (x0, y0), (x1, y1), _NOT_COUNTED, 1)
        return
    colour = _COLOURS[fruit_id % len(_COLOURS)]
    cv2.rectangle(picture, (x0, y0), (x1, y1), colour, 2)
    _write(picture, str(fruit_id), (x0, max(y0 - 4, 14)), colour)


def _write(picture: Image, text: str, at: tuple[int, int], colour: tuple[int, int, int]) -> None:
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.5, 1)
    cv2.rectangle(picture, (at[0], at[1] - height), (at[0] + width, at[1] + 2), (0, 0, 0), cv2.FILLED)
    cv2.putText(picture, text, at, cv2.FONT_HERSHEY_SIMPLEX, 0.5, colour, 1, cv2.LINE_AA)
