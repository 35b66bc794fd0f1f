"""How long a speaker is locked for."""

from sayso.daemon.settings import Settings
from sayso.daemon.store import clock, speakers
from sayso.daemon.store.database import Store
from sayso.daemon.store.speakers import Speaker

LONGEST_LOCK_SECONDS = 86_400.0
LOCKED = "Too many attempts have failed. Wait, or have the speaker unlocked."


def lock_seconds(settings: Settings, failures: int) -> float:
    """The length of the lock that follows so many failures in a row."""
    doublings = min(max(failures - settings.lockout_attempts, 0), 40)
    return min(settings.lockout_seconds * 2.0**doublings, LONGEST_LOCK_SECONDS)


def count_failure(settings: Settings, speaker: Speaker, now: float) -> None:
    """Call `speakers.save` afterwards."""
    speaker.failures += 1
    if 0 < settings.lockout_attempts <= speaker.failures:
        speaker.locked_until = now + lock_seconds(settings, speaker.failures)


def shorten_overlong_locks(settings: Settings, store: Store, now: float) -> int:
    """Start again, from now, the locks that a clock set while it was ahead. Returns how many there were."""
    with store.reading() as session:
        locks = clock.locked_past(session, now + settings.lockout_seconds)
    names = [name for name, failures, until in locks if until > now + lock_seconds(settings, failures) + clock.SKEW]
    for name in names:
        with store.writing() as session:
            session.lock(name)
            if speaker := speakers.find(session, name):
                speaker.locked_until = min(speaker.locked_until, now + lock_seconds(settings, speaker.failures))
                speakers.save(session, speaker)
    return len(names)
