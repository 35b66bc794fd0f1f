"""Self-calibration: impostor trials among the enrolled speakers, and the thresholds that follow from them.

Trials are run on takes that are in memory anyway, those of enrolments and of a few accepted calls, and only their
scores are stored. Every daemon fits the same rows in the same way, so a cluster agrees on its thresholds.
"""

import math
import random
import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress

from sayso.daemon.engine.impostor_trials import LEAST_OPPONENTS, OPPONENTS, SPEAKERS, impostor_scores, probes, voices_of
from sayso.daemon.engine.opinion import SecondOpinion
from sayso.daemon.engine.policy import Policy
from sayso.daemon.engine.self_calibration import calibrated
from sayso.daemon.service.encoders import Encoders
from sayso.daemon.store import impostor_trials, population_voices, speakers, voiceprints
from sayso.daemon.store.database import Session, Store
from sayso.daemon.store.speakers import Speaker
from sayso.dsp.refusal import Refusal
from sayso.models.frontend.take import Take
from sayso.models.scoring.phrase import Phrase, TrialGroup
from sayso.models.scoring.population import Pair
from sayso.models.scoring.voiceprint import Voiceprint
from sayso.models.world import World

_PAIRS_KEPT = SPEAKERS * OPPONENTS  # in each group


class Population:
    def __init__(self, store: Store, encoders: Encoders, opinion: SecondOpinion | None) -> None:
        self.policy = Policy(opinion=opinion)  # but for its rate
        self.opinion, self._opinion_id = opinion, opinion.embed.id if opinion else None
        self._store, self._encoders = store, encoders
        self._version: tuple[int, int | None] = (0, None)
        self._pairs: Counter[TrialGroup] = Counter()
        self._stride = 1
        self._offered: deque[tuple[Speaker, Sequence[Voiceprint], Take]] = deque(maxlen=1)

    def offer(self, speaker: Speaker, words: Sequence[Voiceprint], take: Take) -> None:
        """An accepted call, for `work` to use if no later one comes first."""
        if self._wants(speaker, Phrase.of(take.world, words).group):
            self._offered.append((speaker, words, take))

    def work(self) -> None:
        with suppress(IndexError):
            speaker, words, take = self._offered.pop()
            self.add(speaker, words, [take])

    def add(self, speaker: Speaker, words: Sequence[Voiceprint], takes: Sequence[Take]) -> None:
        """Try a speaker's takes of these words against other speakers, if they are among the sample."""
        world = takes[0].world
        phrase = Phrase.of(world, words)
        group = phrase.group
        if not self._wants(speaker, group):
            return
        with self._store.reading() as session:
            opponents = list(self._opponents(session, speaker, world, words, group))
        tried, text, against = probes(takes, free=not words[0].phrase), [word.phrase for word in words], {}
        for other, claim in opponents:
            same_words = [word.phrase for word in claim] == text
            if scores := impostor_scores(Phrase.of(world, claim), claim, tried, same_words, self.opinion):
                against[other.id] = scores
        voices = [voices_of([take], self.opinion) for take in tried]
        with self._store.writing() as session:
            present = speakers.hold(session, [speaker.id, *against])
            if speaker.id in present:
                kept = {other: scores for other, scores in against.items() if other in present}
                impostor_trials.replace(session, group, speaker, phrase.text, kept, self._opinion_id, _PAIRS_KEPT)
                population_voices.replace(session, speaker, voices, time.time(), 2 * SPEAKERS)
                self._pairs[group] += len(kept)

    def refresh(self) -> bool:
        """Fit the stored trials again if they have changed, and say whether they had."""
        with self._store.reading() as session:
            version = impostor_trials.version(session)
            if version == self._version:
                return False
            rows, enrolled = impostor_trials.read(session, self._opinion_id), speakers.count(session)
            worlds = {group: self._world_for(session, group) for group in {row.group for row in rows}}
        pairs: dict[TrialGroup, list[Pair]] = defaultdict(list)
        for group, speaker, claimed, text, scores in rows:
            world = worlds[group]
            pair = scores.pair(speaker, claimed, text, world.scorers[group.kind])
            pairs[group._replace(world_id=world.id)].append(pair)
        self.policy = calibrated(self.policy, pairs)
        self._pairs = Counter({group: len(own) for group, own in pairs.items()})
        # A power of two, so that most of the sampled speakers stay in the sample as the population grows.
        self._version, self._stride = version, 2 ** int(math.log2(max(enrolled / SPEAKERS, 1)))
        return True

    def _wants(self, speaker: Speaker, group: TrialGroup) -> bool:
        """Once a group is full, only an even spread of speakers renews it, so the newest cannot take it over."""
        return self._pairs[group] < _PAIRS_KEPT - OPPONENTS or speaker.id % self._stride == 0

    def _world_for(self, session: Session, group: TrialGroup) -> World:
        """The daemon's, if it scores these trials in the same way, so that a new calibration applies to them."""
        own, current = self._encoders.world(session, group.world_id), self._encoders.current
        alike = all(current.encoders.get(key) == name for key, name in own.encoders.items() if key[0] == group.kind)
        return current if alike else own

    def _opponents(
        self, session: Session, speaker: Speaker, world: World, words: Sequence[Voiceprint], group: TrialGroup
    ) -> Iterator[tuple[Speaker, list[Voiceprint]]]:
        start, text = random.random(), [word.phrase for word in words]
        found = [(name, text) for name, _ in impostor_trials.others(session, speaker.id, text[0], start, OPPONENTS)]
        if len(found) < LEAST_OPPONENTS and len(text) == 1:
            anyone = impostor_trials.others(session, speaker.id, None, start, OPPONENTS)
            found = [(name, [phrase]) for name, phrase in anyone] + found
        for name, phrases in dict(found).items():
            with suppress(Refusal):  # they lack one of a prompt's words, or their voiceprint is damaged
                other = speakers.get(session, name)
                stored = [voiceprints.get(session, other, phrase).voiceprint for phrase in phrases]
                claim = self._encoders.under(session, world, stored)
                if len(claim) == len(stored) and Phrase.of(world, claim).group == group:
                    yield other, claim
