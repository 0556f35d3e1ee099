"""A real sshd on loopback. The hosts "dead" and "stranger" fail, and any other name reaches it.

The hosts "one" and "two" find their own name in $ROBOT.
"""

import os
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.needs import need
from tests.support.wires import eventually


class Cable:
    """Forwards to sshd, and cuts the link once after so many bytes from it, or to it."""

    def __init__(self, port):
        self.cut_after = self.cut_upload_after = None
        self.server = socket.create_server(("127.0.0.1", 0))
        threading.Thread(target=self._accept, args=(port,), daemon=True).start()

    def _accept(self, port):
        with suppress(OSError):
            while near := self.server.accept()[0]:
                far = socket.create_connection(("127.0.0.1", port))
                limit, self.cut_after = self.cut_after, None
                upload_limit, self.cut_upload_after = self.cut_upload_after, None
                for ends in ((near, far, upload_limit), (far, near, limit)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    @staticmethod
    def _carry(source, sink, limit):
        carried = 0
        with suppress(OSError), source:
            while data := source.recv(4096):
                carried += len(data)
                if limit is not None and carried >= limit:
                    break
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def running_sshd(folder):
    """Gives the client's config file, and the cable."""
    need(Path("/usr/sbin/sshd").exists(), "openssh-server")
    port = free_port()
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / key], check=True)
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    options = (
        f"ListenAddress=127.0.0.1:{port}",
        f"AuthorizedKeysFile={folder}/user.pub",
        "StrictModes=no",
        "PidFile=none",
        "UsePAM=yes",
        "AcceptEnv=ROBOT",
    )
    cable = Cable(port)
    (folder / "known").write_text(f"robot {(folder / 'host.pub').read_text()}")
    (folder / "config").write_text(
        "".join(f"Host {name}\n SetEnv ROBOT={name}\n" for name in ("one", "two"))
        + f"Host dead\n Port {free_port()}\nHost stranger\n HostKeyAlias stranger\n StrictHostKeyChecking no\n"
        f"Host *\n HostName 127.0.0.1\n Port {cable.server.getsockname()[1]}\n HostKeyAlias robot\n"
        f" IdentityFile {folder}/user\n UserKnownHostsFile {folder}/known\n"
    )
    with subprocess.Popen(
        ["/usr/sbin/sshd", "-D", "-f", "/dev/null", "-h", folder / "host", *(f"-o{o}" for o in options)]
    ) as sshd:
        eventually(lambda: not socket.socket().connect_ex(("127.0.0.1", port)))
        yield folder / "config", cable
        sshd.terminate()
    cable.server.close()
