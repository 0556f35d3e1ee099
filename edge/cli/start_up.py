"""Savings at the start of a command. They touch the whole process, so the library itself makes none of them."""

import gc
import sys
from contextlib import suppress
from importlib import import_module
from types import ModuleType

_BLAS = "scipy.linalg.cython_blas"


def quick_import(name: str) -> ModuleType:
    """What an import makes is never garbage, so the collector can rest meanwhile."""
    gc.disable()
    try:
        return import_module(name)
    finally:
        gc.enable()


def start_numba() -> None:
    """It would import scipy.linalg just to see if it is there. No kernel of ours needs that."""
    if _BLAS not in sys.modules:
        sys.modules[_BLAS] = None  # type: ignore[assignment]  # Python's own way to refuse an import
        with suppress(ImportError):
            quick_import("numba.np.arraymath")
        del sys.modules[_BLAS]
