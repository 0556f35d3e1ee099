"""Where the liquid landed, against where the targets truly are."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from edge.arrays import Array, true_runs
from edge.rig.settings import Rig
from edge.simulator.drive import Drive
from edge.simulator.scene import Scene
from edge.spray import spans
from edge.spray.band import DOSE_REACH_M
from edge.spray.limits import least_dose
from edge.spray.spans import Span
from edge.vision.classes import BUILT_IN, Role

PIXEL_M = 0.0025
_THINNEST_M = 0.005
_LONG_FRINGE_M = 0.01
_FRUIT_SLIVER_M = 0.015
_UNSURE = 1.5  # canopy that peaks within this factor of open_cover may fairly go either way
_TARGET_ROLES = {"fruit": (Role.FRUIT,)} | dict.fromkeys(("canopy", "all"), (Role.CANOPY, Role.FRUIT))
_RIGHT_DOSE = (0.7, 1.3)
_WET_SHARE = 0.5  # of the least dose


@dataclass(frozen=True)
class BandTruth:
    targets: list[Span]
    slivers: list[Span]
    """What barely reaches into the band. It may be sprayed or not."""
    cover: Array
    """The share of the band that is target, in columns of `PIXEL_M`."""


@dataclass(frozen=True)
class SprayScores:
    edges: int
    edges_unscored: int
    edge_error_p99_mm: float | None
    edge_error_median_mm: float | None
    target_sprayed: float | None
    gaps_spared: float | None
    target_dosed_right: float | None
    """In canopy mode, the share that got 70% to 130% of the dose that its true density calls for."""
    fruit_hit: float | None
    """In fruit mode, the share of fruit whose middle was sprayed, counted in each band that it reaches into."""


@dataclass
class _Sums:
    edge_errors_m: list[float] = field(default_factory=list)
    true_edges: int = 0
    fruit: int = 0
    fruit_hit: int = 0
    target_m: float = 0
    wet_m: float = 0
    dosed_right_m: float = 0
    gap_m: float = 0
    wasted_m: float = 0


def true_targets(rig: Rig, scene: Scene) -> list[BandTruth]:
    """Each tree or fruit in each band, out to where less than one camera pixel of its height is left."""
    top_m = max(nozzle.top_m for nozzle in rig.nozzle)
    target = np.isin(scene.elevation(top_m, PIXEL_M)[1], BUILT_IN.ids_with(*_TARGET_ROLES[rig.mode]))[::-1]
    truths = []
    for nozzle in rig.nozzle:
        band = target[round(nozzle.bottom_m / PIXEL_M) : round(nozzle.top_m / PIXEL_M)]
        depth_m = band.sum(axis=0) * PIXEL_M
        enough_m = _UNSURE * rig.spray.open_cover * len(band) * PIXEL_M if rig.mode == "canopy" else _FRUIT_SLIVER_M
        truth = BandTruth([], [], band.mean(axis=0))
        for start, end in true_runs(depth_m >= _THINNEST_M):
            if depth_m[start:end].max() < enough_m:
                truth.slivers.append((start * PIXEL_M, end * PIXEL_M))
                continue
            # A long fringe about one camera pixel high, as where a leaf grazes the band's limit, is a sliver too.
            first, last = (start + np.flatnonzero(depth_m[start:end] > 1.2 * _THINNEST_M)[[0, -1]] + (0, 1)).tolist()
            first, last = (
                inner if abs(inner - outer) * PIXEL_M > _LONG_FRINGE_M else outer
                for inner, outer in ((first, start), (last, end))
            )
            truth.targets.append((first * PIXEL_M, last * PIXEL_M))
            truth.slivers.extend((a * PIXEL_M, b * PIXEL_M) for a, b in ((start, first), (last, end)) if a < b)
        truths.append(truth)
    return truths


def edge_errors_m(rig: Rig, truth: BandTruth, sprayed: list[Span], top_speed_m_s: float) -> list[float]:
    """From each true edge, plus the margin, to the nearest place where liquid started or stopped.

    An edge has no one right place if a sliver, or the next target, lies within the least off time of it.
    """
    margin_m, bridge_m = rig.spray.margin_m, top_speed_m_s * rig.spray.least_pulse_s + 2 * PIXEL_M
    wanted = spans.merged(spans.widened(truth.targets, margin_m))
    neighbours = spans.merged(wanted + spans.widened(truth.slivers, margin_m))
    errors = []
    for span in wanted:
        for side, outside in enumerate([(span[0] - bridge_m, span[0] - 1e-6), (span[1] + 1e-6, span[1] + bridge_m)]):
            if not spans.shared([outside], neighbours):
                errors.append(min((abs(landed[side] - span[side]) for landed in sprayed), default=span[1] - span[0]))
    return errors


def landed_dose(drive: Drive, nozzle: int, columns: int) -> Array:
    """In shares of the full dose, in columns of `PIXEL_M`. A fan is densest in its middle and fades to its edges."""
    rig = drive.rig
    places_m = [at_m for window in drive.machine.landings_m(nozzle) for pulse in window for at_m in pulse[:-1]]
    flow_ms, _ = np.histogram(places_m, columns, (0, columns * PIXEL_M))
    half_fan = max(round(rig.nozzle[nozzle].fan_m / 2 / PIXEL_M), 1)
    fan = np.bartlett(2 * half_fan + 1)
    spread_ms = cv2.filter2D(flow_ms[None].astype(float), -1, (fan / fan.sum())[None], borderType=cv2.BORDER_CONSTANT)
    full_dose_ms = 1000 * PIXEL_M / rig.spray.full_duty_speed_m_s
    return np.asarray(spread_ms[0] / full_dose_ms)


def _due_dose(rig: Rig, nozzle: int, truth: BandTruth) -> Array:
    """The density of the canopy around each column, or the least dose."""
    around = np.ones(2 * round(DOSE_REACH_M / PIXEL_M) + 1)
    leafy_columns = np.convolve(truth.cover > 0, around, "same")
    density = np.convolve(truth.cover, around, "same") / np.maximum(leafy_columns, 1)
    return np.asarray(np.maximum(density, least_dose(rig, rig.nozzle[nozzle])))


def columns_in(pieces: list[Span], columns: int) -> Array:
    flags = np.zeros(columns, bool)
    for start_m, end_m in pieces:
        flags[max(round(start_m / PIXEL_M), 0) : max(round(end_m / PIXEL_M), 0)] = True
    return flags


def wet_columns(drive: Drive, nozzle: int, dose: Array) -> Array:
    """Target counts as sprayed only if it was aimed at, and enough liquid truly landed on it."""
    is_wet = columns_in(drive.machine.sprayed(nozzle), len(dose))
    if drive.rig.mode == "canopy":
        is_wet &= dose >= _WET_SHARE * drive.rig.spray.least_dose
    return is_wet


def _add_nozzle(sums: _Sums, drive: Drive, nozzle: int, truth: BandTruth) -> None:
    rig, columns = drive.rig, len(truth.cover)
    top_speed_m_s = float(np.diff(drive.machine.positions_m).max()) * 1000
    sprayed = drive.machine.sprayed(nozzle)
    if not any(scene.people for scene in drive.scenes.values()):  # the clearance moves edges on purpose
        sums.edge_errors_m += edge_errors_m(rig, truth, sprayed, top_speed_m_s)
    sums.true_edges += 2 * len(spans.merged(spans.widened(truth.targets, rig.spray.margin_m)))

    dose = landed_dose(drive, nozzle, columns)
    is_target = columns_in(truth.targets, columns)
    is_wet = wet_columns(drive, nozzle, dose)
    sums.target_m += is_target.sum() * PIXEL_M
    sums.wet_m += (is_target & is_wet).sum() * PIXEL_M
    share = dose / _due_dose(rig, nozzle, truth)
    sums.dosed_right_m += (is_target & (share >= _RIGHT_DOSE[0]) & (share <= _RIGHT_DOSE[1])).sum() * PIXEL_M
    sums.fruit += len(truth.targets)
    sums.fruit_hit += sum(is_wet[int((start_m + end_m) / 2 / PIXEL_M)] for start_m, end_m in truth.targets)

    allowed = spans.merged(spans.widened(truth.targets + truth.slivers, rig.spray.margin_m))
    gaps = spans.without([(0, columns * PIXEL_M)], allowed)
    sums.gap_m += spans.length_m(gaps)
    sums.wasted_m += spans.length_m(spans.shared(gaps, spans.merged(sprayed)))


def spray_scores(*drives: Drive, side: str | None = None) -> SprayScores:
    """Pooled over the drives, and over all nozzles or those of one side."""
    sums = _Sums()
    for drive in drives:
        rig = drive.rig
        for scene_side, scene in drive.scenes.items():
            if side not in (None, scene_side):
                continue
            truths = true_targets(rig, scene)
            for nozzle in rig.nozzles_on(scene_side):
                _add_nozzle(sums, drive, nozzle, truths[nozzle])

    def share(part: float, whole: float) -> float | None:
        return round(float(part / whole), 4) if whole else None

    def quantile_mm(quantile: float) -> float | None:
        return round(1000 * float(np.quantile(sums.edge_errors_m, quantile)), 1) if sums.edge_errors_m else None

    is_canopy = drives[0].rig.mode == "canopy"
    return SprayScores(
        edges=len(sums.edge_errors_m),
        edges_unscored=sums.true_edges - len(sums.edge_errors_m),
        edge_error_p99_mm=quantile_mm(0.99),
        edge_error_median_mm=quantile_mm(0.5),
        target_sprayed=share(sums.wet_m, sums.target_m),
        gaps_spared=share(sums.gap_m - sums.wasted_m, sums.gap_m),
        target_dosed_right=share(sums.dosed_right_m, sums.target_m) if is_canopy else None,
        fruit_hit=None if is_canopy else share(sums.fruit_hit, sums.fruit),
    )
