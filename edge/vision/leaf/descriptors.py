"""A leaf's shape, margin and texture as numbers. None changes when the leaf is turned or mirrored."""

import cv2
import numpy as np

from edge.arrays import Array, kernel
from edge.vision.leaf.finding import Leaf

_POINTS = 512
_SPANS = np.array([1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144])  # of outline points each side
_QUANTILES = (np.array([0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98]) * _POINTS).astype(int)
_HARMONICS = 8
_TOOTH_BANDS = np.unique(np.geomspace(9, _POINTS // 2, 14).astype(int))
_PATTERN_SCALES = ((0.0, 1), (0.8, 2), (1.5, 4))  # blur and radius
_RING = np.array([(1, 0), (0.71, 0.71), (0, 1), (-0.71, 0.71), (-1, 0), (-0.71, -0.71), (0, -1), (0.71, -0.71)])
_SLANTS = 6


def _pattern_classes() -> Array:
    """For each ring of eight bits: how many are set if they form one arc, and else 9."""
    bits = np.arange(256)[:, None] >> np.arange(8) & 1
    return np.where((bits != np.roll(bits, 1, axis=1)).sum(axis=1) <= 2, bits.sum(axis=1), 9).astype(np.uint8)


_PATTERN_CLASSES = _pattern_classes()


def describe(leaf: Leaf) -> Array:
    return np.concatenate([*_outline(leaf), *_blade(leaf), *_texture(leaf)]).astype(np.float32)


def _outline(leaf: Leaf) -> list[Array]:
    """How far the outline bulges from its chords, from single teeth up to the whole shape."""
    traced = np.mean([np.roll(leaf.outline, step) for step in range(-2, 3)], axis=0)  # evens out the pixel steps
    walked = np.append(0, np.abs(np.roll(traced, -1) - traced).cumsum())
    points = np.interp(np.arange(_POINTS) * walked[-1] / _POINTS, walked, np.append(traced, traced[0]))
    before, after = (points[(np.arange(_POINTS) + way * _SPANS[:, None]) % _POINTS] for way in (-1, 1))
    chords = np.abs(after - before) + 1e-6
    arcs = 2 * _SPANS[:, None] * walked[-1] / _POINTS
    bulges = ((points - before) * np.conj(after - before)).imag / chords / arcs
    radii = np.abs(points - points.mean())
    radii /= radii.mean()
    spectra = np.abs(np.fft.rfft(np.vstack([bulges, radii]), axis=1)) / _POINTS
    teeth = np.add.reduceat(spectra[[1, 3]] ** 2, _TOOTH_BANDS, axis=1)
    return [
        np.sort(bulges, axis=1)[:, _QUANTILES].ravel(),
        np.log(np.abs(bulges).mean(axis=1) + 1e-4),
        np.sort(chords / arcs, axis=1)[3:, _QUANTILES[::2]].ravel(),
        np.sqrt(spectra[6:, 1 : _HARMONICS + 1]).ravel(),
        np.log(teeth + 1e-9).ravel(),
        np.sort(radii)[_QUANTILES],
        np.log([walked[-1] ** 2 / np.count_nonzero(leaf.blade)]),
    ]


def _blade(leaf: Leaf) -> list[Array]:
    """Its width along its length, from the heavier end, and its proportions."""
    x, y, width, height = cv2.boundingRect(leaf.blade)
    profile = cv2.resize(
        leaf.blade[y : y + height, x : x + width].mean(axis=1) / 255, (1, 16), interpolation=cv2.INTER_AREA
    ).ravel()
    both_ends, lopsided = profile[:8] + profile[:7:-1], profile[:8] - profile[:7:-1]
    hull = cv2.convexHull(np.column_stack([leaf.outline.real, leaf.outline.imag]).astype(np.float32))
    solidity = np.count_nonzero(leaf.blade) / max(cv2.contourArea(hull), 1)
    return [
        both_ends,
        lopsided * np.sign(lopsided.sum()),
        np.array([np.log(width / height), solidity, np.sqrt(leaf.stalk)]),
    ]


def _texture(leaf: Leaf) -> list[Array]:
    inside = cv2.erode(leaf.blade, np.ones((5, 5), np.uint8))
    inside = inside if np.count_nonzero(inside) > 50 else leaf.blade
    blue, green, red, _ = cv2.mean(leaf.picture, inside)
    total = blue + green + red + 1
    # Relative to the leaf's own brightness, and flat outside it, so that neither light nor background shows.
    grey = np.where(inside, leaf.picture.sum(axis=2, dtype=np.float32) / np.float32(total), np.float32(1))
    found = [np.array([(red - green) / total, (green - blue) / total])]
    patterns = []
    for blur, radius in _PATTERN_SCALES:
        smooth = cv2.GaussianBlur(grey, (0, 0), blur) if blur else grey
        ring = np.rint(_RING * radius).astype(np.int64)
        classes, strengths, slants = _local_patterns(smooth, inside, ring, _PATTERN_CLASSES)
        patterns.append(classes[inside > 0])
        found += [np.log(strengths + 1e-3), np.sqrt(slants / max(slants.sum(), 1e-6))]
    for finer, coarser in ((0, 1), (1, 2)):
        found.append(np.sqrt(np.bincount(patterns[finer] * 10 + patterns[coarser], minlength=100) / len(patterns[0])))
    return found


@kernel
def _local_patterns(grey: Array, inside: Array, ring: Array, pattern_classes: Array) -> tuple[Array, Array, Array]:
    """Local binary patterns; the strength of slopes, ridges and furrows; and the slopes' angles to the long axis."""
    height, width = grey.shape
    reach = ring.max()
    classes = np.zeros(grey.shape, np.uint8)
    strengths, slants, count = np.zeros(6), np.zeros(_SLANTS), 1
    for y in range(reach, height - reach):
        for x in range(reach, width - reach):
            if not inside[y, x]:
                continue
            bits, around = 0, np.float32(0)
            for place in range(8):
                gap = grey[np.uint32(y + ring[place, 1]), np.uint32(x + ring[place, 0])] - grey[y, x]
                bits |= (gap > 0) << place
                around += gap
            classes[y, x] = pattern_classes[bits]
            across, along = abs(grey[y, x + reach] - grey[y, x - reach]), abs(grey[y + reach, x] - grey[y - reach, x])
            slope = across + along
            slants[min(int(_SLANTS * along / (slope + np.float32(1e-6))), _SLANTS - 1)] += slope
            ridge, furrow, steep = max(-float(around), 0.0), max(float(around), 0.0), slope * 1.0
            for place, value in enumerate((steep, steep * steep, ridge, ridge * ridge, furrow * furrow, ridge**3)):
                strengths[place] += np.float64(value)
            count += 1
    return classes, strengths / count, slants
