"""Against a real sshd on loopback."""

import json
import random

import pytest

from edge.logs import records
from edge.logs.segments import Series
from tests.support.sshd import running_sshd

RUN = "run-000001-abcdef"


@pytest.fixture(scope="module")
def ssh(tmp_path_factory):
    with running_sshd(tmp_path_factory.mktemp("ssh")) as running:
        yield running


@pytest.fixture
def robot(tmp_path):
    folder = tmp_path / "the robot's logs" / RUN
    folder.mkdir(parents=True)
    for name, size in (("000000.results.mcap", 50_000), ("000000.pictures.mcap", 900_000)):
        (folder / name).write_bytes(random.Random(size).randbytes(size))
    return folder


@pytest.fixture
def pull(orchard, ssh, robot, tmp_path):
    def run(*more):
        done = orchard(
            "logs",
            "pull",
            "one",
            *more,
            "--to",
            tmp_path / "to",
            "--from",
            robot.parent,
            "--ssh-config",
            ssh[0],
            "--json",
        )
        return done, json.loads(done.stdout)

    return run


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*.mcap")}


@pytest.mark.parametrize(
    ("host", "words"), [("dead", "refused"), ("stranger", "Host key")], ids=["dead robot", "unknown host key"]
)
def test_a_robot_that_cannot_be_reached_is_named(pull, host, words):
    done, outcome = pull(host)
    assert words in outcome[host]["error"]
    assert done.exit_code == 1


def test_a_fleet_is_pulled_past_those_that_cannot_be_reached(pull, robot, tmp_path):
    pull("dead", "stranger", "two")
    assert contents(tmp_path / "to" / "one" / RUN) == contents(tmp_path / "to" / "two" / RUN) == contents(robot) != {}


def test_the_robot_is_told_what_size_was_verified(pull, robot):
    pull()
    assert (robot / "000000.results.mcap.pulled").read_text() == "50000\n"


def test_results_only_leaves_the_pictures_out(pull):
    assert pull("--results-only", "--limit", 100)[1]["one"]["bytes"] == 50_000


def test_only_what_is_new_is_fetched(pull, robot, tmp_path):
    pull("--results-only")
    with (robot / "000000.results.mcap").open("ab") as growing:
        growing.write(b"more")
    assert [pull()[1]["one"]["bytes"] for _ in range(2)] == [900_004, 0]
    assert contents(tmp_path / "to" / "one" / RUN) == contents(robot)


def test_nothing_unverified_is_deleted_when_the_link_is_cut(pull, ssh, robot):
    ssh[1].cut_after = 500_000
    done, _ = pull("--delete")
    assert done.exit_code == 1
    assert list(contents(robot)) == ["000000.pictures.mcap"]


@pytest.mark.parametrize("damaged", [False, True], ids=["sound part", "damaged part"])
def test_a_link_cut_in_a_file_is_resumed(pull, ssh, robot, tmp_path, damaged):
    before = contents(robot)
    ssh[1].cut_after = 500_000
    pull("--delete")
    [part] = (tmp_path / "to" / "one" / RUN).glob(".*.part")
    missing = 900_000 - part.stat().st_size
    assert 300_000 < missing < 890_000
    if damaged:
        part.write_bytes(b"X" + part.read_bytes()[1:])
    assert pull("--delete")[1]["one"]["bytes"] == missing + 900_000 * damaged
    assert contents(tmp_path / "to" / "one" / RUN) == before
    assert not any(robot.iterdir())


def test_a_segment_that_is_being_written_is_pulled_but_not_deleted(pull, robot):
    series = Series(robot.with_name("run-000002-abcdef"), "results", {})
    series.add(records.FAULT, {}, 1)
    series.flush(to_disk=False)
    outcome = pull("--delete")[1]["one"]
    series.close()
    assert (outcome["segments"], outcome["deleted"]) == (3, 2)


def test_odd_names_on_the_robot_are_passed_over(pull, robot, tmp_path):
    for name in ("notes.mcap", "a b;c.mcap", "x\n5 ..", "x\n5 ..\\..\\up.results.mcap"):
        (robot / name).write_bytes(b"12345")
    (robot / "000009.results.mcap").symlink_to(robot / "notes.mcap")
    assert pull()[0].exit_code == 0
    assert sorted(path.name for path in (tmp_path / "to").rglob("*") if path.is_file()) == [
        "000000.pictures.mcap",
        "000000.results.mcap",
    ]


@pytest.mark.parametrize("linked", ["the robot's folder", "a run's folder", "a file", "the folder above"])
def test_deleting_is_refused_where_the_copy_would_be_the_robots_own(pull, robot, tmp_path, linked):
    before, copy = contents(robot), tmp_path / "to" / "one" / RUN
    link, target = {
        "the robot's folder": (copy.parent, robot.parent),
        "a run's folder": (copy, robot),
        "a file": (copy / "000000.results.mcap", robot / "000000.results.mcap"),
        "the folder above": (tmp_path / "to", robot.parent),
    }[linked]
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(target)
    done, _ = pull("--delete")
    assert done.exit_code == 1 and "only copy" in done.stderr
    assert contents(robot) == before and not list(robot.parent.rglob(".probe*"))


def test_a_write_error_here_is_that_robots_own_and_the_others_are_reported(pull, tmp_path):
    (tmp_path / "to").mkdir()
    (tmp_path / "to" / "one").write_text("a file in the way")
    done, outcome = pull("two")
    assert done.exit_code == 1 and "cannot write" in outcome["one"]["error"] and outcome["two"]["segments"] == 2


def test_the_list_of_what_the_robot_deleted_comes_along(pull, robot, tmp_path):
    (robot.parent / "deleted.txt").write_text(f"{RUN}/000007.results.mcap\n../odd\n")
    for _ in range(2):
        pull("--results-only")
    assert (tmp_path / "to" / "one" / "deleted.txt").read_text() == f"{RUN}/000007.results.mcap\n"
