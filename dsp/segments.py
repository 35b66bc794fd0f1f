"""The streaming front end: LPCC frames as samples arrive, cut into segments where the caller pauses.

Later stages normalise within a segment and never across two. Cuts depend on the samples alone, so any chunking of a
take gives the same segments, and memory is bounded by the longest one.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from sayso.dsp.arrays import RATE, Floats, Ints
from sayso.dsp.kernel import kernel
from sayso.dsp.lpcc import ORDER, analyse

PAUSE_S = 0.5
LONGEST_S = 6.0
_SHORTEST_S = 0.12
_STEADY_DB = 7.0  # sound that varies less than this is a line's noise or a tone
_PAUSE_DEPTH_DB = 12.0
_DEEP_PAUSE_DB = 22.0  # this far below the peak, even unsteady sound is background
_FAINT_DB = 16.0  # a segment this far below an earlier one is somebody else's sound


@dataclass(frozen=True)
class Segment:
    samples: Ints  # 16-bit
    frames: Floats  # (n, ORDER + 1): energy in dB, then cepstra


class Segmenter:
    def __init__(self, hop: int, window: int) -> None:
        self._hop, self._taper = hop, _hamming(window)
        self._pause = round(PAUSE_S * RATE / hop)
        longest = round(LONGEST_S * RATE / hop)
        self._samples: Ints = np.empty((longest - 1) * hop + window, np.int16)
        self._frames: Floats = np.empty((longest, ORDER + 1), np.float32)
        self._filled = np.zeros(2, np.int64)  # samples and frames held
        self._loudest_segment = 0.0
        self.loudest_db = 0.0  # of any frame that has left the buffer
        self.idle_s = 0.0  # steady or faint sound discarded since the last segment

    def feed(self, samples: Ints) -> Iterator[Segment | None]:
        """Each segment that ends within these 16-bit samples, and None for each stretch that is discarded."""
        while True:
            taken, cut = _fill(samples, self._samples, self._frames, self._filled, self._taper, self._hop, self._pause)
            if not cut:
                return
            yield self._cut(cut)
            samples = samples[taken:]

    def finish(self) -> Segment | None:
        """Whatever is left. Feed nothing afterwards."""
        held = int(self._filled[1])
        return self._cut(held) if held * self._hop >= _SHORTEST_S * RATE else None

    def _cut(self, count: int) -> Segment | None:
        samples, frames = self._filled
        used = count * self._hop
        segment = Segment(self._samples[: used - self._hop + len(self._taper)].copy(), self._frames[:count].copy())
        self._samples[: samples - used] = self._samples[used:samples]
        self._frames[: frames - count] = self._frames[count:frames]
        self._filled -= (used, count)
        peak, floor = float(segment.frames[:, 0].max()), float(segment.frames[:, 0].min())
        self.loudest_db = max(self.loudest_db, peak)
        if peak - floor < _STEADY_DB or peak < self._loudest_segment - _FAINT_DB:
            self.idle_s += used / RATE
            return None
        self._loudest_segment = max(self._loudest_segment, peak)
        self.idle_s = 0.0
        return segment


@cache
def _hamming(size: int) -> Floats:
    return np.hamming(size)


@kernel
def _fill(
    new: Ints, samples: Ints, frames: Floats, filled: Ints, taper: Floats, hop: int, pause: int
) -> tuple[int, int]:
    """Buffer and analyse `new` until a cut falls due. Returns the samples taken, and the frames to cut off or 0."""
    taken = 0
    while True:
        start = filled[1] * hop
        count = min(start + len(taper) - filled[0], len(new) - taken)
        target, source = samples[filled[0] :], new[taken:]
        for i in range(count):
            target[i] = source[i]
        taken += count
        filled[0] += count
        if filled[0] < start + len(taper):
            return taken, 0
        analyse(samples[start:], taper, hop, frames[filled[1] : filled[1] + 1])
        filled[1] += 1
        cut = _find_cut(frames[: filled[1], 0], pause, len(frames))
        if cut:
            return taken, cut


@kernel
def _find_cut(energy: Floats, pause: int, longest: int) -> int:
    held = len(energy)
    if held == longest:
        return 2 * held // 3 + int(energy[2 * held // 3 :].argmin())
    if held < 2 * pause or held % 5:
        return 0
    peak, recent = energy.max(), energy[held - pause :]
    if peak - energy.min() < _STEADY_DB:
        return pause
    depth, steady = peak - recent.max(), recent.max() - recent.min() < _STEADY_DB
    if depth > _DEEP_PAUSE_DB or (steady and depth > _PAUSE_DEPTH_DB):
        return held - pause // 2
    return 0
