"""What a client may ask. `REQUESTS` gives each its name on the wire.

A `phrase` of "" is free speech. Where a phrase may be None, None stands for the speaker's only phrase in a
verification, and for all their phrases elsewhere.
"""

from typing import NamedTuple

MAX_PAGE = 500
RAW_SUFFIXES = {"s16le": ".sln", "ulaw": ".ulaw", "alaw": ".alaw"}


class Audio(NamedTuple):
    """The bytes of an audio file."""

    data: bytes
    suffix: str = ""  # names a format with no header: .sln, .ulaw, .alaw or .gsm
    channel: int | None = None  # from 1; needed when the sides of a stereo file differ


class Enroll(NamedTuple):
    speaker: str
    takes: list[Audio]
    phrase: str = ""
    replace: bool = False
    consent: str | None = None


class Check(NamedTuple):
    audio: Audio


class Verify(NamedTuple):
    speaker: str
    audio: Audio
    phrase: str | None = None
    prompt: str | None = None
    adapt: bool = True


class Open(NamedTuple):
    speaker: str
    phrase: str | None = None
    encoding: str = "s16le"
    prompt: str | None = None
    adapt: bool = True


class Finish(NamedTuple):
    """Decide on the audio sent so far. Carries the id of its `Open`."""


class Cancel(NamedTuple):
    """Give a stream up. Carries the id of its `Open`."""


class IssuePrompt(NamedTuple):
    """Draw a random phrase, good for one verification, from the speaker's enrolled words."""

    speaker: str
    words: int = 5
    vocabulary: list[str] | None = None  # None is every enrolled phrase of one word


class ListSpeakers(NamedTuple):
    """List the speakers by name, a page at a time."""

    after: str = ""
    limit: int = MAX_PAGE


class Show(NamedTuple):
    """Describe a speaker's voiceprints, lock and consent."""

    speaker: str


class Delete(NamedTuple):
    """Erase a speaker, or one of their voiceprints."""

    speaker: str
    phrase: str | None = None


class ListUpdates(NamedTuple):
    """List the updates that are kept for a speaker."""

    speaker: str
    phrase: str | None = None


class Confirm(NamedTuple):
    """Vouch for an update. One that is pending takes effect."""

    speaker: str
    update: int


class Revoke(NamedTuple):
    """Take one update out of the voiceprint."""

    speaker: str
    update: int


class Rollback(NamedTuple):
    """Undo every update after number `to`; 0 returns to the enrolment."""

    speaker: str
    to: int = 0
    phrase: str | None = None


class Unlock(NamedTuple):
    """Lift a lock and forget the failed attempts."""

    speaker: str


class OptOut(NamedTuple):
    """Erase a speaker, and refuse to enrol them until they opt in."""

    speaker: str


class OptIn(NamedTuple):
    """Lift an opt-out. `consent` says how the speaker agreed."""

    speaker: str
    consent: str


class Watch(NamedTuple):
    label: str
    takes: list[Audio]


class Unwatch(NamedTuple):
    """Erase a voice from the watchlist."""

    label: str


class ListWatched(NamedTuple):
    """List the watchlist by label, a page at a time."""

    after: str = ""
    limit: int = MAX_PAGE


class Audit(NamedTuple):
    """Read the audit trail, oldest first, a page at a time."""

    speaker: str | None = None
    actor: str | None = None
    action: str | None = None
    decision: str | None = None
    since: float | None = None  # Unix seconds, included
    until: float | None = None  # excluded
    after: int = 0
    limit: int = MAX_PAGE


class GetStatus(NamedTuple):
    """Describe the daemon."""


class Health(NamedTuple):
    """Succeed only if the daemon is taking calls and can write to its store."""


REQUESTS: dict[str, type] = {
    "enroll": Enroll,
    "check": Check,
    "verify": Verify,
    "open": Open,
    "finish": Finish,
    "cancel": Cancel,
    "prompt": IssuePrompt,
    "speakers": ListSpeakers,
    "show": Show,
    "delete": Delete,
    "history": ListUpdates,
    "confirm": Confirm,
    "revoke": Revoke,
    "rollback": Rollback,
    "unlock": Unlock,
    "opt_out": OptOut,
    "opt_in": OptIn,
    "watch": Watch,
    "unwatch": Unwatch,
    "watchlist": ListWatched,
    "audit": Audit,
    "status": GetStatus,
    "health": Health,
}
