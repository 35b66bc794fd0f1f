"""Fitting the default back end, from how takes vary within speakers and between them.

Each space is whitened by the spread within speakers and then by the strongest spread between them, so that no single
trait such as sex rules the cosine.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from operator import add
from typing import Self

import numpy as np

from sayso.dsp.arrays import Floats
from sayso.models.alignment.background import AnyHmm
from sayso.models.alignment.statistics import Statistics
from sayso.models.frontend.features import FrontEnd
from sayso.models.scoring.projection import CUES, Projection, split

_COMMON_AXES = 8
_BATCHES_AT_ONCE = 32
_SHARED_PRIOR = 5.0  # the weight of takes at which half of a Gaussian's mean offset is believed


@dataclass(frozen=True)
class Scatter:
    """Sums of outer products (2, D, D), within speakers and between them. It adds."""

    offsets: Floats
    means: Floats
    states: float  # the rows behind `offsets`
    takes: float  # and behind `means`

    @classmethod
    def of(cls, repetitions: Iterable[tuple[Statistics, AnyHmm]]) -> Self:
        """From batches of raw takes, each batch one speaker's takes of one phrase."""
        remaining = iter(repetitions)
        return reduce(add, map(cls._of_some, iter(lambda: list(islice(remaining, _BATCHES_AT_ONCE)), [])))

    @classmethod
    def _of_some(cls, repetitions: Iterable[tuple[Statistics, AnyHmm]]) -> Self:
        rows = []
        for raw, hmm in repetitions:
            weights, means, offsets = split(raw, hmm, Projection.half_weight_frames)
            centre = (offsets * weights[..., None]).sum(axis=0) / (weights.sum(axis=0)[:, None] + 1e-6)
            trust = np.sqrt(np.sqrt(weights.sum(axis=1).mean()))
            rows.append(
                (
                    ((offsets - centre) * np.sqrt(weights)[..., None])[weights > 0],
                    centre * np.sqrt(weights.sum(axis=0))[:, None],
                    trust * (means - means.mean(axis=0)),
                    trust * np.sqrt(np.float32(len(means))) * means.mean(axis=0, keepdims=True),
                )
            )
        joined = [np.concatenate(each) for each in zip(*rows, strict=True)]
        products = np.stack([each.T @ each for each in joined])
        return cls(products[:2], products[2:], len(joined[0]), len(joined[2]))

    @classmethod
    def shared_by(cls, repetitions: Iterable[tuple[Statistics, AnyHmm]]) -> Self:
        """What these speakers' free speech has in common, counted as variation within a speaker.

        A language or a way of recording moves all of a population's voices alike, which makes its impostors score high.
        """
        means: list[Floats] = []
        sums: Floats | float = 0.0
        counts: Floats | float = 0.0
        for raw, hmm in repetitions:
            weights, own, offsets = split(raw, hmm, Projection.half_weight_frames)
            means.append(own.mean(axis=0))
            sums, counts = sums + (offsets * weights[..., None]).sum(axis=0), counts + weights.sum(axis=0)[:, None]
        common = sums / (counts + _SHARED_PRIOR) * np.sqrt(counts / np.sum(counts)), np.mean(means, axis=0)[None]
        offsets, mean = (np.stack([rows.T @ rows, np.zeros((rows.shape[1],) * 2, np.float32)]) for rows in common)
        return cls(offsets, mean, 1, 1)

    def __add__(self, other: Self) -> Self:
        counts = self.states + other.states, self.takes + other.takes
        return type(self)(self.offsets + other.offsets, self.means + other.means, *counts)

    def sound_scales(self, hmm: AnyHmm) -> Floats:
        """Factors that give the sound stream a unit spread within speakers. `hmm` is any of the world's."""
        variances = self.offsets[0].diagonal()[-hmm.gaussians.means.shape[1] :] / self.states
        scales: Floats = 1 / (np.sqrt(variances) + 1e-6)
        return scales

    def weighted(self, weight: float) -> Self:
        """As if it came from `weight` takes."""
        means, offsets = self.means * (weight / self.takes), self.offsets * (weight / self.states)
        return type(self)(offsets, means, weight, weight)


@dataclass(frozen=True)
class Shape:
    """The size of a back end, and how far it trusts its scatter."""

    # A prompt may mix trained words with others, so their two back ends must both keep these sizes.
    offset_dimensions: int = 96
    mean_dimensions: int = 288
    whitened_dimensions: int | None = None  # that join the embedding, before the mean's are chosen from both
    offset_ridge: float = 0.1
    mean_ridge: float = 0.05
    # An axis whose spread between speakers passes its cap is flattened. Past the first few, the axes are the fitted
    # speakers' own voices: a low personal cap serves strangers a little better, but turns these very people away.
    offset_cap: float = 0.2
    common_cap: float = 0.1
    personal_cap: float = 3.0
    embedding_share: float = 0.35  # of the mean's cosine, where the network has an embedding layer

    def fit(self, scatter: Scatter, front_end: FrontEnd, hmm: AnyHmm) -> Projection:
        """`hmm` is any of the world's. The fusion is left to be fitted."""
        offsets, means = scatter.offsets / scatter.states, scatter.means / scatter.takes
        axes, spread = discriminants(offsets[0], offsets[1], self.offset_ridge)
        offset_axes = (axes / np.sqrt(1 + spread / self.offset_cap))[:, : self.offset_dimensions]
        axes, spread = discriminants(means[0], means[1], self.mean_ridge)
        caps = np.where(np.arange(len(spread)) < _COMMON_AXES, self.common_cap, self.personal_cap)
        rest = (axes / np.sqrt(1 + spread / caps))[:, : self.whitened_dimensions]
        total = means.sum(axis=0)
        if front_end.network and front_end.network.embedding:
            embedding = front_end.network.embedding.weights[0, 0]
            learned = np.pad(embedding, ((0, len(rest) - len(embedding)), (0, 0)))
            parts = zip((rest, learned), (1 - self.embedding_share, self.embedding_share), strict=True)
            rest = np.hstack([part * np.sqrt(share / (total @ part * part).sum()) for part, share in parts])
        principal = np.linalg.eigh(rest.T @ total @ rest)[1][:, ::-1][:, : self.mean_dimensions - Projection.traits]
        mean_axes = np.hstack([axes[:, : Projection.traits], rest @ principal])
        sound_scales = scatter.sound_scales(hmm)
        fitted = [np.ascontiguousarray(array, np.float32) for array in (offset_axes, mean_axes, sound_scales)]
        return Projection(fitted[0], fitted[1], fitted[2], np.zeros(len(CUES), np.float32))


def discriminants(within: Floats, between: Floats, ridge: float) -> tuple[Floats, Floats]:
    """Axes of unit spread within speakers, and their spread between speakers, greatest first."""
    noise = within.astype(np.float64) + np.diag(ridge * (within.diagonal() + within.diagonal().mean()) / 2 + 1e-9)
    whiten = np.linalg.inv(np.linalg.cholesky(noise))
    spread, axes = np.linalg.eigh(whiten @ between @ whiten.T)
    return (whiten.T @ axes)[:, ::-1], spread[::-1].clip(0)
