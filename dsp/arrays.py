"""Array types and the telephone sample rate."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

RATE = 8000

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


def joined(arrays: Sequence[NDArray[Any]], axis: int = 0) -> NDArray[Any]:
    """`np.concatenate`, without copying a lone array."""
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis=axis)
