"""The one thread that owns the sockets. It feeds audio to live calls, and hands all else to workers."""

import select
import socket
import time
from collections.abc import Iterable, Sequence
from multiprocessing.connection import Connection

from sayso.client import wire
from sayso.client.replies import Failure, Result
from sayso.client.requests import Cancel, EnrollStream, Finish, Join, Monitor, Open
from sayso.client.wire import AUDIO_HEADER_BYTES, AUDIO_MARK
from sayso.daemon import systemd
from sayso.daemon.admin.housekeeping import Housekeeper
from sayso.daemon.logs import ReplyLog
from sayso.daemon.metrics import Metrics
from sayso.daemon.outcomes import internal_error
from sayso.daemon.service import routes
from sayso.daemon.service.context import Service
from sayso.daemon.service.reports import wire_failure
from sayso.daemon.store.client_keys import Credentials
from sayso.daemon.transport.calls import Calls
from sayso.daemon.transport.delegation import Delegation
from sayso.daemon.transport.enrolments import Enrolments
from sayso.daemon.transport.gatekeeper import Gatekeeper
from sayso.daemon.transport.monitors import Monitoring
from sayso.daemon.transport.peer import MULTIPART, Peer
from sayso.daemon.transport.requests import STALL_SECONDS, Requests
from sayso.daemon.transport.router import BEAT_SECONDS, Router, Sender
from sayso.daemon.transport.streams import Stream, Streams
from sayso.daemon.transport.tickets import Tickets
from sayso.daemon.transport.workers import Mailbox, Worker
from sayso.dsp.refusal import Refusal

_SECONDS_AT_ONCE = 0.02
_CATCH_UP_SECONDS = 2.0
_TICK_SECONDS = 0.25
_MANY_CALLS = 32
_ENROLMENT_REST = 3.0  # it shares the GIL, so beside many calls it works a quarter of the time
_GATHER_SECONDS = 0.0003


class Loop:
    def __init__(
        self,
        service: Service,
        listeners: Iterable[socket.socket],
        metrics: Metrics | None,
        scoring: Sequence[Connection],
    ) -> None:
        """`scoring` holds a pipe to each scoring process."""
        self.mailbox = Mailbox()
        self._service = service
        self._router = Router(
            listeners, Gatekeeper(service.store, Worker("keys", self.mailbox)), self.mailbox, self._lose
        )
        self._metrics = metrics
        self._reply_log = ReplyLog()
        self._workers = {lane: Worker(lane, self.mailbox) for lane in routes.LANES}
        self._requests = Requests(service, self._workers, self._answer)
        self._streams = streams = Streams(service, self._answer, self._router.throttle)
        self._delegation = Delegation(scoring, self.mailbox)
        verdicts, slow_scoring = Worker("verdicts", self.mailbox), Worker("scoring", self.mailbox)
        self._calls = Calls(service, streams, verdicts, slow_scoring, self._delegation)
        self._monitor_worker = Worker("monitors", self.mailbox)
        self._enrolments = Enrolments(service, streams, self._workers["tickets"], self._workers["enrolment"])
        self._tickets = Tickets(service, streams, Worker("joins", self.mailbox), self._start, self._answer, self._note)
        self._housekeeper = Housekeeper(service, self._workers["admin"])
        self._give_up_at: float | None = None

    def stop(self) -> None:
        """Take no new work, and return from `run` when the rest is answered. Called twice, give up the live calls."""
        self._give_up_at = time.monotonic() + (self._service.settings.drain_seconds if self._give_up_at is None else 0)

    def run(self) -> None:
        next_tick = next_beat = 0.0
        while True:
            is_lively, has_more = self._receive(time.monotonic() + _SECONDS_AT_ONCE)
            now = time.monotonic()  # read once, or a stall just after the test would never be noticed
            if now - self._requests.read_until > STALL_SECONDS:
                self._catch_up()
                now = time.monotonic()
            self._requests.read_until = now
            if now >= next_tick:
                self._tick(now)
                next_tick = now + _TICK_SECONDS
            if now >= next_beat:
                self._router.beat()
                next_beat = now + BEAT_SECONDS
            self.mailbox.deliver()
            self._delegation.flush()
            while waiting := self._waiting_for_store():  # finish what has been taken in before taking in more
                waiting.visit_store()
                self.mailbox.deliver()
                self._delegation.flush()
            if self._give_up_at is not None:
                self._router.turn_away(self._is_busy)
                if not self._has_work():
                    break
            self._rest(is_lively=is_lively, has_more=has_more)
        self._router.close()

    def _waiting_for_store(self) -> Calls | Tickets | None:
        if self._tickets.can_visit_store:
            return self._tickets
        return self._calls if self._calls.can_visit_store else None

    def _receive(self, deadline: float) -> tuple[bool, bool]:
        """Read the connections that are ready. Returns whether anything came, and whether more is waiting."""
        router, calls, clock = self._router, self._streams.by_header, time.monotonic
        ready, is_lively, has_more = router.ready, bool(router.ready), False
        now = clock()
        while ready and now < deadline:
            peer = ready.popleft()
            for message in router.receive(peer):  # each chunk passes here
                call = calls.get(peer.route + message[:AUDIO_HEADER_BYTES])
                if call is None:
                    self._take_request(peer, message, now)
                    continue
                call.heard_at = now
                try:
                    if call.feed(message[AUDIO_HEADER_BYTES:]):
                        self._streams.end(call)
                except Exception:
                    self._streams.close(call, internal_error())
            has_more |= peer.has_more
            if has_more and not ready:
                has_more = False
                router.poll(0)
            now = clock()
        return is_lively, has_more or bool(ready)

    def _catch_up(self) -> None:
        """After a stall, read all that has piled up before running any of it: clients may have given up meanwhile."""
        deadline = time.monotonic() + _CATCH_UP_SECONDS
        while time.monotonic() < deadline:
            self._router.poll(0)
            if not self._receive(deadline)[0]:
                return

    def _rest(self, *, is_lively: bool, has_more: bool) -> None:
        if is_lively and not has_more and len(self._streams.by_header) >= _MANY_CALLS:
            # Waking for each chunk would cost more than scoring it, so let a few gather.
            select.select([self.mailbox.readable], [], [], _GATHER_SECONDS)
        self._router.poll(0 if has_more else _TICK_SECONDS)

    def _take_request(self, peer: Peer, message: bytes, now: float) -> None:
        if message.startswith(AUDIO_MARK) and len(message) >= AUDIO_HEADER_BYTES:
            return  # audio that was on its way when its call was decided
        sender = Sender(peer.route, peer.credentials, None)
        try:
            if message is MULTIPART:
                raise Refusal("bad_request", "A message is one frame. Use a DEALER socket, and send no envelope.")
            request_id, request, token = wire.decode_request(message)
            sender = Sender(peer.route, peer.credentials.on_behalf_of(token), request_id)
            self._dispatch(sender, request, len(message), now)
        except wire.BadFrame as bad:
            self._answer(sender._replace(request_id=bad.request_id), bad.failure, None)
        except Refusal as refusal:
            self._answer(sender, refusal, None)
        except Exception:
            self._answer(sender, internal_error(), None)

    def _dispatch(self, sender: Sender, request: object, size: int, now: float) -> None:
        if isinstance(request, Finish):
            self._streams.end(self._streams.find(sender))
        elif isinstance(request, Cancel):
            if not self._requests.withdraw(sender.route, sender.request_id):
                self._streams.cancel(self._streams.find(sender), request.why)
        elif self._give_up_at is not None:
            raise Refusal("stopping", "The daemon is shutting down. Try again shortly.")
        elif isinstance(request, Open | Monitor | EnrollStream):
            self._start(self._streams.admit(sender, now), sender.credentials, request)
        elif isinstance(request, Join):
            self._tickets.join(self._streams.admit(sender, now), request)
        else:
            self._requests.submit(sender, request, size, now)

    def _start(self, stream: Stream, credentials: Credentials, request: Open | Monitor | EnrollStream) -> None:
        if isinstance(request, Open):
            self._calls.start(stream, credentials, request)
        elif isinstance(request, Monitor):
            Monitoring(self._service, self._streams, self._monitor_worker, stream, credentials, request)
        else:
            self._enrolments.start(stream, credentials, request)

    def _lose(self, route: bytes) -> None:
        self._requests.withdraw(route)
        self._streams.lose(route)

    def _is_busy(self, route: bytes) -> bool:
        return route in self._streams.of_route or self._requests.has_any(route) or self._tickets.has_work

    def _answer(self, sender: Sender, reply: object, waiting_since: float | None) -> None:
        if isinstance(reply, Refusal):
            reply = wire_failure(reply)
        try:
            frame = wire.encode_reply(sender.request_id, reply)
        except TypeError, ValueError, OverflowError:
            frame = wire.encode_reply(sender.request_id, wire_failure(internal_error()))
        self._router.send(sender.route, frame)
        if isinstance(reply, Result | Failure):
            self._note(reply, waiting_since)

    def _note(self, reply: Result | Failure, waiting_since: float | None) -> None:
        if isinstance(reply, Failure) and reply.reason == "unknown_stream":
            return  # mostly a `finish` that crossed its verdict
        self._reply_log.note(reply)
        if self._metrics is not None:
            self._metrics.note(reply, None if waiting_since is None else time.monotonic() - waiting_since)

    def _tick(self, now: float) -> None:
        self._streams.tick(now, give_up=self._give_up_at is not None and now >= self._give_up_at)
        self._tickets.tick(now)
        self._workers["enrolment"].rest = _ENROLMENT_REST if len(self._streams.by_header) >= _MANY_CALLS else 0.0
        if self._give_up_at is None:
            self._housekeeper.tick(now)
        systemd.feed_watchdog()

    def _has_work(self) -> bool:
        return (
            bool(self._streams.by_header)
            or self._tickets.has_work
            or any(worker.jobs for worker in self._workers.values())
        )
