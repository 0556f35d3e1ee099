"""The arithmetic of the motion filter, on its state and that state's covariance."""

import math

import numpy as np

from edge.arrays import Array, kernel, loose_kernel
from edge.perception.ranking import median
from edge.rig.view import rotation

FEATURES = 40
SWAYS = 5

# Where each quantity stands in the state.
MOUNT = 0  # yaw and roll, beyond the rig file's
BUMP = 2  # the camera's sway at the frame before: three angles, then metres up and out
JOLT = 7  # what this frame adds to those five
STEP = 12  # the machine's own metres ahead, up and out since the frame before
CURVE = 15  # the machine's turn in a metre, as the driver steers
BEND = 16  # what the rig file lacks of the lens's radial distortion
MISPLACED = 17  # how far the odometer's reading was short at the frame before, for the jitter of its time stamp
NEARNESS = 18  # one over the range of each feature
SIZE = NEARNESS + FEATURES

_MOUNT_DRIFT_RAD = math.radians(0.03)  # in a metre, as a random walk
CURVE_DOUBT_RAD = math.radians(0.5)
_CURVE_MEMORY_M = 8.0
_MISPLACEMENT_KEPT = 0.8  # the rest is true slip
_FLOW_DOUBT = 0.01  # of a feature's flow, for what the lens model gets wrong
_LOST_RAD = 10.0
_LEAST_OUTWARD = 0.2  # a ray that runs more nearly along the row is of no use


_rotation = kernel(rotation)


@kernel
def turn(rig_angles_rad: Array, state: Array, bump_share: float, jolt_share: float) -> Array:
    """From the camera's frame to the machine's."""
    tilt = rig_angles_rad[0] + bump_share * state[BUMP] + jolt_share * state[JOLT]
    yaw = rig_angles_rad[1] + bump_share * state[BUMP + 1] + jolt_share * state[JOLT + 1] + state[MOUNT]
    roll = rig_angles_rad[2] + bump_share * state[BUMP + 2] + jolt_share * state[JOLT + 2] + state[MOUNT + 1]
    return _rotation(tilt, yaw, roll)


@kernel
def machine_rays(
    rig_angles_rad: Array, guess: Array, before: Array, after: Array, decay: float
) -> tuple[Array, Array, Array]:
    """Both sets of rays in the machine's frame, and the lens's axis there."""
    turn_before, turn_after = turn(rig_angles_rad, guess, 1.0, 0.0), turn(rig_angles_rad, guess, decay, 1.0)
    turned_before, turned_after = np.zeros((FEATURES, 3)), np.zeros((FEATURES, 3))
    for feature in range(FEATURES):
        for row in range(3):
            for column in range(3):
                turned_before[feature, row] += turn_before[row, column] * before[feature, column]
                turned_after[feature, row] += turn_after[row, column] * after[feature, column]
    return turned_before, turned_after, turn_after[:, 2].copy()


@kernel
def restart(state: Array, covariance: Array, place: int, value: float, doubt: float) -> None:
    state[place] = value
    for other in range(SIZE):
        covariance[place, other] = covariance[other, place] = 0
    covariance[place, place] = doubt**2


@kernel
def start_features(state: Array, covariance: Array, is_new: Array, nearness: float, doubt: float) -> None:
    for feature in range(FEATURES):
        if is_new[feature]:
            restart(state, covariance, NEARNESS + feature, nearness, doubt)


@kernel
def are_ranged(state: Array, covariance: Array, within_share: float) -> Array:
    is_ranged = np.empty(FEATURES, np.bool_)
    for feature in range(FEATURES):
        own = NEARNESS + feature
        is_ranged[feature] = state[own] > 0 and covariance[own, own] < (within_share * state[own]) ** 2
    return is_ranged


@kernel
def start_frame(
    state: Array, covariance: Array, jolt_doubt: Array, step_m: float, step_doubt_m: float, sideways_doubt_m: float
) -> None:
    for axis in range(SWAYS):
        restart(state, covariance, JOLT + axis, 0.0, jolt_doubt[axis])
    restart(state, covariance, STEP, step_m, step_doubt_m)
    restart(state, covariance, STEP + 1, 0.0, sideways_doubt_m)
    restart(state, covariance, STEP + 2, 0.0, sideways_doubt_m)


@kernel
def tie_to_odometer(state: Array, covariance: Array) -> None:
    """A reading that was short makes the next step by the odometer that much too long. So jitter never adds up."""
    state[STEP] -= state[MISPLACED]
    for other in range(SIZE):
        if other != STEP:
            covariance[STEP, other] = covariance[other, STEP] = -covariance[MISPLACED, other]
    covariance[STEP, STEP] += covariance[MISPLACED, MISPLACED]


@kernel
def carry_misplacement(state: Array, covariance: Array, odometer_step_m: float) -> None:
    state[MISPLACED] = _MISPLACEMENT_KEPT * (state[MISPLACED] + state[STEP] - odometer_step_m)
    for other in range(SIZE):
        covariance[MISPLACED, other] = _MISPLACEMENT_KEPT * (covariance[MISPLACED, other] + covariance[STEP, other])
    for other in range(SIZE):
        covariance[other, MISPLACED] = _MISPLACEMENT_KEPT * (covariance[other, MISPLACED] + covariance[other, STEP])


@kernel
def _swing(ahead: float, up: float, axis: Array, part: int) -> tuple[float, float, float]:
    """How fast one slope of a ray changes with tilt, yaw and roll. `part` is 0 for ahead and 1 for up."""
    out_by_roll = axis[0] * up - axis[1] * ahead
    if part == 0:
        return ahead * up, 1 + ahead * ahead, axis[1] - axis[2] * up - ahead * out_by_roll
    return 1 + up * up, ahead * up, axis[2] * ahead - axis[0] - up * out_by_roll


@kernel
def _sideways_m(state: Array, way: int, decay: float) -> float:
    """The lens's step up (1) or out (2): the machine's, and the swaying of the mast."""
    return float(state[STEP + way] + state[JOLT + 2 + way] + (decay - 1) * state[BUMP + 2 + way])


@loose_kernel
def correct(
    state: Array,
    covariance: Array,
    guess: Array,
    before: Array,
    after: Array,
    axis: Array,
    in_camera: Array,
    decay: float,
    noise_rad: Array,
) -> Array:
    """Takes in each feature's two slopes in turn, linearised about `guess`. Returns each one's misfit after that."""
    gradients = np.zeros((len(before), 2, NEARNESS + 1))  # the last is by the feature's own nearness
    misses = np.zeros((len(before), 2))
    stretches = np.ones((len(before), 2))
    gain = np.empty(SIZE)
    step_up_m, step_out_m = _sideways_m(guess, 1, decay), _sideways_m(guess, 2, decay)
    misfits_rad = np.full(len(before), _LOST_RAD)
    for feature in range(FEATURES):
        if noise_rad[feature] > 1:
            continue
        own = NEARNESS + feature
        nearness = guess[own]
        slopes_before = before[feature, 0] / before[feature, 2], before[feature, 1] / before[feature, 2]
        slopes = after[feature, 0] / after[feature, 2], after[feature, 1] / after[feature, 2]
        per_out = 1 / after[feature, 2]
        x, y = in_camera[feature, 0], in_camera[feature, 1]
        bulges = 3 * x * x + y * y, 2 * x * y
        # A slope changes by the step across the ray, times the nearness.
        acrosses_m = guess[STEP] - slopes[0] * step_out_m, step_up_m - slopes[1] * step_out_m
        for part in range(2):
            across_m = acrosses_m[part]
            flow = slopes[part] - slopes_before[part]
            misses[feature, part] = flow + across_m * nearness
            # Where travel alone would have had it. Its measured place would bring the noise into the gradient too.
            swing_before = _swing(slopes[0] + guess[STEP] * nearness, slopes[1], axis, part)
            swing = _swing(slopes[0], slopes[1], axis, part)
            gradient = gradients[feature, part]
            for angle in range(3):
                gradient[BUMP + angle] = decay * swing[angle] - swing_before[angle]
                gradient[JOLT + angle] = swing[angle]
            # A lasting tilt is about the very line of travel, so the flow says nothing of it.
            gradient[BUMP] = (decay - 1) * swing[0]
            gradient[MOUNT] = swing[1] - swing_before[1]
            gradient[MOUNT + 1] = swing[2] - swing_before[2]
            gradient[STEP + part] = nearness
            gradient[STEP + 2] = -slopes[part] * nearness
            for way in range(1, 3):
                gradient[JOLT + 2 + way] = gradient[STEP + way]
                gradient[BUMP + 2 + way] = (decay - 1) * gradient[STEP + way]
            gradient[NEARNESS] = across_m
            # Both make the flow uneven across the picture, which would otherwise pass for a yaw.
            gradient[CURVE] = guess[STEP] * swing[1]
            gradient[BEND] = guess[STEP] * nearness * bulges[part]
            misses[feature, part] += guess[CURVE] * gradient[CURVE] + guess[BEND] * gradient[BEND]

            stretches[feature, part] = per_out * per_out if part else per_out  # a tilted camera's pixel covers more
            variance = (noise_rad[feature] * stretches[feature, part]) ** 2 + (_FLOW_DOUBT * flow) ** 2
            for place in range(SIZE):
                gain[place] = covariance[own, place] * gradient[NEARNESS]
            for shared in range(NEARNESS):
                for place in range(SIZE):
                    gain[place] += covariance[shared, place] * gradient[shared]
            variance += gain[own] * gradient[NEARNESS]
            for shared in range(NEARNESS):
                variance += gain[shared] * gradient[shared]
            miss = _miss(state, guess, gradient, own, misses[feature, part])
            for row in range(SIZE):
                share = gain[row] / variance
                state[row] -= share * miss
                for place in range(SIZE):
                    covariance[row, place] -= share * gain[place]

    for feature in range(FEATURES):
        if noise_rad[feature] > 1:
            continue
        squared = 0.0
        for part in range(2):
            miss = _miss(state, guess, gradients[feature, part], NEARNESS + feature, misses[feature, part])
            squared += (miss / stretches[feature, part]) ** 2
        misfits_rad[feature] = math.sqrt(squared)
    return misfits_rad


@loose_kernel
def _miss(state: Array, guess: Array, gradient: Array, own: int, miss_at_guess: float) -> float:
    miss = miss_at_guess + gradient[NEARNESS] * (state[own] - guess[own])
    for shared in range(NEARNESS):
        miss += gradient[shared] * (state[shared] - guess[shared])
    return float(miss)


@kernel
def surprises(guess: Array, covariance: Array, before: Array, after: Array, is_found: Array) -> Array:
    """How far each feature is from where it was expected, beyond what most are and what its range leaves open."""
    surprises_rad = np.full(FEATURES, _LOST_RAD)
    misses, usable = np.empty((2, FEATURES)), np.empty(FEATURES, np.int64)
    count = 0
    for feature in range(FEATURES):
        if is_found[feature] and min(before[feature, 2], after[feature, 2]) > _LEAST_OUTWARD:
            for part in range(2):
                flow = after[feature, part] / after[feature, 2] - before[feature, part] / before[feature, 2]
                misses[part, count] = flow + guess[STEP + part] * guess[NEARNESS + feature]
            usable[count] = feature
            count += 1
    usual_ahead, usual_up = median(misses[0, :count]), median(misses[1, :count])
    for place in range(count):
        own = NEARNESS + usable[place]
        open_rad = abs(guess[STEP]) * math.sqrt(covariance[own, own])
        ahead_rad = max(abs(misses[0, place] - usual_ahead) - open_rad, 0.0)
        surprises_rad[usable[place]] = math.hypot(ahead_rad, misses[1, place] - usual_up)
    return surprises_rad


@kernel
def trust(misfits_rad: Array, usual_rad: float) -> Array:
    """The noise to assume. A feature counts for less the worse it fits: a leaf in the wind, say."""
    found_rad, count = np.empty(FEATURES), 0
    for misfit_rad in misfits_rad:
        if misfit_rad < _LOST_RAD:
            found_rad[count] = misfit_rad
            count += 1
    ordinary_rad = 2 * max(usual_rad, median(found_rad[:count]))
    noise_rad = np.full(FEATURES, _LOST_RAD)
    for feature in range(FEATURES):
        if misfits_rad[feature] < _LOST_RAD:
            excess = (misfits_rad[feature] / ordinary_rad) ** 2
            noise_rad[feature] = min(usual_rad * math.sqrt(1 + excess * excess), 1.0)
    return noise_rad


@kernel
def advance(state: Array, covariance: Array, decay: float, drift_variance: Array) -> None:
    """On to the next frame: the jolt joins the bump, and the step outward brings each feature nearer."""
    step_out_m = _sideways_m(state, 2, decay)
    for axis in range(SWAYS):
        bump, jolt = BUMP + axis, JOLT + axis
        state[bump] = decay * state[bump] + state[jolt]
        for other in range(SIZE):
            covariance[bump, other] = decay * covariance[bump, other] + covariance[jolt, other]
        for other in range(SIZE):
            covariance[other, bump] = decay * covariance[other, bump] + covariance[other, jolt]
        covariance[bump, bump] += drift_variance[axis]
    for place in range(MOUNT, BUMP):
        covariance[place, place] += _MOUNT_DRIFT_RAD**2 * abs(state[STEP])
    kept = math.exp(-abs(state[STEP]) / _CURVE_MEMORY_M)
    state[CURVE] *= kept
    for other in range(SIZE):
        covariance[CURVE, other] *= kept
        covariance[other, CURVE] *= kept
    covariance[CURVE, CURVE] += (1 - kept * kept) * CURVE_DOUBT_RAD**2
    for place in range(NEARNESS, SIZE):
        state[place] *= 1 + step_out_m * state[place]
        covariance[place, place] += (0.003 * state[place]) ** 2  # a patch slowly slips off what it began on
    for row in range(SIZE):  # rounding must not make it lopsided
        for column in range(row):
            covariance[row, column] = covariance[column, row]
