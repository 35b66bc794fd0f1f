"""Log mel spectra: the input of the learned front end and of the replay fingerprint."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import rfft

from sayso.dsp.arrays import RATE, Floats

HOP = 160
WINDOW = 320  # 40 ms resolves the harmonics of a low voice
BANDS = 64
_FFT_SIZE = 512
_POWER_FLOOR = 1e-9


def _mel_filters() -> Floats:
    low, high = np.log1p(np.array([70.0, 3900.0]) / 700)
    edges = 700 * np.expm1(np.linspace(low, high, BANDS + 2))
    hertz = np.fft.rfftfreq(_FFT_SIZE, 1 / RATE)
    triangles = [np.interp(hertz, edges[band : band + 3], [0, 1, 0]) for band in range(BANDS)]
    return np.stack(triangles, axis=1).astype(np.float32)


_FILTERS = _mel_filters()
_TAPER = np.hanning(WINDOW + 2)[1:-1].astype(np.float32)


def log_mel(samples: Floats) -> Floats:
    """(frames, BANDS) natural-log band powers of every whole window in `samples`."""
    windows = sliding_window_view(samples, WINDOW)[::HOP]
    padded = np.zeros((len(windows), _FFT_SIZE), np.float32)
    np.multiply(windows, _TAPER, out=padded[:, :WINDOW])
    power = np.abs(rfft(padded))
    power *= power
    spectra: Floats = np.log(power @ _FILTERS + _POWER_FLOOR)
    return spectra
