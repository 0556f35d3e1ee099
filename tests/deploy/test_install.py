"""The installer, which is also the test of a built wheel outside the checkout."""

import configparser
import json
import os
import shutil
import subprocess
import sys

import pytest

import edge
from calibration.page.access import page_token
from edge.perception.perception import check_model
from edge.rig.file import read_rig
from edge.rig.view import check_bands
from tests.support.needs import ROOT, need
from tests.support.wires import drain


@pytest.mark.parametrize("name", ["raspberry-pi", "jetson", "two-sided"])
def test_the_example_rigs_are_sound(name):
    rig = read_rig(ROOT / "deploy" / f"{name}.toml")
    for camera in range(len(rig.cameras)):
        check_model(rig, camera, edge.load(rig.model_of(camera)))
        check_bands(rig, camera)
    assert rig.link.port


def check_lean_commands(command, rig, labelled):
    def run(*arguments):
        return subprocess.run([command, *arguments], cwd=labelled.parent, capture_output=True, text=True)

    for arguments in (
        ("segment", labelled / "images", "--out", "masks"),
        ("logs", "summary", rig.parent / "logs"),
        ("calibrate", "board", "--out", "board.pdf"),
    ):
        done = run(*arguments)
        assert done.returncode == 0, done.stderr
    [message] = run("calibrate", "sticker", rig, "--out", "sticker.html").stderr.splitlines()
    assert "pip install '.[calibrate]'" in message


@pytest.mark.slow
def test_install_run_upgrade_and_uninstall(tmp_path, labelled, pty):
    need(shutil.which("systemd-analyze"), "systemd")
    root = tmp_path / "root"

    def install(*options):
        environment = os.environ | {"DESTDIR": str(root), "PYTHON": os.path.realpath(sys.executable)}
        subprocess.run(
            [ROOT / "deploy" / "install.sh", *options], env=environment, stdin=subprocess.DEVNULL, check=True
        )

    install("--lean")
    rig, [site] = root / "var/lib/orchard/rig.toml", root.glob("opt/orchard/lib/*/site-packages")
    assert not (site / "models").exists() and not (site / "edge" / "bundled").is_symlink()
    compiled = set(root.glob("var/cache/orchard/**/*.nbc"))
    options = "--source", labelled / "images", "--port", pty[1], "--dialect", "jsonl"
    subprocess.run([root / "usr/local/bin/orchard", "run", rig, *options], cwd="/", check=True)
    assert [bool(json.loads(line)["fruit"]) for line in drain(pty[0]).splitlines()] == [True] * 5
    assert compiled == set(root.glob("var/cache/orchard/**/*.nbc")) != set()

    assert not {"flask", "pycocotools", "scipy", "sklearn"} & {path.name for path in site.iterdir()}
    check_lean_commands(root / "usr/local/bin/orchard", rig, labelled)

    install("--hotspot")
    [hotspot] = root.glob("etc/NetworkManager/*/*")
    (network := configparser.ConfigParser()).read(hotspot)
    sticker, password = (rig.parent / "sticker.html").read_text(), network["wifi-security"]["psk"]
    assert hotspot.stat().st_mode & 0o77 == 0 and len(password) == 16 and network["wifi"]["ssid"] in sticker
    assert password in sticker and f"http://10.42.0.1:8077/?token={page_token(rig)}" in sticker
    assert (site / "calibration/page/static/page.js").exists() and (site / "calibration/page/index.html").exists()

    for unit in root.glob("etc/systemd/system/*.service"):
        unit.write_text(unit.read_text().replace("=/opt/", f"={root}/opt/"))
        verdict = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
        assert (verdict.returncode, verdict.stderr) == (0, "")

    rig.write_text("threads = 3\n")
    (site / "edge" / "errors.py").unlink()
    install()
    assert (site / "edge" / "errors.py").exists() and (rig.parent / "sticker.html").read_text() == sticker
    install("--uninstall")
    left = {path.relative_to(root).parts[:3] for path in root.rglob("*") if path.is_file()}
    assert left == {("var", "lib", "orchard")} and rig.read_text() == "threads = 3\n"
