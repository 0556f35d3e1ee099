"""What a rig file may say. docs/rig.md explains each key."""

import socket
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

from edge import DEFAULT_MODEL
from edge.rig.speed_sources import SPEED_SOURCES
from firmware_bridge.messages import DEFAULT_BAUD, MAX_CAMERAS, MAX_LAG_MS, MAX_NOZZLES, Hello

RIG_FORMAT_VERSION = 1
_LEAST_BINARY_BAUD = 38_400
_Lag = Annotated[float, Field(ge=0, le=MAX_LAG_MS / 1000)]
_Height = Annotated[float, Field(ge=0, le=12)]
_Distance = Annotated[float, Field(ge=0.2, le=10)]
_Askew = Annotated[float, Field(ge=-20, le=20)]
_Cover = Annotated[float, Field(gt=0, le=1)]
_LeastTime = Annotated[float, Field(ge=0.005, le=0.25)]
_Baud = Annotated[int, Field(ge=4800, le=4_000_000)]


def _printable(name: str) -> str:
    if not name.isprintable() or name != name.strip():
        raise ValueError("use only letters, digits and signs, with no space at either end")
    return name


_Name = Annotated[str, Field(max_length=32), AfterValidator(_printable)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False, defer_build=True)


class Camera(Section):
    name: _Name = ""
    source: str = "/dev/video0"
    width_px: Annotated[int, Field(ge=64, le=4096)] = 640
    height_px: Annotated[int, Field(ge=64, le=4096)] = 480
    fps: Annotated[float, Field(ge=5, le=120)] = 30
    delay_s: Annotated[float, Field(ge=0, le=1)] = 0
    side: Literal["left", "right"] = "right"
    rotation_deg: Literal[0, 90, 180, 270] = 0
    field_of_view_deg: Annotated[float, Field(ge=10, le=140)] = 67
    distortion: Annotated[list[Annotated[float, Field(ge=-2, le=2)]], Field(min_length=2, max_length=2)] | None = None
    height_m: _Height = 1.2
    tilt_deg: Annotated[float, Field(ge=-50, le=50)] = 0
    yaw_deg: _Askew = 0
    roll_deg: _Askew = 0
    longest_exposure_s: Annotated[float, Field(ge=0.0001, le=0.2)] = 0.008
    lock_colour: bool = False
    colour_gains: Annotated[list[Annotated[float, Field(gt=0, le=32)]], Field(min_length=2, max_length=2)] | None = None
    white_balance_k: Annotated[int, Field(ge=2000, le=10_000)] | None = None
    sensor_px: Annotated[list[Annotated[int, Field(gt=0)]], Field(min_length=2, max_length=2)] | None = None
    model: str | None = None
    distance_m: _Distance | None = None

    @property
    def label(self) -> str:
        """What a message calls it."""
        return f'camera "{self.name}"' if self.name else "the camera"


class Row(Section):
    distance_m: _Distance = 1.5
    depth_m: Annotated[float, Field(ge=0.1, le=10)] = 1.0
    spacing_m: Annotated[float, Field(ge=0.5, le=20)] | None = None


class SerialLink(Section):
    port: str | None = None
    baud: _Baud = DEFAULT_BAUD
    dialect: Literal["binary", "jsonl"] = "binary"
    places: bool = False

    @model_validator(mode="after")
    def _is_fast_enough(self) -> "SerialLink":
        if self.dialect == "binary" and self.baud < _LEAST_BINARY_BAUD:
            raise ValueError(f"the binary dialect's heartbeats need baud = {_LEAST_BINARY_BAUD} or more")
        return self


class Speed(Section):
    source: str = "none"
    least_m_s: Annotated[float, Field(ge=0.05, le=2)] = 0.15
    ticks_per_m: Annotated[float, Field(ge=50, le=5000)] | None = None
    nmea_port: str | None = None
    nmea_baud: _Baud = 38_400
    fixed_m_s: Annotated[float, Field(gt=0, le=10)] | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> "Speed":
        if self.source not in SPEED_SOURCES:
            raise ValueError(f"there is no source {self.source!r}; choose one of {', '.join(SPEED_SOURCES)}")
        needed = SPEED_SOURCES[self.source].needs_key
        if needed and getattr(self, needed) is None:
            raise ValueError(f'source = "{self.source}" needs {needed}; add it')
        return self


class Spray(Section):
    margin_m: Annotated[float, Field(ge=0, le=1)] = 0.05
    open_cover: _Cover = 0.15
    close_cover: _Cover = 0.015
    least_on_s: _LeastTime = 0.02
    least_off_s: _LeastTime = 0.02
    pwm: bool = True
    full_duty_speed_m_s: Annotated[float, Field(ge=0.2, le=10)] = 3.0
    least_dose: _Cover = 0.3
    keep_clear_m: Annotated[float, Field(ge=0, le=10)] = 1.0

    @model_validator(mode="after")
    def _has_hysteresis(self) -> "Spray":
        if self.close_cover >= self.open_cover:
            raise ValueError("close_cover must be below open_cover, or the valves would chatter")
        return self

    @property
    def least_pulse_s(self) -> float:
        return max(self.least_on_s, self.least_off_s)


class Nozzle(Section):
    bottom_m: _Height
    top_m: _Height
    offset_m: Annotated[float, Field(gt=0, le=20)]
    open_lag_s: _Lag = 0.04
    close_lag_s: _Lag = 0.04
    fan_m: Annotated[float, Field(ge=0.02, le=3)] = 0.4
    flow_l_min: Annotated[float, Field(gt=0, le=50)] | None = None
    camera: str | None = None

    @model_validator(mode="after")
    def _has_a_band(self) -> "Nozzle":
        if self.top_m <= self.bottom_m:
            raise ValueError("top_m must be above bottom_m")
        return self


class GuardSettings(Section):
    model: str


class Logs(Section):
    folder: str = "logs"
    picture_every_s: Annotated[float, Field(ge=0, le=3600)] = 2.5
    every_frame: bool = False
    free_floor_mb: Annotated[int, Field(ge=1)] = 500


class Rig(Section):
    format_version: Literal[1] = 1
    name: _Name = ""
    mode: Literal["targets", "canopy", "fruit", "all"] = "targets"
    model: str = DEFAULT_MODEL
    threads: Annotated[int, Field(ge=1, le=64)] = 1
    cameras: list[Camera] = Field(
        default_factory=lambda: [Camera()], alias="camera", min_length=1, max_length=MAX_CAMERAS
    )
    row: Row = Field(default_factory=Row)
    link: SerialLink = Field(default_factory=SerialLink)
    speed: Speed = Field(default_factory=Speed)
    spray: Spray = Field(default_factory=Spray)
    guard: GuardSettings | None = None
    logs: Logs = Field(default_factory=Logs)
    nozzle: list[Nozzle] = Field(default_factory=list, max_length=MAX_NOZZLES)

    @property
    def sprays(self) -> bool:
        return self.mode != "targets"

    @property
    def robot_name(self) -> str:
        return self.name or socket.gethostname()

    def model_of(self, camera_number: int) -> str:
        return self.cameras[camera_number].model or self.model

    def distance_m(self, camera_number: int) -> float:
        return self.cameras[camera_number].distance_m or self.row.distance_m

    def camera_number(self, name: str | None) -> int:
        """Its place among the cameras, from 0. Raises `ValueError` unless the name, or the lack of one, is clear."""
        names = [camera.name for camera in self.cameras]
        if name in names:
            return names.index(name)
        if name is None and len(names) == 1:
            return 0
        choices = ", ".join(f'"{known}"' for known in names if known)
        if name is None:
            raise ValueError(f"the rig has several cameras; name one of {choices}")
        raise ValueError(f'there is no camera "{name}"; ' + (f"name one of {choices}" if choices else "leave it out"))

    def nozzles_of(self, camera_number: int) -> list[int]:
        """The places, from 0, of the nozzles that follow this camera."""
        followed = [self.camera_number(nozzle.camera) for nozzle in self.nozzle]
        return [number for number, camera in enumerate(followed) if camera == camera_number]

    def nozzles_on(self, side: str) -> list[int]:
        """Likewise, of those on that side of the machine."""
        cameras = [self.cameras[self.camera_number(nozzle.camera)] for nozzle in self.nozzle]
        return [number for number, camera in enumerate(cameras) if camera.side == side]

    def with_camera(self, camera_number: int, camera: Camera) -> "Rig":
        cameras = list(self.cameras)
        cameras[camera_number] = camera
        return self.model_copy(update={"cameras": cameras})

    @field_validator("cameras", mode="before")
    @classmethod
    def _one_table_is_one_camera(cls, given: Any) -> Any:
        return given if isinstance(given, list) else [given]

    @model_validator(mode="after")
    def _cameras_are_told_apart(self) -> "Rig":
        names = [camera.name for camera in self.cameras]
        if len(names) > 1 and (not all(names) or len(set(names)) < len(names)):
            raise ValueError('each [[camera]] needs a name of its own; add one, such as name = "left"')
        for number, nozzle in enumerate(self.nozzle, 1):
            try:
                self.camera_number(nozzle.camera)
            except ValueError as error:
                raise ValueError(f"nozzle.{number}.camera: {error}") from None
        return self

    @model_validator(mode="after")
    def _is_workable(self) -> "Rig":
        needs_controller = self.speed.source != "none" and (self.speed.source != "fixed" or self.sprays)
        if needs_controller and (self.link.port is None or self.link.dialect != "binary"):
            raise ValueError('the controller keeps the odometer, so speed needs link.port and dialect = "binary"')
        if self.sprays and self.speed.source == "none":
            raise ValueError(f'mode = "{self.mode}" needs a speed; set speed.source')
        if self.sprays and not self.nozzle:
            raise ValueError(f'mode = "{self.mode}" needs nozzles; add a [[nozzle]] for each')
        if self.sprays and self.link.baud < DEFAULT_BAUD:
            raise ValueError(f"spraying needs link.baud = {DEFAULT_BAUD} or more")
        return self

    def hello(self) -> Hello:
        """The part that the controller needs."""
        pulsed = self.spray.pwm and self.mode in ("canopy", "all")
        nozzles = self.nozzle if self.sprays else []
        return Hello(
            speed_source=SPEED_SOURCES[self.speed.source].on_controller,
            tick_um=round(1e6 / self.speed.ticks_per_m) if self.speed.ticks_per_m else 0,
            least_speed_mm_s=round(self.speed.least_m_s * 1000),
            full_duty_speed_mm_s=round(self.spray.full_duty_speed_m_s * 1000) if pulsed else 0,
            least_pulse_ms=round(self.spray.least_pulse_s * 1000),
            lags_ms=tuple((round(n.open_lag_s * 1000), round(n.close_lag_s * 1000)) for n in nozzles),
        )
