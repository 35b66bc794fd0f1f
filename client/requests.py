"""What a client may ask. `REQUESTS` gives each its name on the wire.

A `phrase` of "" is free speech. Where a phrase may be None, None stands for the speaker's only phrase in a
verification, and for all their phrases elsewhere.
"""

from typing import Annotated, NamedTuple

from sayso.client.limits import MAX_PAGE as MAX_PAGE
from sayso.client.limits import (
    MAX_TAKES,
    MAX_TICKET_SECONDS,
    Consent,
    EncodingName,
    FalseAcceptRate,
    Filter,
    Name,
    PageSize,
    Phrase,
    Rate,
    SpeakerName,
    TakeCount,
    Vocabulary,
    WordCount,
    between,
    items,
    one_of,
    text,
)


class Audio(NamedTuple):
    """The bytes of an audio file."""

    data: bytes
    suffix: str = ""  # names a format with no header: .sln, .ulaw, .alaw or .gsm
    channel: int | None = None  # from 1; needed when the sides of a stereo file differ


Takes = Annotated[list[Audio], items("takes", 1, MAX_TAKES)]


class Enroll(NamedTuple):
    speaker: SpeakerName
    takes: Takes
    phrase: Phrase = ""
    replace: bool = False
    consent: Consent | None = None
    other_voice: bool = False  # for an admin: enrol it even if it does not match the speaker's other phrases


class EnrollStream(NamedTuple):
    """Open a stream that enrols: a phrase said `takes` times with pauses, or free speech until there is enough."""

    speaker: SpeakerName
    phrase: Phrase = ""
    encoding: EncodingName = "s16le"
    rate: Rate = 8000
    takes: TakeCount = 3
    replace: bool = False
    consent: Consent | None = None
    other_voice: bool = False


class Check(NamedTuple):
    audio: Audio


class Verify(NamedTuple):
    speaker: SpeakerName
    audio: Audio
    phrase: Phrase | None = None
    prompt: str | None = None
    adapt: bool = True
    call: Name | None = None  # the application's name for the telephone call, whose attempts share one rate
    false_accept_rate: FalseAcceptRate | None = None  # used if it is stricter than the daemon's


class Open(NamedTuple):
    """Open a stream that verifies live mono audio."""

    speaker: SpeakerName
    phrase: Phrase | None = None
    encoding: EncodingName = "s16le"
    prompt: str | None = None
    adapt: bool = True
    rate: Rate = 8000  # samples a second
    call: Name | None = None
    false_accept_rate: FalseAcceptRate | None = None


class Monitor(NamedTuple):
    """Open a stream that follows a whole conversation, against the speaker's free-speech voiceprint."""

    speaker: SpeakerName
    encoding: EncodingName = "s16le"
    rate: Rate = 8000
    adapt: bool = True
    call: Name | None = None
    false_accept_rate: FalseAcceptRate | None = None


class Finish(NamedTuple):
    """Decide on the audio sent so far. Carries the id of its `Open`."""


class Cancel(NamedTuple):
    """Give a stream up. Carries the id of its `Open`."""

    why: Annotated[str, text("An explanation", 300, reason="bad_request")] | None = None  # kept with a ticket's call


class CreateCall(NamedTuple):
    """Get a single-use ticket, with which the call's audio may join. `enroll` needs the role enrol."""

    speaker: SpeakerName
    kind: Annotated[str, one_of("The kind of call", "verify", "prompt", "monitor", "enroll")] = "verify"
    phrase: Phrase | None = None
    call: Name | None = None  # the application's own name for the telephone call
    expires_in_s: Annotated[float, between("A ticket's life in seconds", 0.1, MAX_TICKET_SECONDS)] = 120.0
    adapt: bool = True
    words: WordCount = 5  # this and the next are for a prompt
    vocabulary: Vocabulary | None = None
    takes: TakeCount = 3  # this and the rest are for an enrolment
    replace: bool = False
    consent: Consent | None = None
    false_accept_rate: FalseAcceptRate | None = None  # for a verification


class Join(NamedTuple):
    """Open the stream of a call that was created with a ticket."""

    ticket: Filter
    encoding: EncodingName = "s16le"
    rate: Rate = 8000


class GetCall(NamedTuple):
    """Describe a call, given its id or its ticket."""

    id: Filter


class ViewCall(NamedTuple):
    """Describe a call to the holder of its viewer: without its phrase and scores."""

    viewer: Filter


class ListCalls(NamedTuple):
    """List the calls of the last hour, newest first. The role verify sees only those that it created."""

    state: Annotated[str, one_of("The state", "waiting", "live", "ended")] | None = None
    speaker: SpeakerName | None = None
    limit: PageSize = MAX_PAGE


class GetOverview(NamedTuple):
    """Count the recent verifications, by outcome and over time."""

    hours: Annotated[float, between("The number of hours", 0.01, 24 * 366)] = 24.0


class IssuePrompt(NamedTuple):
    """Draw a random phrase, good for one verification, from the speaker's enrolled words."""

    speaker: SpeakerName
    words: WordCount = 5
    vocabulary: Vocabulary | None = None  # None is every enrolled phrase of one word


class ListSpeakers(NamedTuple):
    """List the speakers by name, a page at a time."""

    after: Filter = ""
    limit: PageSize = MAX_PAGE


class Show(NamedTuple):
    """Describe a speaker's voiceprints, lock and consent."""

    speaker: SpeakerName


class Delete(NamedTuple):
    """Erase a speaker, or one of their voiceprints."""

    speaker: SpeakerName
    phrase: Phrase | None = None


class ListUpdates(NamedTuple):
    """List the updates that are kept for a speaker."""

    speaker: SpeakerName
    phrase: Phrase | None = None


class Confirm(NamedTuple):
    """Confirm that an update was the speaker's. One that is pending takes effect."""

    speaker: SpeakerName
    update: int


class Revoke(NamedTuple):
    """Take one update out of the voiceprint."""

    speaker: SpeakerName
    update: int


class Rollback(NamedTuple):
    """Undo every update after number `to`; 0 returns to the enrolment."""

    speaker: SpeakerName
    to: int = 0
    phrase: Phrase | None = None


class Explain(NamedTuple):
    """Say why a speaker's recent calls failed, and what to do."""

    speaker: SpeakerName


class Vouch(NamedTuple):
    """Say that a rejected call was the speaker's, so that the voiceprint learns from it. This also unlocks them."""

    speaker: SpeakerName
    call: Name


class Unlock(NamedTuple):
    """Lift a lock and forget the failed attempts."""

    speaker: SpeakerName


class OptOut(NamedTuple):
    """Erase a speaker, and refuse to enrol them until they opt in."""

    speaker: SpeakerName


class OptIn(NamedTuple):
    """Lift an opt-out. `consent` says how the speaker agreed."""

    speaker: SpeakerName
    consent: Consent


class Watch(NamedTuple):
    label: Name
    takes: Takes


class Unwatch(NamedTuple):
    """Erase a voice from the watchlist."""

    label: Name


class ListWatched(NamedTuple):
    """List the watchlist by label, a page at a time."""

    after: Filter = ""
    limit: PageSize = MAX_PAGE


class Audit(NamedTuple):
    """Read the audit trail, oldest first unless asked otherwise, a page at a time."""

    speaker: SpeakerName | None = None
    actor: Filter | None = None
    action: Filter | None = None
    decision: Filter | None = None
    since: float | None = None  # Unix seconds, included
    until: float | None = None  # excluded
    after: int = 0
    limit: PageSize = MAX_PAGE
    newest_first: bool = False


class GetStatus(NamedTuple):
    """Describe the daemon."""


class WhoAmI(NamedTuple):
    """Name the key or token that is asking, and its role."""


class Health(NamedTuple):
    """Succeed only if the daemon is taking calls and can write to its store."""


StreamRequest = Open | Monitor | EnrollStream | Join

REQUESTS: dict[str, type] = {
    "enroll": Enroll,
    "enroll_stream": EnrollStream,
    "check": Check,
    "verify": Verify,
    "open": Open,
    "monitor": Monitor,
    "finish": Finish,
    "cancel": Cancel,
    "create_call": CreateCall,
    "join": Join,
    "get_call": GetCall,
    "view_call": ViewCall,
    "calls": ListCalls,
    "overview": GetOverview,
    "prompt": IssuePrompt,
    "speakers": ListSpeakers,
    "show": Show,
    "delete": Delete,
    "history": ListUpdates,
    "confirm": Confirm,
    "revoke": Revoke,
    "rollback": Rollback,
    "explain": Explain,
    "vouch": Vouch,
    "unlock": Unlock,
    "opt_out": OptOut,
    "opt_in": OptIn,
    "watch": Watch,
    "unwatch": Unwatch,
    "watchlist": ListWatched,
    "audit": Audit,
    "status": GetStatus,
    "whoami": WhoAmI,
    "health": Health,
}
