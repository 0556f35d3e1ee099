"""The errors that a user can mend."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class OrchardError(Exception):
    """Its message is one line that names the cause and the remedy."""


@contextmanager
def naming(subject: object) -> Iterator[None]:
    """Puts the file at fault in front of an error from code that only saw its contents."""
    try:
        yield
    except OrchardError as error:
        raise OrchardError(f"{subject}: {error}") from error


def first_problem(error: ValidationError) -> str:
    """One line for a failed validation: where, and what is wrong."""
    problem = error.errors()[0]
    message = problem["msg"].removeprefix("Value error, ")
    place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in problem["loc"])
    return f"{place}: {message}" if place else message
