"""Client keys and their roles. They live in the store, so a change holds on every daemon from its next request."""

from typing import NamedTuple

from sqlalchemy import bindparam, delete, select

from sayso.daemon.store import audit
from sayso.daemon.store.database import Session, insert_row
from sayso.daemon.store.schema import client_keys
from sayso.dsp.refusal import Refusal

ROLES = ("verify", "enrol", "admin")  # each may do all that those before it may

_ALL = select(client_keys).order_by(client_keys.c.name)
_BY_NAME = select(client_keys).where(client_keys.c.name == bindparam("name"))
_BY_KEY = select(client_keys.c.name, client_keys.c.role).where(client_keys.c.public_key == bindparam("public_key"))
_ADD = insert_row(client_keys)
_REVOKE = delete(client_keys).where(client_keys.c.name == bindparam("name"))


class KeySummary(NamedTuple):
    name: str
    role: str
    public_key: str
    added_at: float


class Actor(NamedTuple):
    """Who is asking."""

    name: str
    role: str
    public_key: str | None = None

    @property
    def sees_scores(self) -> bool:
        return self.role != "verify"


_OWNER = Actor(audit.LOCAL, "admin")


def authorise(session: Session, public_key: str | None, role: str) -> Actor:
    """The holder of a key, if it is listed with `role` or better. No key means the private socket, and its owner."""
    if public_key is None:
        return _OWNER
    row = session.row(_BY_KEY, public_key=public_key)
    if row is None:
        raise Refusal("forbidden", "This client's key is not listed, or has been revoked.")
    actor = Actor(row[0], row[1], public_key)
    if ROLES.index(actor.role) < ROLES.index(role):
        raise Refusal("forbidden", f"This needs a key with the role {role}, and {actor.name!r} has {actor.role}.")
    return actor


def add(session: Session, key: KeySummary) -> None:
    if key.name == audit.LOCAL or session.row(_BY_NAME, name=key.name):
        raise Refusal("exists", f"The key name {key.name!r} is taken. Revoke that key, or choose another name.")
    session.run(_ADD, **key._asdict())


def listed(session: Session) -> list[KeySummary]:
    return [KeySummary(*row) for row in session.rows(_ALL)]


def revoke(session: Session, name: str) -> None:
    if not session.run(_REVOKE, name=name):
        raise Refusal("unknown_key", f"There is no key named {name!r}. `sayso keys list` shows them.")
