"""The text of a file of labels."""

from pathlib import Path

from edge.errors import OrchardError

_MAX_MB = 500


def read_text(path: Path) -> str:
    if path.stat().st_size > _MAX_MB * 10**6:
        raise OrchardError(f"it is over the limit of {_MAX_MB} MB; split the labels")
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise OrchardError("it is not UTF-8 text; save it as UTF-8") from error


def read_lines(path: Path) -> list[str]:
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]
