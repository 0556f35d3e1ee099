"""What puts labels on a mask: a finger's stroke, or the dabs of a model's guess."""

import secrets
from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import Field

import edge
from calibration.page.exchange import Message
from calibration.teacher import sure_labels
from edge.arrays import Array, Image
from edge.vision.classes import CLASS_NAMES, UNLABELLED
from edge.vision.scaling import resize_labels, size_of

_Share = Annotated[float, Field(ge=-1, le=2)]
_DAB_RADIUS_PX = 2
_DABS_A_CLASS = 90
_CLEARANCE = np.ones((7, 7), np.uint8)


class Edit(Message):
    """A request to change one photo's mask."""

    photo: str
    id: str = Field(default_factory=secrets.token_urlsafe, max_length=64)
    """Given by the phone, which may send the same edit many times."""


class Stroke(Edit):
    """In shares of the photo's width and height."""

    brush: int = Field(ge=0, le=UNLABELLED)
    radius: float = Field(gt=0, le=0.5)
    points: list[tuple[_Share, _Share]] = Field(min_length=1, max_length=4000)

    def draw(self, mask: Array) -> None:
        shares = [self.points[0], *self.points]  # the first twice, so that a tap draws a dot
        points = np.rint(np.multiply(shares, size_of(mask)) - 0.5).astype(np.int32)
        thickness_px = max(1, round(2 * self.radius * mask.shape[1]))
        cv2.polylines(mask, [points], False, (self.brush,), thickness_px)


class Dabs(Edit):
    model: str
    size: tuple[int, int]
    """Of the picture that the model saw."""
    places: list[tuple[int, int, int]]
    """Each is a class id, x and y."""

    def draw(self, mask: Array) -> None:
        """Never over what is painted."""
        dabs = np.full(self.size[::-1], UNLABELLED, np.uint8)
        for class_id, x, y in self.places:
            cv2.circle(dabs, (x, y), _DAB_RADIUS_PX, (class_id,), -1)
        np.copyto(mask, resize_labels(dabs, size_of(mask)), where=mask == UNLABELLED)


class Guess(Edit):
    model: Literal["orchard", "sai-lda"]
    """Not apple, whose terms would pass to the user's own model."""

    def dabs(self, frame: Image) -> Dabs:
        """Where the model is sure. A filled picture would drown out the strokes that correct it."""
        labels = sure_labels(frame) if self.model == "sai-lda" else edge.load(self.model).segment(frame).labels
        random = np.random.default_rng(0)
        places = []
        for class_id in range(len(CLASS_NAMES)):
            well_inside = cv2.erode((labels == class_id).view(np.uint8), _CLEARANCE)
            chosen = random.permutation(np.argwhere(well_inside))[:_DABS_A_CLASS]
            places += [(class_id, x, y) for y, x in chosen.tolist()]
        return Dabs(photo=self.photo, id=self.id, model=self.model, size=size_of(labels), places=places)


class Undo(Message):
    photo: str
    edit: str = Field(max_length=64)
    """The id of the stroke or guess to take back."""
