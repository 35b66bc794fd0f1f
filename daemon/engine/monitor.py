"""Following one speaker through a conversation, a piece at a time.

Speech is gathered in rounds of up to 30 s, and the caller is verified when a round's evidence passes the threshold.
Each round gets a share of the false-accept rate, and the shares of any number of rounds add up to 1. Once verified,
a cumulative sum (Page's CUSUM) of each piece's evidence against the speaker watches for another voice.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sayso.daemon.engine.policy import LEARNING_CAUTION, Policy
from sayso.dsp.arrays import Floats
from sayso.models.alignment.statistics import Statistics
from sayso.models.frontend.take import Take
from sayso.models.scoring.phrase import Phrase, Scores
from sayso.models.scoring.population import deviate, standardised
from sayso.models.scoring.voiceprint import Voiceprint

LISTENING, VERIFIED, MISMATCH = "listening", "verified", "mismatch"

LEAST_SPEECH_S = 3.0
_ROUND_S, _LEAST_TO_REJECT_S = 30.0, 8.0
_FIRST_SHARE = 0.7
# Scores are in deviations, on a scale where the population's threshold for 1% lies at 2.33.
_ROUND_MARGIN = 0.15  # a round is looked at after every piece, and long speech spreads impostors' scores more
_UNLIKE, _PROMISING = 0.6, 1.5
_OWNERS_MEAN = 2.4, 4.0  # the range in which the verified voice's mean score for a piece is believed
_DOUBT_BELOW = 0.5  # a piece adds doubt if it scores less than this share of that mean
_ALARM = 1.0  # the doubt at which `verified` is lost
_FULL_PIECE_S = 2.0


@dataclass(frozen=True)
class Speech:
    """What some pieces say of their speaker. It adds."""

    spoken: Statistics
    opinion: Statistics | None  # the second opinion's
    noise: float  # the SNR in dB, times the seconds

    @classmethod
    def of(cls, take: Take, policy: Policy, with_opinion: bool) -> Self:
        [spoken] = Phrase.free_speech(take.world).reduce([take.free()])
        opinion = policy.opinion.statistics(take) if policy.opinion and with_opinion else None
        return cls(spoken, opinion, take.quality.snr_db * float(spoken.seconds))

    @property
    def seconds(self) -> float:
        return float(self.spoken.seconds)

    @property
    def snr_db(self) -> float:
        return self.noise / self.seconds

    def __add__(self, other: Speech) -> Speech:
        opinion = self.opinion + other.opinion if self.opinion and other.opinion else None
        return Speech(self.spoken + other.spoken, opinion, self.noise + other.noise)


class Monitor:
    def __init__(self, phrase: Phrase, voiceprint: Voiceprint, policy: Policy) -> None:
        self.state = LISTENING
        self.heard: Speech | None = None  # of this round and, once verified, all that has been found to be theirs
        self.voice_changed = False
        self._phrase, self._voiceprint, self._policy = phrase, voiceprint, policy
        self._voice: Floats | None = policy.opinion.voice([voiceprint]) if policy.opinion else None
        self._fusion = policy.opinion.fusions.get(phrase.group) if policy.opinion and self._voice is not None else None
        self._offset = self._threshold(0.01) - deviate(0.01)
        self._rounds = self._pieces = 0
        self._doubt = self._total = 0.0

    @property
    def uses_opinion(self) -> bool:
        return self._fusion is not None

    def hear(self, piece: Speech) -> None:
        score = self._score(self._voiceprint, piece)
        if self.state == VERIFIED:
            self._watch(piece, score)
        elif self.heard or self.state == LISTENING or score >= _PROMISING:
            self._gather(piece, score)

    def is_worth_learning(self) -> bool:
        """Whether the whole call was one voice, which the enrolment alone is sure of."""
        if self.state != VERIFIED or self.voice_changed or self._doubt or not self.heard:
            return False
        strict = self._level(self._policy.false_accept_rate / LEARNING_CAUTION)
        anchored = self._score(self._voiceprint.before_updates(), self.heard) >= self._level(self._share())
        return anchored and self._score(self._voiceprint, self.heard) >= strict

    def own_score(self) -> float:
        """The log-likelihood ratio of what has been found to be the speaker's, without any second opinion."""
        assert self.heard is not None
        return float(self._scored(self._voiceprint, self.heard).values[0])

    def _gather(self, piece: Speech, score: float) -> None:
        if self.heard is None:
            self._rounds, self._pieces, self._total = self._rounds + 1, 0, 0.0
        self._keep(piece, score)
        assert self.heard is not None
        whole, seconds = self._score(self._voiceprint, self.heard), self.heard.seconds
        if seconds >= LEAST_SPEECH_S and whole >= self._level(self._share()) and score >= _UNLIKE:
            self.state, self._doubt = VERIFIED, 0.0
        elif seconds >= _ROUND_S or (seconds >= _LEAST_TO_REJECT_S and whole < _UNLIKE):
            self.heard, self.voice_changed = None, True
            self.state = MISMATCH if whole < _PROMISING else self.state

    def _watch(self, piece: Speech, score: float) -> None:
        least = _DOUBT_BELOW * float(np.clip(self._total / self._pieces, *_OWNERS_MEAN))
        self._doubt = max(self._doubt + min(piece.seconds / _FULL_PIECE_S, 1.0) * (least - score), 0.0)
        if not self._doubt < _ALARM:
            self.state, self.heard, self.voice_changed = MISMATCH, None, True
        elif not self._doubt:
            self._keep(piece, score)

    def _keep(self, piece: Speech, score: float) -> None:
        self.heard = self.heard + piece if self.heard else piece
        self._pieces, self._total = self._pieces + 1, self._total + score

    def _share(self) -> float:
        """The false-accept rate for this round."""
        later = self._rounds - 1
        share = (1 - _FIRST_SHARE) / (later * (later + 1)) if later else _FIRST_SHARE
        return self._policy.false_accept_rate * share

    def _level(self, rate: float) -> float:
        return self._threshold(rate) - self._offset + _ROUND_MARGIN

    def _threshold(self, rate: float) -> float:
        return (
            self._fusion.threshold(rate)
            if self._fusion
            else self._policy.standardised_threshold(self._phrase.group, rate)
        )

    def _scored(self, voiceprint: Voiceprint, speech: Speech) -> Scores:
        centre = self._policy.centre(self._phrase)
        return self._phrase.score([[voiceprint]], [speech.spoken], speech.snr_db, centre=centre)

    def _score(self, voiceprint: Voiceprint, speech: Speech) -> float:
        scored = self._scored(voiceprint, speech)
        score = float(standardised(self._phrase.scorer.calibration, scored.values, scored.conditions)[0])
        if self._fusion and self._voice is not None and speech.opinion:
            score = self._fusion.standardised(score, self._voice, speech.opinion.sums[0] / speech.opinion.seconds)
        return score - self._offset
