"""Savings at the start of a command. They touch the whole process, so the library itself makes none of them."""

import ctypes
import gc
import sys
from contextlib import suppress
from importlib import import_module
from types import ModuleType

_BLAS = "scipy.linalg.cython_blas"
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def quick_import(name: str) -> ModuleType:
    """What an import makes is never garbage, so the collector can rest meanwhile."""
    gc.disable()
    try:
        return import_module(name)
    finally:
        gc.enable()


def prepare_for_frames() -> None:
    # glibc would hand each large picture's memory back, and faulting it in again costs as much as the model.
    if tune := getattr(ctypes.CDLL(None), "mallopt", None):
        tune(_M_MMAP_THRESHOLD, 32 << 20)
        tune(_M_TRIM_THRESHOLD, 64 << 20)
    # Numba would import scipy.linalg just to see if it is there. No kernel of ours needs that.
    if _BLAS not in sys.modules:
        sys.modules[_BLAS] = None  # type: ignore[assignment]  # Python's own way to refuse an import
        with suppress(ImportError):
            quick_import("numba.np.arraymath")
        del sys.modules[_BLAS]
