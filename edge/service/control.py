"""Asks the running loop over its socket: one line of JSON asks, and one answers. It lies beside the rig file."""

import contextlib
import json
import os
import socket
import struct
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from edge.errors import OrchardError

Answer = dict[str, Any]
ARMED_REFUSAL = "the rig and model change only while disarmed; turn the arm switch off first"
HANDOVER_S = 6.0
"""A loop that has handed over its cameras and port takes them back after this long, unless it is asked again."""


class NotRunningError(OrchardError):
    pass


def socket_of(rig_file: Path) -> Path:
    return rig_file.with_name(f".{rig_file.name}.sock")


@contextlib.contextmanager
def short_address(path: Path) -> Iterator[str]:
    """By way of its folder's descriptor, since an address holds only 107 bytes."""
    folder = os.open(path.parent, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)


def ask(
    rig_file: Path, request: str, patience_s: float = 10, camera: str | None = None, *, may_stop_spraying: bool = False
) -> Answer:
    """`camera` names the one whose picture is wanted. By default it is the first.

    `may_stop_spraying` lets a loop that was started with --arm reload into targets mode.
    """
    options = {"camera": camera, "may_stop_spraying": may_stop_spraying}
    fields = {"ask": request} | {name: value for name, value in options.items() if value}
    try:
        with socket.socket(socket.AF_UNIX) as line, short_address(socket_of(rig_file)) as address:
            # Not settimeout yet: that would fail at once, where this waits its turn among a crowd of clients.
            timeout = struct.pack("ll", int(patience_s), int(patience_s % 1 * 1e6))
            line.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, timeout)
            line.connect(address)
            line.settimeout(patience_s)
            line.sendall(json.dumps(fields).encode() + b"\n")
            answer: Answer = json.loads(line.makefile("rb").readline())
    except PermissionError as error:
        raise OrchardError(f"this user may not reach the loop of {rig_file}; join the group that runs it") from error
    except (FileNotFoundError, ConnectionRefusedError) as error:
        raise NotRunningError(f"no loop is running on {rig_file}; start one with `orchard run`") from error
    except (OSError, ValueError) as error:
        raise OrchardError(f"the loop of {rig_file} did not answer; try again") from error
    if "error" in answer:
        raise OrchardError(answer["error"])
    return answer


@contextlib.contextmanager
def taking_over_devices(rig_file: Path) -> Iterator[None]:
    """Meanwhile a running loop leaves its cameras and port to the caller. An armed one refuses."""
    done = threading.Event()

    def renew() -> None:
        while not done.wait(HANDOVER_S / 6):
            with contextlib.suppress(OrchardError):
                ask(rig_file, "lend")

    with contextlib.suppress(NotRunningError):
        ask(rig_file, "lend")
    thread = threading.Thread(target=renew, name="handover", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        with contextlib.suppress(OrchardError):
            ask(rig_file, "resume")
