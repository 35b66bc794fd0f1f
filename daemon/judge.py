"""One take, judged against any number of speakers who share a phrase's HMMs."""

from collections.abc import Sequence

import numpy as np

from sayso.daemon import policy as rules
from sayso.daemon.policy import Policy, Verdict
from sayso.dsp.arrays import Floats
from sayso.models.alignment import Aligner
from sayso.models.claim import Phrase, Scores
from sayso.models.hmm import Passage
from sayso.models.recording import Progress
from sayso.models.replay import was_heard
from sayso.models.statistics import Statistics
from sayso.models.voiceprint import Update, Voiceprint
from sayso.models.world import World

_GIVE_UP_AFTER_S = 2.5  # of quiet, after speech that never completed the phrase
_MOST_SPEECH = 3.0  # times the enrolled length: beyond it the phrase is not coming
_LEAST_SPEECH = 0.4  # times the enrolled length

Claim = Sequence[Voiceprint]


class Judge:
    """Give `hear` each passage until it returns True or the take ends, then ask for each claim's `verdict`."""

    def __init__(self, world: World, claims: Sequence[Claim], policy: Policy) -> None:
        self._claims, self._rate = claims, policy.false_accept_rate
        self._phrase = Phrase(world, [word.phrase for word in claims[0]], [word.states for word in claims[0]])
        self._aligner = Aligner([hmm.gaussians for hmm in self._phrase.hmms], world.front_end.frame_s)
        self._expected_s = sum(hmm.gaussians.states for hmm in self._phrase.hmms) * world.state_s
        self._early: dict[int, tuple[Progress, float, float]] = {}  # free speech: claims that needed no more
        self._take: list[Statistics] | None = None
        self._phrase_score: float | None = None
        self._results: list[tuple[float, float]] | None = None  # each claim's score and threshold

    def hear(self, passage: Passage | None, so_far: Progress) -> bool:
        """Whether the rest of the take can be ignored."""
        if not self._phrase.free:
            if passage is None:
                return so_far.idle_s >= _GIVE_UP_AFTER_S and so_far.quality.speech_s > self._expected_s / 2
            self._aligner.hear(passage)
            return self._aligner.ended or so_far.quality.speech_s > _MOST_SPEECH * self._expected_s + 2
        if passage is None or so_far.free is None or so_far.quality.speech_s < rules.EARLY_FREE_SPEECH_S:
            return False
        scores = self._phrase.score(self._claims, self._phrase.reduce([so_far.free]), so_far.quality.snr_db)
        clear = (scores.values >= self._threshold(scores, strict=True)) | (scores.values < rules.CLEAR_MISMATCH)
        thresholds = self._threshold(scores)
        for claim in np.flatnonzero(clear | (so_far.quality.speech_s >= rules.FULL_FREE_SPEECH_S)).tolist():
            self._early.setdefault(claim, (so_far, float(scores.values[claim]), float(thresholds[claim])))
        return len(self._early) == len(self._claims)

    def verdict(self, claim: int, so_far: Progress, heard: Sequence[bytes]) -> Verdict:
        if absence := so_far.absence():
            return Verdict(rules.UNDECIDED, absence.reason, absence.message)
        if claim in self._early:
            so_far, score, threshold = self._early[claim]
        elif results := self._scored(so_far):
            score, threshold = results[claim]
        else:
            return Verdict(rules.UNDECIDED, "too_short", rules.MESSAGES["too_short"], quality=so_far.quality)
        decision, reason = rules.decide(score - threshold, self._phrase_score, so_far.quality, self._phrase.free)
        if reason == "wrong_phrase" and so_far.quality.speech_s < _LEAST_SPEECH * self._expected_s:
            decision, reason = rules.UNDECIDED, "too_short"
        if decision != rules.REJECT and was_heard(so_far.fingerprint, heard):
            decision, reason = rules.REJECT, "replay"
        return Verdict(
            decision, reason, rules.MESSAGES[reason], score, self._phrase_score, so_far.quality, so_far.fingerprint
        )

    def lessons(self, claim: int, so_far: Progress) -> dict[str, Update]:
        """What an accepted take may teach each voiceprint: nothing, unless the enrolment alone is also convinced."""
        take, words = self._reduced(so_far), self._claims[claim]
        if not take or so_far.quality.snr_db < rules.DOUBTFUL_SNR_DB:
            return {}
        scores = self._phrase.score([words, [word.as_enrolled() for word in words]], take, so_far.quality.snr_db)
        if not (
            scores.values[0] >= self._threshold(scores, strict=True)[0]
            and scores.values[1] >= self._threshold(scores)[1]
        ):
            return {}
        return {word.phrase: word.lesson(spoken) for word, spoken in zip(words, take, strict=True)}

    def _scored(self, so_far: Progress) -> list[tuple[float, float]]:
        if self._results is None:
            self._results = []
            if take := self._reduced(so_far):
                scores = self._phrase.score(self._claims, take, so_far.quality.snr_db)
                self._results = list(zip(scores.values.tolist(), self._threshold(scores).tolist(), strict=True))
        return self._results

    def _reduced(self, so_far: Progress) -> list[Statistics]:
        """The whole take's statistics; empty if it has fewer frames than the phrase has states."""
        if self._take is None:
            self._take = []
            if self._phrase.free and so_far.free:
                self._take = self._phrase.reduce([so_far.free])
            elif alignment := self._aligner.result():
                self._take = self._phrase.reduce(alignment.words)
                self._phrase_score = alignment.fit - self._phrase.scorer.least_fit
        return self._take

    def _threshold(self, scores: Scores, strict: bool = False) -> Floats:
        return self._phrase.scorer.calibration.threshold(
            scores.given, self._rate / (rules.LEARNING_CAUTION if strict else 1)
        )
