import json
import time

import pytest


@pytest.fixture(autouse=True)
def in_rome(monkeypatch):
    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.fixture
def summary(orchard, tmp_path):
    return lambda: json.loads(orchard("logs", "summary", tmp_path, "--json").stdout)
