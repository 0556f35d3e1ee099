"""From the best views of each fruit to its diameter, or to none."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge.tracking.position import CountedFruit

# Both are against the usual fruit of its class, so that pears and bunches are judged by their own shape.
_LEAST_FILL = 0.85
_ODDEST_SHAPE = 1.2
_OUTLINE_DOUBT_PX = 0.5  # where the model draws the edge is much the same in every view
_HIDDEN_DOUBT = 0.02  # of the diameter: a leaf may hide a sliver in all of them
_LEAST_PX = 6


@dataclass(frozen=True)
class Diameter:
    """Across the fruit, as a grader's ring takes it. In the lengths of the odometer."""

    length_m: float
    doubt_share: float


def diameters(fruit: Sequence[CountedFruit], focal_px: float) -> list[Diameter | None]:
    """None for a fruit that was never seen well enough."""
    shapes = {}
    for class_id in {one.class_id for one in fruit if one.size}:
        sizes = [one.size for one in fruit if one.size and one.class_id == class_id]
        usual_fill = float(np.median([size.fill for size in sizes]))
        usual_tallness = float(np.median([size.tall_m / size.width_m for size in sizes]))
        shapes[class_id] = usual_fill, usual_tallness
    return [_diameter(one, *shapes[one.class_id], focal_px) if one.size else None for one in fruit]


def _diameter(fruit: CountedFruit, usual_fill: float, usual_tallness: float, focal_px: float) -> Diameter | None:
    size = fruit.size
    assert size
    # What hides a part of it makes it narrower or lower, never larger.
    smaller_m, larger_m = sorted((size.width_m, size.tall_m / usual_tallness))
    across_px = larger_m / fruit.position.range_m * focal_px
    if size.fill < _LEAST_FILL * usual_fill or larger_m > _ODDEST_SHAPE * smaller_m or across_px < _LEAST_PX:
        return None
    shape_doubt = (larger_m / smaller_m - 1) / 2
    return Diameter(larger_m, math.hypot(size.doubt_share, shape_doubt, _OUTLINE_DOUBT_PX / across_px, _HIDDEN_DOUBT))
