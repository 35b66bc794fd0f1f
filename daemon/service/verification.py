"""A verification's second visit to the store, after the audio.

Whatever guards a speaker (the lock, replay memory, single-use prompts) is checked here, inside the transaction that
records the outcome. So calls that overlap, on one daemon or on several, are judged as if they came one by one, and
nobody learns a verdict that has not been counted.
"""

import math
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from sayso.client.replies import Result
from sayso.daemon.engine.policy import ATTEMPT_SHARES, Verdict, unless_replayed
from sayso.daemon.outcomes import outcome_of
from sayso.daemon.service.claims import Claim
from sayso.daemon.service.context import Service
from sayso.daemon.service.learning import learn
from sayso.daemon.service.lockout import LOCKED, count_failure
from sayso.daemon.service.reports import wire_quality
from sayso.daemon.store import attempts, audit, fingerprints, prompts, speakers, voiceprints
from sayso.daemon.store.client_keys import Actor, authorise
from sayso.daemon.store.database import Session
from sayso.daemon.store.speakers import Speaker
from sayso.dsp.refusal import Refusal
from sayso.models.scoring.voiceprint import Update

_LOCKED = Result("reject", "locked", LOCKED)
_USED_UP = Result("reject", "too_many_attempts", "This call has had all its attempts. Verify the caller another way.")
_UNKNOWN_PHRASE = Result("reject", "unknown_phrase", "")
_ABANDONED = Result("undecided", "abandoned", "The call was given up before it was decided.")
_CHANGED = Result("undecided", "voiceprint_changed", "The voiceprint was changed during the call. Try again.")
_WATCHED = Result("reject", "watchlist", "The voice matches one on the watchlist.")
_FINAL = ("match", "replay", "watchlist", "locked", "too_many_attempts", "abandoned")  # asking again is of no use
_MISWIRED = ("wrong_encoding", "wrong_rate")


def settle(service: Service, claims: Sequence[Claim]) -> list[Result | Refusal]:
    """Decide the concluded claims, and record them all with one flush. If the store fails, none is decided."""
    with service.store.writing() as session:
        for name in sorted({claim.request.speaker for claim in claims}):  # in one order, so daemons cannot deadlock
            session.lock(name)
        fatal = service.store.driver_error
        return [outcome_of(partial(_settle_one, service, session, claim), fatal) for claim in claims]


def _settle_one(service: Service, session: Session, claim: Claim) -> Result | Refusal:
    actor = authorise(session, claim.credentials, "verify")
    speaker = speakers.get(session, claim.request.speaker)
    call = claim.request.call or secrets.token_hex(8)
    try:
        return _Settlement(service, session, claim, actor, speaker, call, time.time()).outcome()
    finally:
        speakers.save(session, speaker)


@dataclass
class _Settlement:
    service: Service
    session: Session
    claim: Claim
    actor: Actor
    speaker: Speaker
    call: str
    now: float
    detail: str | None = None  # for the audit trail

    def outcome(self) -> Result | Refusal:
        claim, speaker = self.claim, self.speaker
        verdict = claim.verdict and self._remembered(claim.verdict)
        if claim.is_answered:
            return _LOCKED
        failed = attempts.failed(self.session, speaker, self.call, self.now) if claim.request.call else 0
        if claim.barred == "locked" or speaker.locked_until > self.now:
            result, verdict = _LOCKED, None
        elif claim.barred == "unknown_phrase":
            result = _UNKNOWN_PHRASE
            count_failure(self.service.settings, speaker, self.now)
        elif verdict is None or claim.barred or failed >= len(ATTEMPT_SHARES):
            result, verdict = _USED_UP, None
        elif claim.version != (speaker.id, speaker.epoch):
            result, verdict = _CHANGED._replace(ask_again=True), None
        else:
            result = self._judged(verdict, failed)
        self._audit(result, verdict)
        if result is _UNKNOWN_PHRASE:
            return voiceprints.unknown_phrase(speaker, claim.request.phrase or "")
        if speaker.locked_until > self.now:
            result = result._replace(retry_after_s=speaker.locked_until - self.now, ask_again=False)
        if claim.abandoned or not (self.actor.sees_scores and verdict and verdict.is_guess):
            result = result._replace(score=None, phrase_score=None)
        return result._replace(call=self.call)

    def _remembered(self, verdict: Verdict) -> Verdict:
        """Whatever becomes of the call, its take was spoken on a line, and must not be played back."""
        checked = unless_replayed(verdict, partial(fingerprints.heard, self.session, self.speaker))
        if verdict.fingerprint and checked.reason != "replay" and self.claim.version[0] == self.speaker.id:
            fingerprints.remember_call(self.session, self.speaker, verdict.fingerprint, verdict.decision == "accept")
        return checked if verdict.is_guess else verdict

    def _judged(self, verdict: Verdict, failed: int) -> Result:
        claim, session, speaker = self.claim, self.session, self.speaker
        if claim.request.prompt is not None:
            prompts.spend(session, speaker, claim.request.prompt, self.now)
        if self.service.watched.spaces(session):
            self.detail = self.service.watched.match(session, claim.voice(), *claim.other_voices)
        result = _as_result(verdict, claim.abandoned, self.detail is not None)
        if result.decision == "undecided" and not verdict.is_guess:
            # What could not have been accepted tells a guesser nothing, and must not lock a caller out.
            return result._replace(ask_again=not (claim.abandoned or result.reason in _MISWIRED))
        if claim.request.prompt is not None:
            prompts.drop(session, speaker, claim.request.prompt)
        if result.decision == "accept":
            speaker.failures, speaker.used_at = 0, self.now
            if claim.evidence and claim.evidence.take.segments:
                self.service.population.offer(speaker, claim.words, claim.evidence.take)
            return self._learn(verdict, result)
        # An attempt that overlapped another was judged at that one's share of the rate, so it counts as a call.
        if not failed or failed != claim.failed_before:
            count_failure(self.service.settings, speaker, self.now)
        is_final = result.reason in _FINAL
        failed = failed + 1 if claim.request.call else len(ATTEMPT_SHARES)
        until = self.now + self.service.settings.call_seconds
        attempts.record(session, speaker, self.call, failed, until, self._if_vouched_for(verdict, result))
        return result._replace(ask_again=not is_final and (failed < len(ATTEMPT_SHARES) or not claim.request.call))

    def _may_learn(self) -> bool:
        return self.service.settings.adapt != "off" and self.claim.request.adapt

    def _learn(self, verdict: Verdict, result: Result) -> Result:
        if not (self._may_learn() and verdict.updates) or result.score is None:
            return result
        service, is_moving = self.service, bool(self.claim.successor)
        number = learn(
            service, self.session, self.speaker, verdict.updates, result.score, self.now, is_moving=is_moving
        )
        self.detail = f"update {number}" if number else None
        return result._replace(update=number, adapted=number is not None and service.settings.adapt == "auto")

    def _if_vouched_for(self, verdict: Verdict, result: Result) -> attempts.Rejected | None:
        """What the voiceprints would learn, if the take failed on its voice alone."""
        evidence = self.claim.evidence
        if not (self._may_learn() and evidence and verdict.is_guess) or result.reason in (*_FINAL, "wrong_phrase"):
            return None
        if evidence.words and not (evidence.words.score >= 0 or evidence.words.plausible):
            return None
        spoken = zip(self.claim.words, evidence.spoken, strict=True)
        learned: dict[str, Update] = {word.phrase: word.update_from(own) for word, own in spoken}
        return attempts.Rejected(self.speaker.epoch, evidence.score, learned)

    def _audit(self, result: Result, verdict: Verdict | None) -> None:
        quality = result.quality
        audit.record(
            self.session,
            self.actor.name,
            "verify",
            self.speaker.name,
            None if self.claim.barred == "unknown_phrase" else self.claim.phrase,
            decision=result.decision,
            reason=result.reason,
            score=result.score,
            detail=self.detail,
            call=self.call,
            threshold=verdict.threshold if verdict else None,
            phrase_score=result.phrase_score,
            snr_db=quality and quality.snr_db,
            speech_s=quality and quality.speech_s,
        )


def _as_result(verdict: Verdict, abandoned: bool, watched: bool) -> Result:
    score, phrase_score = (None if each is None else float(each) for each in (verdict.score, verdict.phrase_score))
    if not all(math.isfinite(each or 0.0) for each in (score, phrase_score)):
        raise ValueError("a score is not finite")
    ruling = _WATCHED if watched else _ABANDONED if abandoned else verdict
    quality = wire_quality(verdict.quality)
    return Result(ruling.decision, ruling.reason, ruling.message, score, phrase_score, quality=quality)
