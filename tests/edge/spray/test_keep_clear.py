"""The clearance, from exact sightings and without pictures, so that many walks can be tried."""

import math
import random
from dataclasses import dataclass

import pytest

from edge import OrchardError
from edge.evidence import Scan, Sighting
from edge.perception.sightings import as_bodies
from edge.simulator.drive import demo_rig
from edge.simulator.people import Person, person_met_at
from edge.spray import spans
from edge.spray.clearance.keep_clear import KeepClear
from edge.spray.clearance.limits import check_room
from firmware_bridge.travel import Travel

SLOPE, PERIOD_S, AGE_S, LAG_S = 0.662, 0.05, 0.08, 0.04
CAMERA = demo_rig("all").cameras[0].model_dump()
NOZZLE = {"bottom_m": 0.5, "top_m": 1.5, "offset_m": 1.8}


def sighting_of(person, time_s, camera_m):
    middle, half = (float(person.along_m(time_s)) - camera_m) / person.range_m, person.width_m / 2 / person.range_m
    rear, front = max(middle - half, -SLOPE), min(middle + half, SLOPE)
    is_noticed = front - rear > 0.04
    return Sighting("person", (0, 0, 1, 1), rear, front, -0.5, rear == -SLOPE, front == SLOPE) if is_noticed else None


@dataclass
class Walk:
    nearest_m: float
    """From the edge of the fan to anybody."""
    wet: list
    dry_m: float
    """From 2 m on."""
    has_overlap: bool
    """Two people had one outline at some time."""


def walk(people, machine_m_s=lambda time_s: 1.5, length_m=20, sees=lambda time_s: True, scans=lambda time_s: True):
    """The nozzle sprays wherever it is not barred."""
    rig = demo_rig("all", nozzle=[NOZZLE], guard={"model": "any"})
    keep_clear, nearest_m, wet = KeepClear(rig), math.inf, []
    time_s, camera_m, has_overlap = 0.0, 0.0, False
    while camera_m < length_m + NOZZLE["offset_m"]:
        speed_m_s, now_ns = machine_m_s(time_s), round((time_s + AGE_S) * 1e9)
        if scans(time_s):
            patches = [sighting_of(one, time_s, camera_m) for one in people if sees(time_s)]
            sightings = as_bodies([patch for patch in patches if patch])
            has_overlap |= len(sightings) < sum(map(bool, patches))
            travel = Travel(0, camera_m, speed_m_s)
            scan = Scan(0, 0, round(time_s * 1e9), travel, 1.5, -SLOPE, SLOPE, sightings)
            keep_clear.add_guard_scan(scan, camera_m, now_ns)
        nozzle_m = camera_m + speed_m_s * AGE_S - NOZZLE["offset_m"]
        [dry] = keep_clear.dry_ground(camera_m + speed_m_s * AGE_S, max(speed_m_s, 0), now_ns)
        way = nozzle_m + speed_m_s * LAG_S, nozzle_m + speed_m_s * (LAG_S + PERIOD_S)
        for span in spans.without([way], dry.barred) if speed_m_s > 0 else ():
            wet.append(span)
            for place_m in span:
                landed_s = time_s + AGE_S + (place_m - nozzle_m) / speed_m_s
                gaps_m = [abs(place_m - one.along_m(landed_s)) - one.width_m / 2 - 0.2 for one in people]
                nearest_m = min([nearest_m, *gaps_m])
        time_s, camera_m = time_s + PERIOD_S, camera_m + speed_m_s * PERIOD_S
    wet = spans.merged(wet, 0.02)
    return Walk(nearest_m, wet, spans.length_m(spans.without([(2, length_m)], wet)), has_overlap)


def met_at(along_m, range_m=1.4, speed_m_s=0, machine_m_s=1.5):
    return person_met_at(along_m, lambda time_s: machine_m_s, range_m, speed_m_s)


def random_walk(seed):
    """Up to three people of any size and range, who stand or walk. None overtakes the machine."""
    chance = random.Random(seed)
    top_m_s, phase = chance.uniform(0.5, 3), chance.uniform(0, 6)

    def machine_m_s(time_s):
        return top_m_s * (0.875 + 0.125 * math.cos(1.3 * time_s + phase))

    people = []
    for _ in range(chance.randint(1, 3)):
        speed_m_s = chance.choice([0, chance.uniform(-1.6, 0), chance.uniform(0, min(1.6, 0.7 * top_m_s))])
        range_m, width_m = chance.uniform(0.7, 2), chance.uniform(0.4 if speed_m_s else 0.25, 0.8)
        start_m = person_met_at(chance.uniform(5, 8), machine_m_s, range_m, speed_m_s).start_m
        people.append(Person(start_m, range_m, speed_m_s, width_m=width_m))
    return walk(people, machine_m_s, length_m=16)


@pytest.fixture(scope="module")
def random_walks():
    return [random_walk(seed) for seed in range(60)]


@pytest.mark.slow
def test_no_liquid_comes_within_the_clearance_in_random_walks(random_walks):
    assert min(done.nearest_m for done in random_walks if not done.has_overlap) >= 1


@pytest.mark.slow
def test_somebody_who_steps_out_from_behind_another_keeps_most_of_the_clearance(random_walks):
    assert min(done.nearest_m for done in random_walks if done.has_overlap) >= 0.85


def test_with_nobody_there_nothing_is_held_back():
    assert walk([]).dry_m == 0


def test_somebody_who_stands_costs_little_more_than_the_clearance():
    done = walk([met_at(8)])
    assert done.nearest_m >= 1 and 2.9 < done.dry_m < 4.3


def test_an_oncoming_walker_may_stop_once_out_of_the_picture():
    walker = met_at(8, speed_m_s=-1.4)
    leaves_s = 8 / 1.5 + 0.41
    assert walk([Person(walker.start_m, 1.4, -1.4, walks_s=(0, leaves_s))]).nearest_m >= 1


def test_somebody_may_set_off_just_before_leaving_the_picture():
    assert walk([Person(8, 1.4, 1.0, walks_s=(8 / 1.5 + 0.55, math.inf))]).nearest_m >= 1


def test_somebody_who_nearly_keeps_pace_is_kept_dry_long_after_leaving_the_picture():
    assert walk([Person(0, 1.4, 1.35)], length_m=50).nearest_m >= 1


def test_nothing_is_sprayed_on_the_heels_of_somebody_who_keeps_pace():
    assert walk([Person(0.3, 1.4, 1.5)]).wet == []


def test_a_walker_who_was_passed_may_catch_up_with_a_machine_that_slows():
    done = walk([Person(2, 1.4, 1.0)], lambda time_s: 2 if time_s < 5.2 else 0.6, length_m=16)
    assert done.nearest_m >= 1 and done.wet[-1][1] >= 16


def test_somebody_who_walks_off_ahead_is_forgotten():
    assert walk([Person(0, 1.4, 1.4)], lambda time_s: 0.7).dry_m == 0


def test_a_walker_whom_the_model_loses_in_mid_picture_is_kept_dry():
    assert walk([met_at(8, speed_m_s=0.5)], sees=lambda time_s: time_s < 8 / 1.5).nearest_m >= 1


def test_a_model_that_finds_somebody_in_one_frame_of_four_is_enough():
    assert walk([met_at(8, speed_m_s=0.5)], sees=lambda time_s: round(time_s / PERIOD_S) % 4 == 0).nearest_m >= 1


def test_a_single_false_sighting_does_not_leave_the_row_dry():
    assert 2.4 < walk([met_at(8)], sees=lambda time_s: 5.27 < time_s < 5.33).dry_m < 6.5


def test_somebody_out_of_sight_is_remembered_through_a_long_stop():
    assert walk([met_at(8)], lambda time_s: 0 if 6.4 < time_s < 70 else 1.5, length_m=14).nearest_m >= 1


def test_somebody_is_remembered_while_the_machine_backs_away_and_returns():
    assert walk([met_at(8)], lambda time_s: -1 if 6.4 < time_s < 11 else 1.5).nearest_m >= 1


@pytest.mark.parametrize("speed_m_s", [0, -1.4, 0.4])
def test_somebody_who_passes_while_the_guard_is_stalled_is_kept_dry(speed_m_s):
    done = walk([met_at(8, speed_m_s=speed_m_s)], scans=lambda time_s: not 4 < time_s < 6.6)
    assert done.nearest_m >= 1 and done.wet[-1][1] >= 20


def test_somebody_who_stands_behind_the_picture_at_the_start_is_kept_dry():
    assert walk([Person(-1.1, 1.2)]).nearest_m >= 1


def kept_clear_by_nozzle(low_offset_m):
    """Somebody stands abreast of the low camera, which alone sees them."""
    cameras = [CAMERA | {"name": "low"}, CAMERA | {"name": "high"}, CAMERA | {"name": "right", "side": "right"}]
    nozzles = [NOZZLE | {"camera": camera["name"]} for camera in cameras]
    nozzles[0]["offset_m"] = low_offset_m
    keep_clear = KeepClear(demo_rig("all", camera=cameras, nozzle=nozzles))
    sighting = sighting_of(Person(5, 1.4), 0, 5)
    keep_clear.add_model_scan(Scan(0, 0, 0, Travel(0, 5, 1), 1.5, -SLOPE, SLOPE, (sighting,)), 5, 0)
    return [dry.kept_clear for dry in keep_clear.dry_ground(20, 9, 0)]


def test_one_cameras_sighting_holds_for_every_nozzle_of_its_side_and_no_other():
    low, high, right = kept_clear_by_nozzle(1.8)
    assert low == high != [] and right == []


def test_a_camera_with_a_longer_offset_may_be_mounted_that_much_further_ahead():
    [low], [high], _ = kept_clear_by_nozzle(2.8)
    assert high == pytest.approx((low[0], low[1] + 1))


def test_a_nozzle_that_could_never_shut_in_time_is_refused_with_an_offset_that_works():
    with pytest.raises(OrchardError, match=r"nozzle 1 is too near .* at least 1\.6 m behind"):
        check_room(demo_rig("all", spray={"keep_clear_m": 2.0}), 0)
    check_room(demo_rig("all", spray={"keep_clear_m": 2.0}, nozzle=[NOZZLE | {"offset_m": 1.6}]), 0)
