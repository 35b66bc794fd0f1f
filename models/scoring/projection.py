"""The default back end: a take's mean voice, and each state's offset from it, compared in whitened spaces.

The line moves a take's mean far more than it moves the offsets, so each has its own space, which
`fitting.discriminants` finds. The few strongest traits, such as sex, are compared apart, by distance.

A state's reduced sum holds its offset, then its sound, then the log of its length. The last two check the words.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from sayso.dsp.arrays import Floats, joined
from sayso.dsp.convolution import Convolution
from sayso.models.alignment.background import AnyHmm
from sayso.models.alignment.statistics import Statistics
from sayso.models.scoring import projection_kernels as kernels
from sayso.models.scoring.backend import Backend

CUES = ("offsets", "mean", "traits")


@dataclass(frozen=True)
class Projection(Backend):
    offset_axes: Floats  # (D, offset dimensions)
    mean_axes: Floats  # (D, traits + mean dimensions)
    sound_scales: Floats  # (d,), for the sound stream, with which the voice stream ends
    fusion: Floats  # a weight for each of CUES
    traits: int = 4
    half_weight_frames: float = 2.0  # a state's frames are alike, so its weight saturates

    def __post_init__(self) -> None:
        if not 0 < self.traits < self.mean_axes.shape[-1] or self.half_weight_frames <= 0:
            raise ValueError("the projection's settings are out of range")

    def without_scoring(self) -> Self:
        return replace(self, fusion=np.zeros(1, np.float32))

    @cached_property
    def _to_offsets(self) -> Convolution:
        return Convolution(self.offset_axes)

    @cached_property
    def _to_means(self) -> Convolution:
        return Convolution(self.mean_axes)

    def reduce(self, raw: Statistics, hmm: AnyHmm) -> Statistics:
        return self.reduce_words([raw], [hmm])[0]

    def reduce_words(self, words: Sequence[Statistics], hmms: Sequence[AnyHmm]) -> list[Statistics]:
        """`reduce` for each of a prompt's words, in one pass over the mean's axes, which are large."""
        splits = [split(raw, hmm, self.half_weight_frames) for raw, hmm in zip(words, hmms, strict=True)]
        projected = self._to_means.times(joined([means[None] for _, means, _ in splits]))
        reduced = []
        for raw, (weights, means, offsets), overall in zip(words, splits, projected, strict=True):
            parts = weights, means, offsets, self._to_offsets.times(offsets), overall
            values = kernels.reduced(_rows(raw), *parts, self.sound_scales, self.traits)
            width = self.offset_axes.shape[1] + len(self.sound_scales) + 1
            reduced.append(Statistics(values.reshape(*raw.values.shape[:-1], -1), raw.gaussians, width))
        return reduced

    def direction(self, departure: Floats) -> Floats:
        """A voice's mean departure from the world, as a unit vector to compare by cosine."""
        return unit(self._to_means.times(departure)[..., self.traits :])

    def mean_voices(self, statistics: Statistics) -> Floats:
        """What the cue `mean` is the cosine of."""
        voices: Floats = statistics.overall[..., self.traits :] / (statistics.seconds[..., None] + np.float32(1e-6))
        return voices

    def cues(self, models: Statistics, tests: Statistics) -> Floats:
        """(models, tests, CUES)."""
        return kernels.cues(*self._paired(models, tests), self.traits)

    def compare(self, models: Statistics, tests: Statistics, enrolled: Floats) -> Floats:
        return self.cues(models, tests) @ self.fusion

    def differences(self, models: Statistics, tests: Statistics) -> tuple[Floats, Floats]:
        """In each state's sound and length, for `word_check.evidence`."""
        return kernels.differences(*self._paired(models, tests))

    def _paired(self, models: Statistics, tests: Statistics) -> tuple[Floats, Floats, int, int, int]:
        """As the kernels take them. Kernels check no bounds."""
        shapes = [(each.gaussians, each.width, each.values.shape[1]) for each in (models, tests)]
        if shapes[0] != shapes[1] or models.width <= self.offset_axes.shape[1]:
            raise ValueError("the statistics are not of one phrase")
        return _rows(models), _rows(tests), models.gaussians, models.width, self.offset_axes.shape[1]


def unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors * (np.vecdot(vectors, vectors) + 1e-12)[..., None] ** -0.5
    return scaled


def split(raw: Statistics, hmm: AnyHmm, half_weight_frames: float) -> tuple[Floats, Floats, Floats]:
    """For each take: its Gaussians' weights, its mean departure from the world, and their offsets from that mean."""
    if hmm.origins.shape != (raw.gaussians, raw.width):
        raise ValueError("the statistics are not this HMM's")
    return kernels.split(_rows(raw), hmm.origins, np.float32(half_weight_frames))


def _rows(statistics: Statistics) -> Floats:
    return np.ascontiguousarray(statistics.values, np.float32).reshape(-1, statistics.values.shape[-1])
