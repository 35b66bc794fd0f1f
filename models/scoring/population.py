"""How far a deployment's impostor scores lie from what the calibration expects, and what follows for a threshold.

Scores are standardised: in the calibration's own population, impostors have mean 0 and deviation 1 under any
conditions. In their tail, real impostors' scores fall off about exponentially, which is heavier than normal.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from sayso.dsp.arrays import Floats
from sayso.models.scoring.calibration import Calibration

MOST_LOOSENING = 1.0  # deviations: at a setting of 1%, never below the calibration's threshold for about 9%
_TAIL_SCORES, _TAIL_SHARES = 25, (0.025, 0.15)  # the tail is this many of the highest scores, within these shares
_LEAST_SCALE = 0.15
_LEAST_SPEAKERS = 3
# A noisy threshold admits more on average than it turns away, so it needs a margin, which falls with the evidence.
_MARGIN = 0.6
_SPEAKERS_TO_TIGHTEN, _SPEAKERS_TO_LOOSEN = 2.0, 4.0  # at which half of the measured shift is made
_ERRORS_TO_SHOW = 10  # a rate at which fewer false accepts are expected among the trials is extrapolated
# Two accounts are taken for one person's when they score this many deviations above the pairs that surely are not.
_SURELY_STRANGERS, _USUAL_STRANGERS, _SAME_PERSON = 3.0, 1.65, 4.0
_SURELY_ONE_PERSON = 4.5  # however widely strangers spread: left in, such trials would turn every owner away
_ODD_VOICE = 2.0  # deviations by which a speaker's nearest impostor lies below the other speakers'
_MAD = 1.4826  # the standard deviation of a normal distribution, in median absolute deviations


class MeanVoices(NamedTuple):
    """What a pair's scores need to be taken about another centre."""

    phrase: str  # empty for free speech and prompts
    vectors: Floats  # the voiceprint's, and then each take's
    weights: Floats  # of their cosine in each score


class Pair(NamedTuple):
    """One speaker's takes against another's voiceprint."""

    speaker: int
    claimed: int
    scores: Floats  # standardised
    embeddings: Floats | None = None  # a second opinion's: the voiceprint's, and then each take's
    voices: MeanVoices | None = None


class Tail(NamedTuple):
    speakers: int
    trials: int
    support: float  # the size of a population in which all met all in as many pairs
    share: float
    start: float  # the score that `share` of the impostors pass
    scale: float
    nearest: tuple[float, ...]  # further scores of the tenth of pairs whose first was highest
    most_loosening: float = MOST_LOOSENING

    def shift(self, rate: float) -> float:
        """By how many deviations to move the calibration's threshold for this false-accept rate."""
        measured = self.start + self.scale * math.log(self.share / rate) + _MARGIN / self.support - deviate(rate)
        half = _SPEAKERS_TO_TIGHTEN if measured > 0 else _SPEAKERS_TO_LOOSEN
        return max(measured / (1 + (half / self.support) ** 2), -self.most_loosening)

    def rate_at(self, score: float) -> float:
        """The share of these impostors who reach a standardised score."""
        return min(self.share * math.exp(min((self.start - score) / self.scale, 10)), 1.0)

    def nearest_rate_at(self, score: float) -> float | None:
        return float(np.mean(np.array(self.nearest) >= score)) if self.nearest else None

    def shows(self, rate: float) -> bool:
        return self.trials * rate >= _ERRORS_TO_SHOW

    @classmethod
    def fit(cls, pairs: Sequence[Pair]) -> Self | None:
        """None if the pairs are of too few people."""
        pairs = _without_odd_voices(between_people(pairs))
        people = {each for pair in pairs for each in pair[:2]}
        if len(people) < _LEAST_SPEAKERS:
            return None
        met = len({frozenset(pair[:2]) for pair in pairs})
        nearest = sorted(pairs, key=lambda pair: -pair.scores[0])[: len(pairs) // 10]
        further = tuple(float(score) for pair in nearest for score in pair.scores[1:])
        return cls.of(np.concatenate([pair.scores for pair in pairs]), len(people), met)._replace(nearest=further)

    @classmethod
    def of(cls, scores: Floats, speakers: int, pairs: int) -> Self:
        share = float(np.clip(_TAIL_SCORES / len(scores), *_TAIL_SHARES))
        start = float(np.quantile(scores, 1 - share))
        scale = max(float((scores[scores >= start] - start).mean()), _LEAST_SCALE)
        return cls(speakers, len(scores), math.sqrt(2 * pairs), share, start, scale, ())


@lru_cache(256)
def deviate(rate: float) -> float:
    """The standardised score that this share of the calibration's impostors reach."""
    return -NormalDist().inv_cdf(rate)


def expected(calibration: Calibration, conditions: Floats) -> tuple[Floats, Floats]:
    """The centre and the deviation of the calibration's own impostors, for trials with these conditions."""
    tenth, hundredth = calibration.thresholds_at(conditions, 0.1, 0.01)
    spread = np.maximum((hundredth - tenth) / (deviate(0.01) - deviate(0.1)), 1e-6)
    return hundredth - spread * deviate(0.01), spread


def standardised(calibration: Calibration, scores: Floats, conditions: Floats) -> Floats:
    centre, spread = expected(calibration, conditions)
    return (scores - centre) / spread


def between_people(pairs: Sequence[Pair]) -> list[Pair]:
    """With each person's accounts under one number, and without the trials among them."""
    means = _means(pairs)
    strangers = means[means < _SURELY_STRANGERS]
    if not len(strangers) or np.median(strangers) > _USUAL_STRANGERS:
        return []
    centre, spread = _robust(strangers)
    limit = np.clip(centre + _SAME_PERSON * spread, _SURELY_STRANGERS, _SURELY_ONE_PERSON)
    merged: dict[int, int] = {}

    def person(account: int) -> int:
        while account in merged:
            account = merged[account]
        return account

    for index in np.flatnonzero(means > limit).tolist():
        first, second = sorted(map(person, pairs[index][:2]))
        if first != second:
            merged[second] = first
    named = (pair._replace(speaker=person(pair.speaker), claimed=person(pair.claimed)) for pair in pairs)
    return [pair for pair in named if pair.speaker != pair.claimed]


def _without_odd_voices(pairs: list[Pair]) -> list[Pair]:
    """A voice that is near nobody's adds easy trials alone, which would drag the threshold down."""
    nearest: dict[int, float] = {}
    for pair, mean in zip(pairs, _means(pairs).tolist(), strict=True):
        for person in pair[:2]:
            nearest[person] = max(nearest.get(person, mean), mean)
    # From the upper quartile, so that odd voices cannot set the standard even if they are most of the population.
    least = np.quantile(list(nearest.values()) or [0.0], 0.75) - _ODD_VOICE
    return [pair for pair in pairs if min(nearest[pair.speaker], nearest[pair.claimed]) >= least]


def _means(pairs: Sequence[Pair]) -> Floats:
    return np.array([sum(pair.scores.tolist()) / len(pair.scores) for pair in pairs])


def _robust(values: Floats) -> tuple[float, float]:
    centre = float(np.median(values))
    return centre, _MAD * float(np.median(np.abs(values - centre)))
