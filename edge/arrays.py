"""Array types, runs of flags, and the decorator that compiles array kernels."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
"""OpenCV's stubs erase element types, so names and docstrings carry them."""

Image = Array
"""Height × width × 3, BGR, uint8."""

_Function = TypeVar("_Function", bound=Callable[..., Any])


def true_runs(flags: Array) -> list[tuple[int, int]]:
    """The start and the exclusive end of each."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def kernel(function: _Function, **options: Any) -> _Function:
    """Compile with Numba. Kernels release the GIL, so that the link's heartbeat never waits for vision.

    Write plain loops in them. Assigning an array to a slice, or `np.where`, adds seconds to a user's first run.
    """
    import numba

    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function))


def loose_kernel(function: _Function) -> _Function:
    """A kernel whose sums may be reordered and fused, which lets them vectorise."""
    return kernel(function, fastmath={"reassoc", "contract", "nsz"})
