"""Our tracker against supervision's ByteTrack, on the same detections. It needs the `bench` extra."""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import supervision

import edge
from benchmarks.counting import VIEW, photo_rows
from benchmarks.timing import Tables
from edge.cameras.recorded import Recording
from edge.counting.following import Follower
from edge.rig.view import Pose, View
from edge.simulator.scene import Scene
from tests.support.filming import IN_THE_HAND, film, shots, walk_m
from tests.support.pictures import write_video

_SAME_FRUIT_OVERLAP = 0.5


class _Switches:
    """How often a labelled fruit's id changes. As in CLEAR MOT, it keeps its id while that one's box still fits."""

    def __init__(self) -> None:
        self.count, self._last_ids = 0, {}

    def add(self, true_boxes: np.ndarray, boxes: np.ndarray, ids: list[int]) -> None:
        if not len(boxes):
            return
        overlaps = supervision.box_iou_batch(true_boxes, boxes)
        for fruit in np.flatnonzero(overlaps.max(axis=1) >= _SAME_FRUIT_OVERLAP):
            fitting_ids = [ids[box] for box in np.flatnonzero(overlaps[fruit] >= _SAME_FRUIT_OVERLAP)]
            if self._last_ids.get(fruit) not in fitting_ids:
                self.count += fruit in self._last_ids
                self._last_ids[fruit] = ids[overlaps[fruit].argmax()]


def _true_boxes(scene: Scene, boxes: list[np.ndarray], view: View, along_m: float) -> np.ndarray:
    projected = []
    for layer, own in zip(sorted(scene.row, key=lambda layer: layer.left_m), boxes, strict=True):
        corners_m = own.reshape(-1, 2) * (layer.pixel_m, -layer.pixel_m) + (layer.left_m - along_m, layer.top_m)
        at_layer = view.posed(Pose(0, 0, 0, layer.range_m + view.distance_m - VIEW.distance_m))
        projected.append(at_layer.in_picture(corners_m).reshape(-1, 4))
    return np.concatenate(projected).clip(0, (VIEW.width_px, VIEW.height_px) * 2)


def compare(scene: Scene, boxes: list[np.ndarray], fps: int, seed: int) -> Counter[str]:
    """Each tracker is judged by the boxes that it gives an id to: ours by the counted fruit, as `--draw-ids` shows."""
    follower = Follower((VIEW.width_px, VIEW.height_px), edge.load("apple"), None)
    byte_track, sightings = supervision.ByteTrack(frame_rate=fps), Counter()
    ours, theirs, our_frames = _Switches(), _Switches(), []
    places_m = walk_m([-0.5, scene.length_m + 0.5], 1.2, fps)
    with tempfile.NamedTemporaryFile(suffix=".avi") as video:
        write_video(video.name, film(scene, VIEW, places_m, fps, IN_THE_HAND, seed), fps)
        frames = Recording(Path(video.name), print).frames()
        for frame, shot in zip(frames, shots(VIEW, places_m, fps, IN_THE_HAND, seed), strict=True):
            observation, track_ids = follower.look(frame)
            true_boxes = _true_boxes(scene, boxes, *shot)
            found = np.reshape([one.box for one in observation.fruit], (-1, 4)).astype(float)
            our_frames.append((true_boxes, found, np.array(track_ids)))
            confidences = np.array([one.confidence for one in observation.fruit])
            tracked = byte_track.update_with_detections(supervision.Detections(found, confidence=confidences))
            theirs.add(true_boxes, tracked.xyxy, tracked.tracker_id.tolist())
            sightings.update(tracked.tracker_id.tolist())
    counted_ids = [fruit.id for _, fruit in follower.walk().fruit]
    for true_boxes, found, track_ids in our_frames:
        is_counted = np.isin(track_ids, counted_ids)
        ours.add(true_boxes, found[is_counted], track_ids[is_counted].tolist())
    return Counter(
        labelled=scene.fruit_count,
        our_count=len(counted_ids),
        their_ids=len(sightings),
        their_ids_seen_thrice=sum(count >= 3 for count in sightings.values()),
        our_switches=ours.count,
        their_switches=theirs.count,
    )


def tables(data: Path) -> Tables:
    rows = photo_rows(data / "apples-fuji" / "test")
    totals = {
        f"{fps} frames a second": sum((compare(*row, fps, seed) for seed, row in enumerate(rows)), Counter())
        for fps in (30, 10)
    }
    yield "Against ByteTrack, on the Fuji test photos at six depths, filmed by hand", totals
