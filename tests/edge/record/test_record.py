import csv
import json
import random
import shutil
import subprocess

import pytest

from edge.logs import segments
from edge.logs.job import Job, job_file_of, read_job, save_job
from edge.logs.reading import runs_in
from edge.logs.recorder import Recorder
from edge.loop.robot import Robot
from edge.reports import Reason
from edge.rig.settings import Rig
from edge.simulator.drive import demo_rig
from tests.support.needs import ROOT, need
from tests.support.spray_days import JOB, NOON_NS, Day

LITRES_A_METRE = 4 * 0.8 / 60 * 0.3 / 1.5  # four nozzles of 0.8 L/min, at a duty of 0.3 and 1.5 m/s


def table(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def drive(folder, length_m=30, **settings):
    with Day(folder, **settings) as day:
        day.straight(length_m)


@pytest.mark.parametrize("sides", [1, 2])
def test_litres_a_hectare_count_half_the_row_spacing_for_each_side(summary, tmp_path, sides):
    drive(tmp_path, rig=demo_rig("canopy", sides))
    figures = summary()
    assert figures["area_ha"] == pytest.approx(30 * 1.75 * sides / 10_000)
    assert figures["litres_per_ha"] == pytest.approx(20 * LITRES_A_METRE / (30 * 1.75 / 10_000), abs=0.1)


@pytest.mark.parametrize(("pwm", "full_m_s"), [(True, 3), (False, 1.5)])
def test_savings_are_against_the_full_dose_and_missed_ground_is_none(summary, tmp_path, pwm, full_m_s):
    with Day(tmp_path, rig=demo_rig("canopy", spray={"pwm": pwm})) as day:
        day.straight(30)
        day.straight(9, Reason.NOT_SEEN)
        day.straight(9, Reason.DISARMED)
    figures, full_l_m = summary(), 4 * 0.8 / 60 / full_m_s
    assert figures["litres_if_full"] == pytest.approx(39 * full_l_m, rel=0.01)
    assert figures["litres_saved"] == pytest.approx(30 * full_l_m - 20 * LITRES_A_METRE, rel=0.01)


def test_without_flows_or_spacing_the_figures_are_empty_and_the_keys_are_named(summary, tmp_path):
    drive(tmp_path, rig=demo_rig("canopy", row={}, nozzle=[{"bottom_m": 0.5, "top_m": 1.0, "offset_m": 1.0}]))
    figures = summary()
    assert (figures["litres"], figures["area_ha"], figures["runs"][0]["nozzles"][0]["litres"]) == (None, None, None)
    assert "flow_l_min" in str(figures["attention"]) and "spacing_m" in str(figures["attention"])


def test_a_good_day_needs_no_attention(summary, tmp_path):
    drive(tmp_path)
    assert summary()["attention"] == []


def test_a_product_from_an_earlier_day_needs_attention(summary, tmp_path):
    drive(tmp_path, now_ns=NOON_NS + 48 * 3600 * 10**9)
    assert "earlier day" in summary()["attention"][0]


def test_a_run_past_local_midnight_is_shared_between_its_days(summary, tmp_path):
    drive(tmp_path, 60, now_ns=NOON_NS + (10 * 3600 - 10) * 10**9)
    days = {day["date"]: day["travelled_m"] for day in summary()["days"]}
    assert days == pytest.approx({"2026-06-01": 15, "2026-06-02": 45}, abs=1.6)


def test_a_run_pulled_under_two_names_counts_once(summary, tmp_path):
    drive(tmp_path / "sprayer")
    shutil.copytree(tmp_path / "sprayer", tmp_path / "its address")
    assert summary()["litres"] == pytest.approx(20 * LITRES_A_METRE, abs=1e-4)


def test_a_run_without_its_first_files_keeps_its_litres_and_savings(summary, tmp_path, monkeypatch):
    monkeypatch.setattr(segments, "SEGMENT_NS", 10 * 10**9)
    drive(tmp_path, 60)
    whole = summary()
    min(tmp_path.glob("*/*.mcap")).unlink()
    rest = summary()
    assert (rest["litres"], rest["litres_saved"]) == pytest.approx((whole["litres"], whole["litres_saved"]), rel=0.01)
    assert "000000.results.mcap is missing" in rest["attention"][0]


def test_a_changed_digit_in_one_files_header_is_outvoted(summary, tmp_path, monkeypatch):
    monkeypatch.setattr(segments, "SEGMENT_NS", 4 * 10**9)
    drive(tmp_path)
    first = min(tmp_path.glob("*/*.mcap"))
    first.write_bytes(first.read_bytes().replace(b'"flow_l_min":0.8', b'"flow_l_min":9.8'))
    assert summary()["litres"] == pytest.approx(20 * LITRES_A_METRE, abs=1e-4)


def test_no_damage_to_a_header_gives_a_traceback(orchard, tmp_path):
    drive(tmp_path, 6)
    [path] = tmp_path.glob("*/*.mcap")
    whole, chance = path.read_bytes(), random.Random(0)
    for _ in range(60):
        damaged = bytearray(whole)
        damaged[chance.randrange(whole.index(b"zstd"))] ^= 1 << chance.randrange(8)
        path.write_bytes(damaged)
        done = orchard("logs", "summary", tmp_path)
        assert done.exit_code == 0 or done.stderr.startswith("Error: ")


def test_released_logs_are_in_the_same_report_with_what_they_lack_left_empty(summary, tmp_path):
    drive(tmp_path / "new")
    shutil.copytree(ROOT / "tests" / "released" / "logs" / "canopy", tmp_path / "old")
    [old] = [run for run in summary()["runs"] if run["robot"] is None]
    assert (old["litres"], old["nozzles"], old["rows"][0]["sprayed_m"]) == (None, [], 1.988)


def test_the_record_has_a_line_for_each_job_however_many_runs_it_took(orchard, tmp_path):
    drive(tmp_path)
    with Day(tmp_path, name="run-000002-abcdef", now_ns=NOON_NS + 3600 * 10**9) as day:
        day.straight(30)
        day.job = JOB.model_copy(update={"product": "=Sulphur <b>"})
        day.straight(15)
    orchard("logs", "record", tmp_path)
    first, second = table(tmp_path / "spray-record.csv")
    wanted = {"date": "2026-06-01", "start": "14:00:00", "block": "North 3", "machine": "simulated", "rows": "1, 2"}
    assert wanted.items() <= first.items() and first["end"].startswith("15:00:")
    assert [float(line["litres"]) / LITRES_A_METRE for line in (first, second)] == pytest.approx([40, 10], abs=1.6)
    assert second["product"] == "'=Sulphur <b>" and "Sulphur &lt;b&gt;" in (tmp_path / "spray-record.html").read_text()


def test_a_day_without_spraying_has_no_record(orchard, tmp_path):
    drive(tmp_path)
    assert "no spraying on 2026-06-02" in orchard("logs", "record", tmp_path, "--day", "2026-06-02").stderr


def test_a_job_saved_while_the_loop_runs_reaches_the_log(apple, rig_file):
    with Recorder(rig_file.parent / "logs", Rig(), [apple], job=lambda: read_job(rig_file)) as recorder:
        save_job(rig_file, Job(product="Sulphur"))
        Robot(Rig(), [apple], None, [recorder]).finish()
    assert runs_in(rig_file.parent)[0].last_health()["job"]["product"] == "Sulphur"


def test_a_broken_job_file_is_a_fault_and_costs_no_log(apple, rig_file):
    job_file_of(rig_file).write_text("{")
    with Recorder(rig_file.parent / "logs", Rig(), [apple], job=lambda: read_job(rig_file)) as recorder:
        Robot(Rig(), [apple], None, [recorder]).finish()
    assert "enter the job again" in recorder.faults()[0].remedy and runs_in(rig_file.parent)[0].last_health()


def test_gdal_reads_the_track_with_the_runs_litres(orchard, tmp_path):
    need(shutil.which("ogrinfo"), "gdal-bin")
    drive(tmp_path)
    orchard("logs", "export", tmp_path, "--out", tmp_path / "out")
    query = "SELECT SUM(litres) AS litres FROM track WHERE product = 'Captan 80 WG'"
    shown = subprocess.check_output(["ogrinfo", "-q", "-sql", query, tmp_path / "out" / "track.geojson"], text=True)
    assert float(shown.split("=")[-1]) == pytest.approx(20 * LITRES_A_METRE, rel=0.01)


def test_an_export_names_each_file_that_is_damaged_cut_or_missing(orchard, tmp_path, monkeypatch):
    monkeypatch.setattr(segments, "SEGMENT_NS", 4 * 10**9)
    drive(tmp_path)
    damaged, missing, cut = sorted(tmp_path.glob("*/*.mcap"))[1:4]
    content = damaged.read_bytes()
    place = content.index(b"zstd") + 50
    damaged.write_bytes(content[:place] + b"oops" + content[place + 4 :])
    missing.unlink()
    cut.write_bytes(cut.read_bytes()[:-2000])
    done = orchard("logs", "export", tmp_path, "--out", tmp_path / "out", "--json")
    for path, words in ((damaged, "is damaged"), (missing, "is missing"), (cut, "lacks its end")):
        assert f"{path.name} {words}" in done.stderr and f"{path.name} {words}" in str(json.loads(done.stdout)["lost"])
