"""How numeric code runs: frame loops compiled, and matrix products on one thread."""

import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any, TypeVar, cast

from numba import njit
from threadpoolctl import threadpool_limits

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise, but NaN keeps its meaning, so that it can never pass a threshold.
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": {"reassoc", "contract", "nsz", "arcp"}, "error_model": "numpy"}

# numba loads scipy.linalg and a second BLAS just to see that they exist. No kernel uses them, and they cost 16 MB.
if "scipy.linalg" not in sys.modules:
    sys.modules["scipy.linalg"] = None  # type: ignore[assignment]
    try:
        import_module("numba.np.arraymath")
    finally:
        del sys.modules["scipy.linalg"]


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the result on disk if possible."""
    return cast(Function, njit(cache=can_keep_compiled(), **_OPTIONS)(function))


@cache
def can_keep_compiled() -> bool:
    """Whether numba finds a folder that it may write to."""
    try:
        njit(cache=True)(kernel)
    except RuntimeError:
        return False
    return True


def single_threaded(function: Function) -> Function:
    """On a busy machine, the threads of a BLAS can wait for each other for minutes."""
    return cast(Function, threadpool_limits.wrap(limits=1)(function))
