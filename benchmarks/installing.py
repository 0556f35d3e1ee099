"""What a fresh install costs: space, and the wait for its first result."""

import subprocess
import tempfile
import venv
from pathlib import Path

import cv2

from benchmarks.commands import cost_of
from benchmarks.interfaces import enlarged
from benchmarks.timing import Tables, frames_in

_CLONE = Path(__file__).parents[1]


def _megabytes_in(folder: Path) -> int:
    files = [path for path in folder.rglob("*") if path.is_file() and not path.is_symlink()]
    return round(sum(path.stat().st_size for path in files) / 1e6)


def _row(package: str, photo: Path, scratch: Path) -> dict[str, float]:
    environment = scratch / "environment"
    venv.create(environment, with_pip=True, symlinks=True, clear=True)
    empty_mb = _megabytes_in(environment)
    subprocess.run([environment / "bin" / "pip", "install", "--quiet", package], check=True)
    row: dict[str, float] = {"installed_mb": _megabytes_in(environment) - empty_mb}

    for turn in ("first", "second"):
        out = tempfile.mkdtemp(dir=scratch)
        cost = cost_of("segment", photo, "--out", out, program=environment / "bin" / "orchard")
        row[f"{turn}_result_s"] = round(cost.seconds, 1)
        row[f"{turn}_peak_mb"] = cost.peak_mb
    return row


def tables(data: Path) -> Tables:
    frames = frames_in(data / "apples-fuji" / "five" / "images")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        photo = scratch / "photo.jpg"
        cv2.imwrite(str(photo), enlarged(frames[:1], (4000, 3000))[0])
        packages = {"lean": f"{_CLONE}", "with calibrate": f"{_CLONE}[calibrate]"}
        rows = {name: _row(package, photo, scratch) for name, package in packages.items()}
        yield "A fresh install, and `orchard segment` on a 12 MP photo", rows
