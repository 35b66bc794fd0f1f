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
_GROWTH = RATE
_SHORTEST_S = 0.12
DEAD_DB = 8.0  # digital silence, or one step of dither
_STEADY_DB = 7.0  # sound that varies less than this is a line's noise or a tone
_PAUSE_DEPTH_DB = 12.0
_DEEP_PAUSE_DB = 22.0  # this far below the peak, even unsteady sound is background


@dataclass(frozen=True)
class Segment:
    samples: Ints  # 16-bit
    frames: Floats  # (n, ORDER + 1): energy in dB, then cepstra
    peak_db: float
    steady: bool  # a line's noise, a tone or silence: not worth a closer look


class Segmenter:
    def __init__(self, hop: int, window: int) -> None:
        self._hop, self._taper = hop, _hamming(window)
        self._pause = round(PAUSE_S * RATE / hop)
        self._longest = round(LONGEST_S * RATE / hop)
        self._samples: Ints = np.empty(0, np.int16)
        self._frames: Floats = np.empty((0, ORDER + 1), np.float32)
        self._filled = np.zeros(2, np.int64)  # samples and frames held

    def feed(self, samples: Ints) -> Iterator[Segment]:
        """Each segment that ends within these 16-bit samples."""
        if len(self._frames) < self._longest and self._filled[0] + len(samples) >= len(self._samples):
            self._grow(int(self._filled[0]) + len(samples))
        limits = self._hop, self._pause, self._longest
        while True:
            taken, cut = _fill(samples, self._samples, self._frames, self._filled, self._taper, *limits)
            if not cut:
                return
            yield self._cut(cut)
            samples = samples[taken:]

    def finish(self) -> Segment | None:
        """Whatever is left. Feed nothing afterwards."""
        held = int(self._filled[1])
        return self._cut(held) if held * self._hop >= _SHORTEST_S * RATE else None

    def _grow(self, needed: int) -> None:
        """Most calls never fill the longest segment, and a daemon holds a thousand of them."""
        frames = min((needed + _GROWTH) // self._hop, self._longest)
        samples = (frames - 1) * self._hop + len(self._taper)
        self._samples = np.concatenate([self._samples, np.empty(samples - len(self._samples), np.int16)])
        self._frames = np.concatenate([self._frames, np.empty((frames - len(self._frames), ORDER + 1), np.float32)])

    def _cut(self, count: int) -> Segment:
        samples, frames = self._filled.tolist()
        used, segment = count * self._hop, self._segment(*self._live_range(count))
        self._samples[: samples - used] = self._samples[used:samples]
        self._frames[: frames - count] = self._frames[count:frames]
        self._filled[:] = samples - used, frames - count
        return segment

    def _live_range(self, count: int) -> tuple[int, int]:
        """Without the digital silence put around it by a switch or an editor, which would pass for a quiet line."""
        live = np.flatnonzero(self._frames[:count, 0] > DEAD_DB)
        if not len(live):
            return 0, count
        straddling = len(self._taper) // self._hop
        first, end = int(live[0]), int(live[-1]) + 1
        first, end = first + straddling * (first > 0), end - straddling * (end < count)
        return (first, end) if (end - first) * self._hop >= _SHORTEST_S * RATE else (0, count)

    def _segment(self, first: int, end: int) -> Segment:
        frames = self._frames[first:end].copy()
        samples = self._samples[first * self._hop : (end - 1) * self._hop + len(self._taper)].copy()
        peak = float(frames[:, 0].max())
        return Segment(samples, frames, peak, peak - float(frames[:, 0].min()) < _STEADY_DB)


@cache
def _hamming(size: int) -> Floats:
    return np.hamming(size)


@kernel
def _fill(
    new: Ints, samples: Ints, frames: Floats, filled: Ints, taper: Floats, hop: int, pause: int, longest: int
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
        cut = _find_cut(frames[: filled[1], 0], pause, longest)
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
