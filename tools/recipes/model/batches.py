"""Training batches: random crops of random voices, each through a line of its own."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sayso.dsp.arrays import RATE, Floats, Ints
from sayso.dsp.spectrum import BANDS, HOP
from sayso.tools.recipes.model.augmentation import Augmenter, revoiced, to_bands
from sayso.tools.recipes.model.spectra import BINS, CLEAN_FLOOR, SOUND_CEPSTRA, Spectra
from sayso.tools.simulation.lines import Lines

# Factors on the formants and on the pitch. Each pair counts as another speaker, with the same microphone and room.
VOICES = ((1.0, 1.0), (0.93, 1.15), (1.07, 0.9), (0.86, 0.9), (1.15, 1.1), (0.93, 0.85), (1.07, 1.2))
NOBODY = -1
_BATCH_FRAMES = 4608
_SPEECHLESS_SHARE = 0.04
_CLEAN_DB = (20, 35)  # between these ratios of speech to its own noise, a clip becomes a target for denoising


@dataclass(frozen=True)
class Sampling:
    least_s: float = 8.0  # of a speaker's clips, pauses included
    revoiced_from_s: float = 12.0
    least_snr_db: float = 20.0
    power: float = 0.8  # a speaker is drawn in proportion to this power of their seconds
    sources: tuple[tuple[str, float], ...] = (("ls", 3), ("an", 2), ("cd", 2), ("so", 1), ("cv", 1), ("sc", 1))
    crops: tuple[int, ...] = (40, 56, 80, 112)
    pitch_wander: float = 0.07  # between one speaker's takes, on a log scale: a single sitting has too little
    whole_lines: float = 0.5


class Batch(NamedTuple):
    heard: Floats  # (crops, frames, BANDS) log mel
    clean: Floats  # (crops, frames, BANDS)
    sound: Floats  # (crops, frames, SOUND_CEPSTRA)
    trust: Floats  # (crops,): how far `clean` really is clean
    voices: Ints  # (crops,)


class Batches:
    def __init__(self, data: Spectra, speechless: Floats, lines: Lines, sampling: Sampling) -> None:
        self._data, self._speechless, self._sampling = data, speechless, sampling
        self._augmenter = Augmenter(data, lines)
        self._snr_db = 10 * np.log10(120 * BINS / (data.backgrounds[:, 8:].sum(axis=1) + 1e-6))
        self._lengths = np.diff(data.starts)
        own: dict[str, list[int]] = {}
        for clip in np.flatnonzero(self._snr_db >= sampling.least_snr_db):
            own.setdefault(data.speakers[clip], []).append(int(clip))
        self._voices: list[tuple[list[int], float, float]] = []
        weights, sources = [], dict(sampling.sources)
        for speaker, clips in own.items():
            seconds = self._lengths[clips].sum() * HOP / RATE
            if seconds >= sampling.least_s and sources[speaker[:2]]:
                kinds = VOICES if seconds >= sampling.revoiced_from_s else VOICES[:1]
                shares = np.array([2.0] + [1.0] * (len(kinds) - 1))
                self._voices += [(clips, *kind) for kind in kinds]
                weights += list(sources[speaker[:2]] * min(seconds, 60) ** sampling.power * shares / shares.sum())
        self._cumulative = np.cumsum(weights) / np.sum(weights)
        self.voices = len(self._voices)

    def draw(self, rng: np.random.Generator) -> Batch:
        frames = int(rng.choice(self._sampling.crops))
        crops = _BATCH_FRAMES // frames
        bands, clean = np.zeros((2, crops, frames, BANDS), np.float32)
        sound, trust = np.zeros((crops, frames, SOUND_CEPSTRA), np.float32), np.ones(crops, np.float32)
        voices = np.searchsorted(self._cumulative, rng.random(crops))
        voices[: round(crops * _SPEECHLESS_SHARE)] = NOBODY
        for crop, voice in enumerate(voices):
            if voice == NOBODY:
                whole = self._speechless[rng.integers(len(self._speechless))]
                bands[crop] = np.exp(whole[rng.integers(len(whole) - frames) :][:frames], dtype=np.float32)
            else:
                bands[crop], clean[crop], sound[crop], trust[crop] = self._crop(voice, frames, rng)
        clean = np.log(1 + clean * np.exp(-CLEAN_FLOOR))
        return Batch(self._augmenter.transmitted(bands, rng), clean, sound, trust, voices)

    def _crop(self, voice: int, frames: int, rng: np.random.Generator) -> tuple[Floats, Floats, Floats, float]:
        clips, formants, pitch = self._voices[voice]
        data, clip = self._data, clips[rng.integers(len(clips))]
        trust = float(np.clip((self._snr_db[clip] - _CLEAN_DB[0]) / (_CLEAN_DB[1] - _CLEAN_DB[0]), 0, 1))
        has_line = data.starts[clip + 1] <= len(data.heard) and self._lengths[clip] >= frames
        if has_line and formants == 1 and rng.random() < self._sampling.whole_lines:
            rows = self._rows([clip], clip, frames, 1.0, rng)
            power = revoiced(data.plain[rows], data.envelope[rows], data.backgrounds[clip], 1.0, 1.0)
            return np.exp(data.heard[rows], dtype=np.float32), to_bands(power), data.sound[rows], trust
        rows = self._rows(clips, clip, frames, np.exp(rng.normal(0, 0.08)), rng)
        pitch *= np.exp(np.clip(rng.normal(0, self._sampling.pitch_wander), -0.14, 0.25))
        codes = (data.coded if rng.random() < 0.75 else data.plain)[rows]
        background = data.backgrounds[clip] * np.float32(rng.uniform(0, 3))
        power = revoiced(codes, data.envelope[rows], background, formants, pitch)
        return self._augmenter.picked_up(power, rng), to_bands(power), data.sound[rows], trust

    def _rows(self, clips: list[int], clip: int, frames: int, tempo: float, rng: np.random.Generator) -> Ints:
        """Frames from a random place in `clip` and, if that is too short, from others of `clips` after it."""
        steps, starts = (np.arange(frames) * tempo).astype(int), self._data.starts
        rows = np.arange(starts[clip], starts[clip + 1])
        while len(rows) <= steps[-1]:
            clip = clips[rng.integers(len(clips))]
            rows = np.concatenate([rows, np.arange(starts[clip], starts[clip + 1])])
        chosen: Ints = rows[steps + rng.integers(len(rows) - steps[-1])]
        return chosen
