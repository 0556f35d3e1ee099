"""Which files to segment, and what their outputs are called."""

import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from edge.errors import OrchardError
from edge.media.files import is_video, media_at

_LONGEST_NAME_BYTES = 240  # leaves room for a frame number and an ending


@dataclass(frozen=True)
class Job:
    path: Path
    label: str
    """Its file name, with as many folders as tell it from its namesakes."""
    stem: str
    """Of its outputs."""


def frame_stem(video_stem: str, number: int) -> str:
    return f"{video_stem}_{number:06}"


def plan_jobs(inputs: Sequence[Path], out: Path, on_problem: Callable[[OrchardError], None]) -> list[Job]:
    paths = input_files(inputs, out, on_problem)
    input_folders = {path.parent for path in paths}
    if input_folders & {out.resolve(), out.resolve() / "overlays"}:
        raise OrchardError(f"{out} holds some of the inputs, which masks could overwrite; choose another --out")
    return jobs_for(paths)


def jobs_for(paths: Sequence[Path]) -> list[Job]:
    clashing = _clashing(paths)
    root = Path(os.path.commonpath([path.parent for path in clashing])) if clashing else Path()
    taken = {path.stem.casefold() for path in paths if path not in clashing}
    jobs = []
    for path in paths:
        if path in clashing:
            label = path.relative_to(root).as_posix()
            stem = _unused_stem(label, taken)
            taken.add(stem.casefold())
            jobs.append(Job(path, label, stem))
        else:
            jobs.append(Job(path, path.name, path.stem))
    return jobs


def input_files(inputs: Sequence[Path], out: Path, on_problem: Callable[[OrchardError], None]) -> list[Path]:
    """Each once, in order. A file that is a link keeps its own name."""
    paths = []
    resolved = cache(Path.resolve)
    for given in inputs:
        try:
            paths += [resolved(path.parent) / path.name for path in media_at(given, skip=out.resolve())]
        except OrchardError as problem:
            on_problem(problem)
    return list(dict.fromkeys(paths))


def _clashing(paths: Sequence[Path]) -> set[Path]:
    """Those whose outputs would get another's name. Case does not count, as on a memory card."""
    stem_counts = Counter(path.stem.casefold() for path in paths)
    video_stems = {path.stem.casefold() for path in paths if is_video(path)}
    clashing = set()
    for path in paths:
        stem = path.stem.casefold()
        without_frame_number = re.sub(r"_\d{6,}$", "", stem)
        is_named_like_a_frame = without_frame_number in video_stems and stem not in video_stems
        if stem_counts[stem] > 1 or is_named_like_a_frame:
            clashing.add(path)
    return clashing


def _unused_stem(label: str, taken: set[str]) -> str:
    encoded = label.replace("/", "_").encode(errors="replace")
    base = encoded[-_LONGEST_NAME_BYTES:].decode(errors="ignore")
    stem = base
    copy = 1
    while stem.casefold() in taken:
        copy += 1
        stem = f"{base}-{copy}"
    return stem
