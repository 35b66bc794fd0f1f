"""Training examples for the learned front end: each recording at several speeds, through several lines."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import soxr
from scipy.fft import dct
from scipy.ndimage import uniform_filter1d

from sayso.dsp.arrays import RATE, Floats
from sayso.dsp.spectrum import HOP, log_mel
from sayso.tools.lines import Lines, active_level

SPEEDS = (1.0, 0.84, 0.92, 1.08, 1.17)  # each speed of a speaker counts as another speaker
LINES_PER_EXAMPLE = 4
SOUND_CEPSTRA = 14
_PIECE_S = 5


@dataclass(frozen=True)
class Example:
    voice: int
    heard: Floats  # (lines, frames, bands)
    clean: Floats  # (frames, bands): relative to the speech level, floored where no line would carry it
    sounds: Floats  # (frames, SOUND_CEPSTRA): the cepstra at speed 1, standardised for this speaker


def speaker_examples(speaker: int, recordings: Sequence[Floats], lines: Lines) -> list[Example]:
    rng = np.random.default_rng(speaker)
    speech = np.concatenate([recording / active_level(recording) for recording in recordings])
    spaced = _with_pauses(speech, rng)
    pieces = np.array_split(spaced, max(1, round(len(spaced) / RATE / _PIECE_S)))
    cepstra = [dct(_clean(piece), norm="ortho")[:, :SOUND_CEPSTRA] for piece in pieces]
    sounds = _standardise(cepstra)
    examples = []
    for piece, own_sounds in zip(pieces, sounds, strict=True):
        for index, speed in enumerate(SPEEDS):
            changed = soxr.resample(piece, RATE * speed, RATE)
            heard = np.stack([log_mel(lines.call(changed, rng)) for _ in range(LINES_PER_EXAMPLE)])
            source = np.clip((np.arange(heard.shape[1]) + 1) * speed - 1, 0, len(own_sounds) - 1)
            targets = _clean(changed), own_sounds[np.rint(source).astype(int)]
            halved = (array.astype(np.float16) for array in (heard, *targets))
            examples.append(Example(speaker * len(SPEEDS) + index, *halved))
    return examples


def _with_pauses(speech: Floats, rng: np.random.Generator) -> Floats:
    """Read speech, broken at its quiet points, since callers say pass-phrases and digits word by word."""
    power = uniform_filter1d(np.square(speech), HOP)
    fade = np.linspace(0, 1, 80, dtype=np.float32)
    parts, start = [], 0
    while len(speech) - start > RATE:
        earliest = start + int(RATE * rng.uniform(0.4, 0.9))
        end = earliest + int(power[earliest : earliest + RATE // 2].argmin())
        word = speech[start:end].copy()
        word[:80] *= fade
        word[-80:] *= fade[::-1]
        parts += [np.zeros(int(RATE * rng.uniform(0.02, 0.35)), np.float32), word]
        start = end
    return np.concatenate([*parts, speech[start:]])


def _clean(samples: Floats) -> Floats:
    floor = np.linspace(-1, -4, 64, dtype=np.float32)
    floored: Floats = np.logaddexp(log_mel(samples), floor) - floor
    return floored


def _standardise(cepstra: list[Floats]) -> list[Floats]:
    """Remove the speaker's mean and scale from speech, and leave silence at the origin."""
    everything = np.concatenate(cepstra)
    speech = everything[everything[:, 0] > 10]
    mean, scale = speech.mean(axis=0), speech.std(axis=0)
    level, mean[0] = mean[0], 0
    return [(piece - mean * np.minimum(piece[:, :1] / level, 1)) / scale for piece in cepstra]
