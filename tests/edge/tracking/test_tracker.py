import itertools

import numpy as np
import pytest

from edge.evidence import Observation, Shift
from edge.odometry.pictures import PictureOdometer
from edge.perception.metres import evidence_of
from edge.rig.view import View
from edge.simulator.drive import demo_rig
from edge.tracking.count import FruitCount
from edge.tracking.position import CountedFruit, Position
from edge.tracking.tracker import Tracker, position_in
from edge.vision.segmentation import Fruit
from firmware_bridge.travel import Travel

RIG = demo_rig("targets")


def sight(rig, odometer_m, along_m, height_m, range_m, diameter_m=0.08):
    """By a pinhole's own formulas, so that it shares no code with `View`."""
    camera, focal_px = rig.cameras[0], View.of(rig).focal_px
    tilt = np.radians(camera.tilt_deg)
    rise_m = height_m - camera.height_m
    per_m = focal_px / (range_m * np.cos(tilt) + rise_m * np.sin(tilt))
    x = 200 + (along_m - odometer_m) * per_m
    y = 150 - (rise_m * np.cos(tilt) - range_m * np.sin(tilt)) * per_m
    radius = diameter_m * per_m / 2
    box = max(0, round(x - radius)), round(y - radius), min(400, round(x + radius)), round(y + radius)
    return Fruit.from_box(box, 1, 0.9) if box[2] - box[0] > 4 else None


class Follower:
    def __init__(self, rig=RIG):
        self.rig, self.tracker, self.passed = rig, Tracker(rig.cameras[0].height_m, 1.0, itertools.count()), []
        self.pictures = PictureOdometer()

    def step(self, fruit, travel, shift=None):
        observation = Observation(0, 0, 0, (400, 300), travel, (), fruit=tuple(fruit), shift=shift)
        evidence = evidence_of(self.rig, observation)
        tracked = self.tracker.step(evidence, travel or self.pictures.advance(evidence))
        self.passed += tracked.passed
        return tracked.ids

    def follow(self, fruit, path_m, hidden=(), odometer=True):
        """The ids that each fruit was given."""
        ids, before_m = [set() for _ in fruit], path_m[0]
        for frame, odometer_m in enumerate(path_m.tolist()):
            sights = {number: sight(self.rig, odometer_m, *one) for number, one in enumerate(fruit)}
            seen = {number: one for number, one in sights.items() if one and (number, frame) not in hidden}
            shift = None if odometer else Shift(float(before_m - odometer_m) / View.of(self.rig).pixel_m / 400, 0)
            before_m = odometer_m
            given = self.step(seen.values(), Travel(0, odometer_m, 1) if odometer else None, shift)
            for number, track_id in zip(seen, given, strict=True):
                ids[number].add(track_id)
        return ids

    @property
    def count(self):
        return len(self.passed) + len(self.tracker.in_view())

    @property
    def positions(self):
        return [position_in(row) for row in self.tracker.fruit_from(0).tolist()]


@pytest.mark.parametrize("odometer", [True, False])
@pytest.mark.parametrize("step_m", [0.017, 0.1])
def test_touching_and_briefly_hidden_fruit_keep_one_id_each(step_m, odometer):
    fruit, follower = [(2, 1, 1.5), (2.08, 1, 1.5), (2.3, 1.2, 1.3)], Follower()
    hidden = {(number, round(1.8 / step_m) + frame) for number in (0, 2) for frame in range(5)}
    ids = follower.follow(fruit, np.arange(0, 4, step_m), hidden, odometer)
    assert [len(own) for own in ids] == [1, 1, 1] and len(set.union(*ids)) == follower.count == 3


@pytest.mark.parametrize("range_m", [0.9, 1.5, 2.3])
def test_parallax_gives_range_and_diameter(range_m):
    follower = Follower()
    follower.follow([(2, 1.2, range_m)], np.arange(0, 4, 0.05))
    [position] = follower.positions
    assert position.measured and position.range_m == pytest.approx(range_m, rel=0.01)
    assert (position.along_m, position.height_m, position.width_m) == pytest.approx((2, 1.2, 0.08), abs=0.004)


@pytest.mark.parametrize(("tilt_deg", "height_m"), [(45, 2.6), (25, 1.5), (-45, 0.1)])
def test_a_tilted_camera_places_and_sizes_fruit_as_well(tilt_deg, height_m):
    follower = Follower(demo_rig("targets", camera=RIG.cameras[0].model_dump() | {"tilt_deg": tilt_deg}))
    follower.follow([(3, height_m, 1.4)], np.arange(0, 6, 0.05))
    [position] = follower.positions
    assert (position.along_m, position.height_m, position.range_m) == pytest.approx((3, height_m, 1.4), abs=0.01)
    assert (position.width_m, position.tall_m) == pytest.approx((0.08, 0.08), abs=0.008)


def test_the_next_rows_fruit_and_a_flicker_are_not_counted():
    follower = Follower()
    hidden = {(1, frame) for frame in range(999) if frame != 40}
    follower.follow([(4, 1.2, 4.5, 0.2), (2, 1, 1.5)], np.arange(0, 8, 0.05), hidden)
    assert follower.count == 0


@pytest.mark.parametrize("odometer", [True, False])
def test_forward_back_and_forward_counts_each_fruit_once(odometer):
    follower = Follower()
    path_m = np.concatenate([np.arange(0, 4, 0.05), np.arange(4, 0, -0.05), np.arange(0, 8, 0.05)])
    follower.follow([(2, 1, 1.5), (4.5, 1, 1.5), (6, 1, 1.5)], path_m, odometer=odometer)
    assert follower.count == 3


def test_a_glimpse_of_the_next_row_does_not_skew_a_fruit_that_comes_later():
    follower = Follower()
    for frame, odometer_m in enumerate(np.arange(0, 3.4, 0.05).tolist()):
        seen = sight(RIG, odometer_m, 2.5, 1.1, 4.2) if frame < 4 else sight(RIG, odometer_m, 2.1, 1.05, 1.5)
        follower.step([seen] if seen else [], Travel(0, odometer_m, 1))
    [position] = follower.positions
    assert (position.along_m, position.range_m) == pytest.approx((2.1, 1.5), abs=0.02)


def test_another_class_in_the_same_place_is_another_fruit():
    follower, box = Follower(), (100, 100, 120, 120)
    ids = [follower.step([Fruit.from_box(box, 300, 0.9, class_id)], None) for class_id in (1, 1, 1, 4, 4, 4)]
    assert ids == [[0]] * 3 + [[1]] * 3 and [fruit.class_id for fruit in follower.tracker.in_view()] == [1, 4]


def test_a_size_comes_from_the_views_in_which_the_fruit_is_not_hidden():
    follower = Follower()
    for frame, odometer_m in enumerate(np.arange(1.2, 2.8, 0.05).tolist()):
        x0, y0, x1, y1 = sight(RIG, odometer_m, 2, 1, 1.5, 0.12).box
        x0, x1 = (x0, x1) if frame % 3 == 0 else (x0 + 4, x1 - 4)
        follower.step(
            [Fruit.from_box((x0, y0, x1, y1), round(0.78 * (x1 - x0) * (y1 - y0)), 0.9)], Travel(0, odometer_m, 1)
        )
    [fruit] = follower.tracker.in_view()
    assert fruit.size.width_m == pytest.approx(0.12, rel=0.07) and fruit.position.width_m < 0.1


def fruit_at(height_m):
    return CountedFruit(0, 1, Position(1, height_m, 1.5, 0.08, 0.08, True), None, 9, 0.9)


@pytest.mark.parametrize(
    ("second_side", "seeing", "counted"),
    [("left", {0, 1}, [[0.8, 1.2], [1.4, 1.8]]), ("right", {0, 1}, [[0.8, 1.2, 1.4, 1.8]] * 2)],
    ids=["one side", "two sides"],
)
def test_fruit_that_two_cameras_see_counts_once_on_each_side(second_side, seeing, counted):
    cameras = [{"name": "low", "side": "left", "height_m": 1.0}, {"name": "high", "side": second_side, "height_m": 1.6}]
    count = FruitCount(demo_rig("targets", camera=cameras, nozzle=[]))
    fruit = [fruit_at(height_m) for height_m in (0.8, 1.2, 1.4, 1.8)]
    assert [[one.position.height_m for one in count.add(camera, fruit, seeing)] for camera in (0, 1)] == counted


def test_a_camera_takes_over_the_heights_of_one_that_has_failed():
    cameras = [{"name": "low", "height_m": 1.0}, {"name": "high", "height_m": 1.6}]
    count = FruitCount(demo_rig("targets", camera=cameras, nozzle=[]))
    assert count.add(0, [fruit_at(1.6)], seeing={0})
