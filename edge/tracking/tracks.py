"""The table of fruit that a camera is following, and the kernels that keep it.

A fruit is seen where its ray meets a plane along the row. As the machine travels, that spot moves backward by the
travel times a gain, which is the plane's distance over the fruit's. Fitting the gain is how parallax gives a range.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from edge.arrays import Array, kernel
from edge.tracking.position import Size

TRACK = np.dtype(
    [
        ("id", np.int64),
        ("class_id", np.int64),
        ("ground", np.float64, 4),  # what had been seen when it came into view
        ("hits", np.int64),
        ("sum_confidence", np.float64),
        ("misses", np.int64),
        ("frames", np.int64),
        # At the last sighting.
        ("ahead_m", np.float64),
        ("height_m", np.float64),
        ("size_m", np.float64),
        ("seen_at_m", np.float64),
        # The fit. Its sums are over the sightings that the frame's edge did not cut. Travel counts from its start.
        ("fit_from_m", np.float64),
        ("fitted", np.int64),
        ("sum_travel", np.float64),
        ("sum_travel_squared", np.float64),
        ("sum_travel_ahead", np.float64),
        ("sum_ahead", np.float64),
        ("sum_ahead_squared", np.float64),
        ("sum_height", np.float64),
        ("sum_width", np.float64),
        ("sum_tall", np.float64),
        ("gain", np.float64),
        ("is_measured", np.bool_),
        # The size. Its sums are weighted by how good each view was.
        ("sized", np.int64),
        ("sum_weight", np.float64),
        ("sum_weight_squared", np.float64),
        ("weighted_width", np.float64),
        ("weighted_width_squared", np.float64),
        ("weighted_tall", np.float64),
        ("weighted_fill", np.float64),
    ],
    align=True,
)
ALONG, HEIGHT, RANGE, WIDTH, TALL, MEASURED, OF_THIS_ROW = range(7)
"""The columns of `positions`."""

_CONFIRMING_HITS = 3
_LEAST_HIT_RATE = 0.3
_PATIENCE_FRAMES = 90
_UNCONFIRMED_PATIENCE_FRAMES = 6
_LONG_LOOK_HITS = 30
_MOST_RIVALS = 32  # spots within one track's gate, on average
_GATE = 0.7  # of a fruit's size
_LEAST_GAIN = 0.05
_CHOOSINESS = 6  # a view that is a tenth worse counts half
_LEAST_SCATTER = 0.03  # of one view's width, since a few views may agree by chance
# Both are shares of the camera's reach.
_PRIOR_TRAVEL = 0.015  # the belief that a fruit moves with the row weighs as much as this much travel
_MEASURING_TRAVEL = 0.2


class Setting(NamedTuple):
    """Of one frame."""

    travel_m: float
    has_odometer: bool
    """Otherwise the travel is by the pictures."""
    plane_m: float
    reach_m: float
    """On that plane."""
    distance_m: float
    """To the face of the row."""
    furthest_m: float
    """Anything beyond is in the next row."""
    camera_height_m: float


class Jolt(NamedTuple):
    """How everything on the plane moved since the last frame, besides by the travel."""

    ahead_m: float = 0.0
    up_m: float = 0.0
    roll_rad: float = 0.0
    """What is ahead rose."""
    zoom: float = 0.0


@kernel
def _is_confirmed(track: Any) -> bool:
    return bool(track.hits >= _CONFIRMING_HITS and track.hits >= _LEAST_HIT_RATE * track.frames)


@kernel
def _expected_ahead_m(track: Any, travel_m: float) -> float:
    return float(track.ahead_m - track.gain * (travel_m - track.seen_at_m))


@kernel
def _forget_fit(track: Any, setting: Setting) -> None:
    track.fit_from_m = setting.travel_m
    track.fitted = 0
    track.sum_travel = track.sum_travel_squared = track.sum_travel_ahead = 0
    track.sum_ahead = track.sum_ahead_squared = track.sum_height = track.sum_width = track.sum_tall = 0
    track.gain = setting.plane_m / setting.distance_m
    track.is_measured = False


@kernel
def rebase(tracks: Array, old_travel_m: float, setting: Setting) -> None:
    """Carry on under another measure of the travel."""
    for track in tracks:
        track.ahead_m = _expected_ahead_m(track, old_travel_m)
        track.seen_at_m = setting.travel_m
        _forget_fit(track, setting)


@kernel
def age(tracks: Array, jolt: Jolt, setting: Setting) -> None:
    """By one frame."""
    for track in tracks:
        ahead_m, up_m = _expected_ahead_m(track, setting.travel_m), track.height_m - setting.camera_height_m
        track.ahead_m += jolt.ahead_m + jolt.zoom * ahead_m - jolt.roll_rad * up_m
        track.height_m += jolt.up_m + jolt.zoom * up_m + jolt.roll_rad * ahead_m
        track.misses += 1


def match(tracks: Array, spots: Array, class_ids: Array, setting: Setting) -> Array:
    """For each spot, the place of its track, or -1. Closest first, and established tracks before new ones."""
    costs, pairs = _close_pairs(tracks, spots, class_ids, setting)
    return _take_in_turn(pairs[np.argsort(costs, kind="stable")], len(tracks), len(spots))


@kernel
def _close_pairs(tracks: Array, spots: Array, class_ids: Array, setting: Setting) -> tuple[Array, Array]:
    """Their costs, and rows of a track's place and a spot's."""
    most = _MOST_RIVALS * len(tracks) + len(spots)
    costs, pairs, count = np.empty(most), np.empty((most, 2), np.int64), 0
    for place in range(len(tracks)):
        track = tracks[place]
        expected_m = _expected_ahead_m(track, setting.travel_m)
        range_doubt_m = abs(setting.travel_m - track.seen_at_m) * (0.1 if track.is_measured else 0.7)
        novelty = 0.0 if _is_confirmed(track) else 0.3
        for number in range(len(spots)):
            size_m = max(spots[number, 2], spots[number, 3])
            gate_m = _GATE * max(track.size_m, size_m)
            along = (expected_m - spots[number, 0]) / (gate_m + range_doubt_m)
            upward = (track.height_m - spots[number, 1]) / gate_m
            squared = along * along + upward * upward
            if squared < 1 and class_ids[number] == track.class_id and count < most:
                costs[count] = math.sqrt(squared) + novelty + 0.3 * abs(math.log(track.size_m / size_m))
                pairs[count, 0], pairs[count, 1] = place, number
                count += 1
    return costs[:count], pairs[:count]


@kernel
def _take_in_turn(pairs: Array, track_count: int, spot_count: int) -> Array:
    places = np.full(spot_count, -1)
    is_taken = np.zeros(track_count, np.bool_)
    for pair in range(len(pairs)):
        place, number = pairs[pair, 0], pairs[pair, 1]
        if places[number] < 0 and not is_taken[place]:
            places[number] = place
            is_taken[place] = True
    return places


@kernel
def see(tracks: Array, places: Array, spots: Array, is_whole: Array, setting: Setting) -> None:
    """Adds each spot to its track. A track that has no hits yet begins here."""
    for number, place in enumerate(places):
        track = tracks[place]
        ahead_m, height_m, width_m, tall_m = spots[number]
        unseen_m = abs(setting.travel_m - track.seen_at_m)
        was_long_hidden = track.misses > 1 and unseen_m > _MEASURING_TRAVEL * setting.reach_m
        is_off_course = abs(ahead_m - _expected_ahead_m(track, setting.travel_m)) > track.size_m
        # After that, the earlier sightings may be of another fruit, and would skew the range.
        if track.hits == 0 or (was_long_hidden and is_off_course):
            _forget_fit(track, setting)
        track.ahead_m, track.height_m, track.size_m = ahead_m, height_m, max(width_m, tall_m)
        track.seen_at_m = setting.travel_m
        track.hits += 1
        track.frames += max(track.misses, 1)
        track.misses = 0
        if is_whole[number]:  # the centre of a fruit that is cut by the frame lags behind
            track.sum_width += width_m
            track.sum_tall += tall_m
            _fit(track, setting)


@kernel
def weigh_sizes(tracks: Array, places: Array, spots: Array, fills: Array, setting: Setting) -> None:
    """A leaf in front lowers a fruit's fill or its roundness, and a lens stretches what is far from the middle."""
    for number, place in enumerate(places):
        if not fills[number]:
            continue
        track = tracks[place]
        ahead_m, _, width_m, tall_m = spots[number]
        fill = min(fills[number], 1.0)
        roundness = min(width_m, tall_m) / max(width_m, tall_m)
        off_centre = ahead_m / setting.reach_m
        weight = (fill * roundness) ** _CHOOSINESS / (1 + (2 * off_centre) ** 4)
        track.sized += 1
        track.sum_weight += weight
        track.sum_weight_squared += weight**2
        track.weighted_width += weight * width_m
        track.weighted_width_squared += weight * width_m**2
        track.weighted_tall += weight * tall_m
        track.weighted_fill += weight * fill


def best_size(track: Any) -> Size | None:
    if not track["is_measured"] or track["sized"] < _CONFIRMING_HITS:
        return None
    weight = track["sum_weight"]
    width_m, tall_m = track["weighted_width"] / weight, track["weighted_tall"] / weight
    scatter = max(track["weighted_width_squared"] / weight / width_m**2 - 1, _LEAST_SCATTER**2)
    views = weight**2 / track["sum_weight_squared"]

    count = track["fitted"]
    travel_spread = track["sum_travel_squared"] - track["sum_travel"] ** 2 / count
    ahead_spread = track["sum_ahead_squared"] - track["sum_ahead"] ** 2 / count
    gain = max(track["gain"], _LEAST_GAIN)
    gain_variance = max(ahead_spread / travel_spread - gain**2, 0) / (count - 2)
    doubt_share = math.sqrt(scatter / views + gain_variance / gain**2)
    return Size(float(width_m / gain), float(tall_m / gain), doubt_share, float(track["weighted_fill"] / weight))


@kernel
def _fit(track: Any, setting: Setting) -> None:
    travel_m = setting.travel_m - track.fit_from_m
    track.fitted += 1
    track.sum_travel += travel_m
    track.sum_travel_squared += travel_m * travel_m
    track.sum_travel_ahead += travel_m * track.ahead_m
    track.sum_ahead += track.ahead_m
    track.sum_ahead_squared += track.ahead_m**2
    track.sum_height += track.height_m
    spread = track.sum_travel_squared - track.sum_travel**2 / track.fitted
    slid = track.sum_travel * track.sum_ahead / track.fitted - track.sum_travel_ahead
    prior = (_PRIOR_TRAVEL * setting.reach_m) ** 2
    track.gain = (slid + prior * setting.plane_m / setting.distance_m) / (spread + prior)
    followed_m = math.sqrt(max(12 * spread / track.fitted, 0))  # the length of an even spread
    track.is_measured = track.fitted >= _CONFIRMING_HITS and followed_m > _MEASURING_TRAVEL * setting.reach_m


@kernel
def positions(tracks: Array, setting: Setting) -> Array:
    """A row for each track."""
    table = np.empty((len(tracks), OF_THIS_ROW + 1))
    for place in range(len(tracks)):
        row, track = table[place], tracks[place]
        if track.fitted:
            travel_m = track.fit_from_m + track.sum_travel / track.fitted
            ahead_m, height_m = track.sum_ahead / track.fitted, track.sum_height / track.fitted
            width_m, tall_m = track.sum_width / track.fitted, track.sum_tall / track.fitted
        else:
            travel_m, ahead_m, height_m = track.seen_at_m, track.ahead_m, track.height_m
            width_m = tall_m = track.size_m
        has_range = track.is_measured
        range_m = setting.plane_m / max(track.gain, _LEAST_GAIN) if has_range else setting.distance_m
        scale = range_m / setting.plane_m
        row[ALONG] = travel_m + ahead_m * scale
        row[HEIGHT] = setting.camera_height_m + (height_m - setting.camera_height_m) * scale
        row[RANGE], row[WIDTH], row[TALL], row[MEASURED] = range_m, width_m * scale, tall_m * scale, has_range

        # A glimpse gives no range, and may be of the next row. A long look without one means a standstill.
        is_placed = track.is_measured or track.hits >= _LONG_LOOK_HITS
        is_near = is_placed and track.gain * setting.furthest_m >= setting.plane_m
        row[OF_THIS_ROW] = _is_confirmed(track) and (is_near or not setting.has_odometer)
    return table


@kernel
def are_gone(tracks: Array, setting: Setting) -> Array:
    gone = np.empty(len(tracks), np.bool_)
    for place, track in enumerate(tracks):
        is_outside = abs(_expected_ahead_m(track, setting.travel_m)) > setting.reach_m + track.size_m
        patience = _PATIENCE_FRAMES if _is_confirmed(track) else _UNCONFIRMED_PATIENCE_FRAMES
        gone[place] = track.misses > (0 if is_outside else patience)
    return gone
