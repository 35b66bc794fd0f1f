"""Keeps one client's failure, or a bug in serving it, away from every other client."""

from collections.abc import Callable

from sayso.daemon.logs import log
from sayso.dsp.refusal import Refusal


def outcome_of[Value](job: Callable[[], Value], *fatal: type[Exception]) -> Value | Refusal:
    """Run one client's work, so that not even a bug in it reaches another client. `fatal` errors are let through."""
    try:
        return job()
    except Refusal as refusal:
        return Refusal(refusal.reason, refusal.message)  # without the traceback, which holds on to the audio
    except fatal:
        raise
    except Exception:
        return internal_error()


def internal_error() -> Refusal:
    """Call this while handling the exception."""
    log.exception("internal_error")
    return Refusal("internal", "The daemon met an internal error. Its log has the details.")
