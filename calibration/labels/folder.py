"""A folder or zip file of photos with their labels. docs/labels.md has the layouts."""

import re
import shutil
import tempfile
import weakref
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from calibration.labels.annotation_files import find_annotations
from calibration.labels.archive import unpack
from calibration.labels.boxes import read_box_tables
from calibration.labels.instances import with_instances
from calibration.labels.layout import Layout
from calibration.labels.masks import MaskReader, mask_source
from calibration.labels.photos import LabelledPhoto, Labels
from calibration.labels.splits import Split, chosen_split, splits_of
from calibration.labels.voc import VOC
from edge.errors import OrchardError
from edge.media.photos import read_reduced
from edge.vision.class_names import ClassNames
from edge.vision.classes import BUILT_IN, MODEL_LABELLED, OTHER, UNLABELLED, ClassTable

_NAMED_ONE_BY_ONE = 5
_LABEL_STUDIO_PNG = re.compile(r"task-\d+-annotation-\d+")


class _RememberedNames(ClassNames):
    """Looks each name up once, and keeps it for the summary."""

    def __init__(self, mappings: Sequence[str], table: ClassTable) -> None:
        super().__init__(mappings, table)
        self.used: dict[str, int] = {}

    def class_of(self, name: str) -> int:
        if name not in self.used:
            self.used[name] = super().class_of(name)
        return self.used[name]


class LabelledFolder:
    """Reads its photos one at a time. With `on_problem`, one that cannot be read is reported and passed over."""

    def __init__(
        self,
        folder: Path,
        on_problem: Callable[[OrchardError], None] | None = None,
        classes: Sequence[str] = (),
        least_pixels: int | None = None,
        *,
        class_table: ClassTable = BUILT_IN,
        split: Split = "all",
    ) -> None:
        """`classes` are mappings such as "pomme=fruit". Large photos may be decoded as small as `least_pixels`."""
        self._least_pixels = least_pixels
        self._on_problem = on_problem
        self.notes: list[str] = []
        """What is left out, for the user to read."""
        names = self._names = _RememberedNames(classes, class_table)
        self.class_table = names.table
        """The one given, and any class that the mappings add."""

        layout = self._layout = Layout(self._opened(folder))
        if not layout.photos:
            raise OrchardError(
                f"{folder} holds no photos; export the labels with them, or put them in a folder called images there"
            )
        self._mask_reader = MaskReader(layout.root, layout.masks.values(), names)
        self._box_tables = read_box_tables(layout, names)
        self._annotations = {
            key: annotation
            for key, annotation in find_annotations(layout, names, self.notes.append).items()
            if key not in layout.masks or annotation.format == VOC
        }
        self._has_outlines = any(annotation.has_outlines for annotation in self._annotations.values())

        self._drawn_keys = layout.masks.keys() | self._annotations.keys()
        labelled = self._drawn_keys | self._box_tables.keys()
        if not labelled:
            raise OrchardError(f"{folder} has no labels for its photos; {self._how_to_add_labels()}")
        self._keys = self._choose([key for key in layout.photos if key in labelled], split)
        self._note_unlabelled([path for key, path in layout.photos.items() if key not in labelled])

    def _opened(self, given: Path) -> Path:
        """The folder itself, or that of a data.yaml, or one that a zip file is unpacked in for as long as we last."""
        if given.is_dir():
            return given
        if not given.exists():
            raise OrchardError(f"{given} does not exist; check the path")
        if given.suffix.lower() in (".yaml", ".yml"):
            return given.parent
        scratch = Path(tempfile.mkdtemp(prefix="orchard-"))
        weakref.finalize(self, shutil.rmtree, scratch, ignore_errors=True)
        unpack(given, scratch / given.name)
        return scratch / given.name

    def _how_to_add_labels(self) -> str:
        if self.notes:
            return self.notes[0]
        if any(_LABEL_STUDIO_PNG.match(path.name) for path in self._layout.pictures):
            return "Label Studio's PNG export does not say which photo a mask is for, so export JSON instead"
        if any(path.suffix.lower() in (".h5", ".npy") for path in self._layout.files):
            return "HDF5 and NumPy files are not read, so export the masks as PNG or TIFF"
        return "add a PNG mask named like each in a folder called masks, or export COCO, YOLO or Pascal VOC"

    def _choose(self, keys: list[str], wanted: Split) -> list[str]:
        """Photos in no split are for learning."""
        subsets = {key: annotation.subset for key, annotation in self._annotations.items()}
        known_splits = splits_of(self._layout, subsets)
        splits: dict[str, Split] = {key: known_splits.get(key, "train") for key in keys}
        self.split_sizes = Counter(splits.values())
        self.split = chosen_split(wanted, set(self.split_sizes))
        """The one that is read. It differs from the one asked for where the photos have none such."""
        return [key for key in keys if self.split in ("all", splits[key])]

    def _note_unlabelled(self, paths: list[Path]) -> None:
        self.notes += [f"{path} has no labels, so it is left out." for path in paths[:_NAMED_ONE_BY_ONE]]
        if len(paths) > _NAMED_ONE_BY_ONE:
            self.notes.append(f"So are {len(paths) - _NAMED_ONE_BY_ONE} more.")

    def names_used(self, class_id: int) -> list[str]:
        """What the labels that were read so far call the class."""
        return [name for name, meaning in self._names.used.items() if meaning == class_id]

    @property
    def formats(self) -> list[str]:
        """The kinds of label that are read, as a user knows them."""
        found = ["masks" for key in self._keys if key in self._layout.masks]
        for annotations in (self._annotations, self._box_tables):
            found += [annotations[key].format for key in self._keys if key in annotations]
        return list(dict.fromkeys(found))

    @property
    def origin(self) -> str:
        """Of the labels, for a model's provenance."""
        sources = [mask_source(path) for path in self._layout.masks.values()]
        sources += [annotation.source for annotation in self._annotations.values()]
        by_models = sorted({source[:200] for source in sources if source and MODEL_LABELLED in source})
        if by_models:
            return "; ".join(by_models)
        if self._layout.masks:
            return "masks"
        return "outlines" if self._has_outlines else "boxes"

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[LabelledPhoto]:
        for index in range(len(self)):
            try:
                photo = self.read(index, self._least_pixels)
            except OrchardError as problem:
                if self._on_problem is None:
                    raise
                self._on_problem(problem)
            else:
                yield photo

    def read(self, index: int, least_pixels: int | None) -> LabelledPhoto:
        key = self._keys[index]
        frame, size = read_reduced(self._layout.photos[key], least_pixels)
        name = self._layout.name(key)
        labels = self._from_mask(key, size) if key in self._layout.masks else self._from_shapes(key, size)
        if self._has_rows_for(key):
            listed = self._box_tables[key].bare_boxes(name, size)
            labels = replace(labels, boxes=listed.boxes, box_classes=listed.box_classes)
        return LabelledPhoto(name, frame, labels.mask, labels.boxes, size, labels.box_classes, labels.instances)

    def _has_rows_for(self, key: str) -> bool:
        """No rows mean that there is nothing to box, unless the table is only for the photos without other labels."""
        if key not in self._box_tables:
            return False
        is_mixed_set = len(self._drawn_keys) < len(self._layout.photos)
        is_labelled_otherwise = is_mixed_set and key in self._drawn_keys
        return bool(self._box_tables[key].shapes) or not is_labelled_otherwise

    def _from_shapes(self, key: str, size: tuple[int, int]) -> Labels:
        if key not in self._annotations:
            return Labels()
        name = self._layout.name(key)
        if self._has_outlines:
            return self._annotations[key].draw(name, size, self.class_table)
        return self._annotations[key].bare_boxes(name, size)

    def _from_mask(self, key: str, size: tuple[int, int]) -> Labels:
        mask = self._mask_reader.read(self._layout.masks[key], size)
        labels = Labels(mask)
        if key in self._layout.instances:
            labels = with_instances(mask, self._layout.instances[key], self.class_table)
        boxed = self._from_shapes(key, size)
        return _with_boxes(labels, boxed)


def _with_boxes(masked: Labels, boxed: Labels) -> Labels:
    """Pascal VOC boxes the things in its masks too. CVAT's export of it boxes only the things that have no mask."""
    if masked.mask is None or boxed.boxes is None or boxed.box_classes is None or not len(boxed.boxes):
        return masked
    is_new = np.zeros(len(boxed.boxes), bool)
    for number, (x0, y0, x1, y1) in enumerate(boxed.boxes.round().clip(0).astype(int)):
        inside = masked.mask[y0:y1, x0:x1]
        is_new[number] = inside.size and (inside == boxed.box_classes[number]).mean() < 0.1
        if is_new[number]:
            inside[inside == OTHER] = UNLABELLED
    is_added = is_new | (masked.boxes is None)
    return masked.with_boxes_of(Labels.of(None, boxed.boxes[is_added], boxed.box_classes[is_added]))
