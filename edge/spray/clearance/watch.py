"""What one model has seen through one camera: where people are, and which ground is known to be free of them."""

import math

from edge.evidence import Scan, Sighting
from edge.rig.settings import Rig
from edge.spray import spans
from edge.spray.clearance.bystander import Bystander
from edge.spray.clearance.zone import WALKING_M_S, Zone
from edge.spray.spans import Span

NOTICED_SHARE = 0.95
"""Of the picture's reach ahead. A body must be this far in before a model notices it."""
NEAR_SHARE = 0.7
"""Of the picture's reach at the row, what is left of it for somebody who is nearer."""
_SLIPPED_BY_WALKS_NS = 10 * 10**9
_MOST_BYSTANDERS = 24
_REMEMBERED_SCANS = 12
_EVERYWHERE = Zone(0, -math.inf, math.inf)


class Watch:
    def __init__(self, rig: Rig, camera: int) -> None:
        self.camera = camera
        self._furthest_m = 2 * rig.distance_m(camera) + rig.row.depth_m  # the far side of the next alley
        self._lens_height_m = rig.cameras[camera].height_m
        self.bystanders: list[Bystander] = []
        self._left_behind: list[Span] = []  # the last zones of those who are no longer followed
        self.last: tuple[Scan, float] | None = None
        """The newest scan, and where the camera was."""
        self._behind = self._ahead = _EVERYWHERE
        self._scans = 0
        self.age_s = self.period_s = 0.0
        """How old a scan usually is when it arrives, and how often one comes."""

    @property
    def occupied(self) -> list[Zone]:
        """Where those who were seen may be."""
        return [one.zone for one in self.bystanders] + [Zone(0, *span) for span in self._left_behind]

    @property
    def unwatched(self) -> list[Zone]:
        """Where somebody may be who was never seen."""
        return [self._behind, self._ahead]

    def add(self, scan: Scan, camera_m: float, now_ns: int) -> bool:
        """Returns whether somebody new has come into sight."""
        if scan.failure:
            self.interrupt()
            return False
        self._vouch(scan, camera_m)
        self._time(scan, now_ns)
        self.last = scan, camera_m
        return self._follow(scan, camera_m)

    def interrupt(self) -> None:
        """No ground is known to be free until the next scan."""
        self._ahead = _EVERYWHERE

    def forget_before(self, along_m: float, now_ns: int) -> None:
        followed = []
        for one in self.bystanders:
            if one.has_gone_ahead(now_ns):
                continue
            if now_ns < one.zone.grows_until_ns:
                followed.append(one)
            else:
                self._leave_behind(one.zone.at(now_ns))
        self.bystanders = followed
        self._left_behind = spans.after(self._left_behind, along_m)

    def _vouch(self, scan: Scan, camera_m: float) -> None:
        time_ns = scan.exposed_at_ns
        ahead_m = camera_m + NOTICED_SHARE * scan.front_slope * scan.distance_m
        self._ahead = Zone(time_ns, ahead_m, math.inf, backward_m_s=WALKING_M_S)
        slipped_m_s = self._fastest_to_slip_by_m_s(scan, camera_m)
        self._behind = self._behind.unseen_at(time_ns, camera_m)
        if slipped_m_s is not None:
            behind_m = camera_m + NEAR_SHARE * scan.rear_slope * scan.distance_m
            forward_m_s = min(max(slipped_m_s, 0), WALKING_M_S)
            self._behind = Zone(time_ns, -math.inf, behind_m, 0, forward_m_s, time_ns + _SLIPPED_BY_WALKS_NS)

    def _fastest_to_slip_by_m_s(self, scan: Scan, camera_m: float) -> float | None:
        """How fast forward somebody may walk who crossed the whole picture since the last scan. None if nobody can."""
        if self.last is None:
            return 0
        last_scan, last_camera_m = self.last
        period_s = max(scan.exposed_at_ns - last_scan.exposed_at_ns, 10**6) / 1e9
        picture_m = NEAR_SHARE * (scan.front_slope - scan.rear_slope) * scan.distance_m
        fastest_m_s = (camera_m - last_camera_m - picture_m) / period_s
        # The odometer's readings are exact against each other only within one stretch.
        is_unbroken = scan.travel and last_scan.travel and scan.travel.stretch == last_scan.travel.stretch
        return None if is_unbroken and fastest_m_s < -WALKING_M_S else fastest_m_s

    def _time(self, scan: Scan, now_ns: int) -> None:
        if self.last is None:
            return
        period_s = (scan.exposed_at_ns - self.last[0].exposed_at_ns) / 1e9
        age_s = (now_ns - scan.exposed_at_ns) / 1e9
        self._scans += 1
        weight = 1 / min(self._scans, _REMEMBERED_SCANS)
        self.period_s += weight * (min(period_s, 1) - self.period_s)
        self.age_s += weight * (min(age_s, 1) - self.age_s)

    def _follow(self, scan: Scan, camera_m: float) -> bool:
        """When in doubt a sighting is somebody new, since that only adds to the ground that stays dry."""
        pairs = [
            (one, sighting)
            for one in self.bystanders
            for sighting in scan.sightings
            if one.may_be(sighting, scan, camera_m)
        ]
        missed, new = list(self.bystanders), list(scan.sightings)
        for one, sighting in sorted(pairs, key=_unlikeness):
            if one in missed and sighting in new:
                missed.remove(one)
                new.remove(sighting)
                if one.is_lost(scan.exposed_at_ns):  # it may be another person after all
                    self._leave_behind(one.zone)
                one.see(sighting, scan, camera_m)
        for one in missed:
            one.miss(scan, camera_m)
        for sighting in new:
            self.bystanders.append(Bystander(sighting, scan, camera_m, self._furthest_m, self._lens_height_m))
        while len(self.bystanders) > _MOST_BYSTANDERS:
            soonest_over = min(self.bystanders, key=lambda one: one.zone.grows_until_ns)
            self.bystanders.remove(soonest_over)
            self._leave_behind(soonest_over.zone)
        return bool(new)

    def _leave_behind(self, zone: Zone) -> None:
        self._left_behind = spans.merged([*self._left_behind, (zone.rear_m, zone.front_m)])


def _unlikeness(pair: tuple[Bystander, Sighting]) -> tuple[int, float]:
    """Whoever was seen last has the first claim, and of those the one who has moved least."""
    one, sighting = pair
    moved = abs(sighting.rear_slope - one.sighting.rear_slope) + abs(sighting.front_slope - one.sighting.front_slope)
    return -one.seen_at_ns, moved
