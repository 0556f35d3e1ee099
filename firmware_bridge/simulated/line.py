"""One direction of a serial line. A pty moves bytes at once; this gives them their time on the wire."""

from firmware_bridge.packets import line_time_ns


class Line:
    def __init__(self, baud: int) -> None:
        self._byte_ns = line_time_ns(1, baud)
        self._in_flight = bytearray()
        self._first_arrives_ns = 0
        self.longest_backlog_bytes = 0

    def write(self, data: bytes, now_ns: int) -> None:
        if not self._in_flight:
            self._first_arrives_ns = now_ns + self._byte_ns
        self._in_flight += data
        self.longest_backlog_bytes = max(self.longest_backlog_bytes, len(self._in_flight))

    def read(self, now_ns: int) -> bytes:
        if not self._in_flight or now_ns < self._first_arrives_ns:
            return b""
        arrived = bytes(self._in_flight[: 1 + (now_ns - self._first_arrives_ns) // self._byte_ns])
        del self._in_flight[: len(arrived)]
        self._first_arrives_ns += len(arrived) * self._byte_ns
        return arrived
