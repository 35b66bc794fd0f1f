"""Diagonal Gaussians, grouped into states: their likelihoods, and their estimation from assigned frames."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from sayso.dsp.arrays import Floats, Ints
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
    def _matrix(self) -> Floats:
        precisions = 1 / self.variances
        constant = self.log_weights - 0.5 * (self.means**2 * precisions + np.log(self.variances)).sum(axis=1)
        return np.vstack([(self.means * precisions).T, -0.5 * precisions.T, constant], dtype=np.float32)

    def log_likelihoods(self, expanded: Floats) -> Floats:
        """(frames, Gaussians), weights included and 2π left out, for frames that went through `expand`."""
        return expanded @ self._matrix

    def best(self, expanded: Floats) -> tuple[Floats, Ints | None]:
        """Each state's log-likelihood (frames, states) by its best Gaussian and, for mixtures, which that is."""
        each = self.log_likelihoods(expanded)
        if self.mixtures == 1:
            return each, None
        return _best_in_state(each, self.mixtures)

    @classmethod
    def estimate(cls, frames: Floats, assigned: Ints, states: int, mixtures: int, floor: float) -> Self:
        """Fit each Gaussian to the frames assigned to it. No variance falls below `floor` times the pooled one."""
        count = states * mixtures
        moments = sum_by(assigned, expand(frames), np.ones(len(frames), np.float32), count).astype(np.float64)
        counts = moments[:, -1:]
        means, squares = np.split(moments[:, :-1] / np.maximum(counts, 1), 2, axis=1)
        variances = squares - means**2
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


def expand(frames: Floats) -> Floats:
    """[x, x², 1] for each frame, in which a Gaussian's log-likelihood is linear."""
    return np.concatenate([frames, frames * frames, np.ones((len(frames), 1), np.float32)], axis=1)


@kernel
def sum_by(assigned: Ints, frames: Floats, weights: Floats, count: int) -> Floats:
    """(count, d): the weighted sum of the frames assigned to each row. A negative row takes nothing."""
    sums = np.zeros((count, frames.shape[1]), np.float32)
    for t in range(min(len(frames), len(assigned), len(weights))):
        row, weight = assigned[t], weights[t]
        if 0 <= row < count:
            for d in range(frames.shape[1]):
                sums[row, d] += weight * frames[t, d]
    return sums


@kernel
def _best_in_state(each: Floats, mixtures: int) -> tuple[Floats, Ints]:
    shape = len(each), each.shape[1] // mixtures
    best, which = np.empty(shape, np.float32), np.empty(shape, np.int64)
    for t in range(shape[0]):
        for state in range(shape[1]):
            top = state * mixtures
            for gaussian in range(top + 1, top + mixtures):
                if each[t, gaussian] > each[t, top]:
                    top = gaussian
            best[t, state], which[t, state] = each[t, top], top
    return best, which
