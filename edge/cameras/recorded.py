"""Photos and videos as a source of frames."""

import time
from collections.abc import Callable, Generator, Iterator
from pathlib import Path

from edge.arrays import Image
from edge.cameras.files import DEFAULT_FPS, is_video, media_at, read_video
from edge.cameras.frame import Frame
from edge.cameras.photos import read_photo
from edge.errors import OrchardError


class Recording:
    """Drops no frame. With `paced`, it plays no faster than it was filmed, as an odometer expects."""

    live = False

    def __init__(self, path: Path, on_problem: Callable[[OrchardError], None], paced: bool = False) -> None:
        self._paths, self._on_problem, self._paced = media_at(path), on_problem, paced

    def frames(self) -> Generator[Frame, None, None]:
        due = time.monotonic()
        for number, (image, lasts_s) in enumerate(self._images()):
            if self._paced:
                time.sleep(max(0, due - time.monotonic()))
                due = max(due + lasts_s, time.monotonic())
            yield Frame(number, image, time.monotonic_ns())

    def _images(self) -> Iterator[tuple[Image, float]]:
        for path in self._paths:
            try:
                yield from read_video(path) if is_video(path) else [(read_photo(path), 1 / DEFAULT_FPS)]
            except OrchardError as problem:
                self._on_problem(problem)
