"""Reads runs back, as far as each file is whole."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from pathlib import Path

from pydantic_core import from_json

from edge.errors import OrchardError
from edge.logs import records
from edge.logs.frames import frame_from_version_1, with_named_rows
from edge.logs.records import Fields
from edge.logs.segment_file import Batch, Message, opened_segment
from edge.outputs import RunStart
from edge.rig.file import rig_from
from edge.rig.settings import Rig
from edge.vision.classes import BUILT_IN, ClassTable, PixelClass, Role

_VOTES = 3


@dataclass(frozen=True)
class Record:
    topic: str
    time_ns: int
    exposed_at_ns: int
    sequence: int
    fields: Fields


@dataclass(frozen=True)
class Picture:
    """With its mask. Both are in base64."""

    camera: int
    frame: int
    time_ns: int
    jpeg: str
    mask_png: str


def _header_of(segment: Path) -> dict[str, str]:
    with opened_segment(segment) as file:
        return file.about()


def _is_readable(header: dict[str, str]) -> bool:
    """That of a newer format counts as readable, so that its version gets named."""
    version = header.get("format_version", "")
    if version not in records.READABLE_VERSIONS:
        return version.isdecimal()
    try:
        RunStart(**json.loads(header.get("start", "{}")))
        for classes in json.loads(header.get("classes", "[]")):
            _class_table(classes)
        for name in ("rig", "reasons"):
            json.loads(header.get(name, "{}"))
    except (KeyError, TypeError, ValueError):
        return False
    return True


def _class_table(classes: list[Fields]) -> ClassTable:
    return ClassTable(tuple(PixelClass(one["id"], one["name"], Role(one["role"])) for one in classes))


class Run:
    def __init__(self, segments: list[Path]) -> None:
        self.folder, self._segments = segments[0].parent, sorted(segments, key=lambda segment: segment.name)
        self.cut_short: set[str] = set()
        """The segments found, so far, to lack their end: cut by a power loss or a kill, or still being written."""
        self.damaged: set[str] = set()
        """Those found, so far, to have a part that cannot be read."""

    @cached_property
    def _header(self) -> dict[str, str]:
        """Every segment has a copy, but without a checksum, so the first few vote."""
        copies = list(islice(filter(_is_readable, map(_header_of, self._segments)), _VOTES))
        return max(copies, key=copies.count, default={})

    @property
    def about(self) -> dict[str, str]:
        """Empty if no segment has even its header."""
        if self._header and self._header["format_version"] not in records.READABLE_VERSIONS:
            newest = records.LOG_FORMAT_VERSION
            raise OrchardError(f"{self.folder} has a newer log format than {newest}; upgrade orchard-edge")
        return self._header

    @property
    def is_current_format(self) -> bool:
        return self.about.get("format_version") == str(records.LOG_FORMAT_VERSION)

    @property
    def robot(self) -> str | None:
        """None for format 1."""
        return self.about.get("robot")

    @property
    def title(self) -> str:
        return f"{self.folder.name} of {self.robot}" if self.robot else self.folder.name

    @property
    def start(self) -> RunStart:
        return RunStart(**json.loads(self.about.get("start", "{}")))

    @cached_property
    def rig(self) -> Rig:
        if "rig" not in self.about:
            raise OrchardError(f"{self.folder} holds no whole record; choose another run")
        return rig_from(json.loads(self.about["rig"]), f"the rig of {self.folder}")

    def class_table(self, camera: int) -> ClassTable:
        if "classes" not in self.about:
            return BUILT_IN
        return _class_table(json.loads(self.about["classes"])[camera])

    def joined_with(self, copy: "Run") -> "Run":
        """A file only ever grows, so of two copies the longer counts."""
        by_size = sorted(self._segments + copy._segments, key=lambda segment: segment.stat().st_size)
        joined = Run(list({segment.name: segment for segment in by_size}.values()))
        joined.folder = self.folder
        return joined

    def order_ns(self) -> int:
        """Later for later runs. Numbers start again on a new image, so without the robot's own word it is the time."""
        if self._header.get("order_ns", "").isdecimal():
            return int(self._header["order_ns"])
        for segment in self._segments:
            with opened_segment(segment) as file:
                first = next(file.chunks(), None)
            if first:
                return first.time_ns
        return self._segments[-1].stat().st_mtime_ns

    def segments(self, kind: str) -> list[Path]:
        """`kind` is "results" or "pictures"."""
        return [segment for segment in self._segments if segment.name.endswith(f".{kind}.mcap")]

    def batches(self, kind: str) -> Iterator[Batch]:
        for segment in self.segments(kind):
            with opened_segment(segment) as file:
                for batch in file.batches(list(file.chunks())):
                    if self.about and len(batch):
                        yield batch
            if file.is_cut_short:
                self.cut_short.add(segment.name)
            if file.is_damaged:
                self.damaged.add(segment.name)

    def records(self, kind: str, *topics: str) -> Iterator[Record]:
        """By default, those of all topics."""
        for batch in self.batches(kind):
            wanted = batch.only(*topics) if topics else batch
            yield from map(self._record, wanted.messages())

    def last_health(self) -> Fields:
        """Reads only the run's last two minutes. Empty if they hold none."""
        results = self.segments("results")
        healths = list(Run(results[-2:]).records("results", records.HEALTH)) if results else []
        return healths[-1].fields if healths else {}

    def pictures(self) -> Iterator[Picture]:
        return pictures_in(message for batch in self.batches("pictures") for message in batch.messages())

    def losses(self) -> list[str]:
        """What has been found so far to be lost, in words."""
        losses = [] if self._header else ["no file of it has a whole header, so nothing could be read"]
        losses += [f"{name} is damaged, and part of it could not be read" for name in sorted(self.damaged)]
        losses += [f"{name} lacks its end: it was cut, or is still being written" for name in sorted(self.cut_short)]
        return losses + self._missing_results()

    def _missing_results(self) -> list[str]:
        stems = [segment.name.partition(".")[0] for segment in self.segments("results")]
        if not stems:
            return ["it has pictures but no results"]
        numbers = sorted(int(stem) for stem in stems if stem.isdecimal())
        missing = []
        for earlier, later in pairwise([-1, *numbers]):
            if later - earlier == 2:
                missing.append(f"{earlier + 1:06}.results.mcap is missing")
            elif later - earlier > 2:
                missing.append(f"{earlier + 1:06}.results.mcap to {later - 1:06}.results.mcap are missing")
        return missing

    def _record(self, message: Message) -> Record:
        fields = from_json(message.data)
        if message.topic == records.FRAME and not self.is_current_format:
            fields = frame_from_version_1(fields, message.time_ns - message.published_ns)
        if message.topic in (records.FRAME, records.OUTAGE, records.GUARD):
            fields = with_named_rows(fields)
        return Record(message.topic, message.time_ns, message.published_ns, message.sequence, fields)


def pictures_in(messages: Iterable[Message]) -> Iterator[Picture]:
    for picture, mask in pairwise(messages):
        if picture.topic not in records.PICTURES or picture.time_ns != mask.time_ns:
            continue
        camera = records.PICTURES.index(picture.topic)
        if mask.topic == records.MASKS[camera]:
            fields = from_json(picture.data)
            yield Picture(
                camera, int(fields["frame_id"]), picture.time_ns, fields["data"], from_json(mask.data)["data"]
            )


def runs_in(path: Path) -> list[Run]:
    """Those at any depth under a folder, the oldest first."""
    by_folder: dict[Path, list[Path]] = {}
    for segment in [path] if path.is_file() else sorted(path.rglob("*.mcap")):
        if not segment.name.startswith("."):
            by_folder.setdefault(segment.parent, []).append(segment)
    if not by_folder:
        raise OrchardError(f"{path} holds no logs; give the folder that `orchard run` or `orchard logs pull` wrote")
    return sorted(map(Run, by_folder.values()), key=Run.order_ns)
