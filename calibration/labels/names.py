"""From the names in other people's labels to the photos that they mean."""

import unicodedata
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from edge.errors import OrchardError
from edge.media.files import files_in


def stem_of(name: str | Path) -> str:
    """The same for a photo and its labels, whatever the case, the ending and the system that wrote the path."""
    normalised = unicodedata.normalize("NFKC", str(name)).casefold()
    path = PurePosixPath(normalised.replace("\\", "/"))
    return str(path.parent / path.stem)


def by_stem(folder: Path, endings: Collection[str], skip: Path | None = None) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    for path in files_in(folder, endings, skip):
        stem = stem_of(path.relative_to(folder))
        if stem in paths:
            raise OrchardError(f"{paths[stem]} and {path.name} share a name, so their labels are ambiguous; rename one")
        paths[stem] = path
    return paths
