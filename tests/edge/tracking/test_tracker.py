from itertools import pairwise

import cv2
import numpy as np
import pytest

from edge.tracking.motion import ImageMotion
from edge.tracking.tracker import Tracker
from edge.vision.segmentation import Fruit
from firmware_bridge.travel import Travel
from tests.support.needs import real_photos


def sight(view, odometer_m, along_m, height_m, range_m, diameter_m=0.08):
    per_m = view.focal_px / range_m
    x, y, radius = (
        200 + (along_m - odometer_m) * per_m,
        150 - (height_m - view.camera_height_m) * per_m,
        diameter_m * per_m / 2,
    )
    box = max(0, round(x - radius)), round(y - radius), min(400, round(x + radius)), round(y + radius)
    return Fruit(box, ((box[0] + box[2]) / 2, (box[1] + box[3]) / 2), 1, 0.9) if box[2] - box[0] > 4 else None


def follow(view, fruit, path_m, hidden=(), odometer=True):
    tracker, ids, before_m = Tracker(1.0), [set() for _ in fruit], path_m[0]
    for frame, odometer_m in enumerate(path_m):
        seen = {n: s for n, f in enumerate(fruit) if (s := sight(view, odometer_m, *f)) and (n, frame) not in hidden}
        shift, before_m = ((before_m - odometer_m) / view.pixel_m / 400, 0), odometer_m
        tracks = tracker.step(list(seen.values()), view, shift, Travel(0, odometer_m, 1) if odometer else None)
        for number, track in zip(seen, tracks, strict=True):
            ids[number].add(track.id)
    return tracker, ids


@pytest.mark.parametrize("odometer", [True, False])
@pytest.mark.parametrize("step_m", [0.017, 0.1])
def test_touching_and_briefly_hidden_fruit_keep_one_id_each(view, step_m, odometer):
    fruit = [(2, 1, 1.5), (2.08, 1, 1.5), (2.3, 1.2, 1.3)]
    hidden = {(number, round(1.8 / step_m) + frame) for number in (0, 2) for frame in range(5)}
    tracker, ids = follow(view, fruit, np.arange(0, 4, step_m), hidden, odometer)
    assert [len(own) for own in ids] == [1, 1, 1] and len(set.union(*ids)) == tracker.count == 3


@pytest.mark.parametrize("range_m", [0.9, 1.5, 2.3])
def test_parallax_gives_range_and_diameter(view, range_m):
    [position] = follow(view, [(2, 1.2, range_m)], np.arange(0, 4, 0.05))[0].positions(0)
    assert position.measured and position.range_m == pytest.approx(range_m, rel=0.01)
    assert (position.along_m, position.height_m, position.width_m) == pytest.approx((2, 1.2, 0.08), abs=0.004)


def test_the_next_rows_fruit_and_a_flicker_are_not_counted(view):
    fruit = [(4, 1.2, 4.5, 0.2), (2, 1, 1.5)]
    assert follow(view, fruit, np.arange(0, 8, 0.05), {(1, frame) for frame in range(999) if frame != 40})[0].count == 0


def test_forward_back_and_forward_counts_each_fruit_once(view):
    path_m = np.concatenate([np.arange(0, 4, 0.05), np.arange(4, 0, -0.05), np.arange(0, 8, 0.05)])
    assert follow(view, [(2, 1, 1.5), (4.5, 1, 1.5), (6, 1, 1.5)], path_m)[0].count == 3


def test_image_motion_finds_a_planted_shift_and_admits_a_blank(rendered):
    grey, motion = cv2.cvtColor(rendered[0][0], cv2.COLOR_BGR2GRAY), ImageMotion()
    assert motion.step(grey) is None
    assert np.multiply(motion.step(np.roll(grey, (3, -17), (0, 1))), (400, 300)) == pytest.approx((-17, 3), abs=0.5)
    assert motion.step(np.zeros_like(grey)) is None


def test_image_motion_on_real_frames_agrees_with_matched_features():
    frames = [cv2.imread(str(path), 0) for path in sorted((real_photos("moving-row") / "images").iterdir())]
    motion, sift, ours, matched = ImageMotion(), cv2.SIFT_create(contrastThreshold=0.01), [], []
    on_the_plants = [(x, y) for x in (0.3, 0.45, 0.6) for y in (0.25, 0.35)]
    plants = np.zeros_like(frames[0])
    plants[40:95, 100:260] = 1
    motion.step(frames[0], on_the_plants)
    for before, after in pairwise(frames):
        (old, old_marks), (new, new_marks) = (sift.detectAndCompute(frame, plants) for frame in (before, after))
        pairs = cv2.BFMatcher(crossCheck=True).match(old_marks, new_marks)
        matched.append(np.median([new[pair.trainIdx].pt[0] - old[pair.queryIdx].pt[0] for pair in pairs]))
        ours.append(motion.step(after, on_the_plants)[0] * 400)
    assert abs(sum(matched)) > 40 and sum(ours) == pytest.approx(sum(matched), rel=0.1)
    assert np.abs(np.subtract(ours, matched)).mean() < 0.12 * abs(np.mean(matched))  # the plants lie at several ranges


def test_a_glimpse_of_the_next_row_does_not_skew_a_fruit_that_comes_later(view):
    tracker = Tracker(1.0)
    for frame, odometer_m in enumerate(np.arange(0, 3.4, 0.05)):
        seen = sight(view, odometer_m, 2.5, 1.1, 4.2) if frame < 4 else sight(view, odometer_m, 2.1, 1.05, 1.5)
        tracker.step([seen] if seen else [], view, None, Travel(0, odometer_m, 1))
    [position] = tracker.positions(0)
    assert (position.along_m, position.range_m) == pytest.approx((2.1, 1.5), abs=0.02)
