"""Linear-prediction cepstra, a frame at a time, and their deltas."""

import numpy as np

from sayso.dsp.arrays import Floats, Ints
from sayso.dsp.kernel import kernel

ORDER = 16
PRE_EMPHASIS = 0.95
_NOISE_CORRECTION = 1e-6  # keeps the recursion stable on a pure tone
_QUANTISATION_POWER = 1.0  # of 16-bit samples: digital silence has an energy of 0 dB


@kernel
def analyse(samples: Ints, taper: Floats, hop: int, frames: Floats) -> None:
    """Fill `frames` (n, ORDER + 1) with each window's energy in dB, then its cepstra c1 to c16.

    Row i depends on `samples[i * hop : i * hop + len(taper)]` alone, so chunking cannot change it.
    """
    size = len(taper)
    window = np.zeros(size + ORDER)
    correlation, predictor, cepstra = np.empty(ORDER + 1), np.empty(ORDER + 1), np.empty(ORDER + 1)
    for row in range(len(frames)):
        piece = samples[row * hop : row * hop + size]
        for i in range(1, size):
            window[i] = (piece[i] - PRE_EMPHASIS * piece[i - 1]) * taper[i]
        for lag in range(ORDER + 1):
            shifted = window[lag:]
            total = 0.0
            for i in range(size):
                total += window[i] * shifted[i]
            correlation[lag] = total / size
        correlation[0] = correlation[0] * (1 + _NOISE_CORRECTION) + _QUANTISATION_POWER
        _levinson(correlation, predictor)
        frames[row, 0] = 10 * np.log10(_speech_band_power(correlation) + _QUANTISATION_POWER)
        for n in range(1, ORDER + 1):
            total = predictor[n]
            for k in range(1, n):
                total += cepstra[k] * predictor[n - k] * k * (1 / n)
            cepstra[n] = frames[row, n] = total


@kernel
def _speech_band_power(correlation: Floats) -> float:
    """The power after a 1 + z⁻¹ + z⁻² filter, which with pre-emphasis passes 0.3 to 2 kHz: no hum, little hiss."""
    return float(max(3 * correlation[0] + 4 * correlation[1] + 2 * correlation[2], 0.0))


@kernel
def _levinson(correlation: Floats, predictor: Floats) -> None:
    """Solve for `predictor[1:]`, such that x[t] is estimated by the sum of predictor[k] * x[t - k]."""
    error = correlation[0]
    for m in range(1, ORDER + 1):
        residue = correlation[m]
        for k in range(1, m):
            residue -= predictor[k] * correlation[m - k]
        reflection = residue / error
        for k in range(1, m // 2 + 1):
            low, high = predictor[k], predictor[m - k]
            predictor[k], predictor[m - k] = low - reflection * high, high - reflection * low
        predictor[m] = reflection
        error *= 1 - reflection * reflection


@kernel
def with_deltas(static: Floats, orders: int) -> Floats:
    """`static` (n, d), then `orders` successive regression slopes over two frames each side: (n, d + orders d)."""
    count, width = static.shape
    out = np.empty((count, (1 + orders) * width), np.float32)
    out[:, :width] = static
    for source in range(0, orders * width, width):
        for t in range(count):
            before, after = out[max(t - 1, 0), source:], out[min(t + 1, count - 1), source:]
            earlier, later = out[max(t - 2, 0), source:], out[min(t + 2, count - 1), source:]
            slope = out[t, source + width :]
            for d in range(width):
                slope[d] = (after[d] - before[d] + 2 * (later[d] - earlier[d])) / 10
    return out
