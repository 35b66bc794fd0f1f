"""The decision: what is accepted, what is learned from, and what the caller is told."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from sayso.daemon.engine.evidence import Evidence, Words
from sayso.daemon.engine.opinion import SecondOpinion
from sayso.dsp.arrays import Floats
from sayso.dsp.refusal import Refusal
from sayso.models.frontend.caller import may_be_echo
from sayso.models.frontend.take import Quality
from sayso.models.scoring.centring import Centre
from sayso.models.scoring.phrase import Phrase, TrialGroup
from sayso.models.scoring.population import Tail, deviate, expected
from sayso.models.scoring.replay import was_heard
from sayso.models.scoring.voiceprint import Update

ACCEPT, REJECT, UNDECIDED = "accept", "reject", "undecided"

LEAST_SNR_DB = 6.0  # below this nothing is accepted or enrolled
DOUBTFUL_SNR_DB = 12.0  # below this the line may be why a take failed, and nothing is learned
MOST_CLIPPED = 0.05
LEAST_SPEECH_S = 0.15
LEAST_SHARE_OF_PHRASE = 0.4  # of its usual length
LEAST_FREE_SPEECH_S = 1.0
FULL_FREE_SPEECH_S = 8.0  # free speech is decided here at the latest
EARLY_FREE_SPEECH_S = 2.0
CLEAR_MISMATCH = -5.0  # a log-likelihood ratio at which more speech is not worth waiting for
# Of the false-accept rate, for each attempt of a call. They add up to more than 1 because many of the impostors who
# would pass a later attempt have passed the first.
ATTEMPT_SHARES = (0.8, 0.35, 0.15)
LEARNING_CAUTION = 5  # learning, and accepting early, need a false-accept rate this many times lower
SURE_CAUTION = 10  # likewise, for accepting without a second opinion
HOPELESS = -1.0  # deviations from the impostors' mean, below which no second opinion could help
UNCLEAR_MARGIN = 1.0  # this close under the threshold, another try is worth asking for

MESSAGES = {
    "match": "The voice matches.",
    "voice_mismatch": "The voice is not this speaker's.",
    "wrong_phrase": "These are not the expected words.",
    "replay": "This recording has been heard before.",
    "too_short": "There was too little speech. Ask the caller to say it again, in full.",
    "cut_off": "The start of the phrase is missing. Ask the caller to say it again, after the beep.",
    "too_noisy": "The line is too noisy. Ask the caller to move somewhere quieter or closer to the phone.",
    "clipped": "The speech is distorted. Ask the caller to speak less loudly, or lower the input gain.",
    "unclear": "The voice is close, but not close enough. Ask the caller to try again.",
}


class Thresholds(NamedTuple):
    accept: float
    strict: float  # for learning, and for accepting free speech early
    sure: float  # above which a second opinion is not asked for


@dataclass(frozen=True)
class Policy:
    false_accept_rate: float = 0.01
    tails: Mapping[TrialGroup, Tail] = field(default_factory=dict)  # of the enrolled population's impostor scores
    opinion: SecondOpinion | None = None
    centres: Mapping[TrialGroup, Mapping[str, Centre]] = field(default_factory=dict)  # of its voices, by phrase

    def __post_init__(self) -> None:
        if not 0 < self.false_accept_rate <= 0.1:
            raise Refusal("bad_settings", "The false-accept rate must be above 0, and at most 0.1.")

    def at_most(self, rate: float | None) -> Policy:
        """A request can make the rate stricter, but never looser."""
        return self if rate is None else replace(self, false_accept_rate=min(rate, self.false_accept_rate))

    def for_attempt(self, failed: int) -> Policy:
        """For an attempt of a call in which so many have failed already."""
        return replace(self, false_accept_rate=self.false_accept_rate * ATTEMPT_SHARES[failed])

    def centre(self, phrase: Phrase) -> Centre | None:
        return self.centres.get(phrase.group, {}).get(phrase.text)

    def thresholds(self, phrase: Phrase, conditions: Floats | Sequence[Floats]) -> list[Thresholds]:
        """For the trials with these conditions."""
        centre, spread = expected(phrase.scorer.calibration, np.asarray(conditions))
        levels = np.array([self.standardised_threshold(phrase.group, rate) for rate in self.rates()])
        return list(map(Thresholds._make, (centre[:, None] + spread[:, None] * levels).tolist()))

    def rates(self, shared: bool = False) -> tuple[float, float, float]:
        """For each of `Thresholds`. If `shared`, what is accepted without a second opinion is taken off the first."""
        rate = self.false_accept_rate
        return rate * (1 - shared / SURE_CAUTION), rate / LEARNING_CAUTION, rate / SURE_CAUTION

    def standardised_threshold(self, group: TrialGroup, rate: float) -> float:
        """Where a group has no trials of its own, those of the others can tighten its threshold, but not loosen it."""
        if tail := self.tails.get(group):
            return deviate(rate) + tail.shift(rate)
        others = (tail.shift(rate) for other, tail in self.tails.items() if other.world_id == group.world_id)
        return deviate(rate) + max([0.0, *others])


@dataclass(frozen=True)
class Verdict:
    decision: str
    reason: str
    message: str
    score: float | None = None
    phrase_score: float | None = None  # above 0 where the words are the expected ones
    quality: Quality = field(default_factory=Quality)
    fingerprint: bytes = b""
    threshold: float | None = None
    is_guess: bool = False  # it could have been accepted, so its outcome tells something of the voiceprint
    updates: dict[str, Update] = field(default_factory=dict)


def unless_replayed(verdict: Verdict, heard: Callable[[], Sequence[bytes]]) -> Verdict:
    """`verdict`, or a rejection if its take is among those `heard`, which are fetched only if it could pass."""
    if verdict.score is not None and verdict.decision != REJECT and was_heard(verdict.fingerprint, heard()):
        return replace(verdict, decision=REJECT, reason="replay", message=MESSAGES["replay"], updates={})
    return verdict


def unusable(quality: Quality, least_speech_s: float = LEAST_SPEECH_S) -> str | None:
    """Why a take of this quality can be neither accepted nor enrolled, if so."""
    if quality.snr_db < LEAST_SNR_DB:
        return "too_noisy"
    if quality.speech_s < least_speech_s:
        return "too_short"
    return "clipped" if quality.clipped > MOST_CLIPPED else None


def is_conclusive(evidence: Evidence, enough: float) -> bool:
    """Whether free speech can be decided now, given the score that is enough to accept it early."""
    quality = evidence.take.quality
    if not EARLY_FREE_SPEECH_S <= quality.speech_s < FULL_FREE_SPEECH_S:
        return quality.speech_s >= FULL_FREE_SPEECH_S
    # A faint voice may be the prompt's echo, with the caller still to come.
    is_faint = quality.snr_db < DOUBTFUL_SNR_DB or may_be_echo(evidence.take)
    return evidence.score >= enough or not (evidence.score >= CLEAR_MISMATCH or is_faint)


def may_learn(evidence: Evidence, thresholds: Thresholds) -> bool:
    return evidence.score >= thresholds.strict and evidence.take.quality.snr_db >= DOUBTFUL_SNR_DB


def verdict_on(evidence: Evidence, thresholds: Thresholds, usual_s: float | None) -> Verdict:
    """`usual_s` is the phrase's length, or None for free speech."""
    take, words = evidence.take, evidence.words
    least_s = LEAST_FREE_SPEECH_S if usual_s is None else LEAST_SHARE_OF_PHRASE * usual_s
    decision, reason = decide(evidence.score - thresholds.accept, words, take.quality, least_s)
    phrase_score = words.score if words else None
    measured = evidence.score, phrase_score, take.quality, take.fingerprint, thresholds.accept
    if evidence.obstacle:
        return Verdict(UNDECIDED, evidence.obstacle.reason, evidence.obstacle.message, *measured)
    could_pass = decide(np.inf, words and Words(np.inf, True), take.quality, least_s)[0] == ACCEPT
    return Verdict(decision, reason, MESSAGES[reason], *measured, is_guess=could_pass)


def decide(margin: float, words: Words | None, quality: Quality, least_speech_s: float) -> tuple[str, str]:
    """The decision and its reason, from how far the score lies above its threshold. A NaN passes no test here."""
    if reason := unusable(quality, max(least_speech_s, LEAST_SPEECH_S)):
        return UNDECIDED, reason
    right_words = words is None or words.score >= 0
    if margin >= 0 and right_words:
        return ACCEPT, "match"
    if quality.snr_db < DOUBTFUL_SNR_DB:
        return UNDECIDED, "too_noisy"
    if words and not right_words and words.cut_off:
        return UNDECIDED, "cut_off"
    near = margin > -UNCLEAR_MARGIN
    # Another voice also says the right words unlike the speaker, which must not be reported as other words.
    if words and not right_words and (near or not words.plausible):
        return REJECT, "wrong_phrase"
    return (UNDECIDED, "unclear") if near else (REJECT, "voice_mismatch")
