"""Reads one MCAP file of ours, going on after any damage.

mcap's own reader makes objects for each message, which for a day's two million frames takes most of a minute. It also
stops at the first damaged chunk. Here the messages stay in arrays until one is asked for.
"""

import contextlib
import io
import mmap
import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import zstandard
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.records import Channel, Metadata
from numpy.lib.stride_tricks import sliding_window_view
from zlib_ng import zlib_ng

from edge.arrays import Array
from edge.logs.segments import METADATA_NAME

_MAGIC = b"\x89MCAP0\r\n"
_RECORD_HEAD = struct.Struct("<BQ")  # opcode and length
_CHUNK_HEAD = struct.Struct("<QQQI8sQ")  # first and last time, size, CRC, compression, compressed size
_ZSTD = b"\x04\0\0\0zstd"
_ZSTD_FROM, _ZSTD_TO = 37, 45  # where a chunk's record has that
_MESSAGE_HEAD = np.dtype(
    [("opcode", "u1"), ("length", "<u8"), ("channel", "<u2"), ("sequence", "<u4"), ("log", "<i8"), ("publish", "<i8")]
)
_CHUNK, _CHANNEL, _METADATA = map(int, (Opcode.CHUNK, Opcode.CHANNEL, Opcode.METADATA))
_DATA_END, _CHUNK_INDEX = map(int, (Opcode.DATA_END, Opcode.CHUNK_INDEX))
_FOOTER_BYTES = 37  # with the closing magic
_OPCODES = frozenset(map(int, Opcode))
_UNKNOWN_SIZE = -1
_LARGEST_CHUNK = 256 << 20
_NAMING_CHUNKS = 8
_BATCH_BYTES = 4 << 20
_OPENING_BYTES = 80
_PADDING = bytes(_MESSAGE_HEAD.itemsize + _OPENING_BYTES)


class Chunk(NamedTuple):
    time_ns: int
    size: int
    crc: int
    start: int
    end: int
    """Of its compressed bytes in the file."""


class Message(NamedTuple):
    topic: str
    time_ns: int
    published_ns: int
    sequence: int
    data: bytes


@dataclass(frozen=True)
class Batch:
    """The messages of some chunks, in their order."""

    topics: dict[int, str]
    heads: Array
    starts: Array
    data: bytes

    def __len__(self) -> int:
        return len(self.heads)

    def messages(self) -> Iterator[Message]:
        for (_, length, channel, sequence, log_ns, publish_ns), start in zip(
            self.heads.tolist(), self.starts.tolist(), strict=True
        ):
            data = self.data[start + _MESSAGE_HEAD.itemsize : start + _RECORD_HEAD.size + length]
            yield Message(self.topics[channel], log_ns, publish_ns, sequence, data)

    def only(self, *topics: str) -> "Batch":
        channels = [channel for channel, topic in self.topics.items() if topic in topics]
        is_wanted = np.isin(self.heads["channel"], channels)
        return Batch(self.topics, self.heads[is_wanted], self.starts[is_wanted], self.data)

    def openings(self) -> bytes:
        """The beginning of each message, one after the other."""
        return _bytes_at(self.data, self.starts + _MESSAGE_HEAD.itemsize, _OPENING_BYTES).tobytes()


def _bytes_at(data: bytes, starts: Array, count: int) -> Array:
    return np.asarray(sliding_window_view(np.frombuffer(data, np.uint8), count)[starts])


class SegmentFile:
    def __init__(self, content: "mmap.mmap | bytes") -> None:
        self._content = content
        self._topics: dict[int, str] = {}
        self._decompressor = zstandard.ZstdDecompressor()
        self.is_cut_short = False
        self.is_damaged = False
        """Both are known once the chunks have been read."""

    def about(self) -> dict[str, str]:
        """Our metadata, which comes before the first chunk. Empty if it is missing."""
        for opcode, start, end in self._records():
            if opcode == _CHUNK:
                break
            if opcode == _METADATA:
                with contextlib.suppress(McapError, ValueError, struct.error):
                    metadata = Metadata.read(ReadDataStream(io.BytesIO(self._content[start:end])))
                    return metadata.metadata if metadata.name == METADATA_NAME else {}
        return {}

    def chunks(self) -> Iterator[Chunk]:
        for opcode, start, end in self._records():
            if opcode == _CHUNK:
                time_ns, _, size, crc, _, _ = _CHUNK_HEAD.unpack_from(self._content, start)
                yield Chunk(time_ns, size, crc, start + _CHUNK_HEAD.size, end)
            elif opcode == _CHANNEL:  # the index repeats them, so they outlive the chunk that had them first
                self._note_channel(self._content[start:end])

    def batches(self, chunks: Iterable[Chunk]) -> Iterator[Batch]:
        pieces: list[bytes] = []
        size = 0
        for chunk in chunks:
            pieces.append(self._unpacked(chunk))
            size += len(pieces[-1])
            if size >= _BATCH_BYTES:
                yield self._batch(pieces)
                pieces, size = [], 0
        if size:
            yield self._batch(pieces)

    def batches_of(self, chunk: Chunk) -> Iterator[Batch]:
        """One chunk by itself. Its topics are named in the file's first chunks, and again in its index."""
        chunks = list(self.chunks())
        earlier = [one for one in chunks if one.start < chunk.start] if self.is_cut_short else []
        list(self.batches(earlier[:_NAMING_CHUNKS]))
        return self.batches([chunk])

    def _records(self) -> Iterator[tuple[int, int, int]]:
        """The opcode of each, and where its body starts and ends. After nonsense it looks for the next chunk."""
        content, size = self._content, len(self._content)
        place = last_chunk = len(_MAGIC)
        has_end, has_skipped = content[-len(_MAGIC) :] == _MAGIC, False
        is_in_index = False
        while place + _RECORD_HEAD.size <= size:
            opcode, length = _RECORD_HEAD.unpack_from(content, place)
            start = place + _RECORD_HEAD.size
            end = start + length
            if has_end and ((is_in_index and opcode == _CHUNK_INDEX) or place == size - _FOOTER_BYTES):
                return  # the rest of the index says nothing new
            # A wrong length or opcode must not hide a chunk.
            looks_like_chunk = content[place + _ZSTD_FROM : place + _ZSTD_TO] == _ZSTD
            is_chunk = opcode == _CHUNK
            is_whole = end <= size and (length >= _CHUNK_HEAD.size or not is_chunk)
            if opcode in _OPCODES and is_whole and is_chunk == looks_like_chunk:
                if is_chunk:
                    last_chunk = place
                    self.is_damaged |= has_skipped
                is_in_index = opcode == _DATA_END or (is_in_index and not is_chunk)
                yield opcode, start, end
                place = end
                continue
            found = content.find(_ZSTD, last_chunk + _ZSTD_TO)
            if found < 0:
                break
            has_skipped = True
            place = last_chunk = found - _ZSTD_FROM
        self.is_cut_short = True

    def _unpacked(self, chunk: Chunk) -> bytes:
        """Empty if it is damaged."""
        packed = self._content[chunk.start : chunk.end]
        try:
            has_its_size = zstandard.frame_content_size(packed) in (chunk.size, _UNKNOWN_SIZE)
            if has_its_size and chunk.size <= _LARGEST_CHUNK:
                data = self._decompressor.decompress(packed, chunk.size)
                if zlib_ng.crc32(data) == chunk.crc:
                    return data
        except zstandard.ZstdError:
            pass
        self.is_damaged = True
        return b""

    def _batch(self, pieces: Sequence[bytes]) -> Batch:
        data = b"".join([*pieces, _PADDING])
        last_head = len(data) - len(_PADDING)
        read_head, head_bytes = _RECORD_HEAD.unpack_from, _RECORD_HEAD.size
        places, place = [], 0
        while place < last_head:
            places.append(place)
            place += head_bytes + read_head(data, place)[1]
        starts = np.array(places)
        heads = _bytes_at(data, starts, _MESSAGE_HEAD.itemsize).view(_MESSAGE_HEAD)[:, 0]
        for index in np.flatnonzero(heads["opcode"] == _CHANNEL):
            start = places[index] + head_bytes
            self._note_channel(data[start : start + int(heads["length"][index])])
        is_known = (heads["opcode"] == Opcode.MESSAGE) & np.isin(heads["channel"], list(self._topics))
        return Batch(self._topics, heads[is_known], starts[is_known], data)

    def _note_channel(self, body: bytes) -> None:
        with contextlib.suppress(McapError, ValueError, struct.error):
            channel = Channel.read(ReadDataStream(io.BytesIO(body)))
            self._topics[channel.id] = channel.topic


@contextlib.contextmanager
def opened_segment(path: Path) -> Iterator[SegmentFile]:
    with path.open("rb") as file:
        if not path.stat().st_size:  # which cannot be mapped
            yield SegmentFile(b"")
            return
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            yield SegmentFile(content)
