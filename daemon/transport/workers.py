"""Threads for whatever may be slow or may wait, and the way their results return to the loop."""

import contextlib
import os
import queue
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from sayso.daemon.outcomes import outcome_of
from sayso.dsp.refusal import Refusal

MAX_JOBS = 256
MAX_JOB_BYTES = 64 << 20
_LONGEST_REST_SECONDS = 0.25


class Mailbox:
    """Carries outcomes to the loop's thread. `readable` can be polled, and anything written to `wakeup_fd` wakes it."""

    def __init__(self) -> None:
        self._outcomes: deque[tuple[Callable[[Any], None], object]] = deque()
        self.readable, self.wakeup_fd = os.pipe()
        os.set_blocking(self.wakeup_fd, False)

    def post(self, callback: Callable[[Any], None], outcome: object) -> None:
        self._outcomes.append((callback, outcome))
        with contextlib.suppress(BlockingIOError):  # a full pipe wakes the loop already
            os.write(self.wakeup_fd, b"\0")

    def clear_wakeups(self) -> None:
        """Call only when `readable` is."""
        os.read(self.readable, 1 << 16)

    def deliver(self) -> None:
        while self._outcomes:
            callback, outcome = self._outcomes.popleft()
            callback(outcome)


class Worker:
    """One thread, which runs jobs in order. Everything else here belongs to the loop's thread."""

    def __init__(self, name: str, mailbox: Mailbox) -> None:
        self.rest = 0.0  # after each job, as a multiple of the time that it took
        self.jobs = 0  # submitted, and not yet delivered
        self._bytes = 0
        self._mailbox = mailbox
        self._queue: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        threading.Thread(target=self._run, name=name, daemon=True).start()

    def has_room(self, size: int) -> bool:
        return self.jobs < MAX_JOBS and self._bytes + size <= MAX_JOB_BYTES

    def submit[Value](
        self, job: Callable[[], Value], then: Callable[[Value | Refusal], None], *, size: int = 0, wait: float = 0.0
    ) -> None:
        """Run `job` on the thread, and later `then` in the loop. Block for up to `wait` seconds while it runs."""
        running = threading.Lock()
        running.acquire()

        def run() -> None:
            self._mailbox.post(deliver, outcome_of(job))
            running.release()

        def deliver(outcome: Value | Refusal) -> None:
            self.jobs -= 1
            self._bytes -= size
            then(outcome)

        self.jobs += 1
        self._bytes += size
        self._queue.put(run)
        if wait:
            running.acquire(timeout=wait)

    def _run(self) -> None:
        while True:
            job, started = self._queue.get(), time.monotonic()
            job()
            del job  # which holds its audio
            if self.rest:
                time.sleep(min(self.rest * (time.monotonic() - started), _LONGEST_REST_SECONDS))
