"""Client keys, tokens and their roles. They live in the store, so a change holds on every daemon at once.

A token is listed like a key, with its digest in place of a public key.
"""

import hashlib
from typing import NamedTuple

from sqlalchemy import bindparam, delete, select

from sayso.client.roles import ROLES
from sayso.daemon.store import audit
from sayso.daemon.store.database import Session, insert_row
from sayso.daemon.store.schema import client_keys
from sayso.dsp.refusal import Refusal

_DIGEST_PREFIX = "sha256:"
_PRIVATE_SOCKET = "private socket"  # no public key has a space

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

    @property
    def is_token(self) -> bool:
        return self.public_key.startswith(_DIGEST_PREFIX)


class Credentials(NamedTuple):
    """What a request came with: its connection's key, and the digest of the token on whose behalf it is made."""

    public_key: str
    token_digest: str | None = None

    def on_behalf_of(self, token: str | None) -> Credentials:
        return self if token is None else self._replace(token_digest=token_digest(token))


OWNER = Credentials(_PRIVATE_SOCKET)  # the daemon's own user


class Actor(NamedTuple):
    """Who is asking."""

    name: str
    role: str
    credentials: Credentials

    def has_role(self, role: str) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)

    @property
    def sees_scores(self) -> bool:
        return self.has_role("enrol")


def token_digest(token: str) -> str:
    """A token is 256 random bits, so a plain hash is enough."""
    return _DIGEST_PREFIX + hashlib.sha256(token.encode()).hexdigest()


def authorise(session: Session, credentials: Credentials, role: str) -> Actor:
    """Who is asking, if they have `role` or better. A token has the lesser of its own role and its connection's."""
    if credentials.public_key == _PRIVATE_SOCKET:
        key = (audit.LOCAL, "admin")
    elif not (key := session.row(_BY_KEY, public_key=credentials.public_key)):
        raise Refusal("forbidden", "This client's key is not listed, or has been revoked.")
    holders = [key]
    if credentials.token_digest is not None:
        if not (token := session.row(_BY_KEY, public_key=credentials.token_digest)):
            raise Refusal("bad_token", "The token is not listed, or has been revoked.")
        holders.insert(0, token)
    least_name, least_role = min(holders, key=lambda holder: ROLES.index(holder[1]))
    actor = Actor(holders[0][0], least_role, credentials)
    if not actor.has_role(role):
        raise Refusal("forbidden", f"This needs a key with the role {role}, and {least_name!r} has {least_role}.")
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
