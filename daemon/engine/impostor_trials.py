"""A speaker's takes, tried against other speakers' voiceprints: impostor trials that need no labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sayso.daemon.engine.judge import Judge, Voiceprints
from sayso.daemon.engine.opinion import SecondOpinion
from sayso.dsp.arrays import Floats
from sayso.models.alignment.statistics import Statistics
from sayso.models.frontend.regrouping import regrouped
from sayso.models.frontend.take import Take
from sayso.models.scoring.phrase import Phrase
from sayso.models.scoring.population import MeanVoices, Pair, standardised
from sayso.models.scoring.scorer import Scorer
from sayso.models.scoring.watchlist import voice_of

SPEAKERS = 128  # whose takes are tried, however many are enrolled
OPPONENTS = 20  # voiceprints that each one's takes meet
LEAST_OPPONENTS = 3  # with fewer of the same words, voiceprints of other words are tried too
_TAKES = 3
_FREE_PIECES, _FREE_PIECE_S = 5, 2.0
# An impostor knows the phrase. One who says other words scores lower by about this many deviations.
_OTHER_WORDS = 0.8


class ImpostorScores(NamedTuple):
    """Uncalibrated, so that they outlive a change of calibration."""

    same_words: bool
    raw: Floats
    conditions: Floats
    embeddings: Floats | None = None  # a second opinion's: the voiceprint's, and then each take's
    voices: Floats | None = None  # our own mean voices, likewise

    def pair(self, speaker: int, claimed: int, text: str, scorer: Scorer) -> Pair:
        """`text` is that of the speaker's `Phrase`."""
        calibration, raw = scorer.calibration, np.array([self.raw, self.raw + scorer.comparison.mean_voice_weight])
        scores, raised = standardised(calibration, calibration.score(raw, self.conditions), self.conditions)
        voices = None if self.voices is None else MeanVoices(text, self.voices, raised - scores)
        return Pair(speaker, claimed, scores if self.same_words else scores + _OTHER_WORDS, self.embeddings, voices)


def probes(takes: Sequence[Take], free: bool) -> list[Take]:
    """A few of an enrolment's takes. Free speech is cut or joined into pieces about as long as a call's."""
    if not free:
        return list(takes[:_TAKES])
    pieces = regrouped(takes, _FREE_PIECE_S)
    return pieces[:: max(len(pieces) // _FREE_PIECES, 1)][:_FREE_PIECES]


def voices_of(takes: Sequence[Take], opinion: SecondOpinion | None) -> list[bytes]:
    """For the watchlist, and for the population that sets its threshold."""
    return [voice_of(takes[0].world, takes), *([opinion.watched_voice(takes)] if opinion else [])]


def impostor_scores(
    phrase: Phrase, claim: Voiceprints, takes: Sequence[Take], same_words: bool, opinion: SecondOpinion | None = None
) -> ImpostorScores | None:
    """None if no take could be scored."""
    found = []
    for take in takes:
        if same_words:
            found += [
                (take, each.score, each.conditions, each.spoken) for each in Judge(phrase, [claim]).evidence(take)
            ]
        else:
            scored = phrase.score([claim], phrase.in_any_order(take), take.quality.snr_db)
            found.append((take, scored.values[0], scored.conditions[0], []))
    if not found:
        return None
    scores, conditions = np.array([each[1] for each in found]), np.array([each[2] for each in found])
    offset, unit = (phrase.scorer.calibration.score(np.full(len(scores), raw), conditions) for raw in (0.0, 1.0))
    embeddings = voices = None
    if same_words and phrase.scorer.comparison.mean_voice_weight:
        spoken = [[word.part.statistics() for word in claim], *(each[3] for each in found)]
        voices = np.array([phrase.mean_voices(Statistics.chain(words)) for words in spoken])
    # Its scores are not fused across phrases, since how much it owes to the words is not known.
    if opinion and same_words and (voice := opinion.voice(claim)) is not None:
        embeddings = np.array([voice, *(opinion.embed(each[0]) for each in found)])
    return ImpostorScores(same_words, (scores - offset) / (unit - offset), conditions, embeddings, voices)
