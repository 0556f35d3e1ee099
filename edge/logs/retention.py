"""Keeps a floor of free space by deleting the logs that matter least."""

import contextlib
import fcntl
import shutil
from collections.abc import Iterator
from pathlib import Path

from edge.logs.records import SEGMENT_NAME

_PULLED, _PICTURES, _RESULTS = range(3)


def receipt_of(segment: Path) -> Path:
    """`orchard logs pull` leaves the size that it verified here."""
    return segment.with_name(f"{segment.name}.pulled")


def _is_pulled(segment: Path) -> bool:
    with contextlib.suppress(OSError, ValueError):
        return int(receipt_of(segment).read_text()) == segment.stat().st_size
    return False


def _deletion_order(segment: Path) -> tuple[int, Path]:
    """Pulled segments go first, then pictures, then results. Within each, names sort by age."""
    if _is_pulled(segment):
        return _PULLED, segment
    if "results" in segment.name:
        return _RESULTS, segment
    return _PICTURES, segment


def _delete(segment: Path) -> bool:
    """False if it is still being written, or has already gone."""
    try:
        with segment.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            segment.unlink()
    except (BlockingIOError, FileNotFoundError):
        return False
    receipt_of(segment).unlink(missing_ok=True)
    return True


def make_room(folder: Path, floor_bytes: int) -> Iterator[Path]:
    """Deletes segments until the floor is free. Yields each that was never pulled, as soon as it is gone."""
    if shutil.disk_usage(folder).free >= floor_bytes:
        return
    files = folder.glob("run-*/*.mcap")
    segments = [path for path in files if SEGMENT_NAME.fullmatch(path.relative_to(folder).as_posix())]
    for rank, segment in sorted(map(_deletion_order, segments)):
        if shutil.disk_usage(folder).free >= floor_bytes * 1.05:  # a little over, so that this is seldom needed
            break
        was_deleted = _delete(segment)
        if was_deleted and rank != _PULLED:
            yield segment
        with contextlib.suppress(OSError):  # unless the run's folder is now empty
            segment.parent.rmdir()
