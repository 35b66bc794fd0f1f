"""What a take leaves behind once it is aligned: a value that adds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sayso.dsp.arrays import Floats, Ints
from sayso.models.gaussians import sum_by


@dataclass(frozen=True, slots=True)
class Statistics:
    """One take's statistics, a sum of takes', or a batch of either along a leading axis.

    They lie in one vector: the seconds of speech, a count for each Gaussian, a sum for each Gaussian, and then
    whatever describes the take as a whole.
    """

    values: Floats
    gaussians: int
    width: int

    def __post_init__(self) -> None:
        if min(self.gaussians, self.width) < 1 or self.values.shape[-1] <= self.gaussians * (1 + self.width):
            raise ValueError("the statistics' shapes disagree")

    @classmethod
    def of(cls, seconds: Floats, counts: Floats, sums: Floats, *overall: Floats) -> Self:
        parts = [seconds[..., None], counts, sums.reshape(*counts.shape[:-1], -1), *overall]
        return cls(np.concatenate(parts, axis=-1, dtype=np.float32), *sums.shape[-2:])

    @classmethod
    def collect(cls, assigned: Ints, voice: Floats, weight: Floats, gaussians: int, frame_s: float) -> Self:
        """Raw statistics of the frames assigned to each Gaussian. The unweighted frame counts come last.

        `voice` has a row for each frame whose weight is above zero.
        """
        kept = weight > 0
        weights = np.bincount(assigned + 1, weight, gaussians + 1)[1:].astype(np.float32)
        frames = np.bincount(assigned + 1, minlength=gaussians + 1)[1:].astype(np.float32)
        return cls.of(frames.sum() * frame_s, weights, sum_by(assigned[kept], voice, weight[kept], gaussians), frames)

    @classmethod
    def stack(cls, items: Sequence[Self]) -> Self:
        return items[0].like(np.stack([item.values for item in items]))

    @classmethod
    def chain(cls, words: Sequence[Self]) -> Self:
        """The statistics of words said in a row."""
        if len(words) == 1:
            return words[0]
        counts = np.concatenate([word.counts for word in words], axis=-1)
        sums = np.concatenate([word.sums for word in words], axis=-2)
        seconds, overall = np.sum([w.seconds for w in words], axis=0), np.sum([w.overall for w in words], axis=0)
        return cls.of(seconds, counts, sums, overall)

    @property
    def seconds(self) -> Floats:
        return self.values[..., 0]

    @property
    def counts(self) -> Floats:
        return self.values[..., 1 : 1 + self.gaussians]

    @property
    def sums(self) -> Floats:
        flat = self.values[..., 1 + self.gaussians : 1 + self.gaussians * (1 + self.width)]
        return flat.reshape(*flat.shape[:-1], self.gaussians, self.width)

    @property
    def overall(self) -> Floats:
        return self.values[..., 1 + self.gaussians * (1 + self.width) :]

    def like(self, values: Floats) -> Self:
        return type(self)(values, self.gaussians, self.width)

    def total(self) -> Self:
        """The sum of a batch."""
        return self.like(self.values.sum(axis=0))

    def __add__(self, other: Self) -> Self:
        return self.like(self.values + other.values)

    def __getitem__(self, index: Any) -> Self:
        """Part of a batch; `[None]` makes a batch of one."""
        return self.like(self.values[index])
