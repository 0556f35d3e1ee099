import csv
import json
import shutil
import subprocess

import cv2
import numpy as np
import pytest

from edge.maps import metres_from
from edge.media.videos import read_video
from tests.support.exports import patch_finder
from tests.support.filming import apples_in
from tests.support.needs import need
from tests.support.pictures import write_video
from tests.support.tracks import ORIGIN, gpx_text

pytestmark = pytest.mark.slow


@pytest.fixture
def count(orchard, tmp_path):
    """Gives the printed figures and the rows of fruit.csv."""

    def run(*arguments, model="apple", exit_code=0):
        result = orchard("count", *arguments, "--out", tmp_path / "out", "--model", model, "--json")
        assert result.exit_code == exit_code, result.stderr
        return json.loads(result.stdout), list(csv.DictReader((tmp_path / "out/fruit.csv").read_text().splitlines()))

    return run


def column(rows, name):
    return np.array([float(row[name]) for row in rows if row[name]])


def assert_true_sizes(rows, scene):
    true_mm = 1000 * np.median(apples_in(scene)[:, 2])
    assert np.median(column(rows, "diameter_mm")) == pytest.approx(true_mm, rel=0.08)


def test_with_no_scale_it_counts_and_says_what_would_give_sizes(count, once, scene):
    figures, rows = count(once)
    assert figures["fruit_counted"] == len(rows) == pytest.approx(scene.fruit_count, abs=2)
    assert [row["id"] for row in rows] == [str(number + 1) for number in range(len(rows))]
    assert {row["diameter_mm"] + row["along_m"] for row in rows} == {""} and "--speed" in figures["notes"][0]


@pytest.mark.parametrize("scale", [("--speed", 1.5), ("--distance", 1.4, "--field-of-view", 67)], ids=lambda s: s[0])
def test_a_scale_gives_true_places_and_sizes(count, once, scene, scale):
    _, rows = count(once, *scale, "--camera-height", 1)
    assert_true_sizes(rows, scene)
    found = np.column_stack([column(rows, "along_m") + 1, column(rows, "height_m")])
    misses_m = np.linalg.norm(found[:, None] - apples_in(scene)[:, :2], axis=2).min(axis=1)
    assert np.median(misses_m) < 0.2


@pytest.mark.parametrize(
    "turning_points_m",
    [[1, 8.5, 1], [1, 5.2, 3, 5.2, 4.6, 8.5], [8.5, 1], [4.5, 1, 8.5]],
    ids=["there and back", "rocking", "the other way", "from the middle"],
)
def test_however_the_row_is_walked_each_fruit_counts_once(count, filmed, scene, turning_points_m):
    figures, rows = count(filmed("walk.avi", turning_points_m), "--speed", 1.5)
    assert figures["fruit_counted"] == pytest.approx(scene.fruit_count, abs=2) and len(figures["rows"]) == 1
    assert figures["rows"][0]["length_m"] == pytest.approx(7.5, rel=0.15)
    assert_true_sizes(rows, scene)


def test_a_way_back_that_overshoots_leaves_the_rows_start_where_it_was(count, filmed):
    [row] = count(filmed("walk.avi", [3, 5, 2.8]))[0]["rows"]
    assert row["from_s"] == 0 and row["to_s"] == pytest.approx(2 / 1.5, abs=0.2)


def test_an_uneven_frame_rate_changes_no_size(count, filmed, scene, tmp_path):
    need(shutil.which("ffmpeg"), "ffmpeg")
    thinned = ["-vf", "select='lt(n,40)+not(mod(n,3))'", "-vsync", "passthrough", "-c:v", "mjpeg", "-q:v", "3"]
    subprocess.run(
        ["ffmpeg", "-v", "error", "-i", filmed("a.avi", [1, 8.5], 30), *thinned, tmp_path / "a.mkv"], check=True
    )
    assert_true_sizes(count(tmp_path / "a.mkv", "--speed", 1.5)[1], scene)


def test_a_track_gives_sizes_and_puts_fruit_on_the_cameras_side(count, once, scene, tmp_path):
    """The walk is northward, after 20 s of standing. The row slides left, so the camera looks west."""
    (track := tmp_path / "walk.gpx").write_text(gpx_text([(0, max(1.5 * (second - 20), 0)) for second in range(30)]))
    figures, rows = count(once, "--track", track, "--video-start", 20)
    assert_true_sizes(rows, scene)
    features = json.loads((tmp_path / "out/fruit.geojson").read_text())["features"]
    east_m, north_m = metres_from(ORIGIN, [feature["geometry"]["coordinates"][::-1] for feature in features]).T
    assert len(features) == figures["fruit_counted"] and np.median(east_m) == pytest.approx(-1.4, abs=0.15)
    assert north_m == pytest.approx(column(rows, "along_m"), abs=0.4)
    assert "<svg" in (tmp_path / "out/report.html").read_text()


def test_a_track_that_comes_back_while_the_pictures_go_on_makes_two_rows(count, once, tmp_path):
    (track := tmp_path / "u.gpx").write_text(gpx_text([(0, 0), (0, 4), (0, 8), (3, 8), (3, 4), (3, 0)]))
    figures, rows = count(once, "--track", track)
    assert [row["row"] for row in figures["rows"]] == [1, 2] and {row["row"] for row in rows} == {"1", "2"}


@pytest.mark.parametrize("way", [1, -1], ids=["onward", "backward"])
def test_swinging_round_at_the_headland_starts_a_new_row(count, scene, view, tmp_path, way):
    row = [scene.picture(view, along_m) for along_m in np.arange(1, 8.5, 0.12)]
    all_round = cv2.resize(np.random.default_rng(0).integers(60, 200, (50, 400), np.uint8), (2400, 300))
    right, down = (np.indices((300, 400), np.float32)[::-1] - np.float32([199.5, 149.5])[:, None, None]) / 302
    turn = [
        cv2.remap(all_round, 1200 + 302 * (angle + np.arctan(right)), 150 + 302 * down / np.hypot(1, right), 1)
        for angle in way * np.linspace(0, np.pi, 40, dtype=np.float32)
    ]
    write_video(tmp_path / "two.avi", row + [cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR) for grey in turn] + row, 12)
    figures, _ = count(tmp_path / "two.avi")
    assert [row["fruit_counted"] for row in figures["rows"]] == pytest.approx([scene.fruit_count] * 2, abs=2)


def test_several_videos_are_counted_apart_and_a_broken_one_is_named(orchard, once, tmp_path):
    (videos := tmp_path / "videos").mkdir()
    shutil.copy(once, videos / "=whole.AVI")
    (videos / "cut.avi").write_bytes(once.read_bytes()[: once.stat().st_size // 2])
    (videos / "empty.mp4").touch()
    result = orchard("count", videos, "--out", tmp_path / "out", "--model", "apple", "--json", "--workers", 2)
    whole, cut = (row["fruit_counted"] for row in json.loads(result.stdout)["rows"])
    assert result.exit_code == 1 and 0 < cut < whole and "./=whole.AVI" in (tmp_path / "out/fruit.csv").read_text()
    assert "cut.avi is broken" in result.stderr and "empty.mp4 is broken" in result.stderr


def test_hand_counts_and_trees_and_drawn_ids(count, once, tmp_path):
    (hand := tmp_path / "hand.csv").write_text("from_m,to_m,count\n0,4,20\n4,9,20\n")
    figures, rows = count(once, "--speed", 1.5, "--tree-spacing", 1.8, "--hand-counts", hand, "--draw-ids")
    trees = list(csv.DictReader((tmp_path / "out/trees.csv").read_text().splitlines()))
    assert figures["correction"]["fruit_estimated"] == 40 and column(trees, "fruit").sum() == len(rows)
    marked = [picture for picture, _ in read_video(tmp_path / "out/once.ids.mp4")]
    assert len(marked) == 75 and cv2.inRange(marked[40], (200, 200, 0), (255, 255, 60)).any()  # cyan, as no fruit is


def test_each_class_is_counted_by_its_name(count, orchard, scene, view, tmp_path):
    patch_finder(tmp_path / "theirs.onnx", ["bud", "blossom"])
    classes = "--new-class", "bud=fruit", "--new-class", "blossom=fruit"
    orchard("import", tmp_path / "theirs.onnx", "--out", tmp_path / "own.onnx", *classes)
    strip = np.hstack([cv2.cvtColor(scene.picture(view, at_m), cv2.COLOR_BGR2GRAY) for at_m in (3, 5, 7)])
    strip = cv2.cvtColor(strip, cv2.COLOR_GRAY2BGR)
    strip[100:130, 450:480], strip[100:130, 900:930], strip[200:230, 600:630] = (0, 0, 255), (0, 0, 255), (255, 0, 0)
    write_video(tmp_path / "a.avi", (strip[:, left : left + 400] for left in range(0, 800, 20)))
    figures, rows = count(tmp_path / "a.avi", model=tmp_path / "own.onnx")
    assert figures["fruit_by_class"] == {"bud": 2, "blossom": 1}
    assert [row["class"] for row in rows] == ["bud", "blossom", "bud"]


@pytest.mark.parametrize("level", [0, 128], ids=["dark", "featureless"])
@pytest.mark.parametrize("frames", [1, 9])
def test_a_video_of_nothing_counts_nothing(count, tmp_path, level, frames):
    write_video(tmp_path / "a.avi", [np.full((120, 90, 3), level, np.uint8)] * frames)
    figures, rows = count(tmp_path / "a.avi", "--speed", 1, "--distance", 2, "--draw-ids", "--tree-spacing", 1)
    assert figures["fruit_counted"] == len(rows) == 0
