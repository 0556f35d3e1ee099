"""The user's own brushes. The folder of photos keeps them, a line for each, as `--new-class` takes them."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from calibration.labels.text import read_lines
from edge.atomic import write_atomically
from edge.errors import OrchardError, naming
from edge.vision.classes import BUILT_IN, NAMES_FILE, ROLES_FILE, ClassTable, PixelClass, Role

MOST_OWN_CLASSES = 12  # there are no more colours to tell them apart by


def class_table_of(folder: Path) -> ClassTable:
    with naming(folder / ROLES_FILE):
        return BUILT_IN.extended(_lines_of(folder / ROLES_FILE))


def new_class_options(table: ClassTable) -> list[str]:
    """Each is NAME=ROLE."""
    return [f"{one.name}={one.role.value}" for one in table.own]


def add_class(folder: Path, name: str, role: Role) -> PixelClass:
    """An own class of that name gets the new role, and keeps its strokes."""
    table = class_table_of(folder)
    existing = table.named(name)
    if existing in BUILT_IN.classes:
        raise OrchardError(f"there is a brush {name.strip()!r} already; choose another name")
    if existing:
        table = ClassTable(tuple(replace(one, role=role) if one == existing else one for one in table))
    else:
        table = table.with_class(name, role)
    if len(table.own) > MOST_OWN_CLASSES:
        raise OrchardError(f"the page has room for {MOST_OWN_CLASSES} brushes of your own; use one that is there")
    _name_the_values(folder / NAMES_FILE, table)
    _write_lines(folder / ROLES_FILE, new_class_options(table))
    return table[existing.id if existing else len(table) - 1]


def _name_the_values(path: Path, table: ClassTable) -> None:
    """For whatever reads the masks. A list that came with other masks must keep its meaning."""
    listed = _lines_of(path)
    for value, (name, ours) in enumerate(zip(listed, table.names, strict=False)):
        if name.casefold() != ours.casefold():
            remedy = "add that brush first" if value >= len(BUILT_IN) else "start the page with another --folder"
            raise OrchardError(f"the folder's {path.name} has {name!r} in the place of {ours!r}; {remedy}")
    if len(table) > len(listed):
        _write_lines(path, table.names)


def _lines_of(path: Path) -> list[str]:
    return read_lines(path) if path.exists() else []


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    write_atomically(path, "".join(f"{line}\n" for line in lines).encode(), durable=True)
