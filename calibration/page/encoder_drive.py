"""The page's drive between two marks, which lasts over several requests."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from calibration.rig.encoder import counting_ticks
from edge.errors import OrchardError

_LONGEST_S = 600


class EncoderDrive:
    """The loop is paused while this counts. If nobody finishes it, the loop gets its port back after a while."""

    def __init__(self, rig_file: Path) -> None:
        self._rig_file = rig_file
        self._held = ExitStack()
        self._lock = threading.RLock()
        self._read_ticks: Callable[[], int] | None = None
        self._finished_ticks: int | None = None

    def ticks(self) -> int | None:
        """None unless a drive has been started. If the link has broken, the drive ends."""
        with self._lock:
            try:
                return self._read_ticks() if self._read_ticks else self._finished_ticks
            except OrchardError:
                self.end()
                raise

    def start(self) -> None:
        with self._lock:
            self.end()
            self._read_ticks = self._held.enter_context(counting_ticks(self._rig_file))
            timer = threading.Timer(_LONGEST_S, self.end)
            timer.daemon = True
            timer.start()
            self._held.callback(timer.cancel)

    def finish(self) -> int | None:
        """The loop goes on. The count is kept, so that a mistyped distance does not cost the drive."""
        with self._lock:
            ticks = self.ticks()
            self.end()
            self._finished_ticks = ticks or None
            return ticks

    def end(self) -> None:
        with self._lock:
            self._read_ticks = self._finished_ticks = None
            self._held.close()
