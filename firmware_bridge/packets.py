"""Bytes to packets and back: COBS framing, a header and a CRC-32. See docs/protocol.md."""

import struct
import zlib
from dataclasses import dataclass

from cobs import cobs

_HEADER = struct.Struct("<BHH")
_CRC = struct.Struct("<I")
MAX_PAYLOAD_BYTES = 1024
BITS_PER_BYTE = 10  # with the start and stop bits


@dataclass(frozen=True)
class Packet:
    kind: int
    session: int
    sequence: int
    payload: bytes

    def encode(self) -> bytes:
        """With a zero at each end, so that noise or half a packet before it costs nothing more."""
        body = _HEADER.pack(self.kind, self.session, self.sequence) + self.payload
        return b"\0" + bytes(cobs.encode(body + _CRC.pack(zlib.crc32(body)))) + b"\0"


def wire_bytes(payload_bytes: int) -> int:
    """The most that a packet with this payload takes on the line."""
    framed = _HEADER.size + payload_bytes + _CRC.size
    return framed + framed // 254 + 3


def line_time_ns(byte_count: int, baud: int) -> int:
    return byte_count * BITS_PER_BYTE * 10**9 // baud


def wrapped(value: int, bits: int) -> int:
    """As a signed integer of that many bits: the right difference between two counters that wrap."""
    half = 1 << bits - 1
    return (value + half) % (2 * half) - half


class PacketDecoder:
    """Takes a stream in any pieces, and holds at most one packet's worth of it."""

    def __init__(self) -> None:
        self.damaged = 0
        self._unfinished = b""

    def feed(self, data: bytes) -> list[Packet]:
        *frames, rest = (self._unfinished + data).split(b"\0")
        self._unfinished = rest[: 2 * wire_bytes(MAX_PAYLOAD_BYTES)]  # what was cut stays too long to pass
        decoded = [_decode(frame) for frame in frames if frame]
        packets = [packet for packet in decoded if packet]
        self.damaged += len(decoded) - len(packets)
        return packets


def _decode(frame: bytes) -> Packet | None:
    try:
        framed = cobs.decode(frame)
    except cobs.DecodeError:
        return None
    body, crc = framed[: -_CRC.size], framed[-_CRC.size :]
    if not 0 <= len(body) - _HEADER.size <= MAX_PAYLOAD_BYTES or crc != _CRC.pack(zlib.crc32(body)):
        return None
    kind, session, sequence = _HEADER.unpack_from(body)
    return Packet(kind, session, sequence, body[_HEADER.size :])
