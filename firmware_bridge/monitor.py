"""The far end of the line, for looking at what a robot would receive."""

import time
from collections.abc import Iterator
from typing import Any

from firmware_bridge.json_lines import JsonLinesDecoder, result_fields
from firmware_bridge.link import LinkError
from firmware_bridge.port import Port
from firmware_bridge.simulated.controller import Controller, Inputs


def monitor(port: Port, seconds: float | None = None) -> Iterator[dict[str, Any]]:
    """Each frame's result, in either dialect. It answers a handshake as a controller that is never armed."""
    start_ns = time.monotonic_ns()
    if not port.reopen(start_ns):
        raise LinkError(port.problem)
    controller, lines = Controller(), JsonLinesDecoder()
    heard_binary = False
    owed: list[dict[str, Any]] = []
    try:
        while (elapsed_ms := (time.monotonic_ns() - start_ns) // 10**6) < (seconds or float("inf")) * 1000:
            port.reopen(time.monotonic_ns())
            port.wait(0.005)
            data = port.read()
            owed += [*map(result_fields, controller.receive(data)), *lines.feed(data)]
            reply = controller.step(elapsed_ms, Inputs())
            heard_binary |= b"\0" in data
            if heard_binary:  # a one-way sender is never talked to
                port.write(reply)
            if reply or not heard_binary:  # only once acknowledged, since the caller may stop at any frame
                yield from owed
                owed = []
    finally:
        port.close()
