"""The classes in a mask. Each has an id, a name and a role, and all that follows a model asks for the role."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

import numpy as np

from edge.arrays import Array
from edge.errors import OrchardError

OTHER, FRUIT, FOLIAGE, TRUNK = range(4)
PLANT_CLASSES = FRUIT, FOLIAGE, TRUNK
UNLABELLED = 255
CLASS_NAMES = ("other", "fruit", "foliage", "trunk")
MODEL_LABELLED = "model-labelled"
"""The mark on every file of labels that a model made."""
NAMES_FILE, ROLES_FILE = "class_names.txt", "own_classes.txt"
"""In a folder of labels: the name of each value in its masks, and NAME=ROLE for each class of the user's own."""
IGNORE = "ignore"
"""What users call the pixels that are unlabelled. No class may take this name."""
_LONGEST_NAME = 64


class Role(str, Enum):
    FRUIT = "fruit"
    """Found one by one, tracked and counted. Sprayed in fruit and canopy mode."""
    CANOPY = "canopy"
    """Sprayed in canopy mode."""
    AVOID = "avoid"
    """Never sprayed, in any mode, nor is anything near it."""
    OTHER = "other"
    """Only reported."""


@dataclass(frozen=True)
class PixelClass:
    id: int
    name: str
    role: Role


@dataclass(frozen=True)
class ClassTable:
    """In the order of their ids, which count from 0. The built-in classes come first, and then a model's own."""

    classes: tuple[PixelClass, ...]

    def __iter__(self) -> Iterator[PixelClass]:
        return iter(self.classes)

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, class_id: int) -> PixelClass:
        return self.classes[class_id]

    @property
    def own(self) -> tuple[PixelClass, ...]:
        return self.classes[len(CLASS_NAMES) :]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(one.name for one in self.classes)

    def ids_with(self, *roles: Role) -> tuple[int, ...]:
        return tuple(one.id for one in self.classes if one.role in roles)

    def named(self, name: str) -> PixelClass | None:
        """Whatever the case of its letters."""
        wanted = name.strip().casefold()
        return next((one for one in self.classes if one.name.casefold() == wanted), None)

    def id_of(self, name: str) -> int:
        """Of a class that it is known to have."""
        found = self.named(name)
        assert found is not None, name
        return found.id

    def with_class(self, name: str, role: Role) -> "ClassTable":
        """This table and one more class, under the next id. A class that it already has changes nothing."""
        name = name.strip()
        existing = self.named(name)
        if existing is not None:
            if existing.role != role:
                raise OrchardError(
                    f"the class {existing.name!r} already has the role {existing.role.value}; choose another name"
                )
            return self
        if not (0 < len(name) <= _LONGEST_NAME and name.isprintable()) or name.casefold() == IGNORE:
            raise OrchardError(
                f"{name[:_LONGEST_NAME]!r} cannot name a class; use 1 to {_LONGEST_NAME} characters on one line, "
                f"other than {IGNORE!r}"
            )
        if len(self) == UNLABELLED:
            raise OrchardError(f"there is no room for the class {name!r}; a model can have {len(self.own)} of its own")
        return ClassTable((*self.classes, PixelClass(len(self), name, role)))

    def extended(self, new_classes: Iterable[str]) -> "ClassTable":
        """With the classes that `--new-class` gave, each as NAME=ROLE."""
        roles = {role.value: role for role in Role}
        table = self
        for new_class in new_classes:
            name, _, role_name = new_class.rpartition("=")
            role = roles.get(role_name.strip().casefold())
            if role is None or not name.strip():
                raise OrchardError(f"--new-class {new_class} must be NAME=ROLE, with one of {', '.join(roles)}")
            table = table.with_class(name, role)
        return table

    @cached_property
    def is_canopy(self) -> Array:
        """By class id: whether canopy mode sprays it."""
        return self._flags(Role.CANOPY, Role.FRUIT)

    @cached_property
    def is_avoided(self) -> Array:
        """By class id: whether spray must keep clear of it."""
        return self._flags(Role.AVOID)

    def _flags(self, *roles: Role) -> Array:
        flags = np.zeros(256, bool)
        flags[list(self.ids_with(*roles))] = True
        return flags


_BUILT_IN_ROLES = Role.OTHER, Role.FRUIT, Role.CANOPY, Role.OTHER
BUILT_IN = ClassTable(tuple(map(PixelClass, range(len(CLASS_NAMES)), CLASS_NAMES, _BUILT_IN_ROLES)))
