"""Hands calls to the scoring processes, and takes their conclusions back. All but `_read` is in the loop's thread."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import count
from multiprocessing.connection import Connection

from sayso.daemon.engine.attempt import Terms
from sayso.daemon.logs import log
from sayso.daemon.scoring_process import Conclusion, Message
from sayso.daemon.transport.workers import Mailbox
from sayso.dsp.refusal import Refusal

# The daemon has the sockets and the store, so it keeps one call for this many that each process gets. Those that it
# keeps also renew the thresholds.
_CALLS_FOR_ONE_KEPT = 3
_LOST = Refusal("internal", "The process that was scoring the call has died. Try again.")

Reply = Conclusion | Refusal | float  # a number is the speech that the call still needs
Send = Callable[[Message], None]


class _Process:
    def __init__(self, pipe: Connection) -> None:
        self.pipe = pipe
        self.calls: dict[int, Callable[[Reply], None]] = {}
        self.unsent: list[tuple[int, Message]] = []


class Delegation:
    def __init__(self, pipes: Sequence[Connection], mailbox: Mailbox) -> None:
        self._processes = [_Process(pipe) for pipe in pipes]
        self._numbers = count(1)
        for process in self._processes:
            threading.Thread(target=self._read, args=(process, mailbox), name="delegation", daemon=True).start()

    def begin(self, terms: Terms, on_reply: Callable[[Reply], None]) -> Send | None:
        """What sends the call's audio and then its end, or None if the daemon is to hear this call itself."""
        number = next(self._numbers)
        if number % (1 + _CALLS_FOR_ONE_KEPT * len(self._processes)) == 0:
            return None
        process = min(self._processes, key=lambda each: len(each.calls))
        process.calls[number] = on_reply
        process.unsent.append((number, terms))
        return lambda message: process.unsent.append((number, message)) if number in process.calls else None

    def flush(self) -> None:
        """This waits for a process that has fallen behind, which slows the senders down."""
        for process in self._processes:
            if process.unsent:
                with suppress(OSError):  # `_read` reports the loss
                    process.pipe.send(process.unsent)
                process.unsent.clear()

    def _read(self, process: _Process, mailbox: Mailbox) -> None:
        try:
            while True:
                mailbox.post(partial(self._deliver, process), process.pipe.recv())
        except EOFError, OSError:
            mailbox.post(self._lose, process)

    def _deliver(self, process: _Process, message: tuple[int, Reply]) -> None:
        number, reply = message
        (process.calls[number] if isinstance(reply, float) else process.calls.pop(number))(reply)

    def _lose(self, process: _Process) -> None:
        self._processes.remove(process)
        log.error("scoring_process_lost", extra={"fields": {"calls": len(process.calls), "left": len(self._processes)}})
        while process.calls:
            process.calls.popitem()[1](_LOST)
