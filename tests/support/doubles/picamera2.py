"""Stands in for picamera2, after the source of 0.3.38, and refuses what that refuses.

It has the real one's byte orders, adjusted sizes, choice of sensor mode, crops, counted buffers, and controls that take
six frames. Its automatic exposure and white balance are sketches of libcamera's.

It films the RGB array in SCENE_FILE, or else a red disc, with the sensor in PI_SENSOR. PI_CAMERAS says how many
there are, and SCENE_SLIDE_PX_S how fast the scene passes, as it does while driving: to the right in the first.
While the file named by STALL_FILE exists, capturing and closing hang.
"""

import math
import os
import time
from collections import deque
from pathlib import Path

import numpy as np

NEUTRAL_GAINS = (1.6, 2.2)
CONTROL_DELAY_FRAMES = 6
DISC_SHARE = 3 / 16
"""The disc's diameter, as a share of the sensor's width."""
_RED_RGB, _LEAVES_RGB = (200, 40, 40), (70, 130, 50)
_BYTE_ORDER = {"RGB888": (2, 1, 0), "BGR888": (0, 1, 2), "XBGR8888": (0, 1, 2, 0), "XRGB8888": (2, 1, 0, 0)}
_LINE_US = 19
# Size, bit depth, most frames a second, and the part of the sensor that is read.
_MODES = {
    "imx219": [
        ((640, 480), 10, 206.65, (1000, 752, 1280, 960)),
        ((1640, 1232), 10, 41.85, (0, 0, 3280, 2464)),
        ((1920, 1080), 10, 47.57, (680, 692, 1920, 1080)),
        ((3280, 2464), 10, 21.19, (0, 0, 3280, 2464)),
        ((1640, 1232), 8, 83.7, (0, 0, 3280, 2464)),
    ],
    "imx708": [
        ((1536, 864), 10, 120.13, (768, 432, 3072, 1728)),
        ((2304, 1296), 10, 56.03, (0, 0, 4608, 2592)),
        ((4608, 2592), 10, 14.35, (0, 0, 4608, 2592)),
    ],
}
# Type, number of values, least and most.
_CONTROLS = {
    "AwbEnable": (bool, None, False, True),
    "AnalogueGain": ((int, float), None, 1.12, 16.0),
    "ColourGains": ((int, float), 2, 0.0, 32.0),
    "ExposureTime": (int, None, 26, 11_766_829),
    "FrameDurationLimits": (int, 2, 4839, 11_767_556),
}


def scene_rgb(width, height, seen_share=1.0):
    """`seen_share` of the sensor's width fills the picture."""
    picture = np.full((height, width, 3), _LEAVES_RGB, np.uint8)
    picture[:: height // 9] //= 3
    y, x = np.ogrid[:height, :width]
    picture[np.hypot(x - width / 2, y - height / 2) < DISC_SHARE * width / seen_share / 2] = _RED_RGB
    return picture


def _hang_if_stalled():
    if Path(os.environ.get("STALL_FILE", "/nonexistent")).exists():
        time.sleep(3600)


def _check_values(controls):
    """libcamera's bindings cast each value to its control's type. A float is no integer to them."""
    for name, value in controls.items():
        kind, count, _, _ = _CONTROLS[name]
        if isinstance(value, list | tuple) != bool(count) or (count and len(value) != count):
            raise RuntimeError(f"Control {name} has the wrong number of values")
        if not all(isinstance(one, kind) for one in (value if count else [value])):
            raise RuntimeError(f"Unable to cast Python instance of type {type(value)} to C++ type")


def _mode_score(mode, size, bit_depth):
    """Low for a mode a little larger than `size` and of its shape. What the mode sees does not count."""

    def miss(wanted, given):
        return (given - wanted) / 4 if given > wanted else (wanted - given) * 2

    width, height = mode["size"]
    shape_miss = 1500 * miss(size[0] / size[1], width / height)
    return miss(size[0], width) + miss(size[1], height) + shape_miss + 500 * abs(bit_depth - mode["bit_depth"])


class _Request:
    def __init__(self, camera, metadata):
        self._camera, self._metadata = camera, metadata

    def make_array(self, name):
        if self._camera is None or name != "main":
            raise RuntimeError(f"Stream {name!r} is not defined")
        order = _BYTE_ORDER[self._camera.camera_configuration()["main"]["format"]]
        picture = np.ascontiguousarray(self._camera.filmed(self._metadata["ColourGains"])[..., order])
        picture[0] ^= self._camera.frames & 1  # sensor noise
        return picture

    def get_metadata(self):
        return self._metadata

    def release(self):
        if self._camera is None:
            raise RuntimeError("CompletedRequest: lock now has negative ref_count")
        self._camera.requeue()
        self._camera = None


class Picamera2:
    light = 1.0
    """A gain of 1 needs 4 ms of exposure divided by this."""
    first_gains = NEUTRAL_GAINS
    """Where the automatic white balance starts from."""
    keeps_time = True
    latest = None

    def __init__(self, camera_num=0):
        if camera_num >= len(self.global_camera_info()):
            raise RuntimeError(f"No camera number {camera_num} found")
        names = "size", "bit_depth", "fps", "crop_limits"
        modes = _MODES[self.global_camera_info()[0]["Model"]]
        self.sensor_modes = [dict(zip(names, mode, strict=True)) for mode in modes]
        self.camera_controls = {name: (least, most, None) for name, (_, _, least, most) in _CONTROLS.items()}
        self._slides_to = -1 if camera_num else 1  # the second looks to the other side
        self.frames, self.started, self.history = 0, False, deque(maxlen=1000)
        self.applied, self._unsent, self._queued = {}, {}, deque()
        self._config, self._gains, self._total_exposure_us = None, np.array(self.first_gains), 4000.0
        Picamera2.latest = self

    @staticmethod
    def global_camera_info():
        count = int(os.environ.get("PI_CAMERAS", "1"))
        return [{"Model": os.environ.get("PI_SENSOR", "imx219"), "Num": number} for number in range(count)]

    def create_video_configuration(self, main=(), *, controls=(), queue=True, sensor=()):
        if bad_keys := set(main) - {"format", "size", "stride", "preserve_ar"}:
            raise ValueError(f"Bad key {bad_keys.pop()!r}")
        main = {"format": "XBGR8888", "size": (1280, 720), **dict(main)}
        main["size"] = tuple(side - side % 2 for side in main["size"])
        controls = {"FrameDurationLimits": (33333, 33333), **dict(controls)}
        return {"main": main, "controls": controls, "sensor": dict(sensor), "queue": queue}

    def configure(self, config):
        if self.started:
            raise RuntimeError("Camera must be stopped before configuring")
        main, sensor = config["main"], config["sensor"]
        if bad_keys := set(sensor) - {"bit_depth", "output_size"}:
            raise RuntimeError(f"Unexpected keys {bad_keys} in sensor configuration")
        if main["format"] not in _BYTE_ORDER:
            raise RuntimeError(f"Bad format {main['format']} in stream main")
        if type(main["size"]) is not tuple or main["size"][0] % 2 or main["size"][1] % 2:
            raise RuntimeError("size in main stream should be (width, height), and even")
        wanted = sensor.get("output_size", main["size"]), sensor.get("bit_depth", 10)
        self._mode = min(self.sensor_modes, key=lambda mode: _mode_score(mode, *wanted))
        self._config = config | {"sensor": {"output_size": self._mode["size"], "bit_depth": self._mode["bit_depth"]}}

        # The picture is the largest part of the mode that has the shape asked for.
        _, _, mode_width, mode_height = self._mode["crop_limits"]
        seen_width = min(mode_width, mode_height * main["size"][0] / main["size"][1])
        sensor_width = max(mode["crop_limits"][2] for mode in self.sensor_modes)
        self._scene = scene_rgb(*main["size"], round(seen_width / sensor_width, 2))
        self._unsent = {}
        self.set_controls(config["controls"])

    def camera_configuration(self):
        return self._config

    def set_controls(self, controls):
        if not isinstance(controls, dict):
            raise RuntimeError(f"Cannot update controls with {type(controls)} type")
        if unknown := set(controls) - set(_CONTROLS):
            raise RuntimeError(f"Control {unknown.pop()} is not advertised by libcamera")
        self._unsent |= controls

    def start(self):
        if not self._config:
            raise RuntimeError("Camera has not been configured")
        _check_values(self._unsent)
        self.applied, self._unsent, self.started = self._unsent, {}, True
        self._queued.extend({} for _ in range(CONTROL_DELAY_FRAMES))

    def requeue(self):
        """Controls travel with a released request, behind all those that are queued."""
        _check_values(self._unsent)
        self._queued.append(self._unsent)
        self._unsent = {}

    def stop(self):
        _hang_if_stalled()
        self.started = False

    close = stop

    def capture_request(self):
        _hang_if_stalled()
        assert self.started and self._queued, "the real one would wait for ever"
        self.applied |= self._queued.popleft()
        frame_us = max(self.applied["FrameDurationLimits"][0], 1e6 / self._mode["fps"])
        if self.keeps_time:
            time.sleep(frame_us / 1e6)
        self.frames += 1
        exposure_us, gain = self._expose(frame_us)
        metadata = {
            "ExposureTime": exposure_us,
            "AnalogueGain": gain,
            "ColourGains": self._balance(),
            "SensorTimestamp": time.monotonic_ns() - 10_000_000,
        }
        self.history.append(metadata)
        return _Request(self, metadata)

    def filmed(self, gains):
        picture = np.load(path) if (path := os.environ.get("SCENE_FILE")) else self._scene
        if slide_px_s := float(os.environ.get("SCENE_SLIDE_PX_S", "0")):
            picture = np.roll(
                picture, round(self._slides_to * slide_px_s * time.monotonic()) % picture.shape[1], axis=1
            )
        if gains == NEUTRAL_GAINS:
            return picture
        red, blue = np.divide(gains, NEUTRAL_GAINS) ** (1.3 / 2.2)  # a colour matrix, and gamma
        return (picture * np.float32([red, 1, blue])).clip(0, 255).astype(np.uint8)

    def _expose(self, frame_us):
        """Values out of range are clamped without a word. Left to itself, it spends time before gain."""
        _, _, least_gain, most_gain = _CONTROLS["AnalogueGain"]
        self._total_exposure_us += 0.2 * (4000 / self.light - self._total_exposure_us)
        exposure_us = self.applied.get("ExposureTime") or self._total_exposure_us / least_gain
        exposure_us = _LINE_US * max(math.floor(min(exposure_us, frame_us) / _LINE_US), 1)
        gain = self.applied.get("AnalogueGain") or self._total_exposure_us / exposure_us
        return exposure_us, min(max(gain, least_gain), most_gain)

    def _balance(self):
        if "ColourGains" in self.applied:
            self._gains = np.clip(self.applied["ColourGains"], 0, 32)
        elif self.applied.get("AwbEnable", True):
            self._gains = self._gains + 0.05 * (NEUTRAL_GAINS - self._gains)
        return tuple(self._gains.tolist())
