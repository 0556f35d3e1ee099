"""The model in use, which a new one has to beat."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

import edge
from calibration.fitting.learnt_photos import LearntPhotos
from calibration.fitting.validation import Found
from calibration.labels.photos import TrainingPhoto
from edge.vision.catalog import is_name
from edge.vision.classes import OTHER, ClassTable


class Rival:
    def __init__(self, name: str, model: str | Path, photos: Sequence[TrainingPhoto], table: ClassTable) -> None:
        """`name` is for the user to read. `table` is the new model's, whose ids all that this finds is given in."""
        self.name = name
        self.model = edge.load(model)
        self._photos = photos
        self._new_ids = np.full(256, OTHER, np.uint8)
        for one in self.model.class_table:
            namesake = table.named(one.name)
            self._new_ids[one.id] = namesake.id if namesake else OTHER

        is_file = not (isinstance(model, str) and is_name(model))
        record = LearntPhotos.in_model(name, Path(model).read_bytes()) if is_file else None
        self._learnt = record.among(photos) if record else {}
        self.may_have_learnt_any = is_file and record is None and "recipe" in self.model.provenance
        """True of a model from before they kept a list of their photos."""

    @property
    def classes(self) -> set[int]:
        return {int(self._new_ids[class_id]) for class_id in self.model.classes} - {OTHER}

    @property
    def fair_photos(self) -> list[int]:
        """Those that it did not learn, and those for which it kept what it found before it learnt them."""
        unfair = {index for index, found in self._learnt.items() if found is None}
        return [index for index in range(len(self._photos)) if index not in unfair]

    def found_in(self, index: int) -> Found:
        found = self._learnt.get(index) or Found.by(self.model, self._photos[index].frame)
        fruit_classes = self._new_ids[found.fruit[:, 4].astype(np.uint8)]
        return Found(self._new_ids[found.labels], np.column_stack([found.fruit[:, :4], fruit_classes]))
