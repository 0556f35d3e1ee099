"""Every video enters here: upright, on its own clock, and named if it is broken."""

from collections.abc import Iterator
from pathlib import Path

import cv2

from edge.arrays import Image
from edge.errors import OrchardError
from edge.media.containers import is_whole
from edge.media.photos import MAX_PIXELS

DEFAULT_FPS = 30.0
_MOST_BAD_FRAMES = 1000  # in a row


class Video:
    """A context manager. `times` steps through the frames; only those whose `picture` is wanted are converted."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        stated_fps = self._capture.get(cv2.CAP_PROP_FPS)
        self.fps = stated_fps if 0 < stated_fps <= 1000 else DEFAULT_FPS
        """On average. Frames may come unevenly."""
        self.stated_s = max(self._capture.get(cv2.CAP_PROP_FRAME_COUNT), 0) / self.fps
        """Its length, good enough for a progress bar. 0 if it states none."""
        if self._capture.get(cv2.CAP_PROP_FRAME_WIDTH) * self._capture.get(cv2.CAP_PROP_FRAME_HEIGHT) > MAX_PIXELS:
            raise OrchardError(f"{path} is over the limit of {MAX_PIXELS // 10**6} megapixels a frame; scale it down")

    def __enter__(self) -> "Video":
        return self

    def __exit__(self, *_: object) -> None:
        self._capture.release()

    def times(self) -> Iterator[float]:
        """Each frame's, in seconds since the first. A broken video gives the frames that it has, and then raises."""
        count, is_damaged = 0, False
        time_s, period_s, earlier_stamp_s = 0.0, 1 / self.fps, 0.0
        for bad_frames in iter(self._advance, None):
            is_damaged |= bad_frames > 0
            stamp_s = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            if count:
                if stamp_s > earlier_stamp_s:  # bare streams have no stamps, nor have the last frames of some AVI files
                    period_s = stamp_s - earlier_stamp_s
                time_s += period_s
            count, earlier_stamp_s = count + 1, stamp_s
            yield time_s
        try:
            is_sound = is_whole(self._path) and count and not is_damaged
        except OSError as error:
            raise OrchardError(f"{self._path} cannot be read ({error.strerror}); check the path") from error
        if not is_sound:
            raise OrchardError(f"{self._path} is broken after {count} frames; copy it again")

    def picture(self) -> Image:
        """Of the frame that `times` gave last."""
        is_read, picture = self._capture.retrieve()
        if not is_read:
            raise OrchardError(f"{self._path} has frames that cannot be converted to colour; save it as H.264")
        return picture

    def _advance(self) -> int | None:
        """To the next good frame. Gives the number of bad ones before it, or None at the end, which fails alike."""
        for bad_frames in range(_MOST_BAD_FRAMES):
            if self._capture.grab():
                return bad_frames
        return None


def read_video(path: Path) -> Iterator[tuple[Image, float]]:
    """Upright frames, each with its seconds since the first."""
    with Video(path) as video:
        for time_s in video.times():
            yield video.picture(), time_s
