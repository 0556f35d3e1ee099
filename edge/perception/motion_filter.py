"""A Kalman filter that learns, from how features flow, how the camera is mounted, how it sways, and each one's range.

Seen by a level camera that is square to the row, everything flows straight backward, at the travel over its range.
The filter looks for the angles that make it so. A mounting error makes the flow slant or spread in step with the
travel; a bump moves near and far things alike; and a range stays what it was. That is how the three are told apart.

A ray is given by its slopes: metres ahead and up for each metre out. Angles are tilt, yaw and roll, in radians.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edge.arrays import Array
from edge.perception import kalman
from edge.perception.kalman import BEND, BUMP, CURVE, CURVE_DOUBT_RAD, JOLT, MISPLACED, MOUNT, NEARNESS, SIZE, STEP
from edge.perception.ranking import median
from edge.perception.step_check import StepCheck

_MOUNT_DOUBT_RAD = math.radians(3)
_BEND_DOUBT = 0.025
_BUMP_MEMORY_S = 0.3
_JOLT_MEMORY_S = 0.7
_LEAST_MAST_M, _MOST_MAST_M = 0.15, 1.5  # how far the lens moves for a radian of jolt
_CRABBING = 0.015  # of the step
_SWAY_DRIFT = 0.1  # of the usual jolt, in a frame
_STEERING_RAD = math.radians(0.15)  # in a metre, as a random walk
_LEAST_JOLT_RAD = math.radians(0.01)
_WORST_JOLT_RAD = math.radians(2)
_OUTLIER = 4.0  # standard deviations
_FITTING_SHARE = 0.65
# A second pass has next to nothing to mend if so many features fit, and the step was guessed so closely.
_CLEAN_SHARE, _GOOD_GUESS_SHARE = 0.85, 0.05
_KNOWN_WITHIN = 0.1
_LEAST_KNOWN = 6


@dataclass(frozen=True)
class Motion:
    """From one frame to the next."""

    step_m: float
    """By the odometer and the pictures together."""
    is_odometer_overruled: bool
    seen_step_m: float | None
    """By the pictures alone. None while too few ranges are known."""
    turn_rad: Array
    sway_m: Array
    """How far the lens swayed up and out."""
    is_inlier: Array


class _Flow(NamedTuple):
    before: Array
    after: Array
    is_found: Array
    decay: float
    """How much of the bump is left from the frame before."""


class _Prior(NamedTuple):
    jolt_doubt: Array
    """Three angles, then metres up and out."""
    step_m: float
    step_doubt_m: float
    follows_odometer: bool = False


class _Fit(NamedTuple):
    state: Array
    covariance: Array
    misfits_rad: Array
    """Huge for a feature that was not found."""
    inliers: int


class MotionFilter:
    def __init__(self, rig_angles_rad: Array, pixel_rad: float) -> None:
        """`pixel_rad` is the angle of one pixel of the pictures in which features are followed."""
        self._rig_angles_rad = rig_angles_rad
        self._least_noise_rad = 0.08 * pixel_rad
        self._noise_rad = 0.2 * pixel_rad
        self._jolt_variance = np.full(3, math.radians(0.3) ** 2)
        self._sway_variance = 0.002**2
        self._check = StepCheck()
        self._state = np.zeros(SIZE)
        self._covariance = np.zeros((SIZE, SIZE))
        self._covariance[CURVE, CURVE] = CURVE_DOUBT_RAD**2
        self._covariance[BEND, BEND] = _BEND_DOUBT**2
        self.doubt_mount()

    @property
    def askew_rad(self) -> Array:
        """Yaw and roll now, beyond the rig file's. The flow gives this sum far better than its two parts."""
        return np.asarray(self._state[MOUNT:BUMP] + self.bump_rad[1:])

    @property
    def askew_doubt_rad(self) -> float:
        """Of the yaw, which shows less than the roll."""
        mount, bump, covariance = MOUNT, BUMP + 1, self._covariance
        return math.sqrt(max(covariance[mount, mount] + 2 * covariance[mount, bump] + covariance[bump, bump], 0))

    @property
    def bump_rad(self) -> Array:
        return self._state[BUMP : BUMP + 3]

    @property
    def usual_jolt_rad(self) -> Array:
        return np.asarray(np.sqrt(self._jolt_variance))

    @property
    def nearness(self) -> Array:
        return self._state[NEARNESS:]

    @property
    def is_ranged(self) -> Array:
        """Which features' ranges are known."""
        return kalman.are_ranged(self._state, self._covariance, _KNOWN_WITHIN)

    @property
    def turn(self) -> Array:
        """From the camera's frame to the machine's, at the latest frame."""
        return kalman.turn(self._rig_angles_rad, self._state, 1.0, 0.0)

    def doubt_mount(self) -> None:
        kalman.restart(self._state, self._covariance, MOUNT, self._state[MOUNT], _MOUNT_DOUBT_RAD)
        kalman.restart(self._state, self._covariance, MOUNT + 1, self._state[MOUNT + 1], _MOUNT_DOUBT_RAD)

    def take_as_mount(self, yaw_and_roll_rad: Array) -> None:
        """This much of the bump has come to stay."""
        self._state[MOUNT:BUMP] += yaw_and_roll_rad
        self._state[BUMP + 1 : BUMP + 3] -= yaw_and_roll_rad
        for place, moved_rad in enumerate(yaw_and_roll_rad.tolist(), MOUNT):
            self._covariance[place, place] += moved_rad**2

    def forget_bump(self) -> None:
        """After a frame that could not be followed, the camera may have swayed to anywhere."""
        for axis, jolt in enumerate(self._with_mast(self.usual_jolt_rad)):
            kalman.restart(self._state, self._covariance, BUMP + axis, 0.0, 6 * jolt)

    def start_features(self, is_new: Array, distance_m: float) -> None:
        kalman.start_features(self._state, self._covariance, is_new, 0.8 / distance_m, 1 / distance_m)

    def update(self, before: Array, after: Array, is_found: Array, odometer_step_m: float, period_s: float) -> Motion:
        """`before` and `after` hold each feature's ray in the camera's own frame."""
        flow = _Flow(before, after, is_found, math.exp(-period_s / _BUMP_MEMORY_S))
        is_placed = np.count_nonzero(self.is_ranged & is_found) >= _LEAST_KNOWN
        odometer_doubt_m = self._check.doubt_m(odometer_step_m, period_s)
        free_doubt_m = abs(odometer_step_m) + period_s if is_placed else odometer_doubt_m

        # First the pictures' own opinion of the step. An unusual jolt is believed only if it explains far more.
        prior = _Prior(self._with_mast(self._jolt_doubt_rad()), odometer_step_m, free_doubt_m)
        fit = self._robust_fit(flow, prior)
        found = np.count_nonzero(is_found)
        if fit.inliers < _FITTING_SHARE * found:
            jolted_prior = _Prior(self._with_mast(np.full(3, _WORST_JOLT_RAD)), odometer_step_m, free_doubt_m)
            jolted_fit = self._robust_fit(flow, jolted_prior)
            if jolted_fit.inliers >= max(_FITTING_SHARE * found, fit.inliers + _LEAST_KNOWN):
                prior, fit = jolted_prior, jolted_fit
        has_opinion = bool(is_placed and fit.inliers >= max(found / 2, _LEAST_KNOWN))
        seen_step_m = float(fit.state[STEP])

        # Then with the odometer's, unless the two clearly differ.
        seen_doubt_m = math.sqrt(fit.covariance[STEP, STEP])
        is_overruled = has_opinion and self._check.overrules(odometer_step_m, seen_step_m, seen_doubt_m, period_s)
        if is_overruled:
            kalman.restart(fit.state, fit.covariance, MISPLACED, 0.0, odometer_doubt_m)
        else:
            prior = _Prior(prior.jolt_doubt, odometer_step_m, odometer_doubt_m, follows_odometer=True)
            fit = self._fit(flow, prior, fit.state, fit.misfits_rad)
            kalman.carry_misplacement(fit.state, fit.covariance, odometer_step_m)
        step_m = float(fit.state[STEP])

        swayed = fit.state[JOLT:STEP] + (flow.decay - 1) * fit.state[BUMP:JOLT]
        turn_rad, sway_m = swayed[:3], swayed[3:]
        is_inlier = fit.misfits_rad < _OUTLIER * self._noise_rad
        self._learn(fit.misfits_rad[is_found], turn_rad, sway_m, period_s)
        kalman.advance(fit.state, fit.covariance, flow.decay, self._drift_variance(step_m))
        self._state, self._covariance = fit.state, fit.covariance
        return Motion(step_m, is_overruled, seen_step_m if has_opinion else None, turn_rad, sway_m, is_inlier)

    def _with_mast(self, jolt_rad: Array) -> Array:
        """A camera stands away from the axles, so a jolt also moves its lens up and out. How far is learnt."""
        tilt_rad, yaw_rad, roll_rad = jolt_rad.tolist()
        swaying_rad = max(tilt_rad, roll_rad)
        sway_m = min(max(math.sqrt(self._sway_variance), _LEAST_MAST_M * swaying_rad), _MOST_MAST_M * swaying_rad)
        return np.array([tilt_rad, yaw_rad, roll_rad, sway_m, sway_m])

    def _jolt_doubt_rad(self) -> Array:
        """Yaw shows least, so it borrows from the other two."""
        tilt, yaw, roll = self._jolt_variance.tolist()
        return np.sqrt([tilt, max(yaw, (tilt + roll) / 2), roll])

    def _drift_variance(self, step_m: float) -> Array:
        """Jolts do not add up exactly, and a turn that the driver or the slope makes is not undone. Both must fade."""
        variance = (_SWAY_DRIFT * self._with_mast(self.usual_jolt_rad)) ** 2
        variance[1:3] += _STEERING_RAD**2 * abs(step_m)
        return np.asarray(variance)

    def _robust_fit(self, flow: _Flow, prior: _Prior) -> _Fit:
        guess = self._state.copy()
        guess[JOLT:CURVE] = 0
        guess[STEP] = prior.step_m
        before, after, _ = self._rays(flow, guess)
        surprises_rad = kalman.surprises(guess, self._covariance, before, after, flow.is_found)
        fit = self._fit(flow, prior, guess, surprises_rad)
        was_well_guessed = abs(fit.state[STEP] - prior.step_m) < _GOOD_GUESS_SHARE * abs(prior.step_m)
        if was_well_guessed and fit.inliers >= _CLEAN_SHARE * np.count_nonzero(flow.is_found):
            return fit
        return self._fit(flow, prior, fit.state, fit.misfits_rad)

    def _fit(self, flow: _Flow, prior: _Prior, guess: Array, misfits_rad: Array) -> _Fit:
        """From the same prior each time, about a better guess, and trusting each feature by how it last fitted."""
        state, covariance = self._state.copy(), self._covariance.copy()
        sideways_doubt_m = _CRABBING * abs(prior.step_m) + 1e-5
        kalman.start_frame(state, covariance, prior.jolt_doubt, prior.step_m, prior.step_doubt_m, sideways_doubt_m)
        if prior.follows_odometer:
            kalman.tie_to_odometer(state, covariance)
        noise_rad = kalman.trust(misfits_rad, self._noise_rad)
        misfits_rad = kalman.correct(
            state, covariance, guess, *self._rays(flow, guess), flow.after, flow.decay, noise_rad
        )
        inliers = int(np.count_nonzero(misfits_rad < _OUTLIER * self._noise_rad))
        return _Fit(state, covariance, misfits_rad, inliers)

    def _learn(self, misfits_rad: Array, turn_rad: Array, sway_m: Array, period_s: float) -> None:
        """How noisy the features are, and how rough the ground."""
        usual_rad = min(median(misfits_rad), 3 * self._noise_rad)
        self._noise_rad = max(self._least_noise_rad, self._noise_rad + 0.1 * (usual_rad - self._noise_rad))
        rate = min(period_s / _JOLT_MEMORY_S, 0.5)
        self._sway_variance += rate * (float(sway_m @ sway_m) - self._sway_variance)
        variance = self._jolt_variance + rate * (turn_rad**2 - self._jolt_variance)
        self._jolt_variance = np.minimum(np.maximum(variance, _LEAST_JOLT_RAD**2), _WORST_JOLT_RAD**2)

    def _rays(self, flow: _Flow, guess: Array) -> tuple[Array, Array, Array]:
        return kalman.machine_rays(self._rig_angles_rad, guess, flow.before, flow.after, flow.decay)
