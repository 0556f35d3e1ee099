"""A mask as a PNG file. For a large photo, enlarging the labels and encoding them would cost more than all the rest."""

import struct
from itertools import groupby

import numpy as np
from isal import isal_zlib

from edge.arrays import Array
from edge.vision.scaling import resize_labels

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_AS_ABOVE = b"\2"  # PNG's Up filter, under which a repeated row is all zeros


def _chunk(kind: bytes, body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", isal_zlib.crc32(kind + body))


def mask_png(labels: Array, size: tuple[int, int], source: str) -> bytes:
    """Of `resize_labels(labels, size)`, of which only the rows that differ are made. `source` says who labelled it."""
    width, height = size
    rows = np.pad(resize_labels(labels, (width, len(labels))), ((0, 0), (1, 0)))
    picks = resize_labels(np.arange(len(labels), dtype=np.uint16)[:, None], (1, height)).ravel().tolist()
    packer, repeat = isal_zlib.compressobj(1), _AS_ABOVE + bytes(width)
    packed = [packer.compress(rows[row].tobytes() + repeat * (len([*run]) - 1)) for row, run in groupby(picks)]
    return b"".join(
        [
            _SIGNATURE,
            _chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)),
            _chunk(b"tEXt", b"Source\0" + source.encode("latin-1", "replace")),
            _chunk(b"IDAT", b"".join(packed) + packer.flush()),
            _chunk(b"IEND", b""),
        ]
    )
