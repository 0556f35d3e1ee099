import csv
import json
import os
import random
import shutil
import threading
import time
from collections import namedtuple
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import tomlkit
from mcap.reader import make_reader

import edge.logs.segments
from edge import OrchardError
from edge.board import temperature_c
from edge.cameras.frame import Frame
from edge.logs import records, retention
from edge.logs.reading import runs_in
from edge.logs.recorder import Recorder
from edge.logs.segments import Series
from edge.loop.robot import Robot
from edge.odometry.nmea import Fix
from edge.rig.settings import Rig
from edge.simulator.conditions import Conditions, wavering
from edge.simulator.drive import demo_rig, drive
from tests.support.exports import patch_finder
from tests.support.lichtblick import checked_topics
from tests.support.pictures import write_video
from tests.support.wires import drain, eventually, started

ABOUT = {"format_version": "1"}


@pytest.fixture(scope="module", params=["canopy", "fruit"])
def logged(request, tmp_path_factory, scene, canopy_model, apple):
    """A drive with a pause and a dark spell, in segments of a second."""
    folder, rig = tmp_path_factory.mktemp("logs"), demo_rig(request.param, logs={"picture_every_s": 0.5})
    conditions = Conditions(
        wavering(2), spoil=lambda t, image: image // 20 if 3 < t < 3.3 else image, paused=lambda t: 1.4 < t < 1.75
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(edge.logs.segments, "SEGMENT_NS", 10**9)
        done = drive(rig, canopy_model if request.param == "canopy" else apple, scene, conditions, logs=folder)
    return folder, done.summary.fields()


def rig_like(path, mode, **changes):
    path.write_text(tomlkit.dumps(demo_rig(mode, **changes).model_dump(exclude_none=True, by_alias=True)))
    return path


def test_each_segment_is_indexed_mcap_that_names_its_rig_model_and_software(logged):
    segments = sorted(logged[0].glob("*/*.mcap"))
    assert len(segments) >= 9
    for segment in segments:
        with segment.open("rb") as file:
            reader = make_reader(file, validate_crcs=True)
            [about] = reader.iter_metadata()
            assert reader.get_summary().chunk_indexes and {"rig", "model_sha256", "software"} <= set(about.metadata)
            for schema, _, message in reader.iter_messages():
                assert set(json.loads(message.data)) <= set(json.loads(schema.data)["properties"])


def test_lichtblick_can_read_every_message_of_a_drive(logged):
    assert checked_topics(logged[0]) >= {"/frame", "/health", "/fault", "/picture", "/mask"}


def test_the_summary_is_the_runs_own(orchard, logged, tmp_path):
    summary = json.loads(orchard("logs", "summary", logged[0], "--json", "--out", tmp_path / "r.html").stdout)
    assert all(summary[name] == logged[1][name] for name in ("frames", "fruit_counted", "sprayed_m", "missed_m"))
    assert summary["litres"] == pytest.approx(logged[1]["litres"], abs=1e-4)
    page = (tmp_path / "r.html").read_text()
    assert "the picture is dark" in page and "data:image/jpeg" in page and "://" not in page


def test_a_pause_ends_a_row_and_the_rows_add_up_to_the_run(orchard, logged, tmp_path):
    [run] = json.loads(orchard("logs", "summary", logged[0], "--json", "--out", tmp_path / "r.html").stdout)["runs"]
    assert len(run["rows"]) == 2 and run["robot"] == "simulated"
    for number, nozzle in enumerate(run["nozzles"]):
        in_rows = [row["nozzles"][number] for row in run["rows"]]
        assert sum(one["litres"] for one in in_rows) == pytest.approx(nozzle["litres"], abs=1e-4)
        assert sum(sum(one["metres"].values()) for one in in_rows) == pytest.approx(run["travelled_m"], abs=0.02)


def test_a_replay_with_another_model_in_the_rig_says_that_it_was_not_compared(orchard, logged, tmp_path):
    other = rig_like(tmp_path / "other.toml", logged[1]["mode"], model="tree")
    done = orchard("replay", logged[0], "--rig", other, "--json")
    assert json.loads(done.stdout)["identical"] is None and "Not compared: the model tree" in done.stderr


def test_a_replay_of_a_log_without_frames_says_that_nothing_was_compared(orchard, apple, tmp_path):
    with Recorder(tmp_path, Rig(), [apple]) as recorder:
        Robot(Rig(), [apple], None, [recorder]).finish()
    done = orchard("replay", tmp_path)
    assert done.exit_code == 1 and "nothing was compared" in done.stderr


def empty_run(folder, model):
    with Recorder(folder, Rig(), [model]) as recorder:
        Robot(Rig(), [model], None, [recorder]).finish()
    return Path(recorder.counts()["logs"])


def test_the_newest_run_is_that_of_a_new_image_although_its_number_is_lower(apple, tmp_path):
    for _ in range(2):
        empty_run(tmp_path / "pulled", apple)
    newest = empty_run(tmp_path / "new image", apple)
    newest.rename(tmp_path / "pulled" / newest.name)
    assert runs_in(tmp_path / "pulled")[-1].folder.name == newest.name


def test_the_newest_run_is_the_last_although_the_clock_has_gone_back(apple, tmp_path, monkeypatch):
    empty_run(tmp_path, apple)
    monkeypatch.setattr(time, "time_ns", lambda: 10**15)
    newest = empty_run(tmp_path, apple)
    assert runs_in(tmp_path)[-1].folder == newest


def test_logs_deleted_unpulled_are_reported_and_recorded_although_the_disk_stays_full(orchard, apple, tmp_path):
    lost = empty_run(tmp_path, apple)
    rig = Rig(logs={"free_floor_mb": 10**9})
    with Recorder(tmp_path, rig, [apple]) as recorder:
        eventually(lambda: "cannot log" in "".join(fault.line for fault in recorder.faults()))
    assert "results that were never pulled have been deleted" in recorder.faults()[0].message
    empty_run(tmp_path, apple)
    [line] = json.loads(orchard("logs", "summary", tmp_path, "--json").stdout)["attention"]
    assert lost.name in line and "1 min of results" in line


def test_replay_reproduces_every_command_and_shows_what_a_rig_would_change(orchard, logged, tmp_path):
    same = json.loads(orchard("replay", logged[0], "--json").stdout)
    assert same["identical"] and same["frames"] == logged[1]["frames"] and same["replayed"] == same["logged"]
    wider = rig_like(tmp_path / "wider.toml", logged[1]["mode"], spray={"margin_m": 0.2})
    other = json.loads(orchard("replay", logged[0], "--rig", wider, "--json").stdout)
    assert (
        other["frames_with_other_commands"] > 20
        and other["replayed"]["planned_m"] > same["replayed"]["planned_m"] + 0.3
    )
    samples = json.loads(orchard("replay", logged[0], "--model", "apple-paper", "--json").stdout)
    assert samples["pictures"] >= 9 and 0 < samples["pixels_alike"] < 1
    moved = rig_like(tmp_path / "moved.toml", "canopy", row={"distance_m": 2})
    assert "every_frame" in orchard("replay", logged[0], "--rig", moved).stderr


@pytest.mark.slow
def test_a_run_logged_in_full_replays_through_another_model(orchard, scene, apple, tmp_path):
    done = drive(
        demo_rig("fruit", logs={"every_frame": True}), apple, scene, Conditions(wavering(3)), logs=tmp_path / "logs"
    )
    canopy = rig_like(tmp_path / "canopy.toml", "canopy", model="sai-lda")
    replayed = json.loads(orchard("replay", tmp_path / "logs", "--rig", canopy, "--json").stdout)
    assert (
        replayed["frames"] == done.summary.totals.frames
        and replayed["replayed"]["planned_m"] > 2 * replayed["logged"]["planned_m"]
    )


def test_export_writes_tables_and_photos(orchard, logged, tmp_path):
    counts = json.loads(orchard("logs", "export", logged[0], "--out", tmp_path, "--json").stdout)
    frames = list(csv.DictReader((tmp_path / "frames.csv").read_text().splitlines()))
    assert len(frames) == logged[1]["frames"] and counts["fruit"] == logged[1]["fruit_counted"]
    assert (
        len(list((tmp_path / "images").iterdir())) == counts["images"] >= 9
        and not (tmp_path / "track.geojson").exists()
    )


def test_own_fruit_classes_are_named_and_counted_apart(orchard, tmp_path):
    patch_finder(tmp_path / "theirs.onnx", ["bud", "bloom"])
    new_classes = "--new-class", "bud=fruit", "--new-class", "bloom=fruit"
    orchard("import", tmp_path / "theirs.onnx", "--out", tmp_path / "ours.onnx", *new_classes)
    model, picture = edge.load(tmp_path / "ours.onnx"), np.random.default_rng(0).integers(90, 160, (300, 400, 3), "u1")
    picture[50:90, 50:90], picture[150:190, 250:290] = (0, 0, 255), (255, 0, 0)
    with Recorder(tmp_path / "logs", Rig(), [model]) as recorder:
        robot = Robot(Rig(), [model], None, [recorder])
        for number in range(12):
            robot.handle(Frame(number, picture, time.monotonic_ns()))
        robot.finish()
    summary = json.loads(orchard("logs", "summary", tmp_path / "logs", "--json").stdout)
    orchard("logs", "export", tmp_path / "logs", "--out", tmp_path)
    assert summary["fruit_by_class"] == {"bud": 1, "bloom": 1}
    assert "bloom counted" in (tmp_path / "logs" / "report.html").read_text()
    for table in ("fruit.csv", "sightings.csv"):
        lines = csv.DictReader((tmp_path / table).read_text().splitlines())
        assert {line["class"] for line in lines} == {"bud", "bloom"}


def test_export_writes_geojson_where_there_was_gps(orchard, apple, rendered, tmp_path):
    fixes = iter([Fix(41.6, 0.6), Fix(41.7, 0.6)])
    with Recorder(tmp_path / "logs", Rig(), [apple], fix=lambda: next(fixes)) as recorder:
        robot = Robot(Rig(), [apple], None, [recorder])
        robot.finish()
        robot.finish()
    orchard("logs", "export", tmp_path / "logs", "--out", tmp_path)
    [leg] = json.loads((tmp_path / "track.geojson").read_text())["features"]
    assert leg["geometry"]["coordinates"] == [[0.6, 41.6], [0.6, 41.7]]


def test_a_log_cut_at_any_byte_or_zero_filled_returns_all_that_was_flushed(tmp_path):
    series, flushed = Series(tmp_path / "run", "results", ABOUT), {0: 0}
    for number in range(300):
        series.add(records.FRAME, {"n": number}, number + 1)
        if number % 6 == 5:
            series.flush(to_disk=False)
            flushed[(tmp_path / "run" / "000000.results.mcap").stat().st_size] = number + 1
    series.close()
    whole, chance = (tmp_path / "run" / "000000.results.mcap").read_bytes(), random.Random(0)
    for _ in range(200):
        cut = chance.randrange(len(whole) - 40)
        (tmp_path / "cut.results.mcap").write_bytes(whole[:cut] + bytes(chance.choice([0, 4096])))
        [run] = runs_in(tmp_path / "cut.results.mcap")
        numbers = [record.fields["n"] for record in run.records("results")]
        assert numbers == [*range(len(numbers))] and len(numbers) >= max(
            count for size, count in flushed.items() if size <= cut
        )
        assert run.cut_short == {"cut.results.mcap"}


def test_a_damaged_byte_costs_at_most_its_own_chunk_and_never_goes_unnoticed(tmp_path):
    series, path = Series(tmp_path, "results", ABOUT), tmp_path / "000000.results.mcap"
    for number in range(120):
        series.add(records.FRAME, {"n": number}, number + 1)
        if number % 6 == 5:
            series.flush(to_disk=False)
    series.close()
    whole, chance = path.read_bytes(), random.Random(0)
    for _ in range(400):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] ^= chance.randrange(1, 256)
        path.write_bytes(damaged)
        [run] = runs_in(path)
        with suppress(OrchardError):  # the format's version was hit
            numbers = [record.fields["n"] for record in run.records("results")]
            assert numbers == sorted(set(numbers)) and (len(numbers) >= 114 or not run.about)
            assert len(numbers) == 120 or run.losses()


@pytest.mark.slow
def test_a_killed_run_keeps_its_log_and_the_next_gets_the_next_number(orchard, rig_file, rendered, pty, tmp_path):
    write_video(tmp_path / "row.avi", [rendered[0][0]] * 2000)
    with started("run", rig_file, "--source", tmp_path / "row.avi", "--port", pty[1], "--dialect", "jsonl") as loop:
        lines = []
        eventually(lambda: lines.extend(drain(pty[0], 0).splitlines()) or len(lines) > 90, 120)
        loop.kill()
    write_video(tmp_path / "row.avi", [rendered[0][0]] * 2)
    orchard("run", rig_file, "--source", tmp_path / "row.avi")
    killed, ended = json.loads(orchard("logs", "summary", tmp_path / "logs", "--json").stdout)["runs"]
    assert (
        killed["frames"] >= len(lines) - 30 and killed["segments_cut_short"] and killed["run"].startswith("run-000001")
    )
    assert (ended["frames"], ended["segments_cut_short"], ended["run"][:10]) == (2, [], "run-000002")


def test_a_disk_that_cannot_be_written_costs_only_logs(orchard, rig_file, labelled):
    done = orchard("run", rig_file, "--source", labelled / "images", "--logs", rig_file / "logs", "--json")
    assert (done.exit_code, json.loads(done.stdout)["frames"]) == (0, 5) and "cannot log" in done.stderr


@pytest.mark.parametrize("trouble", ["too slow", "No space"])
@pytest.mark.slow
def test_a_stuck_or_full_disk_is_reported_and_logging_resumes(apple, rendered, tmp_path, monkeypatch, trouble):
    mended, fsync = threading.Event(), os.fsync

    def troubled(descriptor):
        if trouble == "No space" and not mended.is_set():
            raise OSError(28, "No space left on device")
        mended.wait()
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", troubled)
    rig, numbers = demo_rig("targets", logs={"every_frame": True}), iter(range(10**6))
    with Recorder(tmp_path, rig, [apple]) as recorder:
        robot = Robot(rig, [apple], None, [recorder])

        def fault_after_a_frame():
            robot.handle(Frame(next(numbers), rendered[0][0], time.monotonic_ns()))
            return "".join(fault.line for fault in robot.faults.standing if fault.kind == "log")

        eventually(lambda: trouble in fault_after_a_frame())
        mended.set()
        eventually(lambda: not fault_after_a_frame())
        last = next(numbers) - 1
    assert (
        recorder.counts()["records_lost"]
        and max(r.fields.get("n", 0) for r in runs_in(tmp_path)[0].records("results")) == last
    )


def test_room_is_made_from_pulled_logs_then_pictures_then_results(tmp_path, monkeypatch):
    names = [f"run-00000{run}-abcdef/000000.{kind}.mcap" for run in (1, 2) for kind in ("pictures", "results")]
    for name in [*names, "run-000001-abcdef/mine.mcap"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(b"12345")
    retention.receipt_of(tmp_path / names[3]).write_text("5\n")
    retention.receipt_of(tmp_path / names[1]).write_text("3\n")  # pulled while it was still growing
    growing = Series(tmp_path / "run-000000-abcdef", "pictures", ABOUT)
    growing.add(records.FAULT, {}, 1)
    usage = namedtuple("usage", "free")
    monkeypatch.setattr(
        shutil, "disk_usage", lambda _: usage(100 * sum(not (tmp_path / name).exists() for name in names))
    )
    lost = [
        [path.relative_to(tmp_path).as_posix() for path in retention.make_room(tmp_path, floor)]
        for floor in (90, 190, 280, 999)
    ]
    assert lost == [[], [names[0]], [names[2]], [names[1]]]
    assert sorted(path.name for path in tmp_path.glob("*/*")) == ["000000.pictures.mcap", "mine.mcap"]
    growing.close()


def test_the_hottest_readable_zone_is_the_temperature(tmp_path):
    for zone, text in enumerate(["48200\n", "61050\n", ""]):
        (tmp_path / f"thermal_zone{zone}").mkdir()
        (tmp_path / f"thermal_zone{zone}" / "temp").write_text(text)
    assert temperature_c(tmp_path) == pytest.approx(61, abs=0.1)
