"""The camera's picture: from the loop if one runs, and else from the camera itself, which is soon let go again."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from edge.arrays import Image
from edge.cameras.frame import CameraFault, Frame
from edge.errors import OrchardError
from edge.logs.records import image_from
from edge.loop.control import NotRunningError, ask, borrowing
from edge.loop.parts import open_source
from edge.rig.file import read_rig
from edge.rig.settings import Rig

STALE_S = 2.0
_IDLE_S = 4.0
_PATIENCE_S = 10.0
_SETTLING_FRAMES = 25  # for exposure and white balance
_RECORDED_FRAME_S, _TURNS_A_PHOTO = 0.1, 20


class _Feed:
    """Holds a source open for as long as somebody asks for pictures. A recording goes round and round."""

    def __init__(self, rig: Rig) -> None:
        self.camera = rig.camera
        self._source = open_source(rig, self._note)
        self._arrived = threading.Condition()
        self._image: Image | None = None
        self._problem, self._wanted_until = "the camera gives no picture; check it", time.monotonic() + _IDLE_S
        self._thread = threading.Thread(target=self._run, name="viewfinder", daemon=True)
        self._thread.start()

    @property
    def is_open(self) -> bool:
        return time.monotonic() < self._wanted_until

    def next_image(self) -> Image:
        with self._arrived:
            self._wanted_until, self._image = time.monotonic() + _PATIENCE_S, None
            self._arrived.wait(_PATIENCE_S - 1)
            self._wanted_until = time.monotonic() + _IDLE_S
            if self._image is None:
                raise OrchardError(self._problem)
            return self._image

    def close(self) -> None:
        self._wanted_until = 0
        self._thread.join(_PATIENCE_S)

    def _note(self, problem: OrchardError) -> None:
        self._problem = str(problem)

    def _run(self) -> None:
        while self.is_open:
            with closing(self._source.frames()) as frames:
                for frame in frames:
                    if not self.is_open:
                        return
                    if isinstance(frame, CameraFault):
                        self._problem = frame.message
                    elif not self._source.live or frame.number >= _SETTLING_FRAMES:
                        self._show(frame)
            time.sleep(_RECORDED_FRAME_S)

    def _show(self, frame: Frame) -> None:
        """A photo stays long enough to be looked at."""
        for _ in range(_TURNS_A_PHOTO if frame.full_size else 1):
            time.sleep(0 if self._source.live or not self.is_open else _RECORDED_FRAME_S)
            with self._arrived:
                self._image = frame.image
                self._arrived.notify_all()


class Viewfinder:
    """Its pictures are as the camera gives them: not turned, and not straightened."""

    def __init__(self, rig_file: Path, source: str | None = None) -> None:
        self.rig_file, self._source = rig_file, source
        self._feed: _Feed | None = None
        self._turn, self._is_borrowed = threading.RLock(), False

    def rig(self) -> Rig:
        return read_rig(self.rig_file, {"camera.source": self._source})

    def picture(self) -> Image:
        with self._turn:
            try:
                answer = ask(self.rig_file, "photo")
            except NotRunningError:
                return self._own_picture()
            except OrchardError:  # a loop has started, and may be waiting for this camera
                self.close()
                raise
            self.close()
        if answer["age_s"] > STALE_S:
            raise OrchardError("the camera gives no new picture; check its cable")
        return image_from(answer["picture"])

    def _own_picture(self) -> Image:
        rig = self.rig()
        if not (self._feed and self._feed.is_open and self._feed.camera == rig.camera):
            self.close()
            self._feed = _Feed(rig)
        return self._feed.next_image()

    def picture_with(self, **settings: Any) -> Image:
        """Under other camera settings, for which a running loop stands aside."""
        with self.borrowed():
            rig = self.rig()
            with closing(_Feed(rig.model_copy(update={"camera": rig.camera.model_copy(update=settings)}))) as feed:
                return feed.next_image()

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """Keeps the loop aside over several such pictures."""
        with self._turn, ExitStack() as stack:
            if not self._is_borrowed:
                self.close()
                stack.enter_context(borrowing(self.rig_file))
                self._is_borrowed = True
                stack.callback(setattr, self, "_is_borrowed", False)
            yield

    def close(self) -> None:
        with self._turn:
            if self._feed:
                self._feed.close()
            self._feed = None
