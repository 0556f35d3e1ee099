"""Photos and videos as a source of frames."""

import time
from collections.abc import Callable, Generator, Iterator
from pathlib import Path

from edge.arrays import Image
from edge.cameras.frame import Frame
from edge.errors import OrchardError
from edge.media.files import is_video, media_at
from edge.media.photos import read_reduced
from edge.media.videos import DEFAULT_FPS, read_video

_MOST_LAG_NS = 100_000_000


class Recording:
    """Drops no frame. With `paced`, it plays no faster than it was filmed, as an odometer expects."""

    live = False

    def __init__(
        self,
        path: Path,
        on_problem: Callable[[OrchardError], None],
        paced: bool = False,
        least_pixels: int | None = None,
    ) -> None:
        """Large photos may be decoded at a size as low as `least_pixels`."""
        self._paths, self._on_problem = media_at(path), on_problem
        self._paced, self._least_pixels = paced, least_pixels

    def frames(self) -> Generator[Frame, None, None]:
        started_ns = time.monotonic_ns()
        for number, (image, full_size, filmed_at_s) in enumerate(self._images()):
            filmed_at_ns = round(filmed_at_s * 1e9)
            exposed_at_ns = now_ns = time.monotonic_ns()
            if self._paced:
                # Frames keep the video's own spacing, unless the loop is too slow for it.
                started_ns = max(started_ns, now_ns - _MOST_LAG_NS - filmed_at_ns)
                exposed_at_ns = started_ns + filmed_at_ns
                time.sleep(max(exposed_at_ns - now_ns, 0) / 1e9)
            yield Frame(number, image, exposed_at_ns, full_size=full_size, filmed_at_ns=filmed_at_ns)

    def _images(self) -> Iterator[tuple[Image, tuple[int, int] | None, float]]:
        """Each with its full size if it was reduced, and its time. One file follows on the other."""
        next_s = 0.0
        for path in self._paths:
            start_s = next_s
            try:
                if is_video(path):
                    for image, time_s in read_video(path):
                        next_s = start_s + time_s + 1 / DEFAULT_FPS
                        yield image, None, start_s + time_s
                else:
                    next_s = start_s + 1 / DEFAULT_FPS
                    yield *read_reduced(path, self._least_pixels), start_s
            except OrchardError as problem:
                self._on_problem(problem)
