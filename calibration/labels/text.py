"""The contents of a file of labels."""

import codecs
from pathlib import Path

from edge.errors import OrchardError

MAX_MB = 500


def check_size(path: Path) -> None:
    if path.stat().st_size > MAX_MB * 10**6:
        raise OrchardError(f"it is over the limit of {MAX_MB} MB; split the labels")


def read_undecoded(path: Path) -> memoryview:
    """UTF-8, left as bytes: as text, a large file could take four times its size."""
    check_size(path)
    content = path.read_bytes()
    start = len(codecs.BOM_UTF8) if content.startswith(codecs.BOM_UTF8) else 0
    return memoryview(content)[start:]


def read_text(path: Path) -> str:
    check_size(path)
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise OrchardError("it is not UTF-8 text; save it as UTF-8") from error


def read_lines(path: Path) -> list[str]:
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]
