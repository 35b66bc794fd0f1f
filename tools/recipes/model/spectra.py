"""The network's training speech as spectra, made once. Each batch is then augmented afresh from these."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import dct, rfft
from scipy.ndimage import uniform_filter1d

from sayso.dsp.arrays import RATE, Floats, Ints
from sayso.dsp.spectrum import BANDS, HOP, WINDOW, log_mel
from sayso.models.fitting.labelled import Reporter
from sayso.tools.recipes.model.clips import Clip
from sayso.tools.simulation import sounds
from sayso.tools.simulation.codecs import transcode
from sayso.tools.simulation.lines import Lines

BINS = 256
SOUND_CEPSTRA, ENVELOPE_CEPSTRA = 14, 24
CODE_NATS, CODE_ZERO = 0.1, 140  # a bin's log power is stored in a byte, as (code - CODE_ZERO) * CODE_NATS
CLEAN_FLOOR = np.linspace(-1, -4, BANDS, dtype=np.float32)  # of log mel, below which no line would carry speech
_LOSSY_CODECS = ("gsm", "gsm", "gsm", "amr-7.4", "amr-7.4", "amr-12.2", "amr-4.75", "opus-8")
_CODEC_LEVEL = np.float32(0.05)
_CODEC_RUN_S, _LINE_RUN_S = 40, 9  # clips pass in runs, so that several speakers share each line
_LINE_SHARE = 0.4  # codecs are slow, so a clip meets either a whole line or a lossy codec alone
_SPEECH_LEVEL = 10  # of the first clean cepstrum
_TAPER = np.hanning(WINDOW + 2)[1:-1].astype(np.float32)


class Spectra(NamedTuple):
    """The frames of all clips, end to end."""

    plain: Ints  # (frames, BINS) codes
    coded: Ints  # (frames, BINS) codes, after a codec
    heard: Floats  # (fewer frames, BANDS): log mel of the first clips, after a whole simulated line
    envelope: Floats  # (frames, ENVELOPE_CEPSTRA)
    sound: Floats  # (frames, SOUND_CEPSTRA): clean cepstra, standardised for the speaker
    starts: Ints  # (clips + 1,) the first frame of each clip
    speakers: Ints  # (clips,) their names
    backgrounds: Floats  # (clips, BINS): the power of each clip's own noise


def training_spectra(clips: Sequence[Clip], lines: Lines, progress: Reporter) -> Spectra:
    rng = np.random.default_rng(0)
    clips = [clips[index] for index in rng.permutation(len(clips))]
    spaced = [_with_pauses(clip.samples, rng) for clip in clips]
    starts = np.cumsum([0, *(len(samples) // HOP for samples in spaced)])
    lined = int(len(clips) * _LINE_SHARE)
    plain, coded = (np.zeros((starts[-1], BINS), np.uint8) for _ in range(2))
    envelope, sound = (np.zeros((starts[-1], width), np.float16) for width in (ENVELOPE_CEPSTRA, SOUND_CEPSTRA))
    heard = np.zeros((starts[lined], BANDS), np.float16)
    for frames, samples in _runs(spaced, starts, _CODEC_RUN_S):
        magnitudes = np.abs(stft(samples))
        plain[frames] = _codes(magnitudes)
        envelope[frames] = dct(np.log(uniform_filter1d(magnitudes, 7).clip(0) + 0.03))[:, :ENVELOPE_CEPSTRA] / BINS
        sound[frames] = dct(above_floor(log_mel(samples)), norm="ortho")[:, :SOUND_CEPSTRA]
        codec = str(rng.choice(_LOSSY_CODECS)) if frames.stop > starts[lined] else "ulaw"
        lossy = transcode(np.clip(samples * _CODEC_LEVEL, -1, 1), codec)
        coded[frames] = _codes(np.abs(stft(lossy / _CODEC_LEVEL)))
        progress("Coding the speech", frames.stop, starts[-1])
    for frames, samples in _runs(spaced[:lined], starts, _LINE_RUN_S):
        heard[frames] = log_mel(lines.call(samples, rng))
        progress("Simulating lines", frames.stop, starts[lined])
    speakers = np.array([clip.speaker for clip in clips])
    _standardise(sound, np.repeat(np.unique(speakers, return_inverse=True)[1], np.diff(starts)))
    backgrounds = np.stack([_background(clip.samples) for clip in clips])
    return Spectra(plain, coded, heard, envelope, sound, starts, speakers, backgrounds)


def speechless_spectra(count: int, lines: Lines) -> Floats:
    """(count, frames, BANDS) of music, beeps, bursts and knocks, which the network must not take for speech."""
    rng = np.random.default_rng(0)
    kinds = (sounds.music, sounds.music, sounds.music, sounds.tones, sounds.tones, sounds.bursts_of_hiss, sounds.knocks)
    made = (kinds[index % len(kinds)](4 * RATE, rng) for index in range(count))
    return np.stack([log_mel(lines.call(sound, rng)) for sound in made]).astype(np.float16)


def stft(samples: Floats) -> np.ndarray:
    """(frames, BINS), on the grid of `log_mel`. Phases are taken at each window's centre."""
    windows = sliding_window_view(samples, WINDOW)[::HOP] * _TAPER
    centred = np.zeros((len(windows), 2 * BINS), np.float32)
    centred[:, : WINDOW // 2], centred[:, -WINDOW // 2 :] = windows[:, WINDOW // 2 :], windows[:, : WINDOW // 2]
    spectra: np.ndarray = rfft(centred)[:, :BINS]
    return spectra


def above_floor(spectra: Floats) -> Floats:
    floored: Floats = np.log1p(np.exp(spectra - CLEAN_FLOOR))
    return floored


def _codes(magnitudes: Floats) -> Ints:
    codes: Ints = np.rint(np.log(magnitudes + 1e-9) * (2 / CODE_NATS) + CODE_ZERO).clip(0, 255).astype(np.uint8)
    return codes


def _runs(clips: Sequence[Floats], starts: Ints, seconds: float) -> Iterator[tuple[slice, Floats]]:
    """Neighbouring clips joined, with the frames that they cover."""
    first = 0
    while first < len(clips):
        end = min(int(np.searchsorted(starts, starts[first] + seconds * RATE / HOP)), len(clips))
        yield slice(starts[first], starts[end]), np.pad(np.concatenate(clips[first:end]), (0, WINDOW - HOP))
        first = end


def _with_pauses(speech: Floats, rng: np.random.Generator) -> Floats:
    """A whole number of frames. Some clips are broken at quiet points, as callers say digits word by word."""
    power = uniform_filter1d(np.square(speech), HOP)
    cuts = [0]
    if rng.random() < 0.5:
        while len(speech) - cuts[-1] > 1.2 * RATE:
            earliest = cuts[-1] + int(RATE * rng.uniform(0.4, 0.9))
            cuts.append(earliest + int(power[earliest : earliest + RATE // 4].argmin()))
    parts = []
    for word in np.split(speech, cuts[1:]):
        faded = word * np.minimum(np.minimum(np.arange(len(word)), np.arange(len(word))[::-1]) / 80, 1)
        parts += [np.zeros(int(RATE * rng.uniform(0.02, 0.3))), faded]
    joined = np.concatenate(parts, dtype=np.float32)
    return np.pad(joined, (0, WINDOW + -len(joined) % HOP))


def _background(samples: Floats) -> Floats:
    power = np.abs(stft(samples)) ** 2
    quietest: Floats = power[np.argsort(power.sum(axis=1))[: len(power) // 12 + 1]].mean(axis=0)
    return quietest


def _standardise(cepstra: Floats, speakers: Ints) -> None:
    """Remove each speaker's mean from speech, and leave silence at the origin. In place.

    The mean is drawn towards everyone's by two seconds' worth, since a few words say little of it.
    """
    speech = cepstra[:, 0] > _SPEECH_LEVEL
    spoken, who = cepstra[speech].astype(np.float32), speakers[speech]
    sums, prior = np.zeros((speakers.max() + 1, SOUND_CEPSTRA)), 2 * RATE / HOP
    np.add.at(sums, who, spoken)
    means = (sums + prior * spoken.mean(axis=0, dtype=float)) / (np.bincount(who, minlength=len(sums)) + prior)[:, None]
    scale = (spoken - means[who]).std(axis=0)
    levels, means[:, 0] = means[:, :1].copy(), 0
    cepstra[:] = (cepstra - means[speakers] * np.minimum(cepstra[:, :1] / levels[speakers], 1)) / scale
