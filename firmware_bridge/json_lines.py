"""The one-way dialect: a JSON object for each frame, and no handshake."""

import json
from collections.abc import Sequence
from typing import Any

from firmware_bridge.messages import PROTOCOL_VERSION, Result, Target

_LONGEST_LINE_BYTES = 1 << 16


def _target_fields(target: Target) -> dict[str, Any]:
    fields: dict[str, Any] = {"id": target.id, "box": target.box, "confidence": target.confidence_percent / 100}
    if target.class_name not in ("", "fruit"):  # the usual class takes no room on the line
        fields["class"] = target.class_name
    if place := target.place:
        lengths = {name.replace("_mm", "_m"): mm / 1000 for name, mm in vars(place).items() if name.endswith("_mm")}
        fields |= lengths | {"measured": place.measured}
    return fields


def result_fields(result: Result, camera_name: str = "") -> dict[str, Any]:
    return {
        "v": PROTOCOL_VERSION,
        "frame": result.frame,
        "camera": result.camera,
        **({"camera_name": camera_name} if camera_name else {}),
        "age_ms": result.age_ms,
        "size": result.size,
        "coverage": [share / 10_000 for share in result.coverage_per_10000],
        **({"own_coverage": dict(result.own_coverage)} if result.own_coverage else {}),
        "found": result.found,
        **({"unseen": True} if result.unseen else {}),
        "fruit": [_target_fields(target) for target in result.targets],
    }


class JsonLines:
    """The host's end. It has no state: whoever listens may come and go."""

    longest_result_ns = 2_000_000_000
    problem = None

    def __init__(self, camera_names: Sequence[str] = ()) -> None:
        self._camera_names = dict(enumerate(camera_names))

    def restart(self) -> None:
        pass

    def receive(self, data: bytes, now_ns: int) -> None:
        pass

    def upkeep(self, now_ns: int) -> bytes:
        return b""

    def farewell(self) -> bytes:
        return b""

    def result_bytes(self, result: Result) -> int:
        size = len(self.encode_result(result))
        return size if size <= _LONGEST_LINE_BYTES else 1 << 30

    def encode_result(self, result: Result) -> bytes:
        fields = result_fields(result, self._camera_names.get(result.camera, ""))
        return json.dumps(fields, separators=(",", ":")).encode() + b"\n"

    def has_received(self, frame: int) -> bool:
        return True


class JsonLinesDecoder:
    """Passes over whatever is not a frame's object."""

    def __init__(self) -> None:
        self._unfinished = b""

    def feed(self, data: bytes) -> list[dict[str, Any]]:
        *lines, rest = (self._unfinished + data).split(b"\n")
        self._unfinished = rest[-_LONGEST_LINE_BYTES:]
        frames = []
        for line in lines:
            try:
                fields = json.loads(line[max(line.rfind(b'{"v":'), 0) :])
            except (ValueError, RecursionError):
                continue
            if isinstance(fields, dict) and isinstance(fields.get("fruit"), list):
                frames.append(fields)
        return frames
