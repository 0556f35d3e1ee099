"""The interface that every model has."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, Protocol

import numpy as np

from edge.arrays import Array, Image
from edge.errors import OrchardError
from edge.vision.classes import BUILT_IN
from edge.vision.scaling import DECODED_PIXELS, WORKING_PIXELS, resize_frame, size_of, working_size
from edge.vision.segmentation import Segmentation

Labelling = tuple[Array, Callable[[], Array]]
"""Labels at the working size, and how to find the separate fruit in them (see `Segmentation.find_fruit`)."""


class Stream(Protocol):
    def segment(self, frame: Image) -> Segmentation: ...


class Model(ABC):
    classes: tuple[int, ...]
    """The class ids that it finds, besides "other"."""
    class_table = BUILT_IN
    """The name and the role of each class id."""
    name_mappings: tuple[str, ...] = ()
    """As `--class` takes them: what the names in the labels that it learnt from mean."""
    working_pixels = WORKING_PIXELS
    decoded_pixels: int | None = DECODED_PIXELS
    """A large photo may be decoded with as few as these. With None, it is decoded in full."""
    finds_whole_trees = False
    sha256 = ""
    """Of its file, if it has one."""
    provenance: Mapping[str, Any] = MappingProxyType({})

    @property
    def provider(self) -> str:
        """What does its arithmetic."""
        return "CPU"

    def working_size(self, size: tuple[int, int]) -> tuple[int, int]:
        """The width and height at which it labels a frame of that size."""
        return working_size(*size, self.working_pixels)

    def to_working_size(self, frame: Image) -> Image:
        return resize_frame(frame, self.working_size(size_of(frame)))

    def segment(self, frame: Image) -> Segmentation:
        """Segment a BGR uint8 frame of any size. The same frame always gives the same result."""
        if not (isinstance(frame, np.ndarray) and frame.dtype == np.uint8 and frame.shape[2:] == (3,) and frame.size):
            got = f"{frame.dtype} of shape {frame.shape}" if isinstance(frame, np.ndarray) else type(frame).__name__
            raise OrchardError(f"a frame must be a BGR uint8 array of shape (height, width, 3), not {got}")
        working = np.ascontiguousarray(self.to_working_size(frame))
        return Segmentation(size_of(frame), working, *self.label(working), self.class_table)

    def stream(self) -> Stream:
        """For video: what this returns may carry state from frame to frame."""
        return self

    def lenient(self) -> "Model":
        """The same model, offering doubtful fruit too if it can. It is for callers who check each over many frames."""
        return self

    @abstractmethod
    def label(self, frame: Image) -> Labelling:
        """Label a contiguous frame that is already at the working size."""
