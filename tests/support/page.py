"""The field page's requests, without a network or a browser."""

import io
import threading
from contextlib import closing, contextmanager

import cv2
from werkzeug.serving import make_server

from calibration.page.access import page_link, page_token
from calibration.page.app import make_app
from calibration.rig.viewfinder import Viewfinder


@contextmanager
def page_client(rig_file, folder, sources=None):
    with closing(Viewfinder(rig_file, sources)) as viewfinder:
        client = make_app(viewfinder, folder).test_client()
        client.environ_base["HTTP_X_TOKEN"] = page_token(rig_file)
        yield client


def upload(client, frame, name="a.png", ending=".png"):
    content = io.BytesIO(cv2.imencode(ending, frame)[1])
    return client.post("/api/upload", data={"photo": (content, name)}).json


def stroke(photo, brush=0, **changes):
    return {"photo": photo, "brush": brush, "radius": 0.01, "points": [[0.1, 0.1], [0.3, 0.1]]} | changes


class Site:
    """The page, served from this process, which costs far less than a process of its own."""

    def __init__(self, rig_file, folder, sources):
        self.rig_file, self.folder = rig_file, folder
        self._viewfinder = Viewfinder(rig_file, sources)
        self.restart()
        self._server = make_server("127.0.0.1", 0, lambda *request: self._app(*request), threaded=True)
        threading.Thread(target=self._server.serve_forever, args=(0.02,)).start()

    @property
    def link(self):
        return page_link("127.0.0.1", self._server.port, page_token(self.rig_file))

    def restart(self):
        self._app = make_app(self._viewfinder, self.folder)

    def close(self):
        self._server.shutdown()
        self._viewfinder.close()
