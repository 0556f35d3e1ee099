"""Chooses which frames of a video to look at: by how far the picture moves, whatever the frame rate."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from edge.cameras.frame import Frame
from edge.evidence import Observation
from edge.media.videos import Video

_STEP = 0.06  # of the picture's width, so that a fruit is seen about 16 times
_LONGEST_WAIT_S = 0.15  # a hand's shake must still be followed
_END_S = 0.2  # at each end every frame is looked at, since the fruit there are in few
_SLOWING = 0.8  # the most that the speed is believed to fall from one look to the next


class Looks:
    def __init__(self, video: Video) -> None:
        self._video = video
        self._times = enumerate(video.times())
        self._widths_per_s = 0.0
        self._observed_at_s = 0.0

    def frames(self) -> Iterator[Frame]:
        """Each is decoded while the one before is worked on."""
        with ThreadPoolExecutor(1, "video") as decoder:
            frame = self._frame_at(0)
            while frame:
                following = decoder.submit(self._frame_at, self._due_after(frame.exposed_at_ns / 1e9))
                yield frame
                frame = following.result()

    def note(self, observation: Observation) -> None:
        time_s = observation.exposed_at_ns / 1e9
        if observation.shift and time_s > self._observed_at_s:
            width, height = observation.size
            widths = math.hypot(observation.shift.right, observation.shift.down * height / width)
            self._widths_per_s = max(widths / (time_s - self._observed_at_s), _SLOWING * self._widths_per_s)
        self._observed_at_s = time_s

    def _due_after(self, time_s: float) -> float:
        if time_s < _END_S or abs(time_s - self._video.stated_s) < _END_S + _LONGEST_WAIT_S:
            return time_s
        wait_s = _STEP / max(self._widths_per_s, _STEP / _LONGEST_WAIT_S)
        return time_s + wait_s - 0.5 / self._video.fps

    def _frame_at(self, due_s: float) -> Frame | None:
        for number, time_s in self._times:
            if time_s >= due_s:
                time_ns = round(time_s * 1e9)
                return Frame(number, self._video.picture(), time_ns, filmed_at_ns=time_ns)
        return None
