"""What some tests need beyond the checkout."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DATA = Path(os.environ.get("ORCHARD_DATA", ROOT.parent / "shared" / "data"))


def need(present, what):
    """CI installs every tool, so there a missing one is a failure."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def real_photos(name):
    if not (DATA / name).exists():
        pytest.skip(f"needs the photo set {name}; set ORCHARD_DATA to its folder")
    return DATA / name
