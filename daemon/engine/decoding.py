"""A stream's chunks, which may end anywhere, as batches of 16-bit samples at the telephone rate."""

import numpy as np
import soxr

from sayso.client.wire import BATCHES_A_SECOND
from sayso.dsp.arrays import RATE, Ints
from sayso.dsp.samples import sample_bytes, to_16_bit, to_linear


class StreamDecoder:
    def __init__(self, encoding: str, rate: int) -> None:
        self.bytes_a_second = rate * sample_bytes(encoding)
        self._encoding, self._batch_bytes = encoding, self.bytes_a_second // BATCHES_A_SECOND
        self._resampler = None if rate == RATE else soxr.ResampleStream(rate, RATE, 1)
        self._pending = b""

    def feed(self, chunk: bytes) -> Ints | None:
        """None until a batch has gathered, since a kernel call costs more than analysing one chunk."""
        self._pending += chunk
        return self._decoded(last=False) if len(self._pending) >= self._batch_bytes else None

    def finish(self) -> Ints:
        return self._decoded(last=True)

    def _decoded(self, last: bool) -> Ints:
        samples = to_linear(self._pending, self._encoding)
        self._pending = self._pending[len(samples) * sample_bytes(self._encoding) :]
        if self._resampler is None:
            return samples
        # Resampled in 16 bits, it would get a dither that depends on the chunks.
        return to_16_bit(self._resampler.resample_chunk(samples * np.float32(1 / 32768), last))
