"""Every operation, written once for the blocking and the asyncio client."""

from collections.abc import Callable, Coroutine, Iterable
from functools import wraps
from typing import TYPE_CHECKING, Any, Self, overload

from sayso.client import replies, requests
from sayso.client.audio import AudioSource, load_audio
from sayso.client.errors import SaysoError
from sayso.client.limits import MAX_TOKEN

if TYPE_CHECKING:
    from sayso.client.asynchronous import AsyncCall, AsyncClient
    from sayso.client.blocking import Call, Client


class Operation[**Arguments, Reply]:
    """A method that takes `build`'s arguments, sends what it builds, and returns (or awaits) the reply."""

    def __init__(self, build: Callable[Arguments, object], reply_kind: type[Reply]) -> None:
        self._build = build
        self.reply_kind = reply_kind
        self.__doc__ = build.__doc__

    @overload
    def __get__(self, client: None, owner: type) -> Self: ...
    @overload
    def __get__(self, client: Client, owner: type) -> Callable[Arguments, Reply]: ...
    @overload
    def __get__(self, client: AsyncClient, owner: type) -> Callable[Arguments, Coroutine[Any, Any, Reply]]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        return self if client is None else _method(client.ask, self._build, self.reply_kind)


class Opening[**Arguments, Reply]:
    """A method that takes a stream request's fields, opens the stream, and returns (or awaits) its call."""

    def __init__(self, build: Callable[Arguments, requests.StreamRequest], reply_kind: type[Reply]) -> None:
        self._build = build
        self._reply_kind = reply_kind
        self.__doc__ = build.__doc__

    @overload
    def __get__(self, client: None, owner: type) -> Self: ...
    @overload
    def __get__(self, client: Client, owner: type) -> Callable[Arguments, Call[Reply]]: ...
    @overload
    def __get__(
        self, client: AsyncClient, owner: type
    ) -> Callable[Arguments, Coroutine[Any, Any, AsyncCall[Reply]]]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        return self if client is None else _method(client.open, self._build, self._reply_kind)


def _method(send: Callable[[Any, Any], Any], build: Callable[..., object], reply_kind: type) -> Callable[..., Any]:
    @wraps(build, updated=())
    def method(*arguments: Any, **keywords: Any) -> Any:
        return send(build(*arguments, **keywords), reply_kind)

    return method


def _takes(takes: Iterable[AudioSource] | AudioSource, channel: int | None) -> list[requests.Audio]:
    if isinstance(takes, str | bytes | bytearray | memoryview | requests.Audio) or not isinstance(takes, Iterable):
        takes = [takes]
    return [load_audio(take, channel) for take in takes]


def _enroll(
    speaker: str,
    takes: Iterable[AudioSource] | AudioSource,
    phrase: str | None = None,
    *,
    replace: bool = False,
    consent: str | None = None,
    other_voice: bool = False,
    channel: int | None = None,
) -> requests.Enroll:
    """Make a voiceprint from takes of one phrase, or of free speech if no phrase is given."""
    return requests.Enroll(speaker, _takes(takes, channel), phrase or "", replace, consent, other_voice)


def _check(audio: AudioSource, *, channel: int | None = None) -> requests.Check:
    """Say whether one take is good enough to enrol from. Nothing is stored."""
    return requests.Check(load_audio(audio, channel))


def _verify(
    speaker: str,
    audio: AudioSource,
    phrase: str | None = None,
    *,
    prompt: str | None = None,
    adapt: bool = True,
    call: str | None = None,
    false_accept_rate: float | None = None,
    channel: int | None = None,
) -> requests.Verify:
    """Decide whether a recording is the speaker. `prompt` is the id of an issued prompt, in place of a phrase."""
    return requests.Verify(speaker, load_audio(audio, channel), phrase, prompt, adapt, call, false_accept_rate)


def _watch(label: str, takes: Iterable[AudioSource] | AudioSource, *, channel: int | None = None) -> requests.Watch:
    """Put a fraudster's voice on the watchlist."""
    return requests.Watch(label, _takes(takes, channel))


class Operations:
    _token: str | None = None

    def on_behalf_of(self, token: str) -> Self:
        """This client and its connection, acting for a token. It has the lesser of the two roles."""
        if not isinstance(token, str) or not 0 < len(token) <= MAX_TOKEN or not token.isascii():
            raise SaysoError("bad_token", "The token is not one that `sayso keys add --token` made.")
        view = object.__new__(type(self))
        vars(view).update(vars(self), _token=token)
        return view

    stream = Opening(requests.Open, replies.Result)
    monitor = Opening(requests.Monitor, list[replies.Change])
    enroll_stream = Opening(requests.EnrollStream, replies.Enrolled)
    join = Opening(requests.Join, replies.CallState)

    enroll = Operation(_enroll, replies.Enrolled)
    check = Operation(_check, replies.TakeReport)
    verify = Operation(_verify, replies.Result)
    prompt = Operation(requests.IssuePrompt, replies.Prompt)
    create_call = Operation(requests.CreateCall, replies.Ticket)
    get_call = Operation(requests.GetCall, replies.CallState)
    view_call = Operation(requests.ViewCall, replies.CallState)
    calls = Operation(requests.ListCalls, replies.CallList)
    overview = Operation(requests.GetOverview, replies.Overview)
    speakers = Operation(requests.ListSpeakers, replies.SpeakerPage)
    show = Operation(requests.Show, replies.Speaker)
    delete = Operation(requests.Delete, replies.Done)
    history = Operation(requests.ListUpdates, replies.History)
    confirm = Operation(requests.Confirm, replies.Done)
    revoke = Operation(requests.Revoke, replies.Done)
    rollback = Operation(requests.Rollback, replies.Done)
    explain = Operation(requests.Explain, replies.Explanation)
    vouch = Operation(requests.Vouch, replies.Vouched)
    unlock = Operation(requests.Unlock, replies.Done)
    opt_out = Operation(requests.OptOut, replies.Done)
    opt_in = Operation(requests.OptIn, replies.Done)
    watch = Operation(_watch, replies.Enrolled)
    unwatch = Operation(requests.Unwatch, replies.Done)
    watchlist = Operation(requests.ListWatched, replies.WatchedPage)
    audit = Operation(requests.Audit, replies.AuditPage)
    status = Operation(requests.GetStatus, replies.Status)
    whoami = Operation(requests.WhoAmI, replies.Identity)
    health = Operation(requests.Health, replies.Done)
