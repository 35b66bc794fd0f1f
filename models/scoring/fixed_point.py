"""Statistics as whole numbers, which add and subtract exactly, and those numbers in few bytes."""

import numpy as np

from sayso.dsp.arrays import Ints
from sayso.models.alignment.statistics import Statistics

UNIT = 1 / 1024
_WORD_BYTES = 4


def fixed_point(take: Statistics, weight: float = 1.0) -> Ints:
    values: Ints = np.rint(take.values * (weight / UNIT)).astype("<i4")
    return values


def packed(values: Ints) -> bytes:
    """In 32 bits, the number of values that 16 cannot hold, their places, and those values. Then all, in 16 bits."""
    narrow = values.astype("<i2")
    places = (narrow != values).nonzero()[0]
    return np.concatenate([[len(places)], places, values[places]]).astype("<i4").tobytes() + narrow.tobytes()


def unpacked(data: bytes) -> Ints:
    count = int.from_bytes(data[:_WORD_BYTES], "little")
    wide = np.frombuffer(data, "<i4", 2 * count, _WORD_BYTES)
    values = np.frombuffer(data, "<i2", offset=_WORD_BYTES + wide.nbytes).astype("<i4")
    values[wide[:count]] = wide[count:]
    return values
