"""`orchard segment` on many files: workers, interruptions and a real cluster."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import cv2
import pytest

from tests.support.pictures import write_video
from tests.support.wires import ORCHARD, eventually, started


@pytest.fixture
def photos(tmp_path, rendered):
    def write(count):
        for number in range(count):
            path = tmp_path / "in" / f"day {number % 3}" / f"{number}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(path), rendered[number % 5][0][:, number % 50 :])
        return tmp_path / "in"

    return write


def segment(*arguments):
    return json.loads(subprocess.check_output([ORCHARD, "segment", *map(str, arguments), "--json"], timeout=240))


def contents(folder):
    return {path.relative_to(folder): hash(path.read_bytes()) for path in folder.rglob("*") if path.is_file()}


def masks_in(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.glob("[!.]*.png")}


def children_of(process):
    return [int(child) for child in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()]


def is_alive(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


@pytest.mark.parametrize("ending", ["kill", "ctrl-c", "a worker dies"])
@pytest.mark.slow
def test_an_interrupted_run_is_finished_without_doing_anything_twice(photos, tmp_path, ending):
    folder, out = photos(240), tmp_path / "out"
    # A background job would inherit a deaf ear for Ctrl-C.
    options = {"stderr": subprocess.PIPE, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with started("segment", folder, "--out", out, "--workers", 2, **options) as process:
        eventually(lambda: masks_in(out), 120)
        workers = children_of(process)
        victim = workers[0] if ending == "a worker dies" else process.pid
        os.kill(victim, signal.SIGINT if ending == "ctrl-c" else signal.SIGKILL)
        assert "Traceback" not in process.communicate(timeout=60)[1] and process.returncode
    eventually(lambda: not any(map(is_alive, workers)))
    before = masks_in(out)
    assert len(workers) == 2
    assert segment(folder, "--out", out)["done_before"] == len(before) < 240
    assert before.items() <= masks_in(out).items()
    segment(folder, "--out", tmp_path / "whole", "--workers", 1)
    assert contents(out) == contents(tmp_path / "whole")


class FinishedRun:
    def __init__(self, orchard, folder, out):
        self._orchard, self.folder, self.out = orchard, folder, out
        assert self.done_before() == 0

    def done_before(self, *options):
        done = self._orchard("segment", self.folder, "--out", self.out, "--json", *options)
        return json.loads(done.stdout)["done_before"]


@pytest.fixture
def finished(orchard, photos, tmp_path):
    return FinishedRun(orchard, photos(6), tmp_path / "out")


def test_a_second_run_does_nothing_again(finished):
    assert finished.done_before() == 6


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda out: (out / "0.png").write_bytes(b""), id="empty mask"),
        pytest.param(lambda out: (out / "overlays" / "1.jpg").unlink(), id="missing overlay"),
        pytest.param(lambda out: (out / ".done" / "2").write_bytes(b""), id="empty receipt"),
    ],
)
def test_a_damaged_output_is_made_again(finished, damage):
    table = (finished.out / "fruit.csv").read_bytes()
    damage(finished.out)
    assert finished.done_before() == 5
    assert (finished.out / "fruit.csv").read_bytes() == table


def test_only_new_and_changed_photos_are_done(finished, rendered):
    changed = finished.folder / "day 0" / "3.jpg"
    cv2.imwrite(str(changed), rendered[0][0])
    shutil.copy(changed, finished.folder / "new.jpg")
    assert finished.done_before() == 5


def test_another_model_does_everything_again(finished):
    assert finished.done_before("--model", "apple-paper") == 0


def test_a_video_goes_on_where_it_stopped_with_the_state_that_it_had(orchard, rendered, tmp_path):
    clip, out = tmp_path / "clip.avi", tmp_path / "out"
    write_video(clip, [frame for frame, _ in rendered])
    arguments = "segment", clip, "--out", out, "--model", "sai-lda", "--json"
    orchard(*arguments)
    whole = contents(out)
    for number in (3, 4):
        (out / f"clip_{number:06}.png").unlink()
    assert [json.loads(orchard(*arguments).stdout)["done_before"] for _ in range(2)] == [3, 5]
    assert contents(out) == whole


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_local_output(photos, tmp_path):
    folder, out, about = photos(120), tmp_path / "out", tmp_path / "scheduler.json"
    options = "--model", "sai-lda", "--labels", "coco"
    segment(folder, "--out", tmp_path / "local", *options)
    with ExitStack() as stack:

        def dask(*arguments):
            command = [Path(sys.executable).with_name("dask"), *arguments, "--host", "127.0.0.1", "--no-dashboard"]
            command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", about]
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True))
            stack.callback(process.kill)
            return process

        dask("scheduler", "--port", "0")
        workers = [dask("worker", "--no-nanny", "--nthreads", "2") for _ in range(2)]
        for worker in workers:
            assert any("Registered to" in line for line in worker.stderr)
        address = json.loads(about.read_text())["address"]
        with started("segment", folder, "--out", out, "--scheduler", address, *options) as process:
            eventually(lambda: len(masks_in(out)) > 30, 120)
            workers[0].kill()
            assert not (out / "fruit.csv").exists() and process.wait(180) == 0
    assert contents(out) == contents(tmp_path / "local")
