"""A further process that hears calls, so that one daemon can use several cores. It has no store and no clients.

Messages are pickled, since both ends are the same program. The daemon sends lists of (call number, message).
"""

import os
import signal
from contextlib import suppress
from functools import partial
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from sayso.daemon.engine.attempt import Attempt, Terms
from sayso.daemon.engine.policy import Verdict
from sayso.daemon.outcomes import outcome_of
from sayso.models.world import World

Message = Terms | bytes | None  # a call's start, its audio, and its end


class Conclusion(NamedTuple):
    verdict: Verdict
    evidence: tuple[Any, ...] | None  # the fields of its Evidence after the take, which is too large to send
    voice: bytes
    was_early: bool  # it was decided before its end was sent


def start(world: World, count: int) -> list[Connection]:
    """Call this before any thread is started or any file is locked. Each process ends when its pipe is closed."""
    pipes: list[Connection] = []
    for _ in range(count):
        ours, theirs = Pipe()
        pipes.append(ours)
        if not os.fork():
            try:
                for pipe in pipes:
                    pipe.close()
                _run(world, theirs)
            finally:
                os._exit(0)
        theirs.close()
    return pipes


def _run(world: World, pipe: Connection) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):  # which reach the whole group, while the daemon still has calls
        signal.signal(number, signal.SIG_IGN)
    attempts: dict[int, Attempt] = {}
    with suppress(EOFError, OSError):
        while True:
            for call, message in pipe.recv():
                if (reply := outcome_of(partial(_take, world, attempts, call, message))) is not None:
                    if not isinstance(reply, float):
                        attempts.pop(call, None)
                    pipe.send((call, reply))


def _take(world: World, attempts: dict[int, Attempt], call: int, message: Message) -> Conclusion | float | None:
    """The call's conclusion, or the speech that it needs if that has changed."""
    if isinstance(message, Terms):
        attempts[call] = message.attempt(world)
        return None
    if (attempt := attempts.get(call)) is None:
        return None
    needed = attempt.speech_needed_s
    if message is not None and not attempt.feed(message):
        return attempt.speech_needed_s if attempt.speech_needed_s != needed else None
    verdict, evidence = attempt.conclude(), attempt.evidence
    return Conclusion(verdict, evidence and evidence[1:], attempt.voice(), message is not None)
