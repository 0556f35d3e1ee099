"""The C core and the AVR binary, each behind the Python controller's interface."""

import ctypes
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from firmware_bridge.messages import Place, Result, Target
from firmware_bridge.simulated.controller import Controller
from tests.support.needs import ROOT, need

FIRMWARE = ROOT / "firmware_bridge" / "firmware"
HERE = Path(__file__).parent
_BUILD = tempfile.TemporaryDirectory()


def compile_with_core(source, output, *flags):
    need(shutil.which("cc"), "a C compiler")
    strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    subprocess.run(
        ["cc", *strict, *flags, f"-I{FIRMWARE}/src", *FIRMWARE.glob("src/*.c"), source, "-o", output], check=True
    )
    return output


@cache
def _core():
    flags = "-O2", "-shared", "-fPIC", "-DORCHARD_KEPT_PAYLOAD_BYTES=1024"
    library = ctypes.CDLL(compile_with_core(HERE / "core_shim.c", f"{_BUILD.name}/core.so", *flags))
    library.orchard_pins.restype = ctypes.c_uint16
    return library


@cache
def avr_binary():
    tools = shutil.which("avr-gcc") and Path("/usr/share/arduino/hardware/arduino/avr").exists()
    need(tools and Path("/usr/include/simavr").exists(), "gcc-avr, arduino-core-avr and libsimavr-dev")
    built = subprocess.run(["make", "-sC", FIRMWARE, f"BUILD={_BUILD.name}/avr"], capture_output=True, text=True)
    assert (built.returncode, built.stderr) == (0, "")
    return f"{_BUILD.name}/avr/uno_sprayer.elf"


@cache
def _board():
    avr_binary()
    library = f"{_BUILD.name}/board.so"
    subprocess.run(
        ["cc", "-O2", "-shared", "-fPIC", HERE / "avr_board.c", "-lsimavr", "-lelf", "-o", library], check=True
    )
    board = ctypes.CDLL(library)
    board.board_open.restype = ctypes.c_void_p
    return board


def _switches(inputs):
    return inputs.arm | inputs.pause << 1 | inputs.forward << 2 | (inputs.robot_speed_mm_s is not None) << 3


class CController:
    def __init__(self, valve_count=16, now_ms=0):
        self._core = _core()
        self._state = ctypes.create_string_buffer(self._core.shim_size())
        self._reply = ctypes.create_string_buffer(64)
        self._core.orchard_start(self._state, valve_count, now_ms, False)

    @property
    def pins(self):
        return self._core.orchard_pins(self._state)

    def receive(self, data):
        out = (ctypes.c_int64 * (len(data) + 1100))()
        numbers = out[: self._core.shim_receive(self._state, data, len(data), out)]
        results = []
        while numbers:
            frame, age_ms, width, height, *coverage, found, unseen, camera, placed, count = numbers[:13]
            rows = [numbers[13 + 11 * index :][:11] for index in range(count)]
            targets = tuple(Target(r[0], tuple(r[1:5]), r[5], Place(*r[6:]) if placed else None) for r in rows)
            results.append(
                Result(frame, age_ms, (width, height), tuple(coverage), found, targets, bool(unseen), camera)
            )
            numbers = numbers[13 + 11 * count :]
        return results

    def step(self, now_ms, inputs):
        speed = inputs.robot_speed_mm_s or 0
        count = self._core.shim_step(self._state, now_ms, _switches(inputs), inputs.ticks, speed, self._reply)
        return self._reply.raw[:count] if count else b""


class AvrController:
    """Each step is one millisecond of the real binary. Its clock is its own, and only its pins can be seen."""

    def __init__(self, valve_count=12, now_ms=0):
        self._library = _board()
        self._board = ctypes.c_void_p(self._library.board_open(avr_binary().encode()))
        self._sent = ctypes.create_string_buffer(256)

    @property
    def pins(self):
        return self._library.board_valves(self._board)

    spraying = pins

    @property
    def stack_bytes(self):
        return self._library.board_stack_bytes(self._board)

    def hang(self, interrupts_on):
        self._library.board_hang(self._board, interrupts_on)

    def receive(self, data):
        self._library.board_receive(self._board, data, len(data))
        return []

    def step(self, now_ms, inputs):
        count = self._library.board_step(self._board, _switches(inputs), inputs.ticks, self._sent)
        return self._sent.raw[:count]


class ControllerWithoutFlow(Controller):
    """As the firmware of version 0.1.0."""

    def _is_flow_due(self):
        return False


class Twins:
    """The Python controller and the C core in lockstep. Any difference fails the test."""

    def __init__(self, valve_count=16, now_ms=0):
        self._python, self._c = Controller(valve_count, now_ms), CController(valve_count, now_ms)

    @property
    def pins(self):
        assert self._python.pins == self._c.pins
        return self._python.pins

    def receive(self, data):
        results = self._python.receive(data)
        assert results == self._c.receive(data)
        return results

    def step(self, now_ms, inputs):
        reply = self._python.step(now_ms, inputs)
        assert reply == self._c.step(now_ms, inputs)
        return reply
