"""Chooses crown and trunk among the regions, and tidies the result."""

from collections.abc import Callable
from typing import Literal

import cv2
import numpy as np

from edge.arrays import Array, Image
from edge.vision.classes import FOLIAGE, TRUNK
from edge.vision.forest.trees import checked_trees
from edge.vision.model import Labelling, Model
from edge.vision.model_file import Description, ModelFile
from edge.vision.scaling import resize_labels, size_of
from edge.vision.tree.features import Regions

PASSES = 2
_TRUNK_THRESHOLD = 0.17
_LEAST_TREE = 0.004  # of the frame
_LEAST_SURENESS = 0.6  # somewhere in a tree
_DISC = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))


class TreeDescription(Description):
    kind: Literal["tree"] = "tree"


def guesses(regions: Regions, forest: Callable[[Array], Array], passes: int = PASSES) -> list[Array]:
    """The first guess, and each pass's chances of crown and trunk. Each pass sees the one before."""
    found = [regions.first_guess()]
    for _ in range(passes):
        found.append(forest(regions.rows(found[-1]))[:, [FOLIAGE, TRUNK]])
    return found


def tree_labels(regions: Regions, chances: Array, size: tuple[int, int], threshold: float) -> Array:
    crown, trunk = (plane.astype(np.float32)[regions.numbers] for plane in chances.T)
    whole = cv2.GaussianBlur(crown + trunk, (0, 0), 2)
    mask = cv2.morphologyEx(
        cv2.morphologyEx((whole > threshold).view(np.uint8), cv2.MORPH_OPEN, _DISC),
        cv2.MORPH_CLOSE,
        _DISC,
        iterations=2,
    )
    trunk = cv2.blur(trunk, (1, 7))
    woody = (trunk > _TRUNK_THRESHOLD) & (trunk > 0.6 * crown)
    count, pieces, figures, _ = cv2.connectedComponentsWithStats(mask | woody)
    sure = np.bincount(pieces[(whole > _LEAST_SURENESS) | (trunk > _LEAST_SURENESS - 0.15)], minlength=count) > 0
    woody_area = np.bincount(pieces[woody], minlength=count)
    is_tree = sure & (figures[:, cv2.CC_STAT_AREA] + 4 * woody_area > _LEAST_TREE * mask.size)
    is_tree[0] = False
    # Foliage that pokes in from the side, with no trunk and beside a larger tree, is a neighbour's.
    areas, at_a_side = figures[:, cv2.CC_STAT_AREA], np.isin(range(count), pieces[:, [0, -1]])
    is_tree &= ~at_a_side | (woody_area > 0.02 * areas) | (areas >= 0.7 * areas[is_tree].max(initial=0))
    labels = np.where(woody, np.uint8(TRUNK), np.uint8(FOLIAGE)) * is_tree[pieces]
    return resize_labels(labels, size)


class TreeModel(Model):
    finds_whole_trees = True

    classes = (FOLIAGE, TRUNK)

    def __init__(self, file: ModelFile) -> None:
        self.description = file.describe(TreeDescription)
        self._trees = checked_trees(file, self.description.reference)

    def label(self, frame: Image) -> Labelling:
        regions = Regions(frame)
        chances = guesses(regions, self._trees.probabilities)[-1]
        return tree_labels(regions, chances, size_of(frame), self.description.threshold), lambda: np.zeros((0, 6))
