import pytest

from edge.reports import Reason
from tests.support.spray_days import NOON_NS, Day


def lengths_m(summary):
    return [row["length_m"] for run in summary()["runs"] for row in run["rows"]]


@pytest.mark.parametrize("gps_noise_m", [None, 0.3])
def test_each_pause_ends_a_row_with_or_without_gps(summary, tmp_path, gps_noise_m):
    with Day(tmp_path, gps_noise_m=gps_noise_m) as day:
        for side in (1, -1, 1):
            day.straight(40)
            day.turn(180 * side, paused=True)
    assert lengths_m(summary) == pytest.approx([40] * 3, abs=0.2)


@pytest.mark.parametrize("radius_m", [1.75, 5])
@pytest.mark.parametrize("gps_noise_m", [0, 0.7])
def test_each_gps_turn_ends_a_row_without_a_pause(summary, tmp_path, radius_m, gps_noise_m):
    with Day(tmp_path, gps_noise_m=gps_noise_m) as day:
        for side in (1, -1, 1):
            day.straight(150)
            day.turn(180 * side, radius_m)
        day.straight(150)
    turn_m = 3.14 * radius_m
    assert lengths_m(summary) == pytest.approx([150 + turn_m * share for share in (0.5, 1, 1, 0.5)], abs=3)


def test_the_way_along_a_wide_headland_is_no_row(summary, tmp_path):
    with Day(tmp_path) as day:
        for length_m, degrees in ((50, 90), (16, 90), (50, 0)):
            day.straight(length_m)
            day.turn(degrees)
    assert len(lengths_m(summary)) == 2


def test_backing_up_and_a_gentle_bend_leave_one_row(summary, tmp_path):
    with Day(tmp_path) as day:
        day.straight(30)
        day.straight(10, Reason.REVERSED_OVER, backwards=True)
        day.straight(10, Reason.REVERSED_OVER)
        day.turn(90, radius_m=40)
    assert len(lengths_m(summary)) == 1


def test_rows_are_numbered_on_through_a_days_runs_and_anew_the_next_day(summary, tmp_path):
    for number, hours in enumerate((0, 1, 24), 1):
        with Day(tmp_path, name=f"run-00000{number}-abcdef", now_ns=NOON_NS + hours * 3600 * 10**9) as day:
            day.straight(9)
    assert [run["rows"][0]["row"] for run in summary()["runs"]] == [1, 2, 1]


@pytest.mark.parametrize("reason", sorted(set(Reason) - {"sprayed", "no target", "paused", "reversed over"}))
def test_a_dry_stretch_is_found_with_its_place_nozzles_and_reason(summary, tmp_path, reason):
    with Day(tmp_path) as day:
        day.straight(9)
        day.turn(180, paused=True)
        day.straight(12)
        day.straight(3, reason, nozzles=(2, 3))
        day.straight(9)
    figures = summary()
    [dry] = figures["runs"][0]["rows"][1]["dry"]
    assert (dry["start_m"], dry["end_m"], dry["nozzles"], dry["reason"]) == (12, 15, [2, 3], reason)
    assert "3 m of row 2 stayed dry" in figures["attention"][0]


def test_a_dry_stretch_names_the_fault_of_its_time_and_no_earlier_one(summary, tmp_path):
    with Day(tmp_path) as day:
        for message in ("the picture is blinded; shade it", "the picture is dark; check the lens"):
            day.straight(20)
            day.fault("picture", message)
            day.straight(3, Reason.NOT_SEEN)
            day.fault("picture", "")
    faults = [dry["fault"] for dry in summary()["runs"][0]["rows"][0]["dry"]]
    assert faults == ["the picture is blinded", "the picture is dark"]
