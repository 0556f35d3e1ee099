"""From the names in other people's labels and models to our classes."""

import re
import shlex
from collections.abc import Iterable

from edge.errors import OrchardError
from edge.vision.classes import BUILT_IN, FOLIAGE, FRUIT, IGNORE, OTHER, TRUNK, UNLABELLED, ClassTable, Role

_WORDS = {
    OTHER: "other background bg sky ground soil grass",
    FRUIT: "fruit fruitlet apple apricot avocado banana berry blackberry blueberry bunch cherry citrus cucumber fig "
    "grape grapefruit kiwi kiwifruit lemon lime mandarin mango nectarine olive orange peach pear pepper persimmon plum "
    "pomegranate raspberry strawberry tomato",
    FOLIAGE: "foliage leaf leaves canopy crown",
    TRUNK: "trunk branch",
    UNLABELLED: "ignore unlabelled unlabeled void",
}
_PEOPLE_AND_ANIMALS = (
    "person people human pedestrian worker picker farmer man men woman women child children cyclist rider "
    "animal livestock bird cat dog horse pony donkey sheep lamb goat cow cattle calf calves pig boar deer fox rabbit "
    "hare chicken hen duck goose geese elephant bear zebra giraffe kangaroo"
)
_QUALIFIERS = {"red", "green", "yellow", "ripe", "unripe", "mature", "immature"}


def _with_plurals(words: str) -> set[str]:
    return {form for word in words.split() for form in (word, f"{word}s", f"{word}es", re.sub("y$", "ies", word))}


_KNOWN = {word: class_id for class_id, words in _WORDS.items() for word in _with_plurals(words)}
_AVOIDED = _with_plurals(_PEOPLE_AND_ANIMALS)


def _words_in(name: str) -> list[str]:
    runs_of_letters = re.findall(r"[^\W\d_]+", name.casefold())
    return [word for word in runs_of_letters if word not in _QUALIFIERS]


def is_person_or_animal(name: str) -> bool:
    """Every word must say so: a hot dog and a teddy bear are neither."""
    words = _words_in(name)
    return bool(words) and all(word in _AVOIDED for word in words)


class ClassNames:
    """A name means what `--class` says, or else the class of that name in the table, or else what its words mean."""

    def __init__(self, mappings: Iterable[str] = (), table: ClassTable = BUILT_IN) -> None:
        """Each mapping is NAME=CLASS. A CLASS of "avoid" adds NAME to the table, as a class with that role."""
        self.table = table
        self.mappings = tuple(mappings)
        self._given: dict[str, int] = {}
        for mapping in self.mappings:
            name, _, choice = (part.strip() for part in mapping.rpartition("="))
            if name and choice.casefold() == Role.AVOID and not self.table.named(choice):
                self.table, choice = self.table.with_class(name, Role.AVOID), name
            chosen = self.table.named(choice)
            if not name or not (chosen or choice.casefold() == IGNORE):
                choices = ", ".join([*self.table.names, IGNORE])
                raise OrchardError(f"--class {mapping} must be NAME=CLASS, with one of {choices}")
            self._given[name.casefold()] = chosen.id if chosen else UNLABELLED

    @property
    def given_names(self) -> list[str]:
        """Those that `--class` speaks of, in lower case."""
        return list(self._given)

    def given(self, name: str) -> int | None:
        """What `--class` says of the name."""
        return self._given.get(name.strip().casefold())

    def known(self, name: str) -> int | None:
        given = self.given(name)
        if given is not None:
            return given
        in_table = self.table.named(name)
        if in_table is not None:
            return in_table.id
        meanings = {_KNOWN.get(word) for word in _words_in(name)}
        return meanings.pop() if len(meanings) == 1 else None  # every word must be known, and all agree

    def class_of(self, name: str) -> int:
        class_id = self.known(name)
        if class_id is not None:
            return class_id
        if is_person_or_animal(name):
            raise OrchardError(
                f"the class {name!r} is not built in; to keep spray clear of it, fit with "
                f"--new-class {shlex.quote(f'{name}=avoid')}, or else give --class {shlex.quote(f'{name}=other')}"
            )
        raise OrchardError(
            f"the class {name!r} is unknown; map it with --class {shlex.quote(f'{name}=fruit')}, "
            "or =foliage, =trunk, =other or =ignore; or fit a class of your own with "
            f"--new-class {shlex.quote(f'{name}=fruit')}, or =canopy, =avoid or =other"
        )
