"""How numeric code runs: frame loops compiled, and matrix products on one thread."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from threadpoolctl import threadpool_limits

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise, but NaN keeps its meaning, so that it can never pass a threshold.
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": {"reassoc", "contract", "nsz", "arcp"}, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the result on disk if any cache folder is writable."""
    try:
        return cast(Function, njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:
        return cast(Function, njit(**_OPTIONS)(function))


def single_threaded(function: Function) -> Function:
    """On a busy machine, the threads of a BLAS can wait for each other for minutes."""
    return cast(Function, threadpool_limits.wrap(limits=1)(function))
