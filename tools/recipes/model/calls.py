"""Clips made into calls, for what is fitted behind the network."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sayso.dsp.arrays import RATE, Floats
from sayso.models.fitting.labelled import LabelledTake, Reporter
from sayso.tools.recipes.model.clips import Clip, is_held_out
from sayso.tools.simulation.lines import IMPAIRMENTS, Lines


class Quota(NamedTuple):
    speakers: int
    fewest_clips: int  # that a speaker must have
    most_clips: int


HELD_OUT = {
    "cd": Quota(99, 3, 36),
    "so": Quota(99, 3, 10),
    "ls": Quota(99, 3, 12),
    "an": Quota(99, 3, 6),
    "cv": Quota(999, 3, 6),
    "sc": Quota(99, 7, 10),
}
MOODS = {"cd": Quota(99, 3, 24)}  # of the network's own speakers, since no other source changes a voice so much
SPLICED_PHRASE = ("happy", "cat", "bed")  # the words that most speakers of Speech Commands say
_SPLICED_SPEAKERS, _SPLICED_COPIES = 96, 3
_LONGEST_S, _MARGIN_S = 5.0, 0.3
_CLEAN_LEVEL, _CLEAN_NOISE = 0.05, 5e-5
_SECOND_LINE_SHARE = 0.6


def chosen_clips(clips: Sequence[Clip], quotas: Mapping[str, Quota], rng: np.random.Generator) -> list[Clip]:
    own, chosen = _by_speaker(clips), []
    for source, quota in quotas.items():
        enough = [each for name, each in own.items() if name.startswith(source) and len(each) >= quota.fewest_clips]
        for each in (enough[index] for index in rng.permutation(len(enough))[: quota.speakers]):
            chosen += [each[index] for index in rng.permutation(len(each))[: quota.most_clips]]
    return chosen


def spliced_phrases(clips: Sequence[Clip]) -> list[Clip]:
    """One phrase from many held-out speakers. A speaker's copies are one recording, so they serve as impostors only."""
    phrases = []
    for speaker, own in _by_speaker(clips).items():
        words = {clip.text: clip.samples for clip in own}
        if is_held_out(speaker) and words.keys() >= set(SPLICED_PHRASE):
            samples = np.concatenate([words[word] for word in SPLICED_PHRASE])
            phrases += [Clip(samples, speaker, "en", "-".join(SPLICED_PHRASE))] * _SPLICED_COPIES
    return phrases[: _SPLICED_SPEAKERS * _SPLICED_COPIES]


def over_lines(clips: Sequence[Clip], lines: Lines, rng: np.random.Generator, progress: Reporter) -> list[LabelledTake]:
    calls = []
    for clip in clips:
        calls.append(LabelledTake(lines.call(_padded(clip), rng), clip.speaker, clip.text))
        progress("Simulating calls", len(calls), len(clips))
    return calls


def as_recorded(clips: Sequence[Clip]) -> list[LabelledTake]:
    """With no line at all, as from a good microphone."""
    rng = np.random.default_rng(0)
    levelled = (_padded(clip) * _CLEAN_LEVEL for clip in clips)
    faint = [samples + _CLEAN_NOISE * rng.standard_normal(len(samples), np.float32) for samples in levelled]
    return [LabelledTake(samples, clip.speaker, clip.text) for samples, clip in zip(faint, clips, strict=True)]


def over_second_lines(calls: Sequence[LabelledTake]) -> list[LabelledTake]:
    """Most of these calls through a second handset and network, since they met no impairment on their own lines."""
    rng = np.random.default_rng(0)
    shares = {name: 1.5 * share for name, share in IMPAIRMENTS.items()}
    lines = Lines(snr_db=(50, 50), rooms=0, codecs=("ulaw",), impairments=shares)
    return [t._replace(samples=lines.call(t.samples, rng)) if rng.random() < _SECOND_LINE_SHARE else t for t in calls]


def _padded(clip: Clip) -> Floats:
    return np.pad(clip.samples[: int(_LONGEST_S * RATE)], int(_MARGIN_S * RATE))


def _by_speaker(clips: Sequence[Clip]) -> dict[str, list[Clip]]:
    own: dict[str, list[Clip]] = {}
    for clip in clips:
        own.setdefault(clip.speaker, []).append(clip)
    return own
