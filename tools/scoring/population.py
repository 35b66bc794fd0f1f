"""The thresholds that a daemon would find for itself, had the models of an enrolment list been enrolled in it."""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np

from sayso.daemon.engine.impostor_trials import LEAST_OPPONENTS, OPPONENTS, SPEAKERS, impostor_scores
from sayso.daemon.engine.opinion import SecondOpinion
from sayso.daemon.engine.policy import Policy
from sayso.daemon.engine.self_calibration import calibrated
from sayso.models.frontend.take import Take
from sayso.models.scoring.phrase import Phrase, TrialGroup
from sayso.models.scoring.population import Pair
from sayso.models.scoring.voiceprint import Voiceprint
from sayso.models.world import World


class Member(NamedTuple):
    speaker: int
    voiceprint: Voiceprint
    probes: list[Take]


class Population:
    """It keeps the takes of a random sample of each group, so that memory and time are bounded."""

    def __init__(self, world: World, opinion: SecondOpinion | None = None) -> None:
        self.opinion = opinion
        self._world = world
        self._rng = np.random.default_rng(0)
        self._enrolled: dict[TrialGroup, list[Member]] = defaultdict(list)
        self._sample: dict[TrialGroup, list[Member]] = defaultdict(list)

    def add(self, member: Member) -> None:
        group = Phrase.of(self._world, [member.voiceprint]).group
        self._enrolled[group].append(member._replace(probes=[]))
        if len(self._sample[group]) < SPEAKERS:
            self._sample[group].append(member)
        elif (place := int(self._rng.integers(len(self._enrolled[group])))) < SPEAKERS:
            self._sample[group][place] = member

    def policy(self, false_accept_rate: float) -> Policy:
        return calibrated(Policy(false_accept_rate, opinion=self.opinion), {g: self.pairs(g) for g in self._sample})

    def pairs(self, group: TrialGroup, opponents: int = OPPONENTS) -> list[Pair]:
        @cache
        def phrase_of(voiceprint: Voiceprint) -> Phrase:
            return Phrase.of(self._world, [voiceprint])

        pairs, enrolled = [], self._enrolled[group]
        for member in self._sample[group]:
            others = [enrolled[index] for index in self._rng.permutation(len(enrolled))]
            others = [other for other in others if other.speaker != member.speaker]
            alike = [other for other in others if other.voiceprint.phrase == member.voiceprint.phrase]
            for speaker, claimed, _ in (alike if len(alike) >= LEAST_OPPONENTS else others)[:opponents]:
                phrase = phrase_of(claimed)
                if scores := impostor_scores(
                    phrase, [claimed], member.probes, claimed.phrase == member.voiceprint.phrase, self.opinion
                ):
                    pairs.append(scores.pair(member.speaker, speaker, phrase.text, phrase.scorer))
        return pairs
