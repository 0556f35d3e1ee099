"""Opens the real cameras, link and speed source that a rig names."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from edge.cameras.capture import kind_of
from edge.cameras.frame import Source
from edge.cameras.live import LiveCamera
from edge.cameras.recorded import Recording
from edge.errors import OrchardError
from edge.odometry.feed import SpeedFeed, feeds_of, running
from edge.rig.settings import Camera, Rig
from edge.rig.speed_sources import SPEED_SOURCES
from edge.vision.scaling import DECODED_PIXELS
from firmware_bridge.json_lines import JsonLines
from firmware_bridge.link import Link
from firmware_bridge.port import Port
from firmware_bridge.session import Session, SpeedReading
from firmware_bridge.stop import StopLatch


def open_source(
    camera: Camera,
    on_problem: Callable[[OrchardError], None],
    paced: bool = False,
    least_pixels: int | None = DECODED_PIXELS,
) -> Source:
    """With `paced`, a recording plays no faster than it was filmed. Photos may be decoded with `least_pixels`."""
    source = camera.source
    if not kind_of(source):
        if "://" in source:
            raise OrchardError("of network cameras only rtsp:// is read directly; put others in a gst: pipeline")
        return Recording(Path(source), on_problem, paced=paced, least_pixels=least_pixels)
    source = f"/dev/video{source}" if source.isdecimal() else source
    return LiveCamera(camera.model_copy(update={"source": source}))


def check_plugged_in(cameras: Sequence[Camera]) -> None:
    """Refuses a rig of which no camera is there. While one works, the others are waited for, and named."""
    devices = [f"/dev/video{camera.source}" if camera.source.isdecimal() else camera.source for camera in cameras]
    if all(device.startswith("/dev/") and not Path(device).exists() for device in devices):
        raise OrchardError(
            f"there is no camera at {' or '.join(devices)}; plug one in, or give a video or a folder with --source"
        )


@contextmanager
def open_link(
    rig: Rig, armed: bool, stop: StopLatch | None = None, feeds: Sequence[SpeedFeed] | None = None
) -> Iterator[Link | None]:
    """With its heartbeats and the speed feeds running. By default those are the rig's."""
    if rig.link.port is None:
        yield None
        return
    session = Session(rig.hello(), rig.link.baud, stop=stop) if rig.link.dialect == "binary" else None
    link = Link(Port(rig.link.port, rig.link.baud), session or JsonLines([camera.name for camera in rig.cameras]))
    with ExitStack() as stack:
        if session:
            session.armed = armed
        for place, feed in enumerate(feeds_of(rig.speed) if feeds is None else feeds):
            gives_speed = place == 0 and SPEED_SOURCES[rig.speed.source].feed is not None
            stack.enter_context(running(feed, partial(_pass_on, session if gives_speed else None)))
        yield stack.enter_context(link.serviced())


def _pass_on(session: Session | None, speed: SpeedReading | None) -> None:
    if session:
        session.speed = speed
