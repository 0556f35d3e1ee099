"""Counts each fruit once, however many cameras on its side of the machine see it."""

import math
from collections import Counter
from collections.abc import Collection, Sequence

from edge.rig.settings import Rig
from edge.rig.view import View
from edge.tracking.position import CountedFruit, Position


class FruitCount:
    """Each height belongs to the camera that has it nearest to the middle of its picture.

    That needs no odometer, and the cameras may be anywhere along the machine.
    """

    def __init__(self, rig: Rig) -> None:
        self._views = [View.of(rig, camera) for camera in range(len(rig.cameras))]
        self._passed: Counter[tuple[int, int]] = Counter()

    def own(self, camera: int, seen: Sequence[CountedFruit], seeing: Collection[int]) -> list[CountedFruit]:
        """Those that count. `seeing` are the cameras that work, which take over a failed one's heights."""
        return [fruit for fruit in seen if self._owner(camera, fruit.position, seeing) == camera]

    def add(self, camera: int, passed: Sequence[CountedFruit], seeing: Collection[int]) -> list[CountedFruit]:
        """Returns those that count."""
        own = self.own(camera, passed, seeing)
        self._passed.update((camera, fruit.class_id) for fruit in own)
        return own

    def totals(self, in_view: Sequence[Sequence[CountedFruit]]) -> Counter[tuple[int, int]]:
        """By camera and class id, with each camera's own fruit that are still in view."""
        waiting = Counter((camera, fruit.class_id) for camera, own in enumerate(in_view) for fruit in own)
        return self._passed + waiting

    def _owner(self, camera: int, fruit: Position, seeing: Collection[int]) -> int:
        own_view = self._views[camera]
        rivals = [other for other in sorted({camera, *seeing}) if self._views[other].ahead == own_view.ahead]
        behind_face_m = fruit.range_m - own_view.distance_m

        def off_centre(other: int) -> float:
            view = self._views[other]
            elevation_rad = math.atan2(fruit.height_m - view.camera_height_m, view.distance_m + behind_face_m)
            half_field_rad = math.atan(view.height_px / 2 / view.focal_px)
            return abs(elevation_rad - math.radians(view.tilt_deg)) / half_field_rad

        return min(rivals, key=off_centre)
