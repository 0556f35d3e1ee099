"""The list of segments that a full disk has cost before anyone pulled them. It outlives the runs that it names."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from edge.logs.records import RUN_NAME, SEGMENT_NAME

DELETIONS_NAME = "deleted.txt"


@dataclass(frozen=True)
class Deletion:
    """Of one run. Each segment held up to a minute."""

    folder: str
    run: str
    results: int
    pictures: int

    @property
    def words(self) -> str:
        counts = {"results": self.results, "pictures": self.pictures}
        what = " and ".join(f"{count} min of {kind}" for kind, count in counts.items() if count)
        return f"the robot's disk was full, and up to {what} were deleted before they had been pulled"


def note_deleted(folder: Path, names: Iterable[str]) -> None:
    """Each name is a segment's, with its run's folder."""
    with (folder / DELETIONS_NAME).open("a") as file:
        file.writelines(f"{name}\n" for name in names)


def deleted_names(folder: Path) -> set[str]:
    with contextlib.suppress(FileNotFoundError):
        return names_in((folder / DELETIONS_NAME).read_text(errors="replace").splitlines())
    return set()


def names_in(lines: Iterable[str]) -> set[str]:
    return {line for line in lines if SEGMENT_NAME.fullmatch(line)}


def deletions_under(path: Path) -> list[Deletion]:
    """Those of every robot under a folder, or of the one run whose folder it is."""
    if RUN_NAME.fullmatch(path.resolve().name):
        return [one for one in _deletions_in(path.resolve().parent) if one.run == path.resolve().name]
    lists = sorted(path.rglob(DELETIONS_NAME)) if path.is_dir() else []
    return [deletion for file in lists for deletion in _deletions_in(file.parent)]


def _deletions_in(folder: Path) -> list[Deletion]:
    kinds_by_run: dict[str, list[str]] = {}
    for name in sorted(deleted_names(folder)):
        kinds_by_run.setdefault(name.partition("/")[0], []).append(name.split(".")[1])
    return [
        Deletion(folder.resolve().name, run, kinds.count("results"), kinds.count("pictures"))
        for run, kinds in kinds_by_run.items()
    ]
