"""How a camera moved between two frames, by the flow of features alone.

Travel moves each feature by its nearness, which it keeps from frame to frame. A shake moves near and far alike. That
tells the two apart, and carries the scale across a gap in the row, where only the far background is in sight.

Places and flows are slopes: right and down, for each unit away from the lens. Nearness is 1 on the rig file's row.
"""

import numpy as np

from edge.arrays import Array, kernel

RIGHT, DOWN, CLOSER, YAW, TILT, ROLL = range(6)
"""A motion, as what it does to the picture. The first three count in proportion to a feature's nearness."""
NEW_VARIANCE = 0.5**2
"""Of the nearness of a feature that has not been followed yet."""
_DRIFT_VARIANCE = 0.02**2
_LEAST_NEARNESS, _MOST_NEARNESS = 0.02, 8.0
# Before a flat wall, travel and a turn look nearly alike. These doubts give the benefit to the travel.
_USUAL_MOTION = np.array([1, 0.05, 0.01, 0.002, 0.002, 0.05])
_ROUNDS = 4
_MOST_CREEP = 0.3


@kernel
def _effects(place: Array, nearness: float) -> Array:
    """The flow right and down of one feature, for a unit of each part of a motion."""
    x, y = place[0], place[1]
    return np.array(
        (
            (nearness, 0.0, nearness * x, 1 + x * x, x * y, -y),
            (0.0, nearness, nearness * y, x * y, 1 + y * y, x),
        )
    )


@kernel
def expected_flow(places: Array, nearness: Array, motion: Array) -> Array:
    flow = np.empty((len(places), 2))
    for feature in range(len(places)):
        effects = _effects(places[feature], nearness[feature])
        for axis in range(2):
            flow[feature, axis] = (effects[axis] * motion).sum()
    return flow


@kernel
def _normal_equations(
    places: Array, flow: Array, nearness: Array, variances: Array, motion: Array, noise: float
) -> tuple[Array, Array]:
    """A feature counts less the further it is from `motion`, and, along the travel, the less its nearness is known."""
    matrix, vector = np.diag(1 / _USUAL_MOTION**2), np.zeros(6)
    for feature in range(len(places)):
        effects = _effects(places[feature], nearness[feature])
        travel_flow = motion[RIGHT : DOWN + 1] + motion[CLOSER] * places[feature]
        for axis in range(2):
            variance = noise**2 + variances[feature] * travel_flow[axis] ** 2
            misfit = flow[feature, axis] - (effects[axis] * motion).sum()
            weight = 1 / (variance + misfit**2)
            for row in range(6):
                vector[row] += weight * effects[axis, row] * flow[feature, axis]
                for column in range(6):
                    matrix[row, column] += weight * effects[axis, row] * effects[axis, column]
    return matrix, vector


def fit_motion(places: Array, flow: Array, nearness: Array, variances: Array, noise: float) -> Array:
    """`noise` is how well one feature can be followed."""
    motion = np.zeros(6)
    motion[[RIGHT, DOWN]] = np.median(flow / nearness[:, None], axis=0)
    for rounds_left in reversed(range(_ROUNDS)):  # lenient at first, since that guess knows of no roll
        motion = np.linalg.solve(*_normal_equations(places, flow, nearness, variances, motion, noise * 2**rounds_left))
    return motion


@kernel
def learn_nearness(places: Array, flow: Array, nearness: Array, variances: Array, motion: Array, noise: float) -> Array:
    """Updates `nearness` and `variances`. Gives the flow that is still unexplained, as a length for each feature."""
    misfits = flow - expected_flow(places, nearness, motion)
    unexplained = np.empty(len(places))
    for feature in range(len(places)):
        travel_flow = motion[RIGHT : DOWN + 1] + motion[CLOSER] * places[feature]
        travel_squared = (travel_flow**2).sum()
        variance = variances[feature] + _DRIFT_VARIANCE
        gain = variance / (variance * travel_squared + (3 * noise) ** 2)
        change = gain * (travel_flow * misfits[feature]).sum()
        learnt = (nearness[feature] + change) * (1 + nearness[feature] * motion[CLOSER])
        nearness[feature] = min(max(learnt, _LEAST_NEARNESS), _MOST_NEARNESS)
        variances[feature] = variance * (1 - gain * travel_squared)
        unexplained[feature] = np.sqrt(((misfits[feature] - change * travel_flow) ** 2).sum())
    return unexplained


def scale_creep(before: Array, after: Array, motion: Array) -> float:
    """By what factor learning has changed the nearness of all known features, which in truth has stayed.

    A fit to uncertain nearness falls a little short each time. Left alone, that halves the scale in 20 pictures' width.
    """
    if not len(before):
        return 1.0
    changes = np.log(after / before / np.maximum(1 + before * motion[CLOSER], 0.5)).clip(-_MOST_CREEP, _MOST_CREEP)
    weights = np.sqrt(before * after)  # a far feature hardly moves, and says little
    return float(np.exp(changes @ weights / weights.sum()))


def pan_rad(places: Array, flow: Array) -> float:
    """How far the camera swung about its upright, or 0 if it mostly travelled.

    Only a swing bends the flow in the corners without spreading it, whatever the features' nearness.
    """
    x, y = places.T
    terms = np.column_stack([np.ones_like(x), x, y, x * y])
    _, _, spread, bend = np.linalg.lstsq(terms, flow[:, 1], rcond=None)[0]
    slide = float(np.median(flow[:, 0] / (1 + x * x)))
    is_swinging = bend * slide > 0.35 * slide**2 and abs(spread) < 0.25 * abs(slide)
    return slide if is_swinging else 0.0
