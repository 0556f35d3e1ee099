"""Stands in for picamera2 0.3, with its byte orders, padded rows, adjusted sizes and counted buffers.

It films the RGB array in SCENE_FILE, or else a red patch.
While the file named by STALL_FILE exists, capturing and closing hang.
"""

import os
import time
from pathlib import Path

import numpy as np

_RED_PATCH_RGB, _LEAVES_RGB = (200, 40, 40), (70, 130, 50)
NEUTRAL_GAINS = (1.6, 2.2)
_BYTE_ORDER = {"RGB888": (2, 1, 0), "BGR888": (0, 1, 2), "XBGR8888": (0, 1, 2, 0), "XRGB8888": (2, 1, 0, 0)}


def scene_rgb(width, height):
    picture = np.full((height, width, 3), _LEAVES_RGB, np.uint8)
    picture[:: height // 9] //= 3
    y, x = np.indices((height, width))
    picture[np.hypot(x - width / 2, y - height / 2) < height / 8] = _RED_PATCH_RGB
    return picture


def _filmed(width, height, gains):
    if not (path := os.environ.get("SCENE_FILE")):
        return scene_rgb(width, height)
    if not gains:
        return np.load(path)
    red, blue = np.divide(gains, NEUTRAL_GAINS) ** (1.3 / 2.2)  # a colour matrix, and gamma
    return (np.load(path) * np.float32([red, 1, blue])).clip(0, 255)


def _hang_if_stalled():
    if Path(os.environ.get("STALL_FILE", "/nonexistent")).exists():
        time.sleep(3600)


class _Request:
    def __init__(self, camera, metadata):
        self._camera, self._metadata = camera, metadata

    def make_array(self, name):
        config = self._camera.camera_configuration()[name]
        (width, height), order = config["size"], _BYTE_ORDER[config["format"]]
        buffer = np.full((height, config["stride"]), 0xAA, np.uint8)
        picture = _filmed(width, height, self._camera.controls.get("ColourGains"))
        buffer[:, : width * len(order)] = picture[..., order].reshape(height, -1)
        buffer[0] ^= self._camera.frames & 1  # sensor noise
        return buffer[:, : width * len(order)].reshape(height, width, -1)

    def get_metadata(self):
        return self._metadata

    def release(self):
        if self._camera is None:
            raise RuntimeError("CompletedRequest: lock now has negative ref_count")
        self._camera.free_buffers += 1
        self._camera = None


class Picamera2:
    light = 1.0
    """A gain of 1 needs 4 ms of exposure divided by this."""
    latest = None

    def __init__(self, camera_num=0):
        self.controls, self.frames, self.free_buffers, self._started = {}, 0, 6, False
        Picamera2.latest = self

    @staticmethod
    def global_camera_info():
        return [{"Model": "imx708", "Num": 0}]

    def create_video_configuration(self, main, controls, sensor, queue=True):
        return {"main": {"format": "XBGR8888", "size": (1280, 720), **main}, "controls": controls, "sensor": sensor}

    def configure(self, config):
        width, height = (side & ~1 for side in config["main"]["size"])
        stride = -(-width * len(_BYTE_ORDER[config["main"]["format"]]) // 64) * 64
        mode = config["sensor"].get("output_size")
        sensor = {"output_size": mode if mode in ((2304, 1296), (4608, 2592)) else (1536, 864)}
        self._config = {"main": config["main"] | {"size": (width, height), "stride": stride}, "sensor": sensor}
        self.controls = dict(config["controls"])

    def camera_configuration(self):
        return self._config

    def set_controls(self, controls):
        self.controls |= controls

    def start(self):
        self._started = True

    def stop(self):
        _hang_if_stalled()

    close = stop

    def capture_request(self):
        _hang_if_stalled()
        assert self._started and self.free_buffers
        time.sleep(self.controls["FrameDurationLimits"][0] / 1e6)
        self.frames, self.free_buffers = self.frames + 1, self.free_buffers - 1
        exposure_us = self.controls.get("ExposureTime") or min(round(4000 / self.light), 33_000)
        gains = self.controls.get("ColourGains", (1.5 + self.frames / 1000, 1.7))
        facts = {
            "ExposureTime": exposure_us,
            "AnalogueGain": max(1.12, 4000 / self.light / exposure_us),
            "ColourGains": gains,
        }
        return _Request(self, facts | {"SensorTimestamp": time.monotonic_ns() - 10_000_000})
