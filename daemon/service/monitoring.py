"""A monitored conversation's dealings with the store. No change is reported until it is guarded and audited."""

import time
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from sayso.client import requests
from sayso.client.replies import Change
from sayso.daemon.engine import succession
from sayso.daemon.engine.decoding import StreamDecoder
from sayso.daemon.engine.monitor import LEAST_SPEECH_S, LISTENING, MISMATCH, VERIFIED, Monitor, Speech
from sayso.daemon.engine.pieces import Piece, Pieces
from sayso.daemon.engine.policy import Policy, unusable
from sayso.daemon.engine.traces import Traces
from sayso.daemon.service.context import Service
from sayso.daemon.service.learning import learn
from sayso.daemon.service.lockout import LOCKED, count_failure
from sayso.daemon.service.validation import validated
from sayso.daemon.store import audit, fingerprints, speakers, voiceprints
from sayso.daemon.store.client_keys import Credentials, authorise
from sayso.daemon.store.database import Session
from sayso.daemon.store.speakers import Speaker
from sayso.dsp.refusal import Refusal
from sayso.models.scoring.phrase import Phrase
from sayso.models.scoring.replay import was_heard
from sayso.models.scoring.voiceprint import Update, Voiceprint
from sayso.models.world import World

LONGEST_SECONDS = 4 * 3600
_PIECES_WAITING = 40  # if scoring falls this far behind, the oldest are passed over
_RECHECK_S = 15.0  # of speech, between looks at the store while nothing changes

_LOCKED = Refusal("locked", LOCKED)
_DECISIONS = {VERIFIED: "accept", MISMATCH: "reject", LISTENING: "undecided"}


class Step(NamedTuple):
    pieces: Sequence[Piece]
    is_last: bool
    abandoned: bool
    at_s: float


class Conversation:
    """`feed`, `end` and `take_step` belong to the socket's thread, and the rest to whichever thread runs `review`."""

    def __init__(
        self,
        request: requests.Monitor,
        credentials: Credentials,
        speaker: Speaker,
        world: World,
        voiceprint: Voiceprint,
        policy: Policy,
    ) -> None:
        self.request, self.credentials, self.version = request, credentials, (speaker.id, speaker.epoch)
        self.world, self.voiceprint, self.policy = world, voiceprint, policy
        self.monitor = Monitor(Phrase.free_speech(world), voiceprint, policy)
        self.traces = Traces(world)
        self.successors: succession.Successors = {}
        self.changes = [Change(LISTENING, 0.0, "listening")]
        self.teaches_opinion = False
        self.is_barred = False  # by a replay or the watchlist, for the rest of the call
        self.own_lock: float | None = None  # the speaker's lock, once this call has been counted against them
        self.unchecked_s = 0.0
        self._decoder, self._pieces = StreamDecoder(request.encoding, request.rate), Pieces(world)
        self._pending: deque[Piece] = deque(maxlen=_PIECES_WAITING)
        self._abandoned: bool | None = None  # None until the audio has ended
        self._has_last_step = False

    @property
    def is_over(self) -> bool:
        return self._pieces.seconds >= LONGEST_SECONDS

    def feed(self, chunk: bytes) -> bool:
        """Whether there is a step to take, or the call has reached its limit."""
        if self._abandoned is None and (samples := self._decoder.feed(chunk)) is not None:
            self._pending.extend(self._pieces.feed(samples))
        return bool(self._pending) or self.is_over

    def end(self, abandoned: bool) -> None:
        if self._abandoned is None:
            self._pending.extend([*self._pieces.feed(self._decoder.finish()), *self._pieces.finish()])
            self._abandoned, self._has_last_step = abandoned, True

    def take_step(self) -> Step | None:
        if not (self._pending or self._has_last_step):
            return None
        step = Step(list(self._pending), self._has_last_step, bool(self._abandoned), self._pieces.seconds)
        self._pending.clear()
        self._has_last_step = False
        return step


def prepare(service: Service, credentials: Credentials, request: requests.Monitor) -> Conversation:
    with service.store.reading() as session:
        actor = authorise(session, credentials, "verify")
        request = validated(request)
        speaker = speakers.get(session, request.speaker)
        world, [voiceprint] = service.encoders.choose(session, [voiceprints.get(session, speaker, "").voiceprint])
        policy = service.policy.at_most(request.false_accept_rate)
        conversation = Conversation(request, credentials, speaker, world, voiceprint, policy)
        if request.adapt and service.settings.adapt != "off":
            conversation.successors = service.encoders.successors(session, [voiceprint])
            conversation.teaches_opinion = bool(policy.opinion and policy.opinion.wants(voiceprint))
        others = service.encoders.of_spaces(session, service.watched.spaces(session), besides=world)
        conversation.traces = Traces(world, others, keep_audio=bool(conversation.successors))
    if speaker.locked_until > time.time():
        with service.store.writing() as session:
            _audit(session, actor.name, conversation, Change(MISMATCH, 0.0, _LOCKED.reason))
        raise _LOCKED
    return conversation


def review(service: Service, conversation: Conversation, step: Step) -> list[Change]:
    """Score a step's pieces, and return the changes that they bring."""
    known, monitor = len(conversation.changes), conversation.monitor
    for take, end_s in step.pieces:
        if conversation.is_barred or unusable(take.quality):
            continue
        if monitor.heard is None:
            conversation.traces.begin_round()
        conversation.traces.add(take)
        monitor.hear(Speech.of(take, conversation.policy, monitor.uses_opinion or conversation.teaches_opinion))
        conversation.unchecked_s += take.quality.speech_s
        due_s = LEAST_SPEECH_S if conversation.own_lock is None else _RECHECK_S
        if monitor.state != conversation.changes[-1].state or conversation.unchecked_s >= due_s:
            _visit(service, conversation, end_s, None)
    if step.is_last:
        _visit(service, conversation, step.at_s, step)
    return conversation.changes[known:]


def _visit(service: Service, conversation: Conversation, at_s: float, last: Step | None) -> None:
    learned = _update(service, conversation) if last and not last.abandoned else None
    voices, heard = conversation.traces.voices(), conversation.monitor.heard
    if conversation.policy.opinion and heard and heard.opinion:
        voices.append(conversation.policy.opinion.tagged(heard.opinion))
    with service.store.writing() as session:
        actor = authorise(session, conversation.credentials, "verify")
        speaker, now = speakers.get_for_change(session, conversation.request.speaker), time.time()
        if conversation.version != (speaker.id, speaker.epoch):
            raise Refusal("voiceprint_changed", "The voiceprint was changed during the call. Monitor it afresh.")
        label = None if conversation.is_barred else service.watched.match(session, *voices)
        state, reason = _guarded(service, session, conversation, speaker, label, now)
        if last and last.abandoned and state == VERIFIED:
            state, reason = LISTENING, "abandoned"
        change = Change(state, round(at_s, 2), reason)
        is_change = state != conversation.changes[-1].state or reason in ("replay", "watchlist")
        if is_change or (last and len(conversation.changes) == 1):
            _audit(session, actor.name, conversation, change, label)
        if last:
            for fingerprint in conversation.traces.take_fingerprints():
                fingerprints.remember_call(session, speaker, fingerprint, conversation.monitor.state == VERIFIED)
        if learned and state == VERIFIED:
            _learn(service, session, actor.name, conversation, speaker, learned)
        speakers.save(session, speaker)
    conversation.unchecked_s = 0.0
    if is_change:
        conversation.changes.append(change)


def _guarded(
    service: Service, session: Session, conversation: Conversation, speaker: Speaker, label: str | None, now: float
) -> tuple[str, str]:
    """The monitor's state as it may be reported, and its reason."""
    state, reported = conversation.monitor.state, conversation.changes[-1]
    if conversation.is_barred:
        return reported.state, ""
    if state != VERIFIED or reported.state != VERIFIED:
        if speaker.locked_until > max(now, conversation.own_lock or 0.0):
            raise _LOCKED
        if conversation.own_lock is None and conversation.unchecked_s >= LEAST_SPEECH_S:
            # Counted now and forgiven if it is verified, or calls left open side by side would be guesses for free.
            count_failure(service.settings, speaker, now)
            conversation.own_lock = speaker.locked_until
    if label is not None:
        conversation.is_barred = True
        return MISMATCH, "watchlist"
    if state == VERIFIED != reported.state:
        spoken, heard = conversation.traces.take_fingerprints(), fingerprints.heard(session, speaker)
        if any(was_heard(fingerprint, heard) for fingerprint in spoken):
            conversation.is_barred = True
            return MISMATCH, "replay"
        for fingerprint in spoken:
            fingerprints.remember_call(session, speaker, fingerprint)
        speaker.failures, speaker.locked_until, speaker.used_at, conversation.own_lock = 0, 0.0, now, 0.0
        return VERIFIED, "match"
    lost = "voice_changed" if reported.state == VERIFIED else "voice_mismatch"
    return state, {
        VERIFIED: "match",
        MISMATCH: lost,
        LISTENING: "unclear" if conversation.own_lock is not None else "too_short",
    }[state]


def _update(service: Service, conversation: Conversation) -> Update | None:
    monitor, word, opinion = conversation.monitor, conversation.voiceprint, conversation.policy.opinion
    wanted = conversation.request.adapt and service.settings.adapt != "off" and not conversation.is_barred
    if not (wanted and monitor.heard and monitor.is_worth_learning()):
        return None
    update = word.update_from(monitor.heard.spoken)
    if opinion and conversation.teaches_opinion and monitor.heard.opinion:
        update |= opinion.update(word, monitor.heard.opinion)
    if conversation.successors:
        more = succession.contributions(service.world, [word], conversation.successors, conversation.traces.audio())
        update = update | more[""] if more else update
    return update


def _learn(
    service: Service, session: Session, actor: str, conversation: Conversation, speaker: Speaker, update: Update
) -> None:
    score, is_moving = conversation.monitor.own_score(), bool(conversation.successors)
    if number := learn(service, session, speaker, {"": update}, score, time.time(), is_moving=is_moving):
        audit.record(
            session, actor, "learn", speaker.name, "", detail=f"update {number}", call=conversation.request.call
        )


def _audit(session: Session, actor: str, conversation: Conversation, change: Change, label: str | None = None) -> None:
    audit.record(
        session,
        actor,
        "verify",
        conversation.request.speaker,
        "",
        decision=_DECISIONS[change.state],
        reason=change.reason,
        detail=label or f"monitored, at {change.at_s:g} s",
        call=conversation.request.call,
    )
