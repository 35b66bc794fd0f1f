"""Matches replies to requests. It does no I/O, so the blocking and asyncio clients share it."""

import os
from collections.abc import Callable
from typing import Any, cast

from sayso.client import wire
from sayso.client.errors import SaysoError
from sayso.client.plain import from_plain
from sayso.client.replies import Change, Changes, Failure, Progress
from sayso.client.requests import StreamRequest

_AUDIO_FRAME_BYTES = 16_000  # the daemon works on one frame at a time, so a long one would hold other calls up


class Exchange[Reply]:
    """One request, and what has come back so far."""

    def __init__(self, reply_kind: type[Reply], *, is_stream: bool) -> None:
        self.id = os.urandom(wire.ID_BYTES)
        self.is_stream = is_stream
        self.progress: Progress | None = None
        self.changes: list[Change] = []
        self.outcome: Reply | SaysoError | None = None
        self.on_change: Callable[[], object] | None = None
        self._reply_kind = reply_kind
        self._audio_header = wire.AUDIO_MARK + self.id

    def audio_frames(self, chunk: bytes) -> list[bytes]:
        """The frames that carry a chunk: none once the stream has been answered."""
        if self.outcome is not None:
            return []
        starts = range(0, len(chunk), _AUDIO_FRAME_BYTES)
        return [self._audio_header + chunk[start : start + _AUDIO_FRAME_BYTES] for start in starts]

    def absorb(self, kind: str, fields: Any) -> None:
        if kind == "progress":
            self.progress = from_plain(Progress, fields, kind, strict=False)
            self.changes += [self.progress.change] if self.progress.change else []
        elif kind == "ok" and self._reply_kind == list[Change]:
            self.outcome = cast(Reply, from_plain(Changes, fields, kind, strict=False).changes)
        elif kind == "ok":
            self.outcome = from_plain(self._reply_kind, fields, kind, strict=False)
        elif kind == "error":
            self.outcome = SaysoError(*from_plain(Failure, fields, kind, strict=False))

    def result(self) -> Reply:
        assert self.outcome is not None
        if isinstance(self.outcome, SaysoError):
            raise self.outcome
        return self.outcome


class Exchanges:
    """The requests of one connection that are still unanswered."""

    def __init__(self, endpoint: str, timeout: float) -> None:
        self.on_fail_all: Callable[[], object] | None = None
        self._endpoint = endpoint
        self._timeout = timeout
        self._waiting: dict[bytes | None, Exchange[Any]] = {}
        self._is_refused = False

    def begin[Reply](
        self, request: object, reply_kind: type[Reply], token: str | None
    ) -> tuple[Exchange[Reply], bytes]:
        """A new exchange, and the frame that starts it."""
        exchange = Exchange(reply_kind, is_stream=isinstance(request, StreamRequest))
        frame = wire.encode_request(exchange.id, request, token)
        self._waiting[exchange.id] = exchange
        if self._is_refused:
            self.refuse()
        return exchange, frame

    def receive(self, frame: bytes) -> None:
        try:
            request_id, kind, fields = wire.decode_reply(frame)
            exchange = self._waiting.get(request_id)
            if exchange is None:
                return
            exchange.absorb(kind, fields)
        except ValueError, TypeError:
            self.fail_all(SaysoError("bad_reply", f"What answers at {self._endpoint} is not a sayso daemon."))
            return
        # A daemon answers a stream before it forgets it, so this came over a new connection, ahead of libzmq's report.
        if exchange.is_stream and kind == "error" and fields["reason"] == "unknown_stream":
            exchange.outcome = self.lost()
        self._changed(exchange)

    def timed_out(self) -> SaysoError:
        hint = ", and is this client's key listed" if self._endpoint.startswith("tcp://") else ""
        message = f"No answer from {self._endpoint} in {self._timeout:g} s. Is `sayso serve` running there{hint}?"
        return SaysoError("timeout", message)

    def fail(self, exchange: Exchange[Any], error: SaysoError) -> None:
        exchange.outcome = error
        self._changed(exchange)

    def fail_all(self, error: SaysoError) -> None:
        for exchange in list(self._waiting.values()):
            self.fail(exchange, error)
        if self.on_fail_all is not None:
            self.on_fail_all()

    def refuse(self) -> None:
        """Fail these requests and all later ones, since libzmq never connects again once its key has been refused."""
        self._is_refused = True
        self.fail_all(SaysoError("forbidden", f"The daemon at {self._endpoint} does not list this client's key."))

    def lost(self) -> SaysoError:
        return SaysoError("connection_lost", f"The connection to {self._endpoint} was lost before the answer came.")

    def closed(self) -> SaysoError:
        return SaysoError("closed", f"The client of {self._endpoint} has been closed.")

    def _changed(self, exchange: Exchange[Any]) -> None:
        if exchange.outcome is not None:
            self._waiting.pop(exchange.id, None)
        if isinstance(exchange.outcome, SaysoError) and exchange.changes and exchange.changes[-1].state == "verified":
            # Nobody is listening any more, so a program that only watches the changes must not go on trusting the call.
            exchange.changes.append(Change("listening", exchange.changes[-1].at_s, exchange.outcome.reason))
        if exchange.on_change is not None:
            exchange.on_change()
