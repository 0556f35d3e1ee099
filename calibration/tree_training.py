"""python -m calibration.tree_training DATA: rebuilds the tree model's region classifier, and cross-validates it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import click
import cv2
import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.pipeline import Pipeline
from tqdm import tqdm

from calibration.forest.export import fit_all_classes, forest_graph, forest_reference
from calibration.labels.folder import LabelledFolder
from calibration.labels.photos import TrainingPhoto
from calibration.model_writing import model_bytes
from calibration.scores import Scorecard
from edge.arrays import Array, Image
from edge.atomic import write_atomically
from edge.cli.output import EXISTING_FOLDER, FILE, print_table
from edge.rig.view import View
from edge.simulator.painting import Layer, paint_grass, paint_tree
from edge.simulator.scene import Scene
from edge.vision.classes import FOLIAGE, TRUNK, UNLABELLED
from edge.vision.scaling import resize_labels, size_of
from edge.vision.tree.features import Regions
from edge.vision.tree.model import TreeDescription, guesses, tree_labels

_CREDITS = {
    "trees": "Tree Dataset of Urban Street, Yang et al. 2023; LGPL-3.0",
    "trunks": "probably the Salient-Trunk set, Li et al. 2023; no licence stated",
}
_VIEWS = 6
_ROWS_A_VIEW = 220
_RENDERED = 6
_FOLDS = 5
_THRESHOLD = 0.5


@dataclass(frozen=True, eq=False)
class _View:
    regions: Regions
    chosen: Array
    labels: Array


@dataclass(frozen=True, eq=False)
class _Photo:
    source: str
    photo: TrainingPhoto
    views: list[_View]


def _split_whole_tree(mask: Array) -> Array:
    """Its set labels a tree as one. What is narrow and below the crown is taken as trunk."""
    tree = (mask > 0).view(np.uint8)
    crown = cv2.morphologyEx(tree, cv2.MORPH_OPEN, np.ones((3, max(3, tree.sum(axis=1).max() // 5) | 1), np.uint8))
    rows = np.flatnonzero(crown.any(axis=1))
    low = np.arange(len(mask))[:, None] > (rows[-1] - 0.1 * len(rows) if len(rows) else 0)
    return np.where((tree > crown) & low, TRUNK, tree * FOLIAGE).astype(np.uint8)


def _with_crowns(frame: Image, mask: Array) -> Array:
    """Its set calls a crown background. What is high, dark against the sky and joined to a trunk is taken as crown."""
    blue = frame[..., 0]
    sky = cv2.blur(cv2.dilate(blue, np.ones((15, 61), np.uint8)), (31, 31))
    high = np.arange(len(mask))[:, None] < np.quantile(np.flatnonzero(mask.any(axis=1)), 0.35)
    leafy = cv2.morphologyEx(((blue < 0.55 * sky) & high).view(np.uint8), cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8))
    pieces = cv2.connectedComponents(cv2.dilate(leafy, np.ones((5, 5), np.uint8)))[1]
    joined = np.isin(pieces, pieces[mask == TRUNK])
    beside = cv2.dilate(mask, np.ones((5, 5), np.uint8)) > 0
    return np.where((leafy > 0) & ~beside, np.where(joined, FOLIAGE, UNLABELLED), mask).astype(np.uint8)


def _views(frame: Image, mask: Array, random: np.random.Generator) -> Iterator[_View]:
    """The photo, then other framings and light. One is a strip from beside or below the tree, with no subject."""
    height, width = mask.shape
    for view in range(_VIEWS):
        picture, labels = frame, mask
        if view:
            zoom, shift = (
                np.exp(random.uniform(-0.3, 0.2, 2).mean() + random.normal(0, 0.1, 2)),
                random.normal(0, (0.08, 0.04)),
            )
            if view == _VIEWS - 1:
                zoom, shift = np.array([2.5, 2.5]), random.choice((-0.75, 0.75), 2)
            zoom[0] *= (-1) ** view
            warp = np.column_stack([np.diag(zoom), (0.5 + shift - zoom / 2) * (width, height)])
            picture = cv2.transform(
                cv2.warpAffine(frame, warp, (width, height), borderMode=cv2.BORDER_REFLECT),
                np.diag(np.exp(random.normal(0, 0.12) + random.normal(0, 0.03, 3))),
            )
            labels = cv2.warpAffine(mask, warp, (width, height), flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT)
        regions = Regions(picture)
        small = np.minimum(resize_labels(labels, size_of(regions.numbers)), 4)
        tally = np.bincount(regions.numbers.ravel() * 5 + small.ravel(), minlength=regions.count * 5).reshape(-1, 5)
        winners = (tally * (1, 1, 1, 1.3, 1)).argmax(axis=1)
        near_trunk = (
            np.bincount(
                regions.numbers[cv2.dilate((small == TRUNK).view(np.uint8), np.ones((9, 9), np.uint8)) > 0],
                minlength=regions.count,
            )
            > 0
        )
        chosen = np.flatnonzero(
            (winners < 4) & (random.random(regions.count) < _ROWS_A_VIEW / regions.count * (1 + 3 * near_trunk))
        )
        yield _View(regions, chosen, winners[chosen])


def _fit(views: Sequence[_View], earlier: Sequence[Sequence[Array]], trees: int) -> tuple[Pipeline, Array]:
    rows = np.concatenate(
        [view.regions.rows(guess)[view.chosen] for view, own in zip(views, earlier, strict=True) for guess in own]
    )
    labels = np.concatenate([view.labels for view, own in zip(views, earlier, strict=True) for _ in own])
    forest = ExtraTreesClassifier(
        trees, max_leaf_nodes=900, min_samples_leaf=5, max_features=0.35, n_jobs=-1, random_state=0
    )
    return fit_all_classes(Pipeline([("forest", forest)]), rows, labels), rows


def train(photos: Sequence[_Photo]) -> tuple[Pipeline, Array]:
    """One forest serves both passes. It learns the second from first passes by forests that had not seen the photo."""
    halves = [[view for photo in photos[half::2] for view in photo.views] for half in (0, 1)]
    earlier = []
    for views, others in (halves, halves[::-1]):
        stranger = _fit(others, [[view.regions.first_guess()] for view in others], trees=10)[0]
        earlier += [guesses(view.regions, stranger.predict_proba, passes=1) for view in views]
    return _fit([*halves[0], *halves[1]], earlier, trees=28)


def _rendered(random: np.random.Generator) -> TrainingPhoto:
    """A tree of the simulator, whose trunk is plain to see and exactly labelled. The real sets have few such."""
    lawn, subject = Layer.blank(9, -6, 0.5, (12, 6), 0.015), Layer.blank(3, -1, 2.4, (2, 2.4), 0.005)
    paint_grass(lawn, 0.3, random)
    paint_tree(subject, 0, random.uniform(0.3, 0.7), random.uniform(1.3, 2.1), random)
    bark = subject.labels == TRUNK
    subject.picture[bark, :3] = random.uniform(25, 150) * random.uniform((0.7, 0.85, 0.95), 1.05)
    for layer in (lawn, subject):
        layer.roughen(random)
    view = View(300, 400, random.uniform(330, 560), 1, random.uniform(0.85, 1.1), 3)
    return TrainingPhoto(
        "", Scene(2, [lawn], [subject], 0).picture(view, 0), Scene(2, [], [subject], 0).labels(view, 0)
    )


def read_photos(data: Path) -> list[_Photo]:
    random = np.random.default_rng(0)
    photos = []
    for source in _CREDITS:
        for labelled in LabelledFolder(data / source / "test"):
            assert labelled.mask is not None
            photo = TrainingPhoto.from_labelled(labelled.name, labelled.frame, labelled.mask)
            mask = _split_whole_tree(photo.mask) if source == "trees" else _with_crowns(photo.frame, photo.mask)
            photos.append(_Photo(source, photo, list(_views(photo.frame, mask, random))))
    for photo in (_rendered(random) for _ in range(_RENDERED)):
        photos.append(_Photo("rendered", photo, list(_views(photo.frame, photo.mask, random))))
    return photos


def cross_validate(photos: Sequence[_Photo]) -> dict[str, dict[str, float]]:
    cards = {source: Scorecard() for source in _CREDITS}
    for fold in tqdm(range(_FOLDS), unit="fold", disable=None):
        forest = train([photo for place, photo in enumerate(photos) if place % _FOLDS != fold])[0]
        for held in (photo for photo in photos[fold::_FOLDS] if photo.source in cards):
            regions = held.views[0].regions
            labels = tree_labels(
                regions, guesses(regions, forest.predict_proba)[-1], size_of(held.photo.frame), _THRESHOLD
            )
            cards[held.source].add_mask(held.photo.mask, labels)
    return {
        source: {name: value for name, value in card.figures().items() if name.startswith(source[:-1])}
        for source, card in cards.items()
    }


@click.command()
@click.argument("data", type=EXISTING_FOLDER)
@click.option("--out", type=FILE, default="models/tree.onnx", show_default=True)
def rebuild(data: Path, out: Path) -> None:
    """Train on DATA/trees and DATA/trunks. They have no train part, so the figures come from cross-validation."""
    photos = read_photos(data)
    figures = cross_validate(photos)
    forest, rows = train(photos)
    provenance = {
        "data": [*_CREDITS.values(), f"{_RENDERED} trees of the project's simulator"],
        "labels": "the sets' own; crowns and trunks that a set does not label are model-labelled",
        "cross_validation": figures,
    }
    description = TreeDescription(
        classes=("other", "foliage", "trunk"),
        threshold=_THRESHOLD,
        provenance=provenance,
        reference=forest_reference(forest, rows),
    )
    write_atomically(out, model_bytes(forest_graph(forest), description))
    print_table(figures)


if __name__ == "__main__":
    rebuild()
