"""Where the liquid landed, against where the targets truly are."""

import math
from dataclasses import dataclass

import numpy as np

from edge.arrays import Array
from edge.rig.settings import Rig
from edge.simulator.machine import Machine
from edge.simulator.scene import Scene
from edge.spray import spans
from edge.spray.spans import Span
from edge.vision.classes import FOLIAGE, FRUIT

_PIXEL_M = 0.0025
_THINNEST_M = 0.005
_LONG_FRINGE_M = 0.01
_FRUIT_SLIVER_M = 0.015
_UNSURE = 1.5  # canopy that peaks within this factor of open_cover may fairly go either way
_TARGET_CLASSES = {"canopy": (FOLIAGE, FRUIT), "fruit": (FRUIT,)}


@dataclass(frozen=True)
class BandTruth:
    targets: list[Span]
    slivers: list[Span]
    """What barely reaches into the band. It may be sprayed or not."""


def _runs(flags: Array) -> list[tuple[int, int]]:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def true_targets(rig: Rig, scene: Scene) -> list[BandTruth]:
    """Each tree or fruit in each band, out to where less than one camera pixel of its height is left."""
    top_m = max(nozzle.top_m for nozzle in rig.nozzle)
    target = np.isin(scene.elevation(top_m, _PIXEL_M)[1], _TARGET_CLASSES[rig.mode])[::-1]
    truths = []
    for nozzle in rig.nozzle:
        band = target[round(nozzle.bottom_m / _PIXEL_M) : round(nozzle.top_m / _PIXEL_M)]
        depth_m = band.sum(axis=0) * _PIXEL_M
        enough_m = _UNSURE * rig.spray.open_cover * len(band) * _PIXEL_M if rig.mode == "canopy" else _FRUIT_SLIVER_M
        truth = BandTruth([], [])
        for start, end in _runs(depth_m >= _THINNEST_M):
            if depth_m[start:end].max() < enough_m:
                truth.slivers.append((start * _PIXEL_M, end * _PIXEL_M))
                continue
            # A long fringe about one camera pixel high, as where a leaf grazes the band's limit, is a sliver too.
            first, last = (start + np.flatnonzero(depth_m[start:end] > 1.2 * _THINNEST_M)[[0, -1]] + (0, 1)).tolist()
            first, last = (
                inner if abs(inner - outer) * _PIXEL_M > _LONG_FRINGE_M else outer
                for inner, outer in ((first, start), (last, end))
            )
            truth.targets.append((first * _PIXEL_M, last * _PIXEL_M))
            truth.slivers.extend((a * _PIXEL_M, b * _PIXEL_M) for a, b in ((start, first), (last, end)) if a < b)
        truths.append(truth)
    return truths


def edge_errors_m(rig: Rig, truth: BandTruth, sprayed: list[Span], top_speed_m_s: float) -> list[float]:
    """From each true edge, plus the margin, to the nearest place where liquid started or stopped.

    An edge has no one right place if a sliver, or the next target, lies within the least off time of it.
    """
    margin_m, bridge_m = rig.spray.margin_m, top_speed_m_s * rig.spray.least_pulse_s + 2 * _PIXEL_M
    wanted = spans.merged(spans.widened(truth.targets, margin_m))
    neighbours = spans.merged(wanted + spans.widened(truth.slivers, margin_m))
    errors = []
    for span in wanted:
        for side, outside in enumerate([(span[0] - bridge_m, span[0] - 1e-6), (span[1] + 1e-6, span[1] + bridge_m)]):
            if not spans.shared([outside], neighbours):
                errors.append(min((abs(landed[side] - span[side]) for landed in sprayed), default=span[1] - span[0]))
    return errors


def spray_scores(rig: Rig, scene: Scene, machine: Machine) -> dict[str, float | None]:
    top_speed_m_s = float(np.diff(machine.positions_m).max()) * 1000
    errors: list[float] = []
    true_edges = 0
    target_m = hit_m = gap_m = wasted_m = 0.0
    for nozzle, truth in enumerate(true_targets(rig, scene)):
        sprayed = machine.sprayed(nozzle)
        errors += edge_errors_m(rig, truth, sprayed, top_speed_m_s)
        true_edges += 2 * len(spans.merged(spans.widened(truth.targets, rig.spray.margin_m)))
        allowed = spans.merged(spans.widened(truth.targets + truth.slivers, rig.spray.margin_m))
        bounds = [-math.inf, *(edge for span in allowed for edge in span), math.inf]
        gaps = spans.shared(list(zip(bounds[::2], bounds[1::2], strict=True)), [(0, scene.length_m)])
        target_m += spans.length_m(truth.targets)
        hit_m += spans.length_m(spans.shared(truth.targets, spans.merged(sprayed)))
        gap_m += spans.length_m(gaps)
        wasted_m += spans.length_m(spans.shared(gaps, spans.merged(sprayed)))
    return {
        "edges": len(errors),
        "edges_unscored": true_edges - len(errors),
        "edge_error_p99_mm": round(1000 * float(np.quantile(errors, 0.99)), 1) if errors else None,
        "edge_error_median_mm": round(1000 * float(np.median(errors)), 1) if errors else None,
        "target_sprayed": round(hit_m / target_m, 4) if target_m else None,
        "gaps_spared": round(1 - wasted_m / gap_m, 4) if gap_m else None,
    }
