"""A folder of photos with their labels. docs/labels.md has the layouts."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from calibration.labels.annotation import Annotation
from calibration.labels.annotation_files import find_annotations
from calibration.labels.boxes import read_boxes
from calibration.labels.masks import MASK_ENDINGS, MaskReader, mask_source
from calibration.labels.names import by_stem
from calibration.labels.photos import LabelledPhoto
from edge.errors import OrchardError
from edge.media.photos import PHOTO_ENDINGS, read_reduced
from edge.vision.class_names import ClassNames
from edge.vision.classes import MODEL_LABELLED


def photos_in(folder: Path) -> tuple[Path, dict[str, Path]]:
    """Where the photos are, and each by its stem."""
    photo_folder = folder / "images" if (folder / "images").is_dir() else folder
    photos = by_stem(photo_folder, PHOTO_ENDINGS, skip=(folder / "masks").resolve())
    if not photos:
        raise OrchardError(f"{photo_folder} holds no photos; put them in {folder / 'images'}")
    return photo_folder, photos


class LabelledFolder:
    """Reads its photos one at a time. With `on_problem`, one that cannot be read is reported and passed over."""

    def __init__(
        self,
        folder: Path,
        on_problem: Callable[[OrchardError], None] | None = None,
        classes: Sequence[str] = (),
        least_pixels: int | None = None,
    ) -> None:
        """`classes` are mappings such as "pomme=fruit". Large photos may be decoded as small as `least_pixels`."""
        self._least_pixels = least_pixels
        self._on_problem = on_problem
        names = ClassNames(classes)
        self.notes: list[str] = []
        """What is left out, for the user to read."""
        self._photo_folder, self._photos = photos_in(folder)
        self._masks = by_stem(folder / "masks", MASK_ENDINGS)
        self._mask_reader = MaskReader(folder, self._masks.values(), names)
        self._boxes = read_boxes(folder / "boxes.csv") if (folder / "boxes.csv").exists() else None
        self._refuse_labels_without_photos(folder)

        self._annotations: dict[str, Annotation] = {}
        if len(self._masks) < len(self._photos):
            found = find_annotations(folder, self._photo_folder, self._photos, names, self.notes.append)
            self._annotations = {stem: annotation for stem, annotation in found.items() if stem not in self._masks}
        self._has_outlines = any(annotation.has_outlines for annotation in self._annotations.values())

        labelled = self._masks.keys() | self._annotations.keys()
        if not labelled and self._boxes is None:
            raise OrchardError(
                f"{folder} has no labels for its photos; add a PNG mask named like each in {folder / 'masks'}, "
                "or LabelMe, COCO or YOLO files"
            )
        self._stems = [stem for stem in self._photos if stem in labelled or self._boxes is not None]
        unlabelled = [path for stem, path in self._photos.items() if labelled and stem not in labelled]
        self.notes += [f"{path} has no mask or outlines, so its pixels are left out." for path in unlabelled]

    def _refuse_labels_without_photos(self, folder: Path) -> None:
        stray_masks = self._masks.keys() - self._photos.keys()
        if stray_masks:
            raise OrchardError(f"{self._masks[min(stray_masks)]} has no photo of the same name; rename or remove it")
        stray_boxes = set(self._boxes or ()) - self._photos.keys()
        if stray_boxes:
            raise OrchardError(
                f"{folder / 'boxes.csv'} names the missing photo {min(stray_boxes)}; add it or remove its rows"
            )

    @property
    def origin(self) -> str:
        """Of the labels, for a model's provenance."""
        sources = [mask_source(path) for path in self._masks.values()]
        sources += [annotation.source for annotation in self._annotations.values()]
        by_models = sorted({source[:200] for source in sources if source and MODEL_LABELLED in source})
        if by_models:
            return "; ".join(by_models)
        return "masks" if self._masks else "outlines"

    def __len__(self) -> int:
        return len(self._stems)

    def __iter__(self) -> Iterator[LabelledPhoto]:
        for stem in self._stems:
            try:
                photo = self._read(stem)
            except OrchardError as problem:
                if self._on_problem is None:
                    raise
                self._on_problem(problem)
            else:
                yield photo

    def _read(self, stem: str) -> LabelledPhoto:
        name = self._photos[stem].relative_to(self._photo_folder).as_posix()
        frame, size = read_reduced(self._photos[stem], self._least_pixels)
        mask = boxes = None
        if stem in self._masks:
            mask = self._mask_reader.read(self._masks[stem], size)
        elif stem in self._annotations:
            drawn, boxes = self._annotations[stem].labels(name, size)
            mask = drawn if self._has_outlines else None
        if self._boxes is not None:
            boxes = np.array(self._boxes.get(stem, []), float).reshape(-1, 4)
        return LabelledPhoto(name, frame, mask, boxes, size)
