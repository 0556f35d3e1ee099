"""How the row moved through the picture, and how far the camera has come, for a machine that has no odometer."""

import math
from dataclasses import dataclass

import numpy as np

from edge.arrays import Array
from edge.evidence import Shift
from edge.perception.features import follow, replenish
from edge.perception.key_frames import KeyFrames, whole_shift_px
from edge.perception.row_motion import (
    CLOSER,
    NEW_VARIANCE,
    RIGHT,
    ROLL,
    expected_flow,
    fit_motion,
    learn_nearness,
    pan_rad,
    scale_creep,
)
from edge.rig.view import View
from edge.vision.scaling import size_of

_FEATURES = 64
_MOST_ANCHORS = 16
_LEAST_FOUND = 6
_FOUND_SHARE = 0.5  # with fewer, another guess is tried
_KNOWN_VARIANCE = 0.2**2
_NOISE_PX = 0.15
_WORST_MISFIT_PX = 2.0
_COASTING = 0.8  # of the motion, for a frame in which nothing could be followed
_LONGEST_GUESS = 4  # in lengths of the last period
# Both are in widths of the picture.
_ROW_MEMORY = 0.3
_SCALE_MEMORY = 3.0
_FURTHEST_OFF = 1.5  # the row's nearness stays within this factor of 1
_HEADLAND_RAD = math.radians(110)
_LONGEST_TURN_RAD = math.radians(130)  # more is not kept, so that the next row soon counts as straight
_TURN_MEMORY = 1.0  # widths of straight travel, after which a turn is forgotten


@dataclass(frozen=True)
class PictureStep:
    shift: Shift
    step_m: float
    """How far ahead the middle of the picture moved on the row, by travel or by a swing."""
    distance_m: float
    """To the fruit that are in sight."""


class ImageShift:
    """Pictures have no scale of their own. It is set so that fruit hang, on average, at the view's distance."""

    def __init__(self, view: View) -> None:
        """`view` is of the grey pictures that `step` is given."""
        self.view = view
        self.scale = 1.0
        """How much that has stretched all lengths since the start."""
        self.turned_rad = 0.0
        """So far, in what may become the turn at a headland."""
        self._centre = np.array([view.width_px - 1, view.height_px - 1]) / 2
        self._previous: tuple[Array, int] | None = None
        self._points = np.zeros((_FEATURES, 2), np.float32)
        self._is_alive = np.zeros(_FEATURES, bool)
        self._nearness = np.ones(_FEATURES)
        self._variances = np.full(_FEATURES, NEW_VARIANCE)
        self._anchors = self._points[:0]
        self._row_nearness = 1.0
        self._motion, self._period_ns = np.zeros(6), 1
        self._frames = 0
        self._key_frames, self._place_px = KeyFrames(), 0.0

    def step(self, grey: Array, anchors: Array, time_ns: int) -> PictureStep | None:
        """`anchors` are the centres of the fruit, in shares of the frame. None for the first frame."""
        previous, self._previous = self._previous, (grey, time_ns)
        step = None
        if previous:
            period_ns = max(time_ns - previous[1], 1)
            self._motion[RIGHT + 1 :] = 0  # only the travel lasts
            self._motion *= min(period_ns / self._period_ns, _LONGEST_GUESS)
            self._period_ns = period_ns
            step = self._step_from(previous[0], grey)
        self._anchors = (anchors[:_MOST_ANCHORS] * size_of(grey)).astype(np.float32)
        self._add_features(grey)
        return step

    def _step_from(self, earlier: Array, grey: Array) -> PictureStep:
        view = self.view
        turn_rad = self._follow(earlier, grey)
        right, down = expected_flow(np.zeros((1, 2)), np.array([self._row_nearness]), self._motion)[0] * view.focal_px
        zoom = self._motion[CLOSER] * self._row_nearness
        widths = abs(right) / view.width_px
        self._hold_scale(widths)
        step_px = self._advance(grey, -float(right) / self._row_nearness)
        shift = Shift(
            right=round(float(right) / view.width_px, 4),
            down=round(float(down) / view.height_px, 4),
            roll_rad=round(float(self._motion[ROLL]), 4),
            zoom=round(float(zoom), 4),
            ends_row=int(self._is_at_headland(turn_rad, widths)),
        )
        step_m = view.ahead * step_px * view.pixel_m
        return PictureStep(shift, round(step_m, 4), round(view.distance_m / self._row_nearness, 2))

    def _follow(self, earlier: Array, grey: Array) -> float:
        """Finds the motion, and learns from it how near each feature is. Gives the angle that the camera swung by."""
        alive = np.flatnonzero(self._is_alive)
        count = len(alive)
        points = np.concatenate([self._points[alive], self._anchors])
        nearness = np.concatenate([self._nearness[alive], np.full(len(self._anchors), self._row_nearness)])
        variances = np.concatenate([self._variances[alive], np.full(len(self._anchors), NEW_VARIANCE)])
        moved, is_found = self._find(earlier, grey, points, nearness)
        self._is_alive[:] = False
        if np.count_nonzero(is_found) < _LEAST_FOUND:
            self._motion *= _COASTING
            return 0.0

        focal_px = self.view.focal_px
        places = ((points + moved) / 2 - self._centre) / focal_px
        flow = (moved - points).astype(float) / focal_px
        noise = _NOISE_PX / focal_px
        self._motion = fit_motion(places[is_found], flow[is_found], nearness[is_found], variances[is_found], noise)
        earlier_nearness, is_known = nearness.copy(), variances < _KNOWN_VARIANCE
        misfits = learn_nearness(places, flow, nearness, variances, self._motion, noise)
        fits = is_found & (misfits * focal_px < _WORST_MISFIT_PX)
        creep = scale_creep(earlier_nearness[is_known & fits], nearness[is_known & fits], self._motion)
        nearness /= creep
        self._motion[: CLOSER + 1] *= creep

        self._points[alive], self._is_alive[alive] = moved[:count], fits[:count]
        self._nearness[alive], self._variances[alive] = nearness[:count], variances[:count]
        self._learn_row(nearness[count:][fits[count:]])
        return pan_rad(places[fits], flow[fits]) if np.count_nonzero(fits) >= 2 * _LEAST_FOUND else 0.0

    def _find(self, earlier: Array, grey: Array, points: Array, nearness: Array) -> tuple[Array, Array]:
        if len(points) < _LEAST_FOUND:
            return points, np.zeros(len(points), bool)
        focal_px = self.view.focal_px
        guesses = points + expected_flow((points - self._centre) / focal_px, nearness, self._motion) * focal_px
        first = follow(earlier, grey, points, guesses.astype(np.float32), levels=2)
        if first[1].mean() >= _FOUND_SHARE:
            return first
        guesses = points + whole_shift_px(earlier, grey)  # a jerk, or a gap in the frames
        second = follow(earlier, grey, points, guesses.astype(np.float32), levels=2)
        return max(first, second, key=lambda attempt: np.count_nonzero(attempt[1]))

    def _learn_row(self, fruit_nearness: Array) -> None:
        if len(fruit_nearness):
            widths = abs(self._motion[RIGHT]) * self.view.focal_px / self.view.width_px
            rate = min(widths * len(fruit_nearness) / _ROW_MEMORY, 0.7)
            self._row_nearness += rate * (float(np.median(fruit_nearness)) - self._row_nearness)

    def _hold_scale(self, widths: float) -> None:
        gently = self._row_nearness ** min(widths / _SCALE_MEMORY, 1)
        factor = min(max(gently, self._row_nearness / _FURTHEST_OFF), self._row_nearness * _FURTHEST_OFF)
        self.scale *= factor
        self._motion[: CLOSER + 1] *= factor
        self._row_nearness /= factor
        self._nearness /= factor
        self._variances /= factor**2

    def _advance(self, grey: Array, step_px: float) -> float:
        """Gives the step to the right again. On known ground it also makes good any drift."""
        if self._key_frames.is_known(self._place_px + step_px):
            step_px += self._key_frames.drift_px(self._place_px + step_px, grey)
        self._place_px += step_px
        is_near = self._is_alive & (self._nearness > self._row_nearness / 2)
        self._key_frames.keep(self._place_px, grey, self._points[is_near], self._nearness[is_near])
        return step_px

    def _is_at_headland(self, turn_rad: float, widths: float) -> bool:
        """From when the camera has swung far enough, until it stops swinging."""
        if not turn_rad:
            self.turned_rad *= math.exp(-widths / _TURN_MEMORY)
            return False
        self.turned_rad = min(max(self.turned_rad + turn_rad, -_LONGEST_TURN_RAD), _LONGEST_TURN_RAD)
        if abs(self.turned_rad) < _HEADLAND_RAD:
            return False
        self._key_frames = KeyFrames()
        return True

    def _add_features(self, grey: Array) -> None:
        """Each new one is first taken to be as near as the closest old one."""
        self._frames += 1
        is_new = replenish(grey, self._points, self._is_alive, self._frames)
        is_old = self._is_alive & ~is_new
        self._variances[is_new] = NEW_VARIANCE
        self._nearness[is_new] = self._row_nearness
        if is_old.any():
            squared_distances = ((self._points[is_new, None] - self._points[is_old]) ** 2).sum(axis=2)
            self._nearness[is_new] = self._nearness[is_old][squared_distances.argmin(axis=1)]
