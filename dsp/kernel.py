"""How numeric code runs: frame loops compiled, and matrix products on one thread."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

from numba import njit
from threadpoolctl import threadpool_limits

from sayso.dsp.kernel_cache import KernelCache

# Sums may be reordered so that they vectorise, but NaN keeps its meaning, so that it can never pass a threshold.
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": {"reassoc", "contract", "nsz", "arcp"}, "error_model": "numpy"}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, and keep the result on disk if possible."""
    compiled = njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder can be written
        compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def can_keep_compiled() -> bool:
    """Whether numba finds a folder that it may write to."""
    try:
        KernelCache(kernel)
    except RuntimeError:
        return False
    return True


def single_threaded[Function: Callable[..., Any]](function: Function) -> Function:
    """On a busy machine, the threads of a BLAS can wait for each other for minutes."""
    return cast(Function, threadpool_limits.wrap(limits=1)(function))
