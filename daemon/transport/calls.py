"""Verifications, from `open` to the verdict. This runs in the loop's thread, but for `_visit_store` and slow scoring.

A call is opening (its audio is held until the store has given the voiceprints), then live, then ending. Opening and
ending calls go to the store together in batches, one batch at a time, so the busier the daemon, the more verdicts share
a flush.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from sayso.client.replies import Progress, Result
from sayso.client.requests import Open
from sayso.daemon.engine.evidence import Evidence
from sayso.daemon.outcomes import internal_error, outcome_of
from sayso.daemon.scoring_process import Conclusion
from sayso.daemon.service import claims, verification
from sayso.daemon.service.claims import Claim
from sayso.daemon.service.context import Service
from sayso.daemon.store.client_keys import Credentials
from sayso.daemon.transport.delegation import Delegation, Reply, Send
from sayso.daemon.transport.router import Sender
from sayso.daemon.transport.streams import Limits, Stream, Streams
from sayso.daemon.transport.workers import Worker
from sayso.dsp.refusal import Refusal
from sayso.models.frontend.take import Take

WAIT_SECONDS_A_CALL = 0.0015
_BATCH = 64
_ONCE_ANSWERED = Limits(idle_s=1.0)

_Visit = tuple[Sequence[Result | Refusal] | Refusal, Sequence[Claim | Refusal] | Refusal]


@dataclass(slots=True)
class Call:
    stream: Stream
    credentials: Credentials
    request: Open
    claim: Claim | None = None
    needed: float | None = None  # the seconds of speech last asked for


def _say_nothing(sender: Sender, reply: object, waiting_since: float | None) -> None:
    pass


class Calls:
    def __init__(
        self, service: Service, streams: Streams, worker: Worker, scorer: Worker, delegation: Delegation
    ) -> None:
        self._delegation = delegation
        self._service = service
        self._streams = streams
        self._worker = worker
        self._scorer = scorer
        self._opening: list[Call] = []
        self._ending: list[tuple[Call, Claim]] = []

    def start(self, stream: Stream, credentials: Credentials, request: Open) -> None:
        self._opening.append(Call(stream, credentials, request))

    @property
    def can_visit_store(self) -> bool:
        return bool(self._ending or self._opening) and not self._worker.jobs

    def visit_store(self) -> None:
        ending, self._ending = self._ending[:_BATCH], self._ending[_BATCH:]
        opening = [call for call in self._opening[:_BATCH] if not call.stream.is_closed]
        del self._opening[:_BATCH]
        for call in opening:
            call.stream.has_begun = True
        concluded = [claim for _, claim in ending]
        # Two busy threads pass the GIL to and fro at every receive and every row, which costs more than the work. So
        # the loop stands still for as long as a healthy SQLite needs, and goes on without it if it needs longer.
        # PostgreSQL is waited for only when calls are piling up, which slows the senders down.
        is_worth_waiting = self._service.store.is_sqlite or self._ending
        wait = WAIT_SECONDS_A_CALL * (1 + len(ending) + len(opening)) if is_worth_waiting else 0.0
        self._worker.submit(
            partial(self._visit_store, concluded, opening), partial(self._resume, ending, opening), wait=wait
        )

    def _visit_store(self, concluded: list[Claim], opening: list[Call]) -> _Visit:
        settled = outcome_of(partial(verification.settle, self._service, concluded)) if concluded else []
        openings = [(call.credentials, call.request) for call in opening]
        return settled, outcome_of(partial(claims.prepare, self._service, openings)) if opening else []

    def _resume(self, ending: list[tuple[Call, Claim]], opening: list[Call], visit: _Visit | Refusal) -> None:
        settled, prepared = (visit, visit) if isinstance(visit, Refusal) else visit
        for index, (call, concluded) in enumerate(ending):
            stream, outcome = call.stream, settled if isinstance(settled, Refusal) else settled[index]
            if concluded is call.claim:
                self._streams.close(stream, outcome)
            elif not stream.is_closed:
                answer, stream.answer, stream.limits = stream.answer, _say_nothing, _ONCE_ANSWERED
                answer(stream.sender, outcome, None)
        for index, call in enumerate(opening):
            claim = prepared if isinstance(prepared, Refusal) else prepared[index]
            if isinstance(claim, Refusal):
                self._streams.close(call.stream, claim)
            elif not call.stream.is_closed:  # as it is if it was refused as busy meanwhile
                self._go_live(call, claim)

    def _go_live(self, call: Call, claim: Claim) -> None:
        stream = call.stream
        if claim.terms and (send := self._delegation.begin(claim.terms, partial(self._take_reply, call, claim))):
            self._delegate(call, claim, send)
            return
        try:
            is_ready = claim.attempt is None or claim.attempt.feed(self._streams.release_held(stream))
        except Exception:
            self._streams.close(stream, internal_error())
            return
        call.claim, stream.on_end = claim, partial(self._conclude, call, claim)
        if stream.ended_at is not None:
            stream.abandoned &= not is_ready  # had the store been quicker, it would have been decided first
            self._conclude(call, claim)
        elif is_ready or claim.attempt is None:
            self._streams.end(stream)
        elif claim.barred:
            # It is answered at once. A client may send the take all the same, and it must not be played back later.
            self._ending.append((call, replace(claim, attempt=None)))
            stream.feed, claim.is_answered = claim.attempt.feed, True
        else:
            stream.feed = claim.attempt.feed
            attempt = claim.attempt
            self._report_progress(call, attempt.speech_needed_s)
            if call.needed:
                stream.on_tick = lambda: self._report_progress(call, attempt.speech_needed_s)

    def _delegate(self, call: Call, claim: Claim, send: Send) -> None:
        def feed(chunk: bytes) -> bool:
            send(chunk)
            return False

        assert claim.attempt is not None
        stream, needed_s, claim.attempt, call.claim = call.stream, claim.attempt.speech_needed_s, None, claim
        send(self._streams.release_held(stream))
        if stream.ended_at is None:
            stream.feed, stream.on_end = feed, partial(send, None)
            self._report_progress(call, needed_s)
        else:
            send(None)

    def _take_reply(self, call: Call, claim: Claim, reply: Reply) -> None:
        stream = call.stream
        if isinstance(reply, Refusal):
            self._streams.close(stream, reply)
        elif isinstance(reply, Conclusion):
            self._streams.end(stream)
            claim.abandoned = stream.abandoned = stream.abandoned and not reply.was_early
            claim.verdict, claim.voice = reply.verdict, partial(bytes, reply.voice)
            claim.evidence = Evidence(Take(self._service.world), *reply.evidence) if reply.evidence else None
            self._ending.append((call, claim))
        elif stream.ended_at is None:
            self._report_progress(call, reply)

    def _conclude(self, call: Call, claim: Claim) -> None:
        claim.abandoned = call.stream.abandoned
        if claim.is_slow:
            self._scorer.submit(claim.conclude, partial(self._concluded, call, claim))
        else:
            self._concluded(call, claim, outcome_of(claim.conclude))

    def _concluded(self, call: Call, claim: Claim, refusal: Refusal | None) -> None:
        if refusal:
            self._streams.close(call.stream, refusal)
        else:
            self._ending.append((call, claim))

    def _report_progress(self, call: Call, needed_s: float) -> None:
        needed = math.ceil(2 * needed_s) / 2
        if needed != call.needed:
            call.needed = needed
            call.stream.answer(call.stream.sender, Progress(needed), None)
