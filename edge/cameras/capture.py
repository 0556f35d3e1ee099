"""The process that holds a camera. A driver can hang in a read and again in closing; a process can be killed.

It reads its settings as one JSON line, and writes a header and the BGR bytes for each frame.
"""

import json
import os
import struct
import sys
import time
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO

import cv2
import numpy as np

from edge.arrays import Image
from edge.errors import OrchardError

HEADER = struct.Struct("<qIII")
"""The stamp on the monotonic clock, width, height, and the bytes that follow. Width 0 means an error's text."""
_PLAUSIBLE_AGE_NS = 1_000_000_000


def usb_frames(settings: Mapping[str, Any]) -> Iterator[tuple[Image, int]]:
    capture = cv2.VideoCapture(settings["source"], cv2.CAP_V4L2)
    if not capture.isOpened():
        raise OrchardError("cannot be opened; check the cable, and that no other program has it")
    capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))  # USB 2 is too slow for large raw frames
    capture.set(cv2.CAP_PROP_FRAME_WIDTH, settings["width_px"])
    capture.set(cv2.CAP_PROP_FRAME_HEIGHT, settings["height_px"])
    capture.set(cv2.CAP_PROP_FPS, settings["fps"])
    while (read := capture.read())[0]:
        now_ns = time.monotonic_ns()
        stamp_ns = round(capture.get(cv2.CAP_PROP_POS_MSEC) * 1e6)  # the kernel's, where it is on our clock
        yield read[1], stamp_ns if 0 <= now_ns - stamp_ns < _PLAUSIBLE_AGE_NS else now_ns


def send_frames(frames: Iterator[tuple[Image, int]], out: BinaryIO) -> None:
    try:
        for image, stamp_ns in frames:
            out.write(HEADER.pack(stamp_ns, image.shape[1], image.shape[0], image.size))
            out.write(np.ascontiguousarray(image).data)
            out.flush()
    except OrchardError as error:
        text = str(error).encode()
        out.write(HEADER.pack(0, 0, 0, len(text)) + text)
        out.flush()


def main() -> None:
    out = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a driver prints stays out of the frames
    cv2.setNumThreads(1)
    send_frames(usb_frames(json.loads(sys.stdin.readline())), out)


if __name__ == "__main__":
    main()
