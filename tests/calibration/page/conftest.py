from contextlib import closing

import cv2
import pytest

from tests.support.field import PHONE, chromium, new_tab
from tests.support.page import Site, page_client, stroke, upload


@pytest.fixture
def client(rig_file, tmp_path):
    with page_client(rig_file, tmp_path / "labelled") as client:
        yield client


@pytest.fixture
def photo(client, rendered):
    return upload(client, rendered[0][0])["photo"]


@pytest.fixture
def painted(client, photo):
    """A photo with one stroke of "other"."""
    client.post("/api/stroke", json=stroke(photo))
    return photo


@pytest.fixture
def site(rig_file, tmp_path, rendered):
    """Its first camera gives a wide picture, though the rig says 640×480. So does a second, if the rig gets one."""
    cv2.imwrite(str(tmp_path / "row.png"), rendered[0][0][38:263])
    sources = dict.fromkeys(range(2), str(tmp_path / "row.png"))
    with closing(Site(rig_file, tmp_path / "labelled", sources)) as site:
        yield site


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def new_phone(browser):
    yield lambda: new_tab(browser.new_context(**PHONE))
    faults = [fault for context in browser.contexts for page in context.pages for fault in page.faults]
    for context in browser.contexts:
        context.close()
    assert not faults


@pytest.fixture
def page(new_phone):
    return new_phone()
