"""The running loop's socket: one line of JSON asks, and one answers. It lies beside the rig file."""

import contextlib
import json
import os
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from edge.errors import OrchardError

Answer = dict[str, Any]
ARMED_REFUSAL = "the rig and model change only while disarmed; turn the arm switch off first"
LOAN_S = 6.0
"""A loop that has lent its camera and port takes them back after this long, unless it is asked again."""
_PATIENCE_S = 1.0
_MOST_CLIENTS = 16


class NotRunningError(OrchardError):
    pass


def socket_of(rig_file: Path) -> Path:
    return rig_file.with_name(f".{rig_file.name}.sock")


@contextlib.contextmanager
def _address(path: Path) -> Iterator[str]:
    """By way of its folder's descriptor, since an address holds only 107 bytes."""
    folder = os.open(path.parent, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)


def ask(rig_file: Path, request: str, patience_s: float = 10) -> Answer:
    try:
        with socket.socket(socket.AF_UNIX) as line, _address(socket_of(rig_file)) as address:
            line.settimeout(patience_s)
            line.connect(address)
            line.sendall(json.dumps({"ask": request}).encode() + b"\n")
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
def borrowing(rig_file: Path) -> Iterator[None]:
    """Meanwhile a running loop leaves its camera and port to the caller. An armed one refuses."""
    done = threading.Event()

    def renew() -> None:
        while not done.wait(LOAN_S / 6):
            with contextlib.suppress(OrchardError):
                ask(rig_file, "lend")

    with contextlib.suppress(NotRunningError):
        ask(rig_file, "lend")
    thread = threading.Thread(target=renew, name="loan", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        with contextlib.suppress(OrchardError):
            ask(rig_file, "resume")


@contextlib.contextmanager
def serving(rig_file: Path, handlers: Mapping[str, Callable[[], Answer]]) -> Iterator[None]:
    """Each client gets a thread, so that a slow one cannot hold up a request to disarm."""
    with contextlib.suppress(NotRunningError):
        ask(rig_file, "state")
        raise OrchardError(f"a loop is already running on {rig_file}; stop it, or copy the rig file")
    path, seats = socket_of(rig_file), threading.Semaphore(_MOST_CLIENTS)
    path.unlink(missing_ok=True)

    def answer(client: socket.socket) -> None:
        with contextlib.suppress(OSError), client:
            client.settimeout(_PATIENCE_S)
            try:
                reply = handlers[json.loads(client.makefile("rb").readline(1024))["ask"]]()
            except (KeyError, TypeError, ValueError):
                reply = {"error": f'send {{"ask": ...}} with one of {", ".join(handlers)}'}
            except OrchardError as error:
                reply = {"error": str(error)}
            client.sendall(json.dumps(reply).encode() + b"\n")
        seats.release()

    def accept() -> None:
        with contextlib.suppress(OSError):  # the socket has been shut
            while seats.acquire():
                threading.Thread(target=answer, args=(server.accept()[0],), daemon=True).start()

    with socket.socket(socket.AF_UNIX) as server:
        with _address(path) as address:
            server.bind(address)
        path.chmod(0o660)  # before it listens, so that nobody else can ever connect
        server.listen()
        threading.Thread(target=accept, name="control", daemon=True).start()
        try:
            yield
        finally:
            server.shutdown(socket.SHUT_RDWR)
            path.unlink(missing_ok=True)
