"""Chooses the logged pictures that a report has room for."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np

from edge.logs.reading import Picture, Run, pictures_in
from edge.logs.segment_file import Chunk, opened_segment
from edge.record.strips import DrawnRun

_CHUNKS_A_CAMERA = 3  # that are searched for its picture
_PICTURES_WITHOUT_ROWS = 6
_DRY_TURNS = 6  # for each turn of the even spread


@dataclass(frozen=True)
class ShownPicture:
    run: int
    """Its place among the drawn runs."""
    at_m: float
    """After so much of the run."""
    picture: Picture


@dataclass(frozen=True)
class _Wish:
    run: int
    time_ns: int
    cameras: Collection[int]


class _PictureIndex:
    """The times of a run's pictures. Nothing is unpacked until it is wanted."""

    def __init__(self, run: Run) -> None:
        self._chunks: list[tuple[Path, Chunk]] = []
        self._nearby = _CHUNKS_A_CAMERA * len(run.rig.cameras) if run.about else 0
        for segment in run.segments("pictures") if run.about else ():
            with opened_segment(segment) as file:
                self._chunks += [(segment, chunk) for chunk in file.chunks()]
        self.times_ns = np.array([chunk.time_ns for _, chunk in self._chunks], np.int64)

    def nearest(self, time_ns: int, cameras: Collection[int]) -> list[Picture]:
        """One for each camera, if it has any nearby."""
        middle = int(np.searchsorted(self.times_ns, time_ns))
        nearby = self._chunks[max(middle - self._nearby, 0) : middle + self._nearby]
        found: dict[int, Picture] = {}
        for segment, chunk in sorted(nearby, key=lambda entry: abs(entry[1].time_ns - time_ns)):
            for picture in _pictures_of(segment, chunk):
                found.setdefault(picture.camera, picture)
            if all(camera in found for camera in cameras):
                break
        return [found[camera] for camera in cameras if camera in found]


def _pictures_of(segment: Path, chunk: Chunk) -> list[Picture]:
    with opened_segment(segment) as file:
        batches = list(file.batches_of(chunk))
    return [picture for batch in batches for picture in pictures_in(batch.messages())]


def chosen_pictures(runs: Sequence[DrawnRun], room_bytes: int, only_rows: Collection[int]) -> list[ShownPicture]:
    """All, if they fit. Otherwise those of the longest dry stretches take turns with an ever finer even spread."""
    indexes = [_PictureIndex(run.logged.run) for run in runs]
    dry = iter(_at_dry_stretches(runs, only_rows))
    turns = zip_longest(*[dry] * _DRY_TURNS, _spread_evenly(runs, indexes, only_rows))
    shown: dict[tuple[int, int, int], ShownPicture] = {}
    for wish in filter(None, chain.from_iterable(turns)):
        run = runs[wish.run]
        for picture in indexes[wish.run].nearest(wish.time_ns, wish.cameras):
            key = wish.run, picture.camera, picture.time_ns
            if key not in shown:
                room_bytes -= len(picture.jpeg) + len(picture.mask_png)
                at_m = float(np.interp(picture.time_ns, run.times_ns, run.travelled_m))
                shown[key] = ShownPicture(wish.run, at_m, picture)
        if room_bytes <= 0:
            break
    return [shown[key] for key in sorted(shown)]


def _at_dry_stretches(runs: Sequence[DrawnRun], only_rows: Collection[int]) -> list[_Wish]:
    wishes = []
    for number, run in enumerate(runs):
        lanes = {lane.nozzle: lane for lane in run.lanes}
        rows = [row for row in run.logged.rows if row.number in only_rows or not only_rows]
        stretches = [(row, stretch) for row in rows for stretch in row.dry]
        # The camera passed that ground before its nozzles did.
        seen_at_m = [
            row.start_m + (stretch.start_m + stretch.end_m) / 2 - lanes[stretch.nozzles[0]].offset_m
            for row, stretch in stretches
        ]
        times_ns = np.interp(seen_at_m, run.travelled_m, run.times_ns)
        for (_, stretch), time_ns in zip(stretches, times_ns, strict=True):
            cameras = {lanes[nozzle].camera for nozzle in stretch.nozzles}
            wishes.append((stretch.length_m, _Wish(number, int(time_ns), cameras)))
    return [wish for _, wish in sorted(wishes, key=lambda entry: -entry[0])]


def _spread_evenly(
    runs: Sequence[DrawnRun], indexes: Sequence[_PictureIndex], only_rows: Collection[int]
) -> Iterator[_Wish]:
    """The middle of each row comes first."""
    groups: list[list[_Wish]] = []
    for number, (run, index) in enumerate(zip(runs, indexes, strict=True)):
        if not len(index.times_ns):
            continue
        cameras = range(len(run.logged.run.rig.cameras))
        at_m = np.interp(index.times_ns, run.times_ns, run.travelled_m)
        has_moved = np.diff(at_m, prepend=-1) > 0
        times_by_group = [
            index.times_ns[has_moved & (at_m >= row.start_m) & (at_m <= row.start_m + row.length_m)]
            for row in run.logged.rows
            if row.number in only_rows or not only_rows
        ]
        if not (run.logged.rows or only_rows):
            places = np.linspace(0, len(index.times_ns) - 1, _PICTURES_WITHOUT_ROWS).astype(int)
            times_by_group = [index.times_ns[places]]
        for times_ns in times_by_group:
            groups.append([_Wish(number, int(times_ns[place]), cameras) for place in _by_halves(len(times_ns))])
    newest_first = reversed(groups)
    return filter(None, chain.from_iterable(zip_longest(*newest_first)))


def _by_halves(count: int) -> list[int]:
    """0 to `count`: the middle, then the middles of the halves, and so on."""
    order = []
    parts = [(0, count)]
    for start, end in parts:  # it grows meanwhile
        if start < end:
            middle = (start + end) // 2
            order.append(middle)
            parts += [(start, middle), (middle + 1, end)]
    return order
