"""The asyncio client: the blocking client's operations, awaited. Many tasks of one event loop may share it."""

import asyncio
import os
from typing import Any, Self

from sayso.client import wire
from sayso.client.connection import Connection
from sayso.client.errors import SaysoError
from sayso.client.exchange import Exchange
from sayso.client.gathering import Gathering
from sayso.client.operations import Operations
from sayso.client.pump import Pump
from sayso.client.replies import Change, Progress, Result
from sayso.client.requests import Cancel, Finish, StreamRequest
from sayso.client.settings import configured_endpoint


class AsyncClient(Operations):
    """Takes the same arguments as `Client`."""

    def __init__(
        self, endpoint: str | None = None, *, key: str | os.PathLike[str] | None = None, timeout: float = 10.0
    ) -> None:
        self.endpoint = endpoint or configured_endpoint()
        self.timeout = timeout
        self._connection = Connection(self.endpoint, key, timeout)
        self._exchanges = self._connection.exchanges
        self._pump = Pump(self._connection)

    async def open[Reply](self, request: StreamRequest, reply_kind: type[Reply]) -> AsyncCall[Reply]:
        """Start a stream. A refusal is raised by `opened` or `finish`."""
        return AsyncCall(self, await self._begin(request, reply_kind), Gathering(request))

    async def ask[Reply](self, request: object, reply_kind: type[Reply]) -> Reply:
        """Send one of `sayso.client.requests` and wait for its reply. Cancelling the task withdraws the request."""
        exchange = await self._begin(request, reply_kind)
        changed = asyncio.Event()
        exchange.on_change = changed.set
        try:
            await self._wait(exchange, changed)
        except asyncio.CancelledError:
            self._give_up(exchange, is_overdue=False)
            raise
        return exchange.result()

    def close(self) -> None:
        self._pump.stop()
        self._connection.close()
        self._exchanges.fail_all(self._exchanges.closed())

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    async def _begin[Reply](self, request: object, reply_kind: type[Reply]) -> Exchange[Reply]:
        exchange, frame = self._connection.begin(request, reply_kind, self._token)
        self._pump.start()
        await self._send(exchange, frame)
        return exchange

    async def _send(self, exchange: Exchange[Any], frame: bytes) -> None:
        if exchange.outcome is None and (sending := self._pump.send(frame)):
            try:
                async with asyncio.timeout(self.timeout):
                    await sending
            except TimeoutError:
                raise self._give_up(exchange) from None

    async def _wait(self, exchange: Exchange[Any], changed: asyncio.Event, *, or_progress: bool = False) -> None:
        try:
            async with asyncio.timeout(self.timeout):
                while exchange.outcome is None and not (or_progress and exchange.progress is not None):
                    changed.clear()
                    await changed.wait()
        except TimeoutError:
            raise self._give_up(exchange) from None

    def _give_up(self, exchange: Exchange[Any], *, is_overdue: bool = True) -> SaysoError:
        error = self._connection.give_up(exchange, is_overdue=is_overdue)
        self._pump.look_again()
        return error


class AsyncCall[Reply = Result]:
    """One live call; see `Call`."""

    def __init__(self, client: AsyncClient, exchange: Exchange[Reply], gathering: Gathering) -> None:
        self._client = client
        self._exchange = exchange
        self._changed = asyncio.Event()
        exchange.on_change = self._changed.set
        self._gathering = gathering

    async def opened(self) -> None:
        await self._client._wait(self._exchange, self._changed, or_progress=True)
        if self.done:
            self._exchange.result()

    async def send(self, chunk: bytes) -> None:
        if self._gathering.add(chunk):
            await self.flush()

    async def flush(self) -> None:
        for frame in self._exchange.audio_frames(self._gathering.take()):
            await self._client._send(self._exchange, frame)

    @property
    def done(self) -> bool:
        return self._exchange.outcome is not None

    @property
    def progress(self) -> Progress | None:
        return self._exchange.progress

    @property
    def changes(self) -> list[Change]:
        return list(self._exchange.changes)

    async def changed(self) -> None:
        """Wait, with no time-out, for the daemon's next report or its answer."""
        if not self.done:
            self._changed.clear()
            await self._changed.wait()

    async def wait(self) -> Reply:
        """Wait, with no time-out and without ending the audio, until the daemon answers."""
        while not self.done:
            await self.changed()
        return self._exchange.result()

    @property
    def speech_needed_s(self) -> float | None:
        return None if self._exchange.progress is None else self._exchange.progress.speech_needed_s

    async def finish(self) -> Reply:
        await self._end(Finish())
        await self._client._wait(self._exchange, self._changed)
        return self._exchange.result()

    async def cancel(self, why: str | None = None) -> None:
        await self._end(Cancel(why))

    async def _end(self, request: Finish | Cancel) -> None:
        await self.flush()
        await self._client._send(self._exchange, wire.encode_request(self._exchange.id, request))
