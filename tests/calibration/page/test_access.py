import http.client
import re
import socket
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest

from calibration.page.access import page_token
from calibration.page.refusals import MAX_UPLOAD_BYTES
from tests.support.field import phone


@pytest.fixture
def app(client):
    return client.application


@pytest.fixture
def token(rig_file):
    return page_token(rig_file)


def every_request(app):
    requests = [("/absent", "GET")]
    for rule in app.url_map.iter_rules():
        path = rule.rule.replace("<path:filename>", "page.js")
        requests += [(path, method) for method in rule.methods]
    assert len(requests) > 50
    return requests


@pytest.mark.parametrize(
    "headers",
    [{}, {"X-Token": "wrong é"}, {"Origin": "http://other.example"}],
    ids=["no token", "wrong token", "another site"],
)
def test_every_request_needs_the_token(app, token, headers):
    if "Origin" in headers:
        headers = headers | {"X-Token": token}
    visitor = app.test_client()
    answers = [visitor.open(path, method=method, headers=headers) for path, method in every_request(app)]
    assert {answer.status_code for answer in answers} == {403}


def test_the_token_in_a_link_changes_nothing(app, token):
    assert app.test_client().post(f"/api/stop?token={token}").status_code == 403


def test_no_other_site_may_frame_the_page(app, token):
    assert "frame-ancestors 'none'" in app.test_client().get(f"/?token={token}").headers["Content-Security-Policy"]


def test_the_cookie_opens_only_scripts(app, token):
    visitor = app.test_client()
    visitor.get(f"/?token={token}")
    opened = {path for path, method in every_request(app) if visitor.open(path, method=method).status_code != 403}
    assert opened == {"/static/page.js"}


def test_the_token_lasts_until_it_is_renewed(rig_file):
    first = page_token(rig_file)
    assert page_token(rig_file) == first != page_token(rig_file, renew=True)


def test_the_token_is_too_long_to_guess(rig_file):
    assert len(page_token(rig_file)) >= 24


@pytest.mark.parametrize("renew", [False, True])
def test_others_cannot_read_the_token(rig_file, renew):
    page_token(rig_file)
    page_token(rig_file, renew)
    assert rig_file.with_name(".rig.toml.token").stat().st_mode & 0o7 == 0


def test_it_listens_on_loopback_and_refuses_a_large_upload_unread(field):
    with field.page_server() as server:
        link = urlsplit(server.link)
        with closing(http.client.HTTPConnection(link.hostname, link.port, timeout=60)) as line:
            line.request("POST", "/api/upload", headers={"Content-Length": str(2 * MAX_UPLOAD_BYTES)})
            assert (link.hostname, line.getresponse().status) == ("127.0.0.1", 413)
        server.terminate()
        assert server.wait(60) == 0


@pytest.mark.slow
def test_the_stickers_codes_scan(orchard, rig_file, tmp_path):
    # OpenCV's reader misses the odd sound code, so the token is not left to chance.
    rig_file.with_name(".rig.toml.token").write_text("Q7mZk2LwXc9RtY4bNp6VdH1s")
    orchard("calibrate", "sticker", rig_file, "--host", "10.42.0.1", "--out", tmp_path / "sticker.html")
    with phone() as page:
        page.goto((tmp_path / "sticker.html").as_uri())
        picture = cv2.imdecode(np.frombuffer(page.locator("img").screenshot(), np.uint8), cv2.IMREAD_GRAYSCALE)
    from_close = cv2.resize(picture, (400, 400), interpolation=cv2.INTER_AREA)
    link, _, _ = cv2.QRCodeDetectorAruco().detectAndDecode(from_close)
    assert link == f"http://10.42.0.1:8077/?token={page_token(rig_file)}"


def test_a_new_token_shuts_out_the_old_one_while_the_page_has_its_port(client, orchard, rig_file):
    with socket.create_server(("127.0.0.1", 0)) as running_page:
        done = orchard("calibrate", rig_file, "--port", running_page.getsockname()[1], "--new-token")
    assert client.get("/api/photos").status_code == 403
    printed_token = done.stdout.rpartition("token=")[2].strip()
    assert (done.exit_code, client.get("/", headers={"X-Token": printed_token}).status_code) == (0, 200)


def test_an_old_link_gets_a_page_that_says_what_to_do(app):
    answer = app.test_client().get("/?token=old")
    assert (answer.status_code, answer.mimetype) == (403, "text/html")
    assert "Scan the robot's newest QR code" in answer.text


def test_the_page_needs_no_internet_and_writes_no_html(app):
    scripts = "".join(
        path.read_text() for path in [*Path(app.static_folder).iterdir(), Path(app.root_path, "index.html")]
    )
    assert set(re.findall(r"https?://[^\"]*", scripts)) == {"http://www.w3.org/2000/svg"} and "HTML" not in scripts
