"""The default back end: a take's mean voice, and each state's offset from it, compared in whitened spaces.

The line moves a take's mean far more than it moves the offsets, so each has its own space. Both are whitened by the
spread within speakers and then by most of the spread between them, so that no single trait such as sex rules the
cosine. The few strongest traits are compared apart, by distance.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from sayso.dsp.arrays import Floats
from sayso.models.hmm import Hmm
from sayso.models.statistics import Statistics

CUES = ("offsets", "mean", "traits", "timing")
_HALF_WEIGHT_FRAMES = 2.0  # a state's frames are alike, so its weight saturates
_OFFSET_DIMENSIONS = 96
_MEAN_DIMENSIONS = 256
_TRAITS = 4
_OFFSET_RIDGE, _OFFSET_CAP = 0.01, 0.2
_MEAN_RIDGE, _MEAN_CAP = 0.2, 0.1


@dataclass(frozen=True)
class Projection:
    offset_axes: Floats  # (D, offset dimensions)
    mean_axes: Floats  # (D, traits + mean dimensions)
    fusion: Floats  # a weight for each of CUES

    def __post_init__(self) -> None:
        if self.offset_axes.ndim != 2 or self.mean_axes.shape[:-1] != self.offset_axes.shape[:-1]:
            raise ValueError("a projection's shapes disagree")

    def reduce(self, raw: Statistics, hmm: Hmm) -> Statistics:
        weights, mean, offsets = _split(raw, hmm)
        timing = np.log1p(raw.overall)[..., None]
        sums = np.concatenate([unit(offsets @ self.offset_axes), timing], axis=-1) * weights[..., None]
        overall = mean @ self.mean_axes
        seconds = raw.seconds[..., None]
        return Statistics.of(
            raw.seconds, weights, sums, seconds * overall[..., :_TRAITS], seconds * unit(overall[..., _TRAITS:])
        )

    def direction(self, raw: Statistics, hmm: Hmm) -> Floats:
        """The take's mean voice alone, as a unit vector."""
        return unit((_split(raw, hmm)[1] @ self.mean_axes)[..., _TRAITS:])

    def cues(self, models: Statistics, tests: Statistics) -> Floats:
        """(models, tests, CUES)."""
        shrunk = models.sums[..., :-1] / (models.counts[..., None] + 0.5)
        offsets = unit(shrunk.reshape(len(shrunk), -1)) @ unit(tests.sums[..., :-1].reshape(len(tests.values), -1)).T
        mean = unit(models.overall[:, _TRAITS:]) @ unit(tests.overall[:, _TRAITS:]).T
        traits = _distance(*(s.overall[:, :_TRAITS] / (s.seconds[:, None] + 1e-6) for s in (models, tests)))
        timing = _distance(*(s.sums[..., -1] / (s.counts + 1e-3) for s in (models, tests)))
        return np.stack([offsets, mean, traits, timing], axis=-1)

    def compare(self, models: Statistics, tests: Statistics, enrolled: Floats) -> Floats:
        return self.cues(models, tests) @ self.fusion

    @classmethod
    def fit(cls, repetitions: Iterable[tuple[Statistics, Hmm]]) -> Self:
        """From batches of raw takes, each batch one speaker's takes of one phrase. The fusion is left to be fitted."""
        scatters = []
        for raw, hmm in repetitions:
            weights, means, offsets = _split(raw, hmm)
            centre = (offsets * weights[..., None]).sum(axis=0) / (weights.sum(axis=0)[:, None] + 1e-6)
            trust = np.sqrt(np.sqrt(weights.sum(axis=1).mean()))
            scatters.append(
                (
                    ((offsets - centre) * np.sqrt(weights)[..., None]).reshape(-1, centre.shape[1]),
                    centre * np.sqrt(weights.sum(axis=0))[:, None],
                    trust * (means - means.mean(axis=0)),
                    trust * np.sqrt(np.float32(len(means))) * means.mean(axis=0, keepdims=True),
                )
            )
        offset_within, offset_between, within, between = (np.concatenate(rows) for rows in zip(*scatters, strict=True))
        axes, spread = _discriminants(offset_within, offset_between, _OFFSET_RIDGE)
        offset_axes = (axes / np.sqrt(1 + spread / _OFFSET_CAP))[:, :_OFFSET_DIMENSIONS]
        axes, spread = _discriminants(within, between, _MEAN_RIDGE)
        whitened = (axes / np.sqrt(1 + spread / _MEAN_CAP))[:, :_MEAN_DIMENSIONS]
        mean_axes = np.hstack([axes[:, :_TRAITS], whitened], dtype=np.float32)
        return cls(offset_axes.astype(np.float32), mean_axes, np.zeros(len(CUES), np.float32))


def unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / np.sqrt(np.vecdot(vectors, vectors) + 1e-12)[..., None]
    return scaled


def _distance(these: Floats, those: Floats) -> Floats:
    """The root mean square difference of each pair of rows."""
    differences = these[:, None] - those
    distances: Floats = np.sqrt(np.vecdot(differences, differences) / these.shape[1])
    return distances


def _split(raw: Statistics, hmm: Hmm) -> tuple[Floats, Floats, Floats]:
    """Each Gaussian's weight, the take's mean departure from the world, and each Gaussian's offset from that mean."""
    weights = raw.counts / (raw.counts + _HALF_WEIGHT_FRAMES)
    departures = raw.sums / (raw.counts[..., None] + 1e-9) - hmm.origins
    mean = (weights[..., None, :] @ departures) / (weights.sum(axis=-1)[..., None, None] + 1e-9)
    departures -= mean
    return weights, mean[..., 0, :], departures


def _discriminants(within: Floats, between: Floats, ridge: float) -> tuple[Floats, Floats]:
    """Axes of unit spread within speakers, and their spread between speakers, greatest first."""
    noise, signal = ((rows.T @ rows).astype(np.float64) / len(within) for rows in (within, between))
    noise += np.diag(ridge * (noise.diagonal() + noise.diagonal().mean()) / 2 + 1e-9)
    whiten = np.linalg.inv(np.linalg.cholesky(noise))
    spread, axes = np.linalg.eigh(whiten @ signal @ whiten.T)
    return (whiten.T @ axes)[:, ::-1], spread[::-1].clip(0)
