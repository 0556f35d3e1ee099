"""Builds the row from strips near the centre column, where the picture is free of parallax."""

import math
from dataclasses import dataclass

import numpy as np

from edge.arrays import Array, Image
from edge.rig.settings import Rig
from edge.rig.view import View
from edge.spray.parallax import near_pixels
from edge.vision.classes import FOLIAGE, FRUIT
from edge.vision.scaling import size_of
from edge.vision.segmentation import Segmentation
from firmware_bridge.travel import Travel

LEAST_BASELINE_PX = 12  # of travel between the frames that are compared


@dataclass(frozen=True, eq=False)
class Strip:
    """A stretch of row in equal columns, the first of which starts at `first_column_m`."""

    start_m: float
    end_m: float
    first_column_m: float
    column_m: float
    cover: Array
    """For each column and nozzle, the share of the band that is canopy, in 255ths."""


@dataclass(frozen=True, eq=False)
class _Shot:
    """Mirrored where needed, so that ahead is to the right."""

    odometer_m: float
    sag_px: float
    frame: Image
    labels: Array


class CanopyScanner:
    """Each piece of row is judged once, from the frame that was most nearly square with it."""

    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._shots: list[_Shot] = []
        self._setting: tuple[int, View] | None = None
        self._sag_px = 0.0

    def step(self, result: Segmentation, shift: tuple[float, float] | None, travel: Travel) -> Strip | None:
        """The strip around the frame before this one, if the vehicle has since moved far enough."""
        view = View.of(self._rig, size_of(result.working_labels))
        if (travel.stretch, view) != self._setting:
            self._setting, self._shots = (travel.stretch, view), []
        self._sag_px += shift[1] * view.height_px if shift else 0
        if self._shots and travel.odometer_m - self._shots[-1].odometer_m < LEAST_BASELINE_PX * view.pixel_m:
            return None
        frame, labels = (picture[:, :: view.ahead].copy() for picture in (result.working_frame, result.working_labels))
        self._shots = [*self._shots[-2:], _Shot(travel.odometer_m, self._sag_px, frame, labels)]
        return self._strip(view) if len(self._shots) > 1 else None

    def _strip(self, view: View) -> Strip | None:
        *earlier, shot, later = self._shots
        halfway_back_m = (earlier[0].odometer_m + shot.odometer_m) / 2 if earlier else -math.inf
        start_m = max(halfway_back_m, shot.odometer_m - view.trusted_m)
        end_m = min((shot.odometer_m + later.odometer_m) / 2, shot.odometer_m + view.trusted_m)
        others = [
            (other.frame, (shot.odometer_m - other.odometer_m) / view.pixel_m, round(other.sag_px - shot.sag_px))
            for other in (*earlier, later)
            if abs(other.odometer_m - shot.odometer_m) <= 2 * view.trusted_m
        ]
        if not others:  # with nothing to compare, this row cannot be told from the next
            return None

        left_edge_m = shot.odometer_m - view.width_px / 2 * view.pixel_m
        first = max(0, math.floor((start_m - left_edge_m) / view.pixel_m))
        labels = shot.labels[:, first : math.ceil((end_m - left_edge_m) / view.pixel_m)]
        bands = [view.band_rows(nozzle) for nozzle in self._rig.nozzle]
        canopy = np.zeros(labels.shape, bool)
        for band in bands:
            canopy[band] = (labels[band] == FOLIAGE) | (labels[band] == FRUIT)
        slowest_near = view.distance_m / (view.distance_m + self._rig.row.depth_m)
        near = near_pixels(shot.frame, canopy, first, others, slowest_near)
        shares = np.column_stack([near[band].mean(axis=0) for band in bands])
        # Steps of 1/16 are fine enough well above the thresholds, and keep the logs small.
        shares = np.where(shares > self._rig.spray.open_cover + 0.1, np.rint(shares * 16) / 16, shares)
        start_m, end_m, first_m = (round(m, 4) for m in (start_m, end_m, left_edge_m + first * view.pixel_m))
        return Strip(start_m, end_m, first_m, round(view.pixel_m, 6), np.rint(255 * shares).astype(np.uint8))
