from itertools import pairwise

import cv2
import numpy as np
import pytest

from edge.perception.features import small_grey
from edge.perception.shift import ImageShift
from edge.rig.view import View
from edge.vision.scaling import size_of
from tests.support.needs import real_photos

NO_FRUIT = np.zeros((0, 2))


def steps_through(frames, anchors=NO_FRUIT):
    greys = list(map(small_grey, frames))
    motion = ImageShift(View(*size_of(greys[0]), focal_px=151, ahead=1, camera_height_m=1, distance_m=1.5))
    return [motion.step(grey, anchors, number * 10**8) for number, grey in enumerate(greys)][1:]


def test_the_shift_finds_a_planted_shift_and_roll(rendered):
    frame = rendered[0][0]
    warp = cv2.getRotationMatrix2D((199.5, 149.5), -2, 1) + np.array([(0, 0, -17), (0, 0, 3)])
    [step] = steps_through([frame, cv2.warpAffine(frame, warp, (400, 300), borderMode=cv2.BORDER_REFLECT)])
    assert (400 * step.shift.right, 300 * step.shift.down) == pytest.approx((-17, 3), abs=0.5)
    assert np.degrees(step.shift.roll_rad) == pytest.approx(2, abs=0.2)


def test_known_ground_is_recognised_after_frames_that_could_not_be_followed(rendered):
    strip = np.hstack([frame for frame, _ in rendered])
    frames = [strip[:, left : left + 400] for left in [*range(0, 800, 20), *range(800, -1, -20)]]
    frames[50:54] = [np.zeros_like(frames[0])] * 4
    assert sum(step.step_m for step in steps_through(frames)) == pytest.approx(0, abs=0.02)


def test_the_shift_on_real_frames_agrees_with_matched_features():
    frames = [cv2.imread(str(path)) for path in sorted((real_photos("moving-row") / "images").iterdir())]
    sift, matched = cv2.SIFT_create(contrastThreshold=0.01), []
    on_the_plants = [(x, y) for x in (0.3, 0.45, 0.6) for y in (0.25, 0.35)]
    plants = np.zeros(frames[0].shape[:2], np.uint8)
    plants[40:95, 100:260] = 1
    ours = [400 * step.shift.right for step in steps_through(frames, np.array(on_the_plants))]
    for before, after in pairwise(frames):
        (old, old_marks), (new, new_marks) = (sift.detectAndCompute(frame, plants) for frame in (before, after))
        pairs = cv2.BFMatcher(crossCheck=True).match(old_marks, new_marks)
        matched.append(np.median([new[pair.trainIdx].pt[0] - old[pair.queryIdx].pt[0] for pair in pairs]))
    assert abs(sum(matched)) > 40 and sum(ours) == pytest.approx(sum(matched), rel=0.1)
    assert np.abs(np.subtract(ours, matched)).mean() < 0.12 * abs(np.mean(matched))  # the plants lie at several ranges
