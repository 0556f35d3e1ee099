"""Each kind of camera, as BGR frames with their stamps on the monotonic clock. These run in the capture process."""

import math
import os
import shlex
import subprocess
import time
from collections.abc import Iterator, Mapping
from typing import Any

import cv2
import numpy as np

from edge.arrays import Image
from edge.errors import OrchardError

Settings = Mapping[str, Any]
"""The rig's [camera] section."""
Stamped = Iterator[tuple[Image, int]]

_PLAUSIBLE_AGE_NS = 1_000_000_000
_SETTLING_FRAMES = 30
_NETWORK_PATIENCE_MS = 2000
_V4L2_MANUAL_EXPOSURE, _V4L2_EXPOSURE_S = 1, 1e-4
_AIMED_BRIGHTNESS = 110


def _believed(stamp_ns: int) -> int:
    """The driver's stamp where it is on our clock, and else the moment of arrival."""
    now_ns = time.monotonic_ns()
    return stamp_ns if 0 <= now_ns - stamp_ns < _PLAUSIBLE_AGE_NS else now_ns


def usb_frames(settings: Settings) -> Stamped:
    """A webcam's own exposure control has no upper limit, so we steer the exposure ourselves."""
    capture = cv2.VideoCapture(settings["source"], cv2.CAP_V4L2)
    if not capture.isOpened():
        raise OrchardError("cannot be opened; check the cable, and that no other program has it")
    capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))  # USB 2 is too slow for large raw frames
    capture.set(cv2.CAP_PROP_FRAME_WIDTH, settings["width_px"])
    capture.set(cv2.CAP_PROP_FRAME_HEIGHT, settings["height_px"])
    capture.set(cv2.CAP_PROP_FPS, settings["fps"])
    capture.set(cv2.CAP_PROP_AUTO_WB, not settings["white_balance_k"])
    if settings["white_balance_k"]:
        capture.set(cv2.CAP_PROP_WB_TEMPERATURE, settings["white_balance_k"])
    steered = capture.set(cv2.CAP_PROP_AUTO_EXPOSURE, _V4L2_MANUAL_EXPOSURE)
    exposure_s, count = settings["longest_exposure_s"] / 4, 0
    while (read := capture.read())[0]:
        yield read[1], _believed(round(capture.get(cv2.CAP_PROP_POS_MSEC) * 1e6))
        if steered and count % 5 == 0:  # a new exposure takes a few frames to show
            change = min(max(_AIMED_BRIGHTNESS / (read[1][::16, ::16].mean() + 1), 0.5), 2) if count else 1
            exposure_s = min(max(exposure_s * change, _V4L2_EXPOSURE_S), settings["longest_exposure_s"])
            capture.set(cv2.CAP_PROP_EXPOSURE, math.floor(exposure_s / _V4L2_EXPOSURE_S + 1e-6))
        if (count := count + 1) == _SETTLING_FRAMES and settings["lock_colour"]:
            capture.set(cv2.CAP_PROP_AUTO_WB, 0)


def network_frames(settings: Settings) -> Stamped:
    os.environ["OPENCV_FFMPEG_CAPTURE_OPTIONS"] = (
        "rtsp_transport;tcp|fflags;nobuffer|flags;low_delay|analyzeduration;100000"
    )
    # One thread, since a decoder holds back a frame for each further one.
    options = cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, _NETWORK_PATIENCE_MS, cv2.CAP_PROP_READ_TIMEOUT_MSEC, _NETWORK_PATIENCE_MS
    capture = cv2.VideoCapture(settings["source"], cv2.CAP_FFMPEG, [*options, cv2.CAP_PROP_N_THREADS, 1])
    if not capture.isOpened():
        raise OrchardError("does not answer; check its address, its password and the network")
    offset_ns = math.inf
    while (read := capture.read())[0]:
        # The stream's own clock, set by its promptest frame, so that a burst after a hiccup shows as old.
        stream_ns, now_ns = capture.get(cv2.CAP_PROP_POS_MSEC) * 1e6, time.monotonic_ns()
        offset_ns = min(offset_ns + 20_000, now_ns - stream_ns)
        yield read[1], _believed(min(round(stream_ns + offset_ns), now_ns))


def pi_frames(settings: Settings) -> Stamped:
    try:
        from picamera2 import Picamera2
    except (ImportError, ValueError) as error:  # ValueError is a NumPy other than the system's
        raise OrchardError("needs the system's picamera2 and NumPy; install with deploy/install.sh") from error
    number = int(settings["source"].partition(":")[2] or 0)
    if number >= len(Picamera2.global_camera_info()):
        raise OrchardError("was not found; check its ribbon cable")
    camera, longest_us = Picamera2(number), round(settings["longest_exposure_s"] * 1e6)
    controls: dict[str, Any] = {"FrameDurationLimits": (round(1e6 / settings["fps"]),) * 2}
    if settings["colour_gains"]:
        controls |= {"AwbEnable": False, "ColourGains": tuple(settings["colour_gains"])}
    sensor = {"output_size": tuple(settings["sensor_px"])} if settings["sensor_px"] else {}
    main = {"format": "RGB888", "size": (settings["width_px"], settings["height_px"])}  # RGB888 arrives as B, G, R
    camera.configure(camera.create_video_configuration(main, controls=controls, sensor=sensor, queue=False))
    if sensor and tuple(camera.camera_configuration()["sensor"]["output_size"]) != sensor["output_size"]:
        raise OrchardError(
            "has no such sensor mode; set camera.sensor_px to one that `rpicam-hello --list-cameras` lists"
        )
    camera.start()
    capped, count = False, 0
    while True:
        request = camera.capture_request()  # it may wait for ever, and then this process is killed
        try:
            image, facts = request.make_array("main"), request.get_metadata()
        finally:
            request.release()
        yield image, _believed(facts["SensorTimestamp"] - facts["ExposureTime"] * 500)  # the middle of the exposure
        # At the cap, the gain goes on by itself. Once that is at its least, there is light for a shorter exposure.
        if (count := count + 1) % 5 == 0 and capped != (
            facts["AnalogueGain"] > 1.3 if capped else facts["ExposureTime"] > longest_us
        ):
            capped = not capped
            camera.set_controls({"ExposureTime": longest_us if capped else 0})
        if count == _SETTLING_FRAMES and settings["lock_colour"]:
            camera.set_controls({"AwbEnable": False, "ColourGains": facts["ColourGains"]})


def jetson_pipeline(settings: Settings) -> str:
    width, height = settings["sensor_px"] or (1920, 1080)
    return (
        f"nvarguscamerasrc sensor-id={int(settings['source'].partition(':')[2] or 0)} "
        f'exposuretimerange="34000 {round(settings["longest_exposure_s"] * 1e9)}" '
        f"awblock={str(settings['lock_colour']).lower()} "
        f"! 'video/x-raw(memory:NVMM),width={width},height={height},framerate={round(settings['fps'])}/1' "
        f"! nvvidconv ! video/x-raw,format=BGRx,width={settings['width_px']},height={settings['height_px']}"
    )


def gstreamer_frames(settings: Settings) -> Stamped:
    """Through gst-launch-1.0, since OpenCV's wheels have no GStreamer. Rows of four-byte pixels are never padded."""
    width, height, source = settings["width_px"], settings["height_px"], settings["source"]
    pipeline = source.removeprefix("gst:") if source.startswith("gst:") else jetson_pipeline(settings)
    frames, inlet = os.pipe()  # not standard output, where some sources print
    wanted = f"video/x-raw,format=BGRx,width={width},height={height}"
    ending = f"! videoconvert ! videoscale ! {wanted} ! fdsink fd={inlet} sync=false"
    try:
        process = subprocess.Popen(["gst-launch-1.0", "-q", *shlex.split(f"{pipeline} {ending}")], pass_fds=[inlet])
    except (FileNotFoundError, ValueError) as error:
        raise OrchardError("needs gst-launch-1.0 and a whole pipeline; install gstreamer1.0-tools") from error
    os.close(inlet)
    with process, os.fdopen(frames, "rb") as pipe:
        while len(data := pipe.read(4 * width * height)) == 4 * width * height:
            yield (
                cv2.cvtColor(np.frombuffer(data, np.uint8).reshape(height, width, 4), cv2.COLOR_BGRA2BGR),
                time.monotonic_ns(),
            )
    raise OrchardError("ended its GStreamer pipeline; try that by itself with gst-launch-1.0")
