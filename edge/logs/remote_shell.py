"""A shell on a robot, through one session of the user's own `ssh`. Every wait and every answer is bounded."""

import os
import select
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edge.errors import OrchardError

_TIMEOUT_S = 30
_READ_BYTES = 1 << 16
_MOST_READS = 500_000  # for one answer
_LONGEST_LINE = 4096
_SSH_OPTIONS = ("BatchMode=yes", "StrictHostKeyChecking=yes", "ConnectTimeout=10", "ServerAliveInterval=5")
END_OF_ANSWER = "end-of-answer"


class RemoteShell:
    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin and process.stdout
        self._stdin = process.stdin
        self._stdout = process.stdout
        self._unread = b""
        self.patience_s = _TIMEOUT_S
        """For the next byte of an answer."""

    def send(self, command: str) -> None:
        self.write(f"{command}\n".encode())

    def write(self, data: bytes) -> None:
        for start in range(0, len(data), select.PIPE_BUF):  # a pipe that is writable takes this much at once
            _, writable, _ = select.select([], [self._stdin], [], self.patience_s)
            if not writable:
                raise ConnectionError
            self._stdin.write(data[start : start + select.PIPE_BUF])

    def read(self, most_bytes: int) -> bytes:
        """At least one byte of the output."""
        if not self._unread:
            readable, _, _ = select.select([self._stdout], [], [], self.patience_s)
            if readable:
                self._unread = os.read(self._stdout.fileno(), _READ_BYTES)
        if not self._unread:
            raise ConnectionError
        data = self._unread[:most_bytes]
        self._unread = self._unread[most_bytes:]
        return data

    def lines(self, command: str) -> Iterator[str]:
        self.send(f"{command}; echo; echo {END_OF_ANSWER}")
        unfinished = b""
        for _ in range(_MOST_READS):
            received = unfinished[-_LONGEST_LINE:] + self.read(_READ_BYTES)
            *lines, unfinished = received.split(b"\n")
            for line in lines:
                if line == END_OF_ANSWER.encode():
                    return
                yield line.decode(errors="replace")
        raise ConnectionError

    def answer(self, command: str) -> str:
        return "".join(self.lines(command))


@contextmanager
def remote_shell(host: str, config: Path | None) -> Iterator[RemoteShell]:
    options = [f"-o{option}" for option in _SSH_OPTIONS]
    if config:
        options += ["-F", str(config)]
    command = ["ssh", *options, "-T", "--", host, "sh"]
    if not shutil.which("ssh"):
        raise OrchardError("this computer has no `ssh`; install OpenSSH's client")
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors) as process,
    ):
        try:
            yield RemoteShell(process)
        except ConnectionError as error:
            errors.seek(0)
            cause = _last_line(errors.read(_READ_BYTES)) or "the link was lost"
            raise OrchardError(f"{cause}; check that `ssh {host}` works without a prompt, then try again") from error
        finally:
            process.kill()


def _last_line(output: bytes) -> str:
    lines = [line for line in output.decode(errors="replace").splitlines() if line]
    return printable(lines[-1]) if lines else ""


def printable(text: str) -> str:
    """Without control characters, since what a robot says goes to the user's terminal."""
    return "".join(character for character in text if character.isprintable())
