"""Voiceprints made ready to be tried against takes of one phrase or prompt."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from sayso.dsp.arrays import Floats, joined
from sayso.models.alignment.background import AnyHmm
from sayso.models.alignment.hmm import Cohort
from sayso.models.alignment.statistics import Statistics
from sayso.models.frontend.take import Take
from sayso.models.scoring import word_check
from sayso.models.scoring.calibration import trial_conditions
from sayso.models.scoring.centring import Centre
from sayso.models.scoring.projection import Projection
from sayso.models.scoring.scorer import Scorer
from sayso.models.scoring.voiceprint import NO_STATES, Voiceprint
from sayso.models.world import CUSTOM, FREE, TRAINED, World

_LONGEST_WORD_S = 0.8


class TrialGroup(NamedTuple):
    """Trials whose impostors' scores are alike enough to share a threshold."""

    world_id: str
    kind: str
    length: str  # word, phrase, prompt or free speech


class Scores(NamedTuple):
    values: Floats  # calibrated, one for each claimant
    phrase: Floats | None  # above 0 where the words are the expected ones
    conditions: Floats  # the conditions, on which thresholds depend


class Phrase:
    """The HMMs that a take is aligned to, and the scorer that suits them."""

    def __init__(self, world: World, words: Sequence[str], states: Sequence[Floats]) -> None:
        """`states` holds each word's custom state means, or an empty array where the world has its own HMM."""
        self._world, self._words = world, list(zip(words, states, strict=True))
        self.free = not words[0]
        self.text = words[0] if len(words) == 1 else ""  # a prompt's is not kept, since it is never said again
        self._states = [means for means in states if means.size]
        self.custom = bool(self._states)
        self.kind = FREE if self.free else CUSTOM if self.custom else TRAINED
        self.scorer: Scorer = world.scorers[self.kind]

    @classmethod
    def of(cls, world: World, words: Sequence[Voiceprint]) -> Self:
        return cls(world, [word.phrase for word in words], [word.part.states for word in words])

    @classmethod
    def free_speech(cls, world: World) -> Self:
        return cls(world, [""], [NO_STATES])

    @cached_property
    def hmms(self) -> list[AnyHmm]:
        """Made when first needed: a live call waits seconds for its first pause, and may never reach it."""
        custom = iter(self._world.background.custom_hmms(self._states) if self.custom else ())
        return [next(custom) if means.size else _own_hmm(self._world, word) for word, means in self._words]

    @cached_property
    def usual_s(self) -> float:
        """The length of its speech."""
        states = (len(means) or _own_hmm(self._world, word).gaussians.states for word, means in self._words)
        return sum(map(self._world.speech_s, states))

    @cached_property
    def group(self) -> TrialGroup:
        length = "free speech" if self.free else "prompt" if len(self._words) > 1 else "phrase"
        is_short = length == "phrase" and self.usual_s < _LONGEST_WORD_S
        return TrialGroup(self._world.id, self.kind, "word" if is_short else length)

    def in_any_order(self, take: Take) -> list[Statistics]:
        """The statistics of a take of other words, each frame of which goes to the state that it sounds most like."""
        [hmm] = self.hmms
        each = np.concatenate([hmm.gaussians.log_likelihoods(segment.expanded) for segment in take.segments])
        nearest = np.where(
            np.concatenate([segment.frames.speech for segment in take.segments]), each.argmax(axis=1), -1
        )
        return self.reduce([Statistics.collect(nearest, take.voice, len(hmm.gaussians.means))])

    def reduce(self, raw: Sequence[Statistics]) -> list[Statistics]:
        """Each word's statistics as a voiceprint holds them."""
        if not self.custom or all(means.size for _, means in self._words):
            return self.scorer.comparison.backend.reduce_words(raw, self.hmms)
        scorers = [self._world.scorers[CUSTOM if means.size else TRAINED] for _, means in self._words]
        return [s.comparison.backend.reduce(word, hmm) for s, word, hmm in zip(scorers, raw, self.hmms, strict=True)]

    def mean_voices(self, statistics: Statistics) -> Floats:
        """Only where the comparison gives them a weight."""
        backend = self.scorer.comparison.backend
        assert isinstance(backend, Projection)
        return backend.mean_voices(statistics)

    def score(
        self,
        claims: Sequence[Sequence[Voiceprint]],
        take: Sequence[Statistics],
        snr_db: float,
        fit: float | None = None,
        centre: Centre | None = None,
    ) -> Scores:
        """Each claim is one speaker's voiceprints of these words, and `fit` is the take's alignment's, if any."""
        models = Statistics.stack([Statistics.chain([word.part.statistics() for word in claim]) for claim in claims])
        enrolled = np.array([joined([word.part.enrolled_counts() for word in claim]) for claim in claims])
        test = Statistics.chain(take)[None]
        cohort = Cohort.chain([hmm.cohort for hmm in self.hmms])
        raw = self.scorer.comparison.scores(models, test, enrolled, cohort)[:, 0]
        if centre and (weight := self.scorer.comparison.mean_voice_weight):
            raw = raw + weight * centre.change(self.mean_voices(models), self.mean_voices(test))
        conditions = trial_conditions(test.seconds, models.seconds, snr_db, len(take))
        calibration, phrase = self.scorer.calibration, None
        if fit is not None:
            words = word_check.evidence(fit, *self.scorer.comparison.backend.differences(models, test))
            phrase = calibration.phrase_score(words[:, 0], conditions)
        return Scores(calibration.score(raw, conditions), phrase, conditions)


def _own_hmm(world: World, word: str) -> AnyHmm:
    return world.phrases[word] if word else world.background.speech
