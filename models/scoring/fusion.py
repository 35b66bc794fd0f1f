"""Our own score and a second opinion's, each normalised on the population's impostor trials, and then added."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from sayso.dsp.arrays import Floats
from sayso.models.scoring.centring import cosines
from sayso.models.scoring.population import Pair, Tail, between_people, deviate

_LEAST_SPEAKERS = 8  # with fewer, our own score decides alone
_PRIOR_SPEAKERS = 2.0  # the population's centre is shrunk towards the origin by this many voices


class Fusion(NamedTuple):
    centre: Floats  # the population's mean embedding, which the cosine is taken about
    means: Floats  # of our standardised score and of the cosine, among impostors
    weights: Floats  # by which the two, less their means, add up to a score of deviation 1
    own_spread: float
    tail: Tail

    def standardised(self, own: float, voiceprint: Floats, take: Floats) -> float:
        cosine = cosines(voiceprint - self.centre, take - self.centre)
        return float((np.array([own, cosine]) - self.means) @ self.weights)

    def threshold(self, rate: float) -> float:
        return deviate(rate) + self.tail.shift(rate)

    def on_own_scale(self, fused: float) -> float:
        """As one of our standardised scores, so that it can stand beside those of trials that needed no opinion."""
        return float(self.means[0]) + self.own_spread * fused

    @classmethod
    def fit(cls, pairs: Sequence[Pair], opinion_weight: float) -> Self | None:
        """`opinion_weight` is what the cosine counts for beside our score. None if the speakers are too few."""
        judged = between_people([pair for pair in pairs if pair.embeddings is not None])
        vectors = [pair.embeddings for pair in judged if pair.embeddings is not None]
        voices = {pair.speaker: each[1:].mean(axis=0) for pair, each in zip(judged, vectors, strict=True)}
        voices |= {pair.claimed: each[0] for pair, each in zip(judged, vectors, strict=True)}
        if len(voices) < _LEAST_SPEAKERS:
            return None
        total, count = np.sum(list(voices.values()), axis=0), len(voices) + _PRIOR_SPEAKERS
        # A real impostor is not part of the centre, so the speaker of each trial is left out of it.
        about = (
            each - (total - voices[pair.speaker]) / (count - 1) for pair, each in zip(judged, vectors, strict=True)
        )
        both = [np.c_[pair.scores, cosines(each[0], each[1:])] for pair, each in zip(judged, about, strict=True)]
        scores = np.concatenate(both)
        means, spreads = scores.mean(axis=0), scores.std(axis=0) + 1e-6
        weights = np.array([1.0, opinion_weight]) / spreads
        weights /= (scores @ weights).std() + 1e-6
        fused = [Pair(*pair[:2], (each - means) @ weights) for pair, each in zip(judged, both, strict=True)]
        tail = Tail.fit(fused)
        return tail and cls(total / count, means, weights, float(spreads[0]), tail)
