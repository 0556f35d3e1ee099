"""What has been done already: a small hidden file for each mask, from which the tables are put together.

A receipt is written before its mask and counts only beside it, so every mask that exists is finished work.
"""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from edge.atomic import write_atomically

RECEIPT_FOLDER = ".done"
RECEIPT_FORMAT = 2
"""Rises when the outputs change, so that earlier work is done again."""


@dataclass(frozen=True)
class Receipt:
    order: str
    """A digest of the input's state, the model, the options and our version. Any other receipt is void."""
    files: dict[str, int]
    """The outputs' sizes, by which one that a power cut left empty is known."""
    tables: dict[str, tuple[int, str]] = field(default_factory=dict)
    """For each table, the number of rows and their text."""
    image: dict[str, Any] = field(default_factory=dict)
    annotations: list[dict[str, Any]] = field(default_factory=list)
    frames: int = 0
    """For a whole video, whose frames have receipts of their own."""


def write_receipt(out: Path, stem: str, receipt: Receipt) -> None:
    write_atomically(out / RECEIPT_FOLDER / stem, json.dumps(vars(receipt)).encode())


def read_receipt(out: Path, stem: str) -> Receipt:
    return Receipt(**json.loads((out / RECEIPT_FOLDER / stem).read_bytes()))


def files_written(out: Path, stem: str) -> list[str]:
    """By the last run, whatever its order was."""
    with suppress(OSError, TypeError, ValueError):
        return list(read_receipt(out, stem).files)
    return []


def valid_receipt(out: Path, stem: str, order: str) -> Receipt | None:
    with suppress(OSError, TypeError, ValueError):
        receipt = read_receipt(out, stem)
        if receipt.order != order:
            return None
        sizes = {name: (out / name).stat().st_size for name in receipt.files}
        if sizes == receipt.files:
            return receipt
    return None
