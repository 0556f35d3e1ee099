"""The two ends: the phones' scripts under Node, and a server whose disk and power can fail."""

import errno
import json
import subprocess
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import playwright

from calibration.page.access import page_token
from calibration.page.app import make_app
from calibration.rig.viewfinder import Viewfinder
from tests.support.needs import ROOT

NODE = Path(playwright.__file__).with_name("driver") / "node"


@contextmanager
def node_phones():
    """Gives a function that runs one command of phones.mjs."""
    script = Path(__file__).with_name("phones.mjs")
    command_line = [NODE, "--experimental-vm-modules", "--no-warnings", script, ROOT / "calibration/page/static"]
    with subprocess.Popen(command_line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as node:

        def run(command, **details):
            print(json.dumps({"command": command, **details}), file=node.stdin, flush=True)
            return json.loads(node.stdout.readline())

        yield run


class Killed(BaseException):
    """No handler of the server's may catch it."""


class Server:
    def __init__(self, rig_file, folder):
        self.rig_file, self.folder = rig_file, folder
        self.token = page_token(rig_file)
        self.restart()

    def restart(self):
        self._client = make_app(Viewfinder(self.rig_file), self.folder).test_client(use_cookies=False)

    def handle(self, request, failure=None, good_writes=0):
        """The status and body, or None if it was killed. `failure` is "kill" or "disk", and follows `good_writes`."""
        real_replace = Path.replace

        def replace(draft, path):
            nonlocal good_writes
            if failure and not good_writes:
                raise Killed if failure == "kill" else OSError(errno.ENOSPC, "No space left on device")
            good_writes -= 1
            return real_replace(draft, path)

        try:
            with mock.patch.object(Path, "replace", replace), mock.patch("os.fsync", lambda _: None):
                response = self._client.open(
                    f"/{request['url']}", method=request["method"], headers=request["headers"], data=request.get("body")
                )
        except Killed:
            response = None
        if failure == "kill":
            self.restart()
            return None
        return response.status_code, response.text
