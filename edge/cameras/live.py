"""A camera that always offers its newest frame, and restarts its capture process when that stalls."""

import contextlib
import fcntl
import os
import select
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Generator, Sequence

import numpy as np

from edge.arrays import Array
from edge.cameras.capture import HEADER
from edge.cameras.frame import CameraFault, Frame
from edge.rig.settings import Camera

CAPTURE_COMMAND = (sys.executable, "-m", "edge.cameras.capture")
_FIRST_FRAME_S = 8.0
_RESTART_AFTER_S = 0.7
_FROZEN_REPEATS, _FROZEN_RESTART_S = 2, 5
_RETRY_S = 0.1
_POLL_S = 0.05
_LEAST_STALL_S = 0.12


class _CaptureEndedError(Exception):
    pass


class LiveCamera:
    live = True

    def __init__(self, camera: Camera, command: Sequence[str] = CAPTURE_COMMAND) -> None:
        self._camera, self._command = camera, command
        self._arrived = threading.Condition()
        self._stop = threading.Event()
        self._newest: Frame | None = None
        self._count = 0
        self._problem = "is starting"

    def frames(self) -> Generator[Frame | CameraFault, None, None]:
        """Never waits long: while there is no frame it yields the reason, again and again."""
        self._stop.clear()
        self._newest, self._count, self._problem = None, 0, "is starting"
        thread = threading.Thread(target=self._supervise, name="camera", daemon=True)
        thread.start()
        try:
            while True:
                with self._arrived:
                    self._arrived.wait_for(lambda: self._newest, max(_LEAST_STALL_S, 3 / self._camera.fps))
                    frame, self._newest = self._newest, None
                yield frame or CameraFault(f"the camera {self._problem}")
        finally:
            self._stop.set()
            thread.join(2)

    def _supervise(self) -> None:
        while not self._stop.is_set():
            process = subprocess.Popen(
                self._command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            assert process.stdin and process.stdout
            try:
                process.stdin.write(self._camera.model_dump_json().encode() + b"\n")
                self._receive(process.stdout.fileno())
            except (_CaptureEndedError, BrokenPipeError) as ended:
                self._problem = str(ended)
            finally:
                os.killpg(process.pid, signal.SIGKILL)
                with contextlib.suppress(subprocess.TimeoutExpired):  # stuck in the kernel; subprocess reaps it later
                    process.wait(0.5)
                process.stdin.close()
                process.stdout.close()
            self._stop.wait(_RETRY_S)

    def _receive(self, pipe: int) -> None:
        with contextlib.suppress(OSError, AttributeError):  # fewer wake-ups for each frame, where Linux allows it
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)
        patience_s, repeats, last_sample = _FIRST_FRAME_S, 0, b""
        while True:
            deadline = time.monotonic() + patience_s
            stamp_ns, width, height, size = HEADER.unpack(self._read(pipe, HEADER.size, deadline).tobytes())
            body = self._read(pipe, size, deadline)
            if not width:
                raise _CaptureEndedError(body.tobytes().decode())
            if (width, height) != (wanted := (self._camera.width_px, self._camera.height_px)):
                raise _CaptureEndedError(
                    f"gives {width}×{height}, not {wanted[0]}×{wanted[1]}; set camera.width_px and height_px to match"
                )
            exposed_at_ns = stamp_ns - round(self._camera.delay_s * 1e9)
            sample = body[::61].tobytes()  # a sensor's noise changes some of these in every frame
            repeats, last_sample = repeats + 1 if sample == last_sample else 0, sample
            if repeats > _FROZEN_RESTART_S * self._camera.fps:
                raise _CaptureEndedError("is frozen, and is being restarted")
            with self._arrived:
                self._newest = Frame(
                    self._count, body.reshape(height, width, 3), exposed_at_ns, repeats >= _FROZEN_REPEATS
                )
                self._count += 1
                self._problem = "has stalled"
                self._arrived.notify()
            patience_s = _RESTART_AFTER_S

    def _read(self, pipe: int, size: int, deadline: float) -> Array:
        buffer = np.empty(size, np.uint8)
        filled = 0
        while filled < size:
            if self._stop.is_set() or time.monotonic() > deadline:
                raise _CaptureEndedError("has stalled, and is being restarted; check its cable")
            if select.select([pipe], [], [], _POLL_S)[0]:
                if not (count := os.readv(pipe, [buffer[filled:].data])):
                    raise _CaptureEndedError("stopped sending, and is being restarted; check its cable")
                filled += count
        return buffer
