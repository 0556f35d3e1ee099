"""A mask as a PNG file.

Pillow and OpenCV must first enlarge the labels to the photo's size and then filter every row. For a large photo that
takes nearly as long as decoding and segmenting it. Here only the rows that differ are made, which is several times
faster: `python -m benchmarks DATA masks` compares them.
"""

import json
import struct

import numpy as np
from zlib_ng import zlib_ng

from edge.arrays import Array
from edge.vision.classes import BUILT_IN, ClassTable
from edge.vision.scaling import resize_labels

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_UP_FILTER = 2
_BAND_BYTES = 1 << 18  # stays in the cache


def _chunk(kind: bytes, body: bytes) -> bytes:
    length = struct.pack(">I", len(body))
    checksum = struct.pack(">I", zlib_ng.crc32(kind + body))
    return length + kind + body + checksum


def _compressed_rows(labels: Array, width: int, height: int) -> bytes:
    # Each row starts with its filter's number. One more row, of zeros behind the Up filter, means "as above".
    as_above = len(labels)
    rows = np.zeros((len(labels) + 1, 1 + width), np.uint8)
    rows[:as_above, 1:] = resize_labels(labels, (width, len(labels)))
    rows[as_above, 0] = _UP_FILTER

    row_numbers = np.arange(len(labels), dtype=np.uint16)[:, None]
    source_rows = resize_labels(row_numbers, (1, height)).ravel()
    repeats = source_rows[1:] == source_rows[:-1]
    source_rows[1:][repeats] = as_above

    compressor = zlib_ng.compressobj(1, strategy=zlib_ng.Z_RLE)
    band_rows = 1 + _BAND_BYTES // width
    pieces = []
    for top in range(0, height, band_rows):
        band = rows[source_rows[top : top + band_rows]]
        pieces.append(compressor.compress(band.data))
    pieces.append(compressor.flush())
    return b"".join(pieces)


def mask_png(labels: Array, size: tuple[int, int], source: str, table: ClassTable = BUILT_IN) -> bytes:
    """Of `resize_labels(labels, size)`. `source` says who labelled it. Own classes are named in the file too."""
    width, height = size
    header = struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)  # 8 bits of grey, not interlaced
    texts = {"Source": source}
    if table.own:
        texts["Classes"] = json.dumps(table.names)
    return b"".join(
        [
            _SIGNATURE,
            _chunk(b"IHDR", header),
            *(_chunk(b"tEXt", f"{key}\0{text}".encode("latin-1", "replace")) for key, text in texts.items()),
            _chunk(b"IDAT", _compressed_rows(labels, width, height)),
            _chunk(b"IEND", b""),
        ]
    )
