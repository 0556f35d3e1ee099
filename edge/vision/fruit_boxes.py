"""Separate fruit from a network's cells, each of which votes for the box of the fruit that it lies on."""

from typing import Annotated

import numpy as np
from pydantic import Field

from edge.arrays import Array, kernel
from edge.vision.model_file import Record
from edge.vision.scaling import size_of

_ONE_CELL_PX = 20  # a fruit this small may get a single vote, so a solid mask backs it instead
_SOLID_FILL = 0.5
_NEVER_BEHIND_PX = 20  # beside a close fruit, a box this large is more often a half-hidden one
_VOTING_SHARE = 0.5  # of the box threshold: weaker cells only help to place a box
_SAME_FRUIT_OVERLAP = 0.35
_VOTING_OVERLAP = 0.4
_INSIDE = 0.75  # a box with this much of itself inside a surer one is a part of that fruit
_MOST_CELLS = 1500
_LONGEST_LOG_REACH = 6


class BoxRules(Record):
    """Which boxes count as fruit. The defaults are for files that state none."""

    least_fill: Annotated[float, Field(ge=0, lt=1)] = 0.1
    """Of a box, by the mask."""
    px_a_vote: Annotated[float, Field(gt=0)] = 30
    """A box needs a full vote from the cells for each this much of its size."""
    least_relative_size: Annotated[float, Field(ge=0, lt=1)] = 0
    """Against the frame's typical fruit. A much smaller one hangs in the row behind."""


def logit(probability: float) -> float:
    return float(np.log(probability / (1 - probability)))


def fruit_from_cells(cells: Array, mask: Array, threshold: float, rules: BoxRules) -> Array:
    """Rows of x0, y0, x1, y1, area and confidence, in the pixels of `mask`, which is 1 on fruit.

    `cells` has planes of a centre logit, and of the log reach in cells to the left, top, right and bottom.
    """
    y, x = np.nonzero(cells[0] > logit(_VOTING_SHARE * threshold))
    surest = np.argsort(-cells[0, y, x], kind="stable")[:_MOST_CELLS]
    y, x = y[surest], x[surest]
    scores = 1 / (1 + np.exp(-cells[0, y, x].astype(float)))

    reaches = np.exp(np.minimum(cells[1:, y, x].T, _LONGEST_LOG_REACH))
    boxes_in_cells = np.array([x, y, x, y]).T + 0.5 + reaches * (-1, -1, 1, 1)
    boxes_in_shares = boxes_in_cells / (2 * size_of(cells[0]))  # the size twice over, for both corners
    boxes = np.ascontiguousarray(boxes_in_shares.clip(0, 1) * (2 * size_of(mask)))
    areas = np.maximum((boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1]), 1e-6)
    return _backed(_merge_boxes(boxes, areas, scores, mask, threshold), rules)


def _backed(candidates: Array, rules: BoxRules) -> Array:
    mask_area, votes, box_area = candidates[:, 4], candidates[:, 6], candidates[:, 7]
    fill, size_px = mask_area / box_area, np.sqrt(box_area)
    solid_and_small = (size_px <= _ONE_CELL_PX) & (fill > _SOLID_FILL)
    well_voted = (fill >= rules.least_fill) & (votes >= size_px / rules.px_a_vote)
    typical_px = (votes**2 @ size_px) / max(votes @ votes, 1e-9)
    in_this_row = size_px >= min(rules.least_relative_size * typical_px, _NEVER_BEHIND_PX)
    fruit: Array = candidates[(solid_and_small | well_voted) & in_this_row, :6]
    return fruit


@kernel
def _merge_boxes(boxes: Array, areas: Array, scores: Array, mask: Array, threshold: float) -> Array:
    """The surest free box founds a fruit. Those much like it vote on its edges; those that overlap it are spent.

    Its row also has its votes, and the area of the box that founded it.
    """
    spent = np.zeros(len(boxes), np.bool_)
    fruit = np.zeros((len(boxes), 8))
    count = 0
    for first in range(len(boxes)):
        if spent[first] or scores[first] < threshold:
            continue
        row, votes = fruit[count], 1e-9
        for other in range(first, len(boxes)):
            across = min(boxes[first, 2], boxes[other, 2]) - max(boxes[first, 0], boxes[other, 0])
            down = min(boxes[first, 3], boxes[other, 3]) - max(boxes[first, 1], boxes[other, 1])
            if across <= 0 or down <= 0 or spent[other]:
                continue
            common = across * down
            overlap = common / (areas[first] + areas[other] - common)
            spent[other] = overlap > _SAME_FRUIT_OVERLAP or common > _INSIDE * areas[other]
            if overlap > _VOTING_OVERLAP:
                vote = scores[other] ** 2
                for edge in range(4):
                    row[edge] += vote * boxes[other, edge]
                votes += vote
        for edge in range(4):
            row[edge] /= votes

        mask_area = 0
        for y in range(round(row[1]), round(row[3])):
            for x in range(round(row[0]), round(row[2])):
                mask_area += mask[y, x]
        row[4], row[5], row[6], row[7] = mask_area, scores[first], votes, areas[first]
        count += 1
    return fruit[:count]
