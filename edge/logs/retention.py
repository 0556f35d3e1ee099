"""Keeps a floor of free space by deleting the logs that matter least."""

import contextlib
import fcntl
import shutil
from pathlib import Path

from edge.logs.records import SEGMENT_NAME


def receipt_of(segment: Path) -> Path:
    """`orchard logs pull` leaves the size that it verified here."""
    return segment.with_name(f"{segment.name}.pulled")


def _is_pulled(segment: Path) -> bool:
    with contextlib.suppress(OSError, ValueError):
        return int(receipt_of(segment).read_text()) == segment.stat().st_size
    return False


def make_room(folder: Path, floor_bytes: int) -> list[Path]:
    """The oldest pulled segments go first, then the oldest pictures, then results. Returns those never pulled."""
    if shutil.disk_usage(folder).free >= floor_bytes:
        return []
    ours = [path for path in folder.glob("run-*/*.mcap") if SEGMENT_NAME.fullmatch(path.relative_to(folder).as_posix())]
    lost = []
    for unpulled, _, segment in sorted(
        (not (p := _is_pulled(path)), not p and "results" in path.name, path) for path in ours
    ):
        if shutil.disk_usage(folder).free >= floor_bytes * 1.05:  # a little over, so that this is seldom needed
            break
        with contextlib.suppress(BlockingIOError, FileNotFoundError), segment.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            segment.unlink()
            receipt_of(segment).unlink(missing_ok=True)
            lost += [segment] * unpulled
        with contextlib.suppress(OSError):
            segment.parent.rmdir()
    return lost
