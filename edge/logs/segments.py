"""A series of short MCAP files, each complete in itself."""

import contextlib
import fcntl
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple

from mcap.writer import Writer

from edge.logs.records import SCHEMAS, Fields

SEGMENT_NS = 60 * 10**9
METADATA_NAME = "orchard"


class _OpenSegment(NamedTuple):
    file: BinaryIO
    writer: Writer


class Series:
    """After an `OSError`, call `abandon`; the next record then starts a new file."""

    def __init__(self, run: Path, kind: str, about: Mapping[str, str]) -> None:
        self._run = run
        self._kind = kind
        self._about = dict(about)
        self._open: _OpenSegment | None = None
        self._channels: dict[str, int] = {}
        self._next_number = 0
        self._ends_ns = 0

    def add(
        self, topic: str, fields: Fields, time_ns: int, exposed_at_ns: int | None = None, sequence: int = 0
    ) -> None:
        self.add_encoded(topic, json.dumps(fields, separators=(",", ":")).encode(), time_ns, exposed_at_ns, sequence)

    def add_encoded(
        self, topic: str, data: bytes, time_ns: int, exposed_at_ns: int | None = None, sequence: int = 0
    ) -> None:
        if time_ns >= self._ends_ns:
            self.close()
        writer = self._open.writer if self._open else self._start(time_ns)
        if topic not in self._channels:
            name, schema = SCHEMAS[topic]
            schema_id = writer.register_schema(name, "jsonschema", json.dumps(schema).encode())
            self._channels[topic] = writer.register_channel(topic, "json", schema_id)
        writer.add_message(self._channels[topic], time_ns, data, exposed_at_ns or time_ns, sequence & 0xFFFF_FFFF)

    @property
    def open_bytes(self) -> int:
        """How much of the open file has been flushed."""
        return self._open.file.tell() if self._open else 0

    def flush(self, to_disk: bool) -> None:
        """What is flushed survives a killed process. What has gone to disk survives a power cut too."""
        if self._open:
            self._open.writer.flush()  # type: ignore[no-untyped-call]
            if to_disk:
                os.fsync(self._open.file.fileno())

    def close(self) -> None:
        if self._open:
            file, writer = self._open
            writer.finish()  # type: ignore[no-untyped-call]
            file.flush()
            os.fsync(file.fileno())
        self.abandon()

    def abandon(self) -> None:
        opened, self._open = self._open, None
        if opened:
            with contextlib.suppress(OSError):
                opened.file.close()

    def _start(self, time_ns: int) -> Writer:
        self._run.mkdir(parents=True, exist_ok=True)
        file = (self._run / f"{self._next_number:06}.{self._kind}.mcap").open("xb")
        self._next_number += 1
        writer = Writer(file)
        self._open = _OpenSegment(file, writer)
        self._channels = {}
        self._ends_ns = time_ns + SEGMENT_NS
        fcntl.flock(file, fcntl.LOCK_EX)  # tells whoever deletes logs that this one is still growing
        writer.start(library="orchard-edge")
        writer.add_metadata(METADATA_NAME, self._about)
        return writer
