"""Calls made with a ticket: an application creates one, its media joins it, and anyone who knows its id watches it.

Each secret is the hash of the one before: ticket, viewer, id. So the store holds neither the ticket nor the viewer.
"""

import hashlib
import time
import uuid
from typing import Any, NamedTuple

import msgpack

from sayso.client import replies, requests
from sayso.client.plain import from_plain, to_plain
from sayso.client.replies import CallState, Enrolled, Failure, Result
from sayso.daemon.service import claims, enrolling, management, verification
from sayso.daemon.service.context import Service
from sayso.daemon.store import calls, speakers, voiceprints
from sayso.daemon.store.calls import ENDED, LIVE, WAITING
from sayso.daemon.store.client_keys import Actor, Credentials, authorise
from sayso.daemon.store.database import Session
from sayso.daemon.store.overview import overview as count_verifications
from sayso.dsp.refusal import Refusal

MAX_UNDER_WAY = 5000  # for each key or token

_LIGHTS = {"accept": "verified", "reject": "mismatch"}
_MONITORED = {
    "verified": ("accept", "The voice was the speaker's when the call ended."),
    "mismatch": ("reject", "The voice was not accepted as the speaker's when the call ended."),
    "listening": ("undecided", "The call ended before the voice was either verified or rejected."),
}
_EXPIRED = Result("undecided", "expired", "No audio came before the ticket expired.")
_LOST = Result("undecided", "abandoned", "The daemon that carried the call stopped, or lost its store.")


class Order(NamedTuple):
    """What a ticket allows, and with whose rights."""

    request: requests.CreateCall
    credentials: Credentials
    prompt: str | None

    def as_request(self, kind: Any, **fields: Any) -> Any:
        """Another request, which takes the fields that it shares with this one."""
        known = {**self.request._asdict(), "prompt": self.prompt, **fields}
        return kind(**{name: known[name] for name in kind._fields if known.get(name) is not None})


class Outcome(NamedTuple):
    result: Result | None = None
    enrolled: Enrolled | None = None
    error: Failure | None = None

    @classmethod
    def of(cls, reply: Any) -> Outcome:
        return cls(**{{Result: "result", Enrolled: "enrolled", Failure: "error"}[type(reply)]: reply})


def create(service: Service, actor: Actor, request: requests.CreateCall) -> replies.Ticket:
    order, now = Order(request, actor.credentials, None), time.time()
    expires_at = now + request.expires_in_s
    if request.phrase and request.kind in ("prompt", "monitor"):
        raise Refusal("bad_request", f"A {request.kind} call takes no phrase. Leave it out.")
    if request.kind == "prompt":
        prompt = management.issue_prompt(service, actor, order.as_request(requests.IssuePrompt))
        order = Order(request._replace(phrase=prompt.phrase), actor.credentials, prompt.id)
        expires_at = min(expires_at, prompt.expires_at)
    elif request.kind == "verify":  # so that the application, not the media, hears of an unknown speaker or phrase
        [claim] = claims.prepare(service, [(actor.credentials, order.as_request(requests.Open))])
        if isinstance(claim, Refusal):
            raise claim
        if claim.barred == "unknown_phrase" and isinstance(guess := verification.settle(service, [claim])[0], Refusal):
            raise guess
    ticket = str(uuid.uuid4())
    viewer = _hashed(ticket)
    row = calls.Call(
        _hashed(viewer), request.speaker, actor.name, WAITING, "none", now, None, expires_at, _pack(order), None
    )
    with service.store.writing() as session:
        session.lock(request.speaker)
        authorise(session, actor.credentials, _role_for(request))
        if request.kind == "enroll":
            enrolling.admit(service, session, actor, order.as_request(requests.Enroll, takes=[]))
        elif request.kind == "monitor":
            voiceprints.get(session, speakers.get(session, request.speaker), "")
        else:
            speakers.get(session, request.speaker)
        if calls.count_under_way(session, actor.name, now) >= MAX_UNDER_WAY:
            message = f"{actor.name!r} has {MAX_UNDER_WAY} calls waiting or live. Try again when some have ended."
            raise Refusal("too_many_calls", message)
        calls.add(session, row)
    return replies.Ticket(row.id, ticket, viewer, expires_at, request.kind, request.speaker, order.request.phrase)


def redeem(session: Session, media: Credentials, ticket: str, now: float) -> tuple[calls.Call, Order]:
    """Use a ticket up. The connection that brings the audio needs the call's role too."""
    authorise(session, media, "verify")
    if row := calls.find(session, _id_of_ticket(ticket)):
        order = _unpack(Order, row.request)
        for credentials in (media, order.credentials):
            authorise(session, credentials, _role_for(order.request))
        light = "none" if order.request.kind == "enroll" else "listening"
        row = row._replace(state=LIVE, light=light, started_at=now, ends_at=now + calls.LEASE_SECONDS)
        if calls.advance(session, row, WAITING, now):
            return row, order
    raise Refusal("bad_ticket", "The ticket has been used, has expired, or was never issued. Create another call.")


def renew(session: Session, row: calls.Call, now: float) -> bool:
    """Extend a live call's lease and record its light. False if the call has lapsed or been erased."""
    return calls.advance(session, row._replace(ends_at=now + calls.LEASE_SECONDS), LIVE, now)


def end(session: Session, row: calls.Call, outcome: Outcome, now: float) -> CallState:
    """Record the outcome, and return the call as its watchers will see it."""
    light = _LIGHTS.get(outcome.result.decision, "none") if outcome.result else "none"
    ended = row._replace(state=ENDED, light=light, ends_at=now, outcome=_pack(outcome))
    if not calls.advance(session, ended, LIVE, now):
        ended = _found(calls.find(session, row.id))  # its watchers have been told that it was lost
    return _state(ended, now, with_scores=False)


def require_under_way(session: Session, call_id: str) -> None:
    if not _found(calls.find(session, call_id)).is_under_way(time.time()):
        raise Refusal(_LOST.reason, _LOST.message)


def monitored_result(last: replies.Change, abandoned: bool, order: Order) -> Result:
    """A monitored call's last state, as a decision."""
    decision, message = _MONITORED[last.state]
    if abandoned and decision != "reject":
        return Result("undecided", "abandoned", "The call was given up before its end.", call=order.request.call)
    return Result(decision, last.reason if last.at_s else "too_short", message, call=order.request.call)


def get(service: Service, actor: Actor, request: requests.GetCall) -> CallState:
    is_id = len(request.id) == 32 and request.id.isalnum()
    with service.store.reading() as session:
        row = (calls.find(session, request.id) if is_id else None) or calls.find(session, _id_of_ticket(request.id))
    return _state(_found(row), time.time(), with_scores=actor.sees_scores)


def view(service: Service, actor: Actor, request: requests.ViewCall) -> CallState:
    with service.store.reading() as session:
        row = calls.find(session, _hashed(request.viewer))
    return _state(_found(row), time.time(), with_scores=False)._replace(phrase=None, enrolled=None)


def list_calls(service: Service, actor: Actor, request: requests.ListCalls) -> replies.CallList:
    now, creator = time.time(), None if actor.has_role("enrol") else actor.name
    with service.store.reading() as session:
        rows = calls.newest(session, now, request.limit, state=request.state, speaker=request.speaker, creator=creator)
    return replies.CallList([_state(row, now, with_scores=actor.sees_scores) for row in rows])


def overview(service: Service, actor: Actor, request: requests.GetOverview) -> replies.Overview:
    now = time.time()
    with service.store.reading() as session:
        return count_verifications(session, now - 3600 * request.hours, now)


def _state(row: calls.Call, now: float, *, with_scores: bool) -> CallState:
    request = _unpack(Order, row.request).request
    outcome = Outcome() if row.outcome is None else _unpack(Outcome, row.outcome)
    if row.state != ENDED and not row.is_under_way(now):
        outcome = Outcome(_EXPIRED if row.state == WAITING else _LOST)
        row = row._replace(state=ENDED, light="none")
    if outcome.result and not with_scores:
        outcome = outcome._replace(result=outcome.result._replace(score=None, phrase_score=None))
    times = row.created_at, row.started_at, row.ends_at if row.state == ENDED else None
    return CallState(
        row.id, request.kind, row.speaker, request.phrase, request.call, row.state, row.light, *times, *outcome
    )


def _role_for(request: requests.CreateCall) -> str:
    return "enrol" if request.kind == "enroll" else "verify"


def _found(row: calls.Call | None) -> calls.Call:
    if row is None:
        raise Refusal("unknown_call", "There is no such call. A call is kept for an hour, and erased with its speaker.")
    return row


def _id_of_ticket(ticket: str) -> str:
    """A UUID is the same in capitals or without its hyphens. Other text gives an id that no call has."""
    try:
        return _hashed(_hashed(str(uuid.UUID(ticket.strip()))))
    except ValueError:
        return ""


def _hashed(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()[:32]


def _pack(value: Order | Outcome) -> bytes:
    return bytes(msgpack.packb(to_plain(value)))


def _unpack[Stored](kind: type[Stored], data: bytes) -> Stored:
    return from_plain(kind, msgpack.unpackb(data), "call", strict=False)
