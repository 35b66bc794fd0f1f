"""Array types and the telephone sample rate."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

RATE = 8000

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
