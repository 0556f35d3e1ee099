"""A camera's picture: from the loop if one runs, and else from the camera itself, which is soon let go again."""

import math
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from edge.arrays import Image
from edge.cameras.frame import CameraFault, Frame
from edge.cameras.live import STARTING
from edge.errors import OrchardError
from edge.logs.records import image_from
from edge.rig.file import read_rig
from edge.rig.lens import upright_size
from edge.rig.settings import Camera, Rig
from edge.service.control import NotRunningError, ask, socket_of, taking_over_devices
from edge.service.parts import check_plugged_in, open_source
from edge.vision.scaling import size_of

STALE_S = 2.0
_IDLE_S = 4.0
_PATIENCE_S = 9.0
_SETTLING_FRAMES = 32  # for exposure and white balance
_RECORDED_FRAME_S, _FRAMES_A_PHOTO = 0.1, 20

_SensorMode = tuple[str, int, int, tuple[int, ...]]


class _OpenCamera:
    """Holds a source open for as long as somebody asks for pictures. A recording goes round and round."""

    def __init__(self, settings: Camera) -> None:
        self.settings = settings
        check_plugged_in([settings])
        self._source = open_source(settings, self._note)
        self._arrived = threading.Condition()
        self._image: Image | None = None
        self._problem = "the camera gives no picture; check it"
        self._wanted_until = time.monotonic() + _IDLE_S
        self._progress_at = 0.0
        self._thread = threading.Thread(target=self._run, name="viewfinder", daemon=True)
        self._thread.start()

    @property
    def is_open(self) -> bool:
        return time.monotonic() < self._wanted_until

    def next_image(self) -> Image:
        with self._arrived:
            self._image = None
            self._wanted_until = math.inf
            self._progress_at = time.monotonic()
            while self._image is None and time.monotonic() < self._progress_at + _PATIENCE_S:
                self._arrived.wait(0.5)
            self._wanted_until = time.monotonic() + _IDLE_S
            if self._image is None:
                raise OrchardError(self._problem.replace("the camera", self.settings.label, 1))
            return self._image

    def close(self) -> None:
        self._wanted_until = 0
        self._thread.join(_PATIENCE_S)

    def _note(self, problem: OrchardError) -> None:
        self._problem = str(problem)

    def _run(self) -> None:
        while self.is_open:
            with closing(self._source.frames()) as frames:
                for frame in frames:
                    if not self.is_open:
                        return
                    if frame == STARTING:  # a network camera may wait long for a keyframe
                        self._progress_at = time.monotonic()
                    elif isinstance(frame, CameraFault):
                        self._problem = frame.message
                    elif not self._source.live or frame.number >= _SETTLING_FRAMES:
                        self._show(frame)
            time.sleep(_RECORDED_FRAME_S)

    def _show(self, frame: Frame) -> None:
        """A photo stays long enough to be looked at."""
        for _ in range(_FRAMES_A_PHOTO if frame.full_size else 1):
            time.sleep(0 if self._source.live or not self.is_open else _RECORDED_FRAME_S)
            with self._arrived:
                self._image = frame.image
                self._arrived.notify_all()


class Viewfinder:
    """Its pictures are as a camera gives them: not turned, and not straightened. Cameras go by their places."""

    def __init__(self, rig_file: Path, other_sources: Mapping[int, str] | None = None) -> None:
        """`other_sources` are used in place of those cameras' own while no loop runs."""
        self.rig_file = rig_file
        self._other_sources = dict(other_sources or {})
        self._open_cameras: list[_OpenCamera] = []
        self._frame_sizes: dict[_SensorMode, tuple[int, int]] = {}
        self._lock = threading.RLock()
        self._has_taken_over = False

    def rig(self) -> Rig:
        return self._with_other_sources(read_rig(self.rig_file))

    def picture(self, camera: int) -> Image:
        rig = self.rig()
        with self._lock:
            try:
                frame = self._loop_picture(rig, camera)
            except NotRunningError:
                frame = self._own_picture(rig, camera)
        self._frame_sizes[_sensor_mode(rig.cameras[camera])] = size_of(frame)
        return frame

    def picture_with(self, camera: int, **settings: Any) -> Image:
        """Under other camera settings, for which a running loop stands aside."""
        with self.taking_over():
            changed = self.rig().cameras[camera].model_copy(update=settings)
            with closing(_OpenCamera(changed)) as opened:
                return opened.next_image()

    def upright_size(self, rig: Rig, camera: int) -> tuple[int, int] | None:
        """Of the pictures that it really gives, which may have another shape than the rig asks for.

        None if neither we nor a running loop have had one. No camera is opened to find out.
        """
        settings = self._with_other_sources(rig).cameras[camera]
        size = self._frame_sizes.get(_sensor_mode(settings)) or self._frame_size_in_loop(rig.cameras[camera])
        return upright_size(size, settings.rotation_deg) if size else None

    def learn_size(self, camera: int) -> None:
        """Takes a picture if its size is not known yet, and if the camera gives one."""
        if self.upright_size(read_rig(self.rig_file), camera) is None:
            with suppress(OrchardError):
                self.picture(camera)

    @contextmanager
    def taking_over(self) -> Iterator[None]:
        """Keeps the loop aside over several pictures under other settings."""
        with self._lock, ExitStack() as stack:
            if not self._has_taken_over:
                self.close()
                stack.enter_context(taking_over_devices(self.rig_file))
                self._has_taken_over = True
                stack.callback(setattr, self, "_has_taken_over", False)
            yield

    def note_removal(self, camera: int) -> None:
        """The cameras after it have each moved up a place."""
        kept = {number: source for number, source in self._other_sources.items() if number != camera}
        self._other_sources = {number - (number > camera): source for number, source in kept.items()}

    def close(self) -> None:
        with self._lock:
            while self._open_cameras:
                self._open_cameras.pop().close()

    def _with_other_sources(self, rig: Rig) -> Rig:
        for number, camera in enumerate(rig.cameras):
            if number in self._other_sources:
                rig = rig.with_camera(number, camera.model_copy(update={"source": self._other_sources[number]}))
        return rig

    def _loop_picture(self, rig: Rig, camera: int) -> Image:
        try:
            answer = ask(self.rig_file, "photo", camera=_name_for_loop(rig, camera))
        except NotRunningError:
            raise
        except OrchardError:  # a loop has started, and may be waiting for these cameras
            self.close()
            raise
        self.close()
        if answer["age_s"] > STALE_S:
            raise OrchardError(f"{rig.cameras[camera].label} gives no new picture; check its cable")
        return image_from(answer["picture"])

    def _own_picture(self, rig: Rig, camera: int) -> Image:
        for opened in list(self._open_cameras):
            if not opened.is_open or opened.settings not in rig.cameras:
                opened.close()
                self._open_cameras.remove(opened)
        for opened in self._open_cameras:
            if opened.settings == rig.cameras[camera]:
                return opened.next_image()
        self._open_cameras.append(_OpenCamera(rig.cameras[camera]))
        return self._open_cameras[-1].next_image()

    def _frame_size_in_loop(self, camera: Camera) -> tuple[int, int] | None:
        if not socket_of(self.rig_file).exists():
            return None
        rig = read_rig(self.rig_file)
        for number, running in enumerate(rig.cameras):
            if _sensor_mode(running) == _sensor_mode(camera):
                with suppress(OrchardError):
                    width, height = ask(self.rig_file, "frame", camera=_name_for_loop(rig, number))["size"]
                    return upright_size((width, height), running.rotation_deg)  # this turns it back
        return None


def _sensor_mode(camera: Camera) -> _SensorMode:
    """The settings that decide the size of its frames."""
    return camera.source, camera.width_px, camera.height_px, tuple(camera.sensor_px or ())


def _name_for_loop(rig: Rig, camera: int) -> str | None:
    return rig.cameras[camera].name if len(rig.cameras) > 1 else None
