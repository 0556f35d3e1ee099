"""What the set-up steps last left in the rig file. It is kept beside that file."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from edge.atomic import write_atomically

_MOST_ENTRIES = 500
_DIGESTS = TypeAdapter(dict[str, str])


def _digest(value: object) -> str:
    """Nothing is kept in the clear, since a camera's source may hold a password."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


class StepRecord:
    """Figures by subject. Both are plain values, such as tuples of numbers."""

    def __init__(self, rig_file: Path) -> None:
        self._file = rig_file.with_name(f".{rig_file.name}.steps")
        self._digests: dict[str, str] = {}
        with suppress(FileNotFoundError, ValidationError):
            self._digests = _DIGESTS.validate_json(self._file.read_bytes())

    def holds(self, subject: object, figures: object) -> bool:
        return self._digests.get(_digest(subject)) == _digest(figures)

    def note(self, figures_by_subject: Mapping[object, object]) -> None:
        for subject, figures in figures_by_subject.items():
            self._digests.pop(_digest(subject), None)  # so that it counts as the newest
            self._digests[_digest(subject)] = _digest(figures)
        newest = list(self._digests.items())[-_MOST_ENTRIES:]
        write_atomically(self._file, _DIGESTS.dump_json(dict(newest)), durable=True)
