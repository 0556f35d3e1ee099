"""A mask as a PNG file. For a large photo, enlarging the labels and encoding them would cost more than all the rest."""

import struct

import numpy as np
from zlib_ng import zlib_ng

from edge.arrays import Array
from edge.vision.scaling import resize_labels

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_UP_FILTER = 2
_BAND_BYTES = 1 << 18  # stays in the cache


def _chunk(kind: bytes, body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib_ng.crc32(kind + body))


def mask_png(labels: Array, size: tuple[int, int], source: str) -> bytes:
    """Of `resize_labels(labels, size)`, of which only the rows that differ are made. `source` says who labelled it."""
    width, height = size
    rows = np.zeros((len(labels) + 1, 1 + width), np.uint8)  # each behind its filter; the last one says "as above"
    rows[:-1, 1:], rows[-1, 0] = resize_labels(labels, (width, len(labels))), _UP_FILTER
    picks = resize_labels(np.arange(len(labels), dtype=np.uint16)[:, None], (1, height)).ravel()
    picks[1:][picks[1:] == picks[:-1]] = len(labels)
    packer, band = zlib_ng.compressobj(1, strategy=zlib_ng.Z_RLE), 1 + _BAND_BYTES // width
    packed = [packer.compress(rows[picks[top : top + band]].data) for top in range(0, height, band)]
    return b"".join(
        [
            _SIGNATURE,
            _chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)),
            _chunk(b"tEXt", b"Source\0" + source.encode("latin-1", "replace")),
            _chunk(b"IDAT", b"".join(packed) + packer.flush()),
            _chunk(b"IEND", b""),
        ]
    )
