"""The path that all media share: present the ticket, pass the caller's audio on, fill its gaps, and end the call.

An adapter gives the audio as an iterator. Its end asks for a decision on what was heard. Any exception from it gives
the call up, so that it ends as not accepted.
"""

import asyncio
import math
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

from sayso.client import AsyncCall, SaysoError
from sayso.client.encodings import ENCODINGS
from sayso.client.replies import CallState, Progress
from sayso.gateway.context import Gateway
from sayso.gateway.limits import MEDIA_BURST_SECONDS, MEDIA_SPEED
from sayso.gateway.logs import log

_TICK_SECONDS = 0.2
_LATE_SECONDS = 0.5  # audio that is this late is taken to be a pause, not a slow network
_LONGEST_PIECE_SECONDS = 4.0
_LONGEST_GAP_SECONDS = 3.0  # of those that a sender announces; it is enough to end any phrase


class Gap(NamedTuple):
    """Audio that the sender says it has left out."""

    seconds: float


class BadMedia(Exception):
    """The media cannot be used, for the reason in the message."""


class HangUp(Exception):
    """The caller has gone. That is the usual end of a monitored conversation, and gives any other call up."""


class Media(NamedTuple):
    ticket: str
    encoding: str
    rate: int
    audio: AsyncIterator[bytes | Gap]
    peer: str | None  # the address against which bad tickets count


OnProgress = Callable[[Progress], Awaitable[None]]


async def relay(gateway: Gateway, media: Media, on_progress: OnProgress) -> CallState:
    """Carry one call to its end. Raises SaysoError if the ticket is refused or the daemon is lost."""
    call = await _join(gateway, media)
    if (told := call.progress) is None:  # decided at once, as for a locked speaker
        return await call.finish()
    call_id = str(told.call_id)
    longest_s = gateway.settings.attempt_seconds if told.kind in ("verify", "prompt") else math.inf
    feeding = asyncio.create_task(_Feed(call, media, longest_s).run(is_monitor=told.kind == "monitor"))
    gateway.carried.add(call_id)
    try:
        while not call.done:
            gateway.announce_change(call_id)
            told = call.progress or told
            with suppress(ConnectionError):  # the audio will end too
                await on_progress(told)
            if call.progress is told and not call.done:
                await call.changed()
        return await call.finish()
    finally:
        feeding.cancel()
        gateway.carried.discard(call_id)
        gateway.announce_change(call_id)
        if not call.done:
            await call.cancel("The gateway stopped.")
        await asyncio.wait([feeding])  # until it has let go of the connection


async def _join(gateway: Gateway, media: Media) -> AsyncCall[CallState]:
    gateway.bad_tickets.check(media.peer)
    try:
        call = await gateway.client.join(media.ticket, media.encoding, rate=media.rate)
        await call.opened()
    except SaysoError as error:
        if error.reason == "bad_ticket" and media.peer:
            gateway.bad_tickets.count(media.peer)
        raise
    return call


class _Feed:
    def __init__(self, call: AsyncCall[CallState], media: Media, longest_s: float) -> None:
        encoding = ENCODINGS[media.encoding]
        self._call = call
        self._audio = media.audio
        self._rate = media.rate
        self._silent_sample = encoding.silence
        self._bytes_a_second = media.rate * encoding.sample_bytes
        self._room = longest_s * self._bytes_a_second
        self._burst = self._allowance = MEDIA_BURST_SECONDS * self._bytes_a_second
        self._heard_bytes = 0  # since the last tick
        self._filled_s = 0.0  # since the last audio

    async def run(self, *, is_monitor: bool) -> None:
        """Feed the call and then end it. A failure of the daemon shows in the call itself."""
        filling = asyncio.create_task(self._fill_pauses())
        with suppress(SaysoError):
            try:
                problem = await self._pass_on(is_monitor)
            finally:
                filling.cancel()
            if problem:
                await self._call.cancel(problem)
            await self._call.finish()

    async def _pass_on(self, is_monitor: bool) -> str | None:
        """Returns why the call must be given up, or None if the audio has come to its proper end."""
        try:
            async for chunk in self._audio:
                if isinstance(chunk, Gap):
                    chunk = self._silence(min(chunk.seconds - self._filled_s, _LONGEST_GAP_SECONDS))
                else:
                    self._heard_bytes += len(chunk)
                    self._filled_s = 0.0
                await self._call.send(chunk)
                self._room -= len(chunk)
                if self._room <= 0:
                    break
                self._allowance -= len(chunk)
                if self._allowance < 0:  # all calls share the daemon's connection, and would wait behind this one
                    await asyncio.sleep(-self._allowance / (MEDIA_SPEED * self._bytes_a_second))
                    self._allowance = 0
        except HangUp:
            return None if is_monitor else "The caller hung up."
        except BadMedia as error:
            log("bad_media", message=str(error))
            return str(error)
        except OSError, EOFError, SaysoError:
            return "The media was cut off."
        except Exception:
            log("internal_error", traceback=traceback.format_exc())
            return "The gateway met an internal error. Its log has the details."
        return None

    async def _fill_pauses(self) -> None:
        """Some senders send nothing while the caller is silent, and the daemon would never hear the phrase end.

        Time is counted in ticks, so that a stall of this process is not mistaken for a pause.
        """
        late_s = 0.0
        with suppress(SaysoError):
            while self._room > 0:
                await asyncio.sleep(_TICK_SECONDS)
                if self._heard_bytes:  # the next audio is not due until this has been played
                    late_s = -min(self._heard_bytes / self._bytes_a_second, _LONGEST_PIECE_SECONDS)
                    self._heard_bytes = 0
                self._allowance = min(self._allowance + _TICK_SECONDS * self._bytes_a_second, self._burst)
                late_s += _TICK_SECONDS
                if late_s >= _LATE_SECONDS:
                    silence, self._filled_s = self._silence(late_s - self._filled_s), late_s
                    await self._call.send(silence)
                    self._room -= len(silence)
            await self._call.finish()

    def _silence(self, seconds: float) -> bytes:
        return self._silent_sample * round(seconds * self._rate)
