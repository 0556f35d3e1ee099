"""Opens the real parts that a rig names, and runs the loop on them."""

import gc
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import edge
from edge.cameras.frame import Source
from edge.cameras.live import LiveCamera
from edge.cameras.recorded import Recording
from edge.errors import OrchardError
from edge.loop.robot import Robot
from edge.rig.settings import Rig, Speed
from firmware_bridge.json_lines import JsonLines
from firmware_bridge.link import Link
from firmware_bridge.port import Port
from firmware_bridge.session import Session, SpeedReading

_FIXED_SPEED_LIFETIME_NS = 300_000_000


def open_source(rig: Rig, on_problem: Callable[[OrchardError], None]) -> Source:
    source = rig.camera.source
    source = f"/dev/video{source}" if source.isdecimal() and not Path(source).exists() else source
    if not source.startswith("/dev/") or Path(source).is_file() or Path(source).is_dir():
        return Recording(Path(source), on_problem, paced=rig.speed.source != "none")
    if not Path(source).exists():
        raise OrchardError(f"there is no camera at {source}; plug one in, or give a video or a folder with --source")
    return LiveCamera(rig.camera.model_copy(update={"source": source}))


@contextmanager
def open_link(rig: Rig, armed: bool) -> Iterator[Link | None]:
    """With its heartbeats and the rig's speed source running."""
    if rig.link.port is None:
        yield None
        return
    dialect = Session(rig.hello(), rig.link.baud) if rig.link.dialect == "binary" else JsonLines()
    with ExitStack() as stack:
        link = Link(Port(rig.link.port, rig.link.baud), dialect)
        if link.session:
            link.session.armed = armed
            if rig.speed.source in ("nmea", "fixed"):
                stack.enter_context(_speed_feed(rig.speed, link.session))
        yield stack.enter_context(link.serviced())


@contextmanager
def _speed_feed(speed: Speed, session: Session) -> Iterator[None]:
    stop = threading.Event()

    def fixed() -> None:
        while not stop.wait(0.02):
            session.speed = SpeedReading(speed.fixed_m_s or 0, time.monotonic_ns() + _FIXED_SPEED_LIFETIME_NS)

    def receiver() -> None:
        from edge.spray.nmea import NmeaDecoder

        decoder = NmeaDecoder()
        with closing(Port(str(speed.nmea_port), speed.nmea_baud)) as port:
            while not stop.is_set():
                port.reopen(time.monotonic_ns())
                port.wait(0.05)
                decoder.feed(port.read(), time.monotonic_ns())
                session.speed = decoder.speed

    thread = threading.Thread(target=receiver if speed.source == "nmea" else fixed, name="speed", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(1)


def run(
    rig: Rig,
    *,
    armed: bool,
    stop: threading.Event,
    on_problem: Callable[[OrchardError], None],
    on_fault: Callable[[str, str | None], None],
) -> dict[str, Any]:
    """Until a source of files ends or `stop` is set. Returns the summary."""
    source = open_source(rig, on_problem)
    if armed and not rig.sprays:
        raise OrchardError('mode = "targets" drives no valve; choose a spray mode in the rig file, or leave out --arm')
    if armed and not source.live and rig.speed.source != "fixed":
        raise OrchardError(
            'a recording is not the row ahead; arm on one only on the bench, with speed.source = "fixed"'
        )
    model = edge.load(rig.model, rig.threads)
    with open_link(rig, armed) as link:
        robot = Robot(rig, model, link, live=source.live, on_fault=on_fault)
        gc.freeze()  # a full collection of Numba's objects would take longer than the link may be silent
        frames = source.frames()
        with closing(frames):
            for frame in frames:
                robot.handle(frame)
                if stop.is_set():
                    break
        return robot.summary()
