"""The second opinion's part of a voiceprint: the sum of its takes' embeddings, named by the model's hash."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sayso.daemon.engine.succession import new_part_name, progress
from sayso.dsp.arrays import Floats
from sayso.models.alignment.statistics import Statistics
from sayso.models.frontend.embedder import Embedder
from sayso.models.frontend.regrouping import regrouped
from sayso.models.frontend.take import Take
from sayso.models.scoring.fusion import Fusion
from sayso.models.scoring.phrase import TrialGroup
from sayso.models.scoring.population import Pair
from sayso.models.scoring.voiceprint import NO_STATES, OPINION, Part, Update, Voiceprint
from sayso.models.scoring.watchlist import tagged
from sayso.models.world import FREE

_MATURE_TAKES, _MATURE_S = 5, 40.0  # past either, one more call is not worth running the model for
_FREE_PIECE_S = 4.0
_FREE_SPEECH_WEIGHT = 2.0  # a large model is far ahead of ours on free speech, and level with it on a phrase


class SecondOpinion(NamedTuple):
    embed: Embedder
    fusions: Mapping[TrialGroup, Fusion] = {}

    def fitted(self, pairs: Mapping[TrialGroup, Sequence[Pair]]) -> SecondOpinion:
        fits = {g: Fusion.fit(own, _FREE_SPEECH_WEIGHT if g.kind == FREE else 1.0) for g, own in pairs.items()}
        return self._replace(fusions={group: fusion for group, fusion in fits.items() if fusion})

    def enrolled(self, voiceprint: Voiceprint, takes: Sequence[Take]) -> Voiceprint:
        takes = takes if voiceprint.phrase else regrouped(takes, _FREE_PIECE_S) or takes
        part = Part.of(self.embed.id, [self.statistics(take) for take in takes], NO_STATES)
        return voiceprint.with_part(OPINION + new_part_name(), part)

    def voice(self, words: Sequence[Voiceprint]) -> Floats | None:
        """The mean embedding of these words' takes. None unless each word's part is as trustworthy as an enrolment."""
        parts = [word.parts[name] for word in words if (name := self._name(word))]
        if len(parts) < len(words) or any(progress(word, part) < 1 for word, part in zip(words, parts, strict=True)):
            return None
        total = Statistics.stack([part.statistics() for part in parts]).total()
        mean: Floats = total.sums[0] / total.seconds
        return mean

    def wants(self, word: Voiceprint) -> bool:
        """Whether the word's part has more to learn."""
        if (name := self._name(word)) is None or progress(word, word.parts[name]) < 1:
            return True
        learned = word.parts[name].statistics()
        return bool(learned.counts[0] < _MATURE_TAKES - 0.5 if word.phrase else learned.seconds < _MATURE_S)

    def update(self, word: Voiceprint, spoken: Statistics) -> Update:
        """A voiceprint that has no part yet gets one, which its first calls found."""
        name = self._name(word)
        if name and progress(word, word.parts[name]) == 1:
            return word.update_from(spoken, name)
        begun = name or OPINION + new_part_name()
        started = {} if name else {begun: Part.of(self.embed.id, [spoken], NO_STATES).emptied()}
        return Update(word.update_from(spoken, begun).sums, founding=frozenset([begun]), started=started)

    def statistics(self, take: Take) -> Statistics:
        seconds = np.array(take.quality.speech_s)
        return Statistics.of(seconds, np.ones(1), seconds * self.embed(take)[None])

    def watched_voice(self, takes: Sequence[Take]) -> bytes:
        """For the watchlist."""
        pieces = regrouped(takes, _FREE_PIECE_S) or [take for take in takes if take.segments]
        return self.tagged(Statistics.stack([self.statistics(take) for take in pieces]).total()) if pieces else b""

    def tagged(self, spoken: Statistics) -> bytes:
        return tagged(bytes.fromhex(self.embed.id), spoken.sums[0])

    def _name(self, word: Voiceprint) -> str | None:
        return next((name for name, part in word.parts.items() if part.world_id == self.embed.id), None)
