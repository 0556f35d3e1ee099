"""`orchard count` on filmed rows whose truth is known."""

import csv
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.timing import Tables
from edge.counting.rows import Filming, RowFruit
from edge.counting.videos import VideoJob, count_video
from edge.media.photos import read_photo
from edge.rig.view import View
from edge.simulator.crowns import with_deep_crowns
from edge.simulator.drawn_row import rendered_row
from edge.simulator.drive import demo_rig
from edge.simulator.ground import GROUNDS, Ground
from edge.simulator.scene import Scene
from tests.support.filming import IN_THE_HAND, apples_in, film, photos_at_depths, walk_m
from tests.support.pictures import write_video

VIEW = View.of(demo_rig("targets"))
DEPTHS = (1.0, 1.2, 1.05, 1.3, 1.1, 1.25)
FAR_DEPTHS = tuple(1.4 * depth for depth in DEPTHS)
_PHOTOS_A_ROW = 24


def photo_rows(folder: Path, depths: tuple[float, ...] = DEPTHS) -> list[tuple[Scene, list[np.ndarray]]]:
    """With the labelled boxes of each photo, from left to right."""
    boxes: dict[str, list[list[float]]] = {path.name: [] for path in sorted((folder / "images").iterdir())}
    with (folder / "boxes.csv").open() as file:
        for name, *box in list(csv.reader(file))[1:]:
            boxes[name].append(list(map(float, box)))
    names = list(boxes)
    rows = []
    for first in range(0, len(names), _PHOTOS_A_ROW):
        own = names[first : first + _PHOTOS_A_ROW]
        own_boxes = [np.reshape(boxes[name], (-1, 4)) for name in own]
        photos = [read_photo(folder / "images" / name) for name in own]
        rows.append((photos_at_depths(photos, VIEW, depths, sum(map(len, own_boxes))), own_boxes))
    return rows


def counted(
    scene: Scene, places_m: np.ndarray, fps: int, ground: Ground, filming: Filming, seed: int = 0
) -> list[RowFruit]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "row.avi")
        write_video(path, film(scene, VIEW, places_m, fps, ground, seed), fps)
        rows = count_video(VideoJob(path, path.name, "apple", filming)).rows
    return [fruit for row in rows for fruit in row.fruit]


def _percent(share: float) -> str:
    return f"{100 * share:.1f}%"


def count_errors(rows: list[Scene]) -> dict[str, dict[str, object]]:
    counts = {}
    for number, scene in enumerate(rows, 1):
        places_m = walk_m([-0.5, scene.length_m + 0.5], 1.2, 30)
        counts[f"row {number}"] = scene.fruit_count, len(counted(scene, places_m, 30, IN_THE_HAND, Filming(), number))
    counts["all"] = tuple(np.sum(list(counts.values()), axis=0).tolist())
    return {
        name: {"labelled": true, "counted": count, "error": _percent(count / true - 1)}
        for name, (true, count) in counts.items()
    }


def spread(scene: Scene) -> dict[str, dict[str, object]]:
    end_m = scene.length_m / 2
    rocking_m = [0, end_m / 2, *[end_m / 2 - 2.5, end_m / 2] * 2, end_m / 2 - 0.6, end_m]
    walks = {"once": ([0, end_m], 30), "there and back": ([0, end_m, 0], 30), "rocking": (rocking_m, 30)}
    walks["half the frame rate"] = [0, end_m], 15
    counts = {
        name: len(counted(scene, walk_m(turns_m, 1.2, fps), fps, IN_THE_HAND, Filming(), seed))
        for seed, (name, (turns_m, fps)) in enumerate(walks.items())
    }
    return {"counted": counts | {"spread": _percent(np.ptp(list(counts.values())) / counts["once"])}}


def _true_apples(fruit: list[RowFruit], apples: np.ndarray) -> list[int]:
    """Places along the row drift, so each fruit is matched at the shift that suits it and its neighbours best."""
    shifts_m = np.arange(-2.5, 2.5, 0.02)[:, None, None]
    along_m, height_m = np.array([(one.along_m, one.height_m) for one in fruit]).T[..., None]
    misses_m = np.hypot(along_m + shifts_m - apples[:, 0], height_m - apples[:, 1])
    costs = misses_m.min(axis=2).clip(0, 0.2)
    best_shifts = [costs[:, max(number - 4, 0) : number + 5].sum(axis=1).argmin() for number in range(len(fruit))]
    return [misses_m[shift, number].argmin() for number, shift in enumerate(best_shifts)]


def diameter_errors(filming: Filming, seeds: range) -> dict[str, object]:
    errors, within_doubt, count, true_count = [], [], 0, 0
    for seed in seeds:
        scene = with_deep_crowns(rendered_row(1.5, 16, seed), seed)
        fruit = counted(scene, walk_m([0, scene.length_m], 1.2, 30), 30, GROUNDS["rough"], filming, seed)
        count, true_count = count + len(fruit), true_count + scene.fruit_count
        apples = apples_in(scene)
        for one, nearest in zip(fruit, _true_apples(fruit, apples), strict=True):
            if one.diameter_mm:
                errors.append(one.diameter_mm / 1000 / apples[nearest, 2] - 1)
                within_doubt.append(abs(one.diameter_mm - 1000 * apples[nearest, 2]) < 2 * one.diameter_doubt_mm)
    return {
        "true": true_count,
        "counted": count,
        "sized": len(errors),
        "median_error": _percent(np.median(np.abs(errors))),
        "bias": _percent(np.median(errors)),
        "within_twice_the_doubt": _percent(np.mean(within_doubt)),
    }


def tables(data: Path) -> Tables:
    rows = [scene for scene, _ in photo_rows(data / "apples-fuji" / "test")]
    yield "Fuji test photos at six depths, filmed by hand", count_errors(rows)
    far_rows = [scene for scene, _ in photo_rows(data / "apples-fuji" / "test", FAR_DEPTHS)]
    yield "The same from further off, where the photos are half to three quarters their size", count_errors(far_rows)
    yield "Half of the second row, walked in four ways", spread(rows[1])
    filmings = {
        "--speed": Filming(speed_m_s=1.2, camera_height_m=VIEW.camera_height_m),
        "--distance": Filming(67, distance_m=1.6, camera_height_m=VIEW.camera_height_m),
    }
    sizes = {name: diameter_errors(filming, range(10, 13)) for name, filming in filmings.items()}
    yield "Diameters of drawn apples, on simulated rough ground", sizes
