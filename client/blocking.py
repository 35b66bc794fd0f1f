"""The blocking client. Like the socket under it, it belongs to one thread at a time."""

import math
import os
import time
from collections.abc import Callable
from typing import Any, Self

from sayso.client import wire
from sayso.client.connection import Connection
from sayso.client.exchange import Exchange
from sayso.client.gathering import Gathering
from sayso.client.operations import Operations
from sayso.client.replies import Change, Progress, Result
from sayso.client.requests import Cancel, Finish, StreamRequest
from sayso.client.settings import configured_endpoint


class Client(Operations):
    """A connection to a daemon: `endpoint`, or else SAYSO_ENDPOINT, or else the one that `sayso serve` starts.

    `key` is the path of a client key file, needed for TCP. `timeout` is how many seconds to wait for an answer.
    """

    def __init__(
        self, endpoint: str | None = None, *, key: str | os.PathLike[str] | None = None, timeout: float = 10.0
    ) -> None:
        self.endpoint = endpoint or configured_endpoint()
        self.timeout = timeout
        self._connection = Connection(self.endpoint, key, timeout)
        self._exchanges = self._connection.exchanges

    def open[Reply](self, request: StreamRequest, reply_kind: type[Reply]) -> Call[Reply]:
        """Start a stream. This does not wait: a refusal is raised by `opened` or `finish`."""
        return Call(self, self._begin(request, reply_kind), Gathering(request))

    def ask[Reply](self, request: object, reply_kind: type[Reply]) -> Reply:
        """Send one of `sayso.client.requests` and wait for its reply."""
        exchange = self._begin(request, reply_kind)
        self._wait(exchange)
        return exchange.result()

    def poll(self, timeout: float = 0.0) -> None:
        """Take in the replies that have arrived, waiting up to `timeout` seconds for the first."""
        self._connection.take_in(math.ceil(timeout * 1000))

    def close(self) -> None:
        self._connection.close()
        self._exchanges.fail_all(self._exchanges.closed())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _begin[Reply](self, request: object, reply_kind: type[Reply]) -> Exchange[Reply]:
        exchange, frame = self._connection.begin(request, reply_kind, self._token)
        self._send(exchange, frame)
        return exchange

    def _send(self, exchange: Exchange[Any], frame: bytes) -> None:
        deadline = None
        while exchange.outcome is None and not self._connection.try_to_send(frame):
            deadline = deadline or time.monotonic() + self.timeout
            self._connection.wait_for_room(self._remaining_ms(exchange, deadline))

    def _wait(self, exchange: Exchange[Any], *, or_progress: bool = False) -> None:
        deadline = time.monotonic() + self.timeout
        while exchange.outcome is None and not (or_progress and exchange.progress is not None):
            self._connection.take_in(self._remaining_ms(exchange, deadline))

    def _remaining_ms(self, exchange: Exchange[Any], deadline: float) -> int:
        remaining = deadline - time.monotonic()
        if remaining <= 0:
            raise self._connection.give_up(exchange)
        return math.ceil(remaining * 1000)


class Call[Reply = Result]:
    """One live call. The daemon may decide before the audio ends; later audio is then ignored."""

    def __init__(self, client: Client, exchange: Exchange[Reply], gathering: Gathering) -> None:
        self._client = client
        self._gathering = gathering
        self._exchange = exchange
        self._ended = False

    def opened(self) -> None:
        """Wait until the daemon has taken the call, and raise if it will not. A locked speaker's call is `done`."""
        self._client._wait(self._exchange, or_progress=True)
        if self._exchange.outcome is not None:
            self._exchange.result()

    def send(self, chunk: bytes) -> None:
        """Send audio of any length, without waiting for a reply."""
        if self._gathering.add(chunk):
            self.flush()

    def flush(self) -> None:
        """Send the chunks that are being gathered. The daemon would not look at them yet, so few programs need this."""
        for frame in self._exchange.audio_frames(self._gathering.take()):
            self._client._send(self._exchange, frame)

    @property
    def done(self) -> bool:
        """Whether the answer has come, so that `finish` will not wait. Never blocks."""
        if self._exchange.outcome is None:
            self._client.poll()
        return self._exchange.outcome is not None

    @property
    def progress(self) -> Progress | None:
        """The daemon's latest report; None until it has taken the call. Never blocks."""
        self._client.poll()
        return self._exchange.progress

    @property
    def changes(self) -> list[Change]:
        """A monitor's changes so far; the last is its state now. Never blocks."""
        self._client.poll()
        return list(self._exchange.changes)

    @property
    def speech_needed_s(self) -> float | None:
        """How much more free speech the daemon wants; None until it has taken the call. Never blocks."""
        return None if (progress := self.progress) is None else progress.speech_needed_s

    def when_done(self, callback: Callable[[], object]) -> None:
        """Call back when the answer is taken in, by `Client.poll` or by any method that waits."""

        def changed() -> None:
            if self._exchange.outcome is not None:
                self._exchange.on_change = None
                callback()

        self._exchange.on_change = changed
        changed()

    def end(self) -> None:
        """Say that no more audio will come, without waiting for the answer."""
        self._end(Finish())

    def finish(self) -> Reply:
        """End the audio and wait for the answer."""
        self.end()
        self._client._wait(self._exchange)
        return self._exchange.result()

    def cancel(self, why: str | None = None) -> None:
        """Give the call up. If there was speech enough to score, it counts as a failed attempt."""
        self._end(Cancel(why))

    def _end(self, request: Finish | Cancel) -> None:
        if not self._ended:
            self._ended = True
            self.flush()
            self._client._send(self._exchange, wire.encode_request(self._exchange.id, request))
