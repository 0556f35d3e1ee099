"""What a video's container says of itself and OpenCV does not pass on: whether it is whole, and when it was filmed.

A decoder simply stops where a copy stopped, and the stated number of frames is wrong for many sound files. But each
container states the length of its parts, so a part that runs past the end of the file is proof.
"""

import struct
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import BinaryIO

_MP4_STARTS = (b"ftyp", b"moov", b"mdat", b"wide", b"free")
_MP4_NEEDED = (b"moov", b"moof", b"mdat")  # cameras append data of their own after these, in any form
_MP4_EPOCH = datetime(1904, 1, 1, tzinfo=timezone.utc)
_MP4_TAIL_BYTES = 1 << 16
_MATROSKA_START = bytes.fromhex("1a45dfa3")
_MATROSKA_SEGMENT, _MATROSKA_CLUSTER = bytes.fromhex("18538067"), bytes.fromhex("1f43b675")
_AVI_UNKNOWN_LENGTH = 0xFFFFFFFF
_TRANSPORT_SYNC = 0x47
_TRANSPORT_PACKET_BYTES = 188
_STAMP_BYTES = 4  # which camcorders put before each packet
_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"


def is_whole(path: Path) -> bool:
    """By the content, whatever the ending. A bare H.264 stream states no lengths, and passes."""
    size = path.stat().st_size
    with path.open("rb") as file:
        start = file.read(_TRANSPORT_PACKET_BYTES + 2 * _STAMP_BYTES + 1)
        if start[4:8] in _MP4_STARTS:
            return _mp4_is_whole(file, size)
        if start.startswith(_MATROSKA_START):
            return _matroska_is_whole(file, size)
        if start.startswith(b"RIFF"):
            return _avi_is_whole(file, size)
        if start.startswith(_JPEG_START):
            return _JPEG_END in _read(file, max(size - 64, 0), 64)  # some padding may follow
        for stamp_bytes in (0, _STAMP_BYTES):
            packet_bytes = stamp_bytes + _TRANSPORT_PACKET_BYTES
            if set(start[stamp_bytes::packet_bytes]) == {_TRANSPORT_SYNC}:
                return size % packet_bytes == 0 and _read(file, size - _TRANSPORT_PACKET_BYTES, 1)[0] == _TRANSPORT_SYNC
    return True


def filmed_at(path: Path) -> datetime | None:
    """When an MP4 or MOV file began, by its camera's clock."""
    with path.open("rb") as file:
        for kind, start, end in _mp4_boxes(file, 0, path.stat().st_size):
            if kind == b"moov":
                return _movie_start(file, start, end)
    return None


def _movie_start(file: BinaryIO, start: int, end: int) -> datetime | None:
    parts = {kind: _read(file, first, min(last - first, 512)) for kind, first, last in _mp4_boxes(file, start, end)}
    header = parts.get(b"mvhd", b"").ljust(32, b"\0")
    has_long_fields = header[0] == 1
    created_s, _, ticks_per_s, ticks = struct.unpack_from(">QQIQ" if has_long_fields else ">IIII", header, 4)
    if not (0 < created_s < 2**33 and ticks_per_s):
        return None
    is_stamped_at_end = b"com.android.version" in parts.get(b"meta", b"")
    return _MP4_EPOCH + timedelta(seconds=created_s - (ticks / ticks_per_s if is_stamped_at_end else 0))


def _read(file: BinaryIO, start: int, count: int) -> bytes:
    file.seek(start)
    return file.read(count)


def _mp4_boxes(file: BinaryIO, start: int, end: int) -> Iterator[tuple[bytes, int, int]]:
    """Each one's kind, and where its content starts and ends."""
    while start + 8 <= end:
        length, kind, long_length = struct.unpack(">I4sQ", _read(file, start, 16).ljust(16, b"\0"))
        header_bytes = 8
        if length == 1:
            length, header_bytes = long_length, 16
        elif length == 0:  # it runs to the end
            length = end - start
        if length < header_bytes:
            return
        yield kind, start + header_bytes, start + length
        start += length


def _mp4_is_whole(file: BinaryIO, size: int) -> bool:
    for kind, start, end in _mp4_boxes(file, 0, size):
        if kind in _MP4_NEEDED and end > size:
            return False
        if kind == b"mdat" and end == size and end - start > _MP4_TAIL_BYTES:
            # A download reserves the whole length at once, and leaves zeros where it did not get to.
            return any(_read(file, end - _MP4_TAIL_BYTES, _MP4_TAIL_BYTES))
    return True


def _matroska_is_whole(file: BinaryIO, size: int) -> bool:
    start = 0
    while start < size:
        header = _read(file, start, 16).ljust(16, b"\0")
        # Both the kind and the length tell their own width, by the zero bits that they start with.
        kind_bytes = 9 - header[0].bit_length()
        length_bytes = 9 - header[kind_bytes].bit_length()
        if kind_bytes > 4 or length_bytes > 8:
            return False
        unknown_length = (1 << 7 * length_bytes) - 1  # of a recording that was written as a stream
        length = int.from_bytes(header[kind_bytes : kind_bytes + length_bytes], "big") & unknown_length
        start += kind_bytes + length_bytes
        if length != unknown_length and start + length > size:
            return False
        kind = header[:kind_bytes]
        if kind == _MATROSKA_SEGMENT and length != unknown_length:
            size = start + length
        if kind not in (_MATROSKA_SEGMENT, _MATROSKA_CLUSTER):  # those two are entered
            start += length
    return True


def _avi_is_whole(file: BinaryIO, size: int) -> bool:
    start = stated_end = 0
    while start + 8 <= size:
        kind, length = struct.unpack("<4sI", _read(file, start, 8))
        if start >= stated_end and kind != b"RIFF":  # dashboard cameras pad their files
            return True
        end = size if length == _AVI_UNKNOWN_LENGTH else start + 8 + length
        if end > size or not any(kind):
            return False
        stated_end = max(stated_end, end)
        start = start + 12 if kind in (b"RIFF", b"LIST") else end + length % 2  # those two are entered
    return True
