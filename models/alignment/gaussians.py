"""Diagonal Gaussians, grouped into states: their likelihoods, and their estimation from assigned frames."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from sayso.dsp.arrays import Floats, Ints
from sayso.dsp.convolution import Convolution
from sayso.dsp.kernel import kernel

_KMEANS_ROUNDS = 8
_FRAMES_PER_GAUSSIAN = 1000  # more adds time and no accuracy


@dataclass(frozen=True)
class Gaussians:
    means: Floats  # (states * mixtures, d), a state's Gaussians side by side
    variances: Floats
    log_weights: Floats  # (states * mixtures,)
    mixtures: int = 1

    def __post_init__(self) -> None:
        count, _ = self.means.shape
        if self.variances.shape != self.means.shape or self.log_weights.shape != (count,):
            raise ValueError("the Gaussians' shapes disagree")
        if not 0 < self.mixtures <= count or count % self.mixtures or self.variances.min() <= 0:
            raise ValueError("the Gaussians are degenerate")

    @property
    def states(self) -> int:
        return len(self.means) // self.mixtures

    @cached_property
    def _product(self) -> Convolution:
        return Convolution(*_linear_terms(self.means, self.variances, self.log_weights))

    def log_likelihoods(self, expanded: Floats) -> Floats:
        """(frames, Gaussians), weights included and 2π left out, for frames that went through `expand`."""
        return self._product.times(expanded)

    def best(self, expanded: Floats) -> tuple[Floats, Ints]:
        """Each state's log-likelihood (frames, states) by its best Gaussian, and which of its Gaussians that is."""
        each = self.log_likelihoods(expanded)
        return (each, np.zeros(each.shape, np.int16)) if self.mixtures == 1 else _best_in_state(each, self.mixtures)

    @classmethod
    def estimate(cls, frames: Floats, assigned: Ints, states: int, mixtures: int, floor: float) -> Self:
        """Fit each Gaussian to the frames assigned to it. No variance falls below `floor` times the pooled one."""
        counts, sums, squares = _moments(assigned, frames, states * mixtures)
        means = sums / np.maximum(counts, 1)
        variances = squares / np.maximum(counts, 1) - means**2
        pooled = (counts * variances).sum(axis=0) / counts.sum() + 1e-6
        shares = (counts + 0.01).reshape(states, mixtures)
        log_weights = np.log(shares / shares.sum(axis=1, keepdims=True)).ravel()
        fitted = (means, np.maximum(variances, floor * pooled), log_weights)
        return cls(*(array.astype(np.float32) for array in fitted), mixtures)  # type: ignore[call-arg, arg-type]

    @classmethod
    def cluster(cls, frames: Floats, mixtures: int, floor: float) -> Self:
        """A one-state mixture, by hard-assignment EM from a seeded start."""
        frames = np.random.default_rng(0).permutation(frames)[: mixtures * _FRAMES_PER_GAUSSIAN]
        seeds = np.resize(frames, (mixtures, frames.shape[1]))
        model = cls(seeds, np.tile(frames.var(axis=0) + 1e-6, (mixtures, 1)), np.zeros(mixtures, np.float32), mixtures)
        expanded = expand(frames)
        for _ in range(_KMEANS_ROUNDS):
            model = cls.estimate(frames, model.log_likelihoods(expanded).argmax(axis=1), 1, mixtures, floor)
        return model


@kernel
def expand(frames: Floats) -> Floats:
    """[x, x²] for each frame, in which a Gaussian's log-likelihood is linear."""
    count, width = frames.shape
    expanded = np.empty((count, 2, width), np.float32)
    for t in range(count):
        for d in range(width):
            expanded[t, 0, d], expanded[t, 1, d] = frames[t, d], frames[t, d] * frames[t, d]
    return expanded.reshape(count, 2 * width)


@kernel
def _linear_terms(means: Floats, variances: Floats, log_weights: Floats) -> tuple[Floats, Floats]:
    """The weights (2 d, Gaussians) of [x, x²] in each log-likelihood, and its constant."""
    count, width = means.shape
    weights, constants = np.empty((2 * width, count), np.float32), np.empty(count, np.float32)
    for g in range(count):
        total = 0.0
        for d in range(width):
            weights[d, g], weights[width + d, g] = means[g, d] / variances[g, d], -0.5 / variances[g, d]
            total += weights[d, g] * means[g, d] + np.log(variances[g, d])
        constants[g] = log_weights[g] - total / 2
    return weights, constants


@kernel
def _moments(assigned: Ints, frames: Floats, count: int) -> tuple[Floats, Floats, Floats]:
    """The number, sum and sum of squares of the frames assigned to each row. A negative row takes nothing."""
    counts, sums, squares = np.zeros((count, 1)), np.zeros((count, frames.shape[1])), np.zeros((count, frames.shape[1]))
    for t in range(min(len(frames), len(assigned))):
        row = assigned[t]
        if 0 <= row < count:
            counts[row, 0] += 1
            for d in range(frames.shape[1]):
                sums[row, d] += frames[t, d]
                squares[row, d] += frames[t, d] * frames[t, d]
    return counts, sums, squares


@kernel
def _best_in_state(each: Floats, mixtures: int) -> tuple[Floats, Ints]:
    shape = len(each), each.shape[1] // mixtures
    best, which = np.empty(shape, np.float32), np.empty(shape, np.int16)
    for t in range(shape[0]):
        for state in range(shape[1]):
            first, top = state * mixtures, 0
            for gaussian in range(1, mixtures):
                if each[t, first + gaussian] > each[t, first + top]:
                    top = gaussian
            best[t, state], which[t, state] = each[t, first + top], top
    return best, which
