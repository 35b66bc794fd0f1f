"""Streams many interleaved calls down one connection, in real time or as fast as the daemon takes them."""

import time
from collections.abc import Iterable
from itertools import count
from typing import Any, Protocol

from sayso.client import Client, SaysoError
from sayso.client.replies import Done
from sayso.client.requests import Finish
from sayso.tools.bench.callers import BYTES_PER_MS, Planned
from sayso.tools.bench.process import PATIENCE_SECONDS
from sayso.tools.bench.tally import Tally

_STAGGER_MS = 3000  # about one call's length, so that verdicts fall evenly
_PHASES = 10  # paced lines take turns within a chunk's time, as unrelated callers would
_LEAD_MS = 100  # how much of each call an unpaced run may send ahead of the daemon


class Connection(Protocol):
    """A `Client`, or something whose streams reach the daemon another way."""

    def stream(self, speaker: str, phrase: str | None, encoding: str) -> Any: ...
    def poll(self, timeout: float = 0, /) -> None: ...


class Line:
    """One call in progress, which enters itself in the tally when it is answered."""

    def __init__(self, client: Connection, planned: Planned, tally: Tally) -> None:
        self.planned = planned
        self.answered = False
        self.ended_at: float | None = None
        self._sent = 0
        self._tally = tally
        self.call: Any
        if planned.is_monitored and isinstance(client, Client):
            self.call = client.monitor(planned.speaker, planned.encoding)
        else:
            self.call = client.stream(planned.speaker, planned.phrase, planned.encoding)
        self.call.when_done(self.settle)

    def send(self, size: int) -> None:
        chunk = self.planned.audio[self._sent : self._sent + size]
        self._sent += len(chunk)
        if self._sent == len(self.planned.audio):
            self.ended_at = time.perf_counter()
        self.call.send(chunk)
        if self.planned.is_ungathered:
            self.call.flush()
        if self.ended_at is not None and self.planned.ending != "drop":
            (self.call.end if self.planned.ending == "finish" else self.call.cancel)()

    def send_short_of_the_end(self, size: int) -> None:
        if self._sent + size < len(self.planned.audio):
            self.send(size)

    def settle(self) -> None:
        """Wait for the answer, unless it has come."""
        if not self.answered:
            self.answered = True
            self._tally.add(self.planned, self.call.finish, self._sent)
            if self.ended_at is not None and self.planned.ending == "finish":
                self._tally.waits_s.append(time.perf_counter() - self.ended_at)


def drive(
    client: Connection,
    calls: Iterable[Planned],
    concurrent: int,
    chunk_ms: int,
    *,
    paced: bool = False,
    tally: Tally | None = None,
) -> Tally:
    """Keep `concurrent` lines busy until every call has been answered."""
    tally, waiting = tally or Tally(), iter(calls)
    lines: list[Line | None] = [None] * concurrent
    left_behind: list[Line] = []  # dropped or overdue: they hold no line, but are still owed an answer
    upcoming = next(waiting, None)
    phases, started = _PHASES if paced else 1, time.perf_counter()
    for step in count():
        tick, phase = divmod(step, phases)
        if paced:
            _wait_until(client, started + step / phases * chunk_ms / 1000)
        elif isinstance(client, Client) and tick % max(1, _LEAD_MS // chunk_ms) == 0:
            catch_up(client)
        for slot in range(phase, min(concurrent, 1 + concurrent * tick * chunk_ms // _STAGGER_MS), phases):
            line = lines[slot]
            if line is not None and line.ended_at is not None and not line.answered:
                if line.planned.ending != "drop" and time.perf_counter() - line.ended_at < PATIENCE_SECONDS:
                    continue
                left_behind = [other for other in (*left_behind, line) if not other.answered]
            if line is None or line.answered or line.ended_at is not None:
                line = lines[slot] = Line(client, upcoming, tally) if upcoming else None
                upcoming = next(waiting, None)
            if line is not None:
                line.send(chunk_ms * BYTES_PER_MS)
        if all(line is None or line.ended_at is not None for line in lines):
            if upcoming is None:
                break
            client.poll(0 if paced else 0.001)  # nothing to send until a verdict frees a line
    _await_answers(client, [line for line in lines + left_behind if line is not None])
    return tally


def catch_up(client: Client) -> None:
    """Return once the daemon has read all that was sent: it refuses an unknown stream's finish in its turn."""
    try:
        client.ask(Finish(), Done)
    except SaysoError as error:
        if error.reason != "unknown_stream":
            raise
    client.poll()


def _wait_until(client: Connection, moment: float) -> None:
    client.poll()
    while (remaining := moment - time.perf_counter()) > 0:
        client.poll(remaining)


def _await_answers(client: Connection, lines: list[Line]) -> None:
    deadline = time.perf_counter() + PATIENCE_SECONDS
    for line in lines:
        while not line.answered and time.perf_counter() < deadline:
            client.poll(0.1)
        line.settle()
