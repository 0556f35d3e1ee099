"""Gives each camera a thread, and each guard another, so that a slow or failed one holds up no other."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

from edge.cameras.frame import Source
from edge.loop.guard import Guard
from edge.loop.robot import Robot

_GUARD_POLL_S = 0.05
_GUARD_CLOSING_S = 1.0


def run_cameras(robot: Robot, sources: Sequence[Source], goes_on: Callable[[], bool]) -> bool:
    """Until `goes_on` says no, or every source has ended, which it returns. An error in one thread stops all."""
    has_failed = threading.Event()

    def run(camera: int) -> bool:
        try:
            with closing(sources[camera].frames()) as frames:
                for frame in frames:
                    robot.handle(frame, camera)
                    if has_failed.is_set() or not goes_on():
                        return False
        except BaseException:
            has_failed.set()
            raise
        robot.end_camera(camera)
        return True

    with _guards_running(robot), ThreadPoolExecutor(len(sources), "camera") as threads:
        return all(list(threads.map(run, range(len(sources)))))


@contextmanager
def _guards_running(robot: Robot) -> Iterator[None]:
    """A guard that hangs is left behind, so that the loop can still reload or end."""
    has_ended = threading.Event()

    def run(guard: Guard) -> None:
        while not has_ended.is_set():
            step = guard.take(_GUARD_POLL_S)
            scan = guard.scan(step) if step else None
            if step and scan and not has_ended.is_set():
                robot.handle_scan(scan, step)

    threads = [threading.Thread(target=run, args=[guard], name="guard", daemon=True) for guard in robot.guards]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        has_ended.set()
        for thread in threads:
            thread.join(_GUARD_CLOSING_S)
