"""Audio that was sent in one encoding and read as another, found by decoding its bytes again in the other ways.

The wrong G.711 law adds noise that flattens the spectrum. The wrong size or order of samples gives full-scale noise.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np

from sayso.dsp.arrays import Ints
from sayso.dsp.kernel import kernel
from sayso.dsp.samples import to_linear
from sayso.dsp.segments import Segment

_WINDOWS, _SIZE = 20, 160
_TAPER = np.hamming(_SIZE)
_TO_CEPSTRA = np.fft.irfft(np.eye(_SIZE // 2 + 1))[:, 1:17]
_LEAST_GAIN, _LEAST_RATIO = 0.15, 1.3  # in shape, for the other law to be believed
_AUDIBLE = 200.0  # as a root mean square; under the wrong law, even silence is louder than this
_LOUD = 2000.0  # the root mean square of bytes that are grouped wrongly is above this
_QUIETER, _LEAST_SHAPE = 0.7, 0.4  # and their true reading has at most this share of it, and is not white noise
_LAWS = {"ulaw": "µ-law", "alaw": "A-law"}
_LINEAR = "16-bit linear"


def misreading(segment: Segment) -> tuple[str, str] | None:
    """The encoding that the segment seems to be in and the one that it was read as, if they differ."""
    windows, least_power, mean_power = _sampled(segment.received)
    if least_power < _AUDIBLE**2 and mean_power < _LOUD**2:
        return None
    law, codes = _law_of(windows)
    if (level := _level(windows)) > _LOUD:
        reading, names = min(_regrouped(windows, law, codes), key=lambda each: _level(each[0]))
        if 0 < _level(reading) < _QUIETER * level and _shape(reading) > _LEAST_SHAPE:
            return names
    if law is None:
        return None
    [other], shape = _LAWS.keys() - {law}, _shape(windows)
    is_other = _shape(_decoded(codes, other)) > max(shape + _LEAST_GAIN, shape * _LEAST_RATIO)
    return (_LAWS[other], _LAWS[law]) if is_other else None


@kernel
def _sampled(samples: Ints) -> tuple[Ints, float, float]:
    """Windows spread evenly over the samples, and the least and the mean of their powers."""
    windows, least, total = np.empty((_WINDOWS, 2 * _SIZE + 1), np.int16), np.inf, 0.0
    for row in range(_WINDOWS):
        piece, power = samples[row * (len(samples) - windows.shape[1]) // (_WINDOWS - 1) :], 0.0
        for i in range(windows.shape[1]):
            windows[row, i] = piece[i]
            power += float(piece[i]) * piece[i]
        least, total = min(least, power), total + power
    return windows, least / windows.shape[1], total / windows.size


def _law_of(windows: Ints) -> tuple[str | None, Ints]:
    """The law whose decoding gives all these values, if any does, and their codes."""
    for law in _LAWS:
        codes = _codes(law)[windows.view(np.uint16)]
        if codes.min() >= 0:
            return law, codes.astype(np.uint8)
    return None, windows


def _regrouped(windows: Ints, law: str | None, codes: Ints) -> Iterator[tuple[Ints, tuple[str, str]]]:
    if law:
        yield from ((_decoded(paired, "s16le"), (_LINEAR, _LAWS[law])) for paired in (codes[:, :-1], codes[:, 1:]))
    else:
        yield from ((_decoded(windows, each), (name, _LINEAR)) for each, name in _LAWS.items())
        yield windows.byteswap(), (f"big-endian {_LINEAR}", "little-endian")


def _level(windows: Ints) -> float:
    return float(np.sqrt(np.square(windows, dtype=np.float32).mean()))


def _decoded(windows: Ints, encoding: str) -> Ints:
    return to_linear(windows.tobytes(), encoding).reshape(_WINDOWS, -1)


def _shape(windows: Ints) -> float:
    """How far the windows' spectra are from flat: the mean square length of their cepstra."""
    spectra = np.fft.rfft(windows[:, :_SIZE] * _TAPER)
    cepstra = np.log(np.square(np.abs(spectra)) + 1) @ _TO_CEPSTRA
    return float(np.square(cepstra).sum()) / _WINDOWS


@cache
def _codes(law: str) -> Ints:
    """The G.711 code of each 16-bit value, or -1 for a value that the law never gives."""
    codes = np.full(1 << 16, -1, np.int16)
    codes[to_linear(bytes(range(256)), law).view(np.uint16)] = np.arange(256)
    return codes
