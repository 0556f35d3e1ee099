"""The process that holds a camera. A driver can hang in a read and again in closing; a process can be killed.

It reads its settings as one JSON line, and writes a header and the BGR bytes for each frame.
"""

import json
import os
import re
import signal
import struct
import sys
import threading
from typing import BinaryIO

import cv2
import numpy as np

from edge.cameras import drivers
from edge.errors import OrchardError

HEADER = struct.Struct("<qIII")
"""The stamp on the monotonic clock, width, height, and the bytes that follow. Width 0 means an error's text."""
_KINDS = {
    "usb": (r"/dev/.+|\d+", drivers.usb_frames),
    "network": (r"rtsps?://.+", drivers.network_frames),
    "picamera2": (r"picamera2(:\d+)?", drivers.pi_frames),
    "jetson": (r"jetson(:\d+)?", drivers.gstreamer_frames),
    "pipeline": (r"(?s)gst:.+", drivers.gstreamer_frames),
}


def kind_of(source: str) -> str | None:
    """Of camera. None for files."""
    if os.path.isfile(source) or os.path.isdir(source):  # noqa: PTH112, PTH113 (Path raises on a long pipeline)
        return None
    return next((kind for kind, (pattern, _) in _KINDS.items() if re.fullmatch(pattern, source)), None)


def send_frames(frames: drivers.Stamped, out: BinaryIO) -> None:
    try:
        for image, stamp_ns in frames:
            out.write(HEADER.pack(stamp_ns, image.shape[1], image.shape[0], image.size))
            out.write(np.ascontiguousarray(image).data)
            out.flush()
    except OrchardError as error:
        text = str(error).encode()
        out.write(HEADER.pack(0, 0, 0, len(text)) + text)
        out.flush()


def _die_with_parent() -> None:
    """Or a hung driver would hold the camera after the loop has been killed."""
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


def main() -> None:
    out = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a driver prints stays out of the frames
    cv2.setNumThreads(1)
    settings = json.loads(sys.stdin.readline())  # not an argument, where any user could read a password
    _, driver = _KINDS[str(kind_of(settings["source"]))]
    threading.Thread(target=_die_with_parent, daemon=True).start()
    send_frames(driver(settings), out)


if __name__ == "__main__":
    main()
