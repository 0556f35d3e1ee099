"""Chooses the frames that are most worth labelling, and keeps them at full size."""

from dataclasses import dataclass
from enum import Enum

import cv2
import numpy as np

from edge.arrays import Array
from edge.logs.records import Fields, image_fields
from edge.outputs import Step
from edge.rig.lens import corrected
from edge.rig.settings import Rig
from edge.rig.view import View
from edge.vision.classes import OTHER, UNLABELLED
from edge.vision.scaling import resize_labels, size_of

_PERIOD_NS = 60 * 10**9
_LEAST_DOUBT = 0.3  # of a nozzle's band
_SURE_CONFIDENCE = 0.7
_LEAST_MOVE_M = 0.5
_QUALITY = 92


class Why(str, Enum):
    DOUBTFUL = "doubtful"
    UNSURE = "unsure"


@dataclass(frozen=True)
class Candidate:
    step: Step
    why: Why
    score: float
    """From 0 to 1."""


def _doubt(step: Step) -> float:
    """In the worst band, the share that may be canopy although the model did not call it so."""
    strip = step.observation.strip
    if strip is None or not strip.doubt.size:
        return 0
    share: float = max(map(sum, strip.doubt.T.tolist())) / len(strip.doubt) / 255
    return share if share >= _LEAST_DOUBT else 0


def _unsureness(step: Step) -> float:
    """The mean lack of confidence in its fruit. One more, counted as certain, keeps a lone speck from winning."""
    fruit = step.observation.fruit
    return sum(1 - one.confidence for one in fruit) / (len(fruit) + 1)


class ReviewPicker:
    """In each minute, each camera's most doubtful frame and its least sure one."""

    def __init__(self) -> None:
        self._best: dict[tuple[int, Why], Candidate] = {}
        self._taken_at_m: dict[tuple[int, Why], float] = {}
        self._due_ns: int | None = None

    def consider(self, step: Step) -> list[Candidate]:
        """Returns the winners when a minute is over."""
        observation, now_ns = step.observation, step.decision.decided_at_ns
        for why, score in ((Why.DOUBTFUL, _doubt(step)), (Why.UNSURE, _unsureness(step))):
            key = observation.camera, why
            best_score = self._best[key].score if key in self._best else 0
            if score > best_score and self._is_new_ground(key, step):
                self._best[key] = Candidate(step, why, score)
        if self._due_ns is None:
            self._due_ns = now_ns + _PERIOD_NS
        if now_ns < self._due_ns:
            return []
        self._due_ns = now_ns + _PERIOD_NS
        return self.take()

    def take(self) -> list[Candidate]:
        best, self._best = self._best, {}
        for key, candidate in best.items():
            if candidate.step.observation.travel:
                self._taken_at_m[key] = candidate.step.observation.travel.odometer_m
        return list(best.values())

    def _is_new_ground(self, key: tuple[int, Why], step: Step) -> bool:
        """A parked machine would give the same picture every minute."""
        travel = step.observation.travel
        return (
            not (travel and key in self._taken_at_m) or abs(travel.odometer_m - self._taken_at_m[key]) > _LEAST_MOVE_M
        )


def review_fields(candidate: Candidate, rig: Rig, time_ns: int) -> Fields:
    observation = candidate.step.observation
    picture = corrected(candidate.step.frame.image, rig.cameras[observation.camera])
    mask = _sure_labels(candidate, rig, size_of(picture))
    return {
        "camera": observation.camera,
        "frame": observation.frame,
        "why": candidate.why.value,
        "score": round(candidate.score, 3),
        "jpeg": image_fields(picture, "jpeg", observation.frame, time_ns, _QUALITY)["data"],
        "mask_png": image_fields(mask, "png", observation.frame, time_ns)["data"],
    }


def _sure_labels(candidate: Candidate, rig: Rig, size: tuple[int, int]) -> Array:
    """The model's labels, without those in question, so that a fit does not learn the very mistake."""
    observation = candidate.step.observation
    labels = resize_labels(candidate.step.segmentation.working_labels, size).copy()
    scale = np.tile(np.divide(size, observation.size), 2)
    for fruit in observation.fruit:
        if fruit.confidence < _SURE_CONFIDENCE:
            x0, y0, x1, y1 = np.rint(fruit.box * scale).astype(int)
            labels[y0:y1, x0:x1] = UNLABELLED
    if candidate.why == Why.DOUBTFUL:
        view = View.of(rig, observation.camera, size)
        in_a_band = np.zeros_like(labels)
        for number in rig.nozzles_of(observation.camera):
            cv2.fillConvexPoly(in_a_band, np.rint(view.band_outline(rig.nozzle[number])).astype(np.int32), (1,))
        labels[(in_a_band == 1) & (labels == OTHER)] = UNLABELLED
    return labels
