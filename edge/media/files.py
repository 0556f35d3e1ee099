"""Finding photos and videos."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from edge.errors import OrchardError
from edge.media.photos import PHOTO_ENDINGS

VIDEO_ENDINGS = frozenset(
    {".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".mjpeg", ".h264", ".mts", ".m2ts", ".ts", ".3gp"}
)
_LITTER = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found", "THMBNL")


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_ENDINGS


def _counting_order(path: Path) -> list[str | int]:
    """frame2 comes before frame10."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", str(path)))]


def files_in(folder: Path, endings: Collection[str], skip: Path | None = None) -> list[Path]:
    """Files at any depth, in counting order, without hidden files, desktop litter or the folder `skip`."""

    def refuse(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError | NotADirectoryError):
            raise OrchardError(f"{error.filename} cannot be listed ({error.strerror}); check its rights") from error

    found: list[Path] = []
    visited: set[Path] = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := Path(parent).resolve()) in visited or (real == skip and visited):  # links may go round in a ring
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith(_LITTER))
        found += (Path(parent, name) for name in names if not name.startswith(_LITTER))
    return sorted((path for path in found if path.suffix.lower() in endings), key=_counting_order)


def media_at(path: Path, skip: Path | None = None) -> list[Path]:
    """The file itself, or the photos and videos in the folder."""
    if not path.exists():
        raise OrchardError(f"{path} does not exist; check the path")
    found = files_in(path, PHOTO_ENDINGS | VIDEO_ENDINGS, skip) if path.is_dir() else [path]
    if not found:
        raise OrchardError(f"{path} holds no photo or video; check the path")
    return found
