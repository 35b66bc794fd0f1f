"""Streams that follow a whole conversation. Audio is cut up in the loop's thread, and scored on the worker.

A monitor has one step on the worker at a time. Audio that comes meanwhile is held, and a client that sends a recording
faster than it can be scored is slowed down, so that none of it is passed over.
"""

from functools import partial

from sayso.client.replies import Change, Changes, Progress
from sayso.client.requests import Monitor
from sayso.daemon.outcomes import outcome_of
from sayso.daemon.service import monitoring
from sayso.daemon.service.context import Service
from sayso.daemon.store.client_keys import Credentials
from sayso.daemon.transport.streams import CONVERSATION, SLICE_BYTES, Stream, Streams
from sayso.daemon.transport.workers import Worker
from sayso.dsp.refusal import Refusal


class Monitoring:
    """One monitored call, from its start until it is closed."""

    _watch: monitoring.Conversation  # once it has been prepared

    def __init__(
        self,
        service: Service,
        streams: Streams,
        worker: Worker,
        stream: Stream,
        credentials: Credentials,
        request: Monitor,
    ) -> None:
        self._service = service
        self._streams = streams
        self._worker = worker
        self._stream = stream
        self._is_waiting = True  # for the worker
        stream.limits, stream.on_end = CONVERSATION, self._advance
        if stream.ended_at is None:
            stream.feed = self._feed
        worker.submit(partial(monitoring.prepare, service, credentials, request), self._go_live)

    def _go_live(self, conversation: monitoring.Conversation | Refusal) -> None:
        if not isinstance(conversation, Refusal):
            self._conversation, self._stream.has_begun = conversation, True
        self._report(False, conversation if isinstance(conversation, Refusal) else conversation.changes)

    def _feed(self, chunk: bytes) -> bool:
        if self._is_waiting or len(chunk) > SLICE_BYTES:
            self._streams.hold(self._stream, chunk)
            self._advance()
        elif self._conversation.feed(chunk):
            self._advance()
        return False

    def _advance(self) -> None:
        if not self._is_waiting and not self._stream.is_closed and (refusal := outcome_of(self._take_step)):
            self._streams.close(self._stream, refusal)

    def _take_step(self) -> None:
        stream, conversation = self._stream, self._conversation
        if stream.abandoned or conversation.is_over:
            self._streams.release_held(stream)
        while stream.held and not conversation.feed(self._streams.release_held(stream, SLICE_BYTES)):
            pass
        if conversation.is_over:
            self._is_waiting = True  # so that ending the call takes no step of its own
            self._streams.end(stream)
        if stream.ended_at is not None and (conversation.is_over or not stream.held):
            conversation.end(stream.abandoned)
        step = conversation.take_step()
        self._is_waiting = step is not None
        if step is not None:
            self._worker.submit(
                partial(monitoring.review, self._service, conversation, step), partial(self._report, step.is_last)
            )

    def _report(self, is_last: bool, changes: list[Change] | Refusal) -> None:
        stream, self._is_waiting = self._stream, False
        if stream.is_closed:
            return
        if isinstance(changes, Refusal):
            self._streams.close(stream, changes)
            return
        for change in changes:
            stream.answer(stream.sender, Progress(0.0, change=change), None)
        if is_last:
            self._streams.close(stream, Changes(self._conversation.changes))
        else:
            self._advance()
